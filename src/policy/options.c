#include "policy/options.h"

#include <sys/param.h>

#define JOB(member) SCOPE_JOB, offsetof(struct policy, member)
#define SANDBOX(member) SCOPE_SANDBOX, offsetof(struct policy, member)
#define CALL(member) SCOPE_CALL, offsetof(struct policy, call.member)
#define ACTION(name) OPT_ACTION, SCOPE_CALL, ACTION_##name

/* clang-format off */
const struct option_spec options[] = {
    {"timeout",    't', OPT_LIMIT,     JOB(timeout),        "DURATION", "wall time before the command is ended (120s)", "Common options"},
    {"memory",     'm', OPT_MEMORY,    SANDBOX(memory),     "SIZE", "memory for all processes together", NULL},
    {"max-output", 'o', OPT_CAP,       JOB(max_output),     "SIZE", "output to keep: 4000 (default), 900chars, none", NULL},
    {"scratch",    's', OPT_PATH,      SANDBOX(scratch),    "DIR", "the writable working directory", NULL},
    {"project",    'P', OPT_SWITCH,    SANDBOX(project),    NULL, "work on this project; see no other file of mine", NULL},
    {"write",      'w', OPT_PATHS,     SANDBOX(write),      "PATH", "one more writable path", NULL},
    {"read",       'r', OPT_PATHS,     SANDBOX(read),       "PATH", "show a hidden path, or protect a writable one", NULL},
    {"env",        'e', OPT_VARIABLES, JOB(env),            "NAME[=VALUE]", "set a variable, pass yours, or keep !NAME out", NULL},
    {"allow-host", 0,   OPT_HOSTS,     SANDBOX(allow_host), "HOST[:PORT]", "reach this host, and no other", NULL},
    {"json",       'j', OPT_JSON,      JOB(format),         NULL, "print the result as one line of JSON", NULL},
    {"stream",     0,   OPT_SWITCH,    JOB(stream),         NULL, "pass output on as it arrives", NULL},
    {"quiet",      'q', OPT_SWITCH,    JOB(quiet),          NULL, "print nothing if the command succeeds", NULL},
    {"interactive",'i', OPT_SWITCH,    JOB(interactive),    NULL, "connect your terminal; a shell if no command", NULL},
    {"explain",    0,   OPT_SWITCH,    JOB(explain),        NULL, "list what was blocked, and how to allow it", NULL},
    {"policy",     'p', OPT_PATH,      CALL(policy),        "FILE", "read options from a file", NULL},
    {"doctor",     0,   ACTION(DOCTOR),                     NULL, "test this machine and give cures", NULL},

    {"kill-after",      0, OPT_GRACE,  JOB(kill_after),          "DURATION", "time between TERM and KILL (1s)", "More limits"},
    {"idle-timeout",    0, OPT_LIMIT,  JOB(idle_timeout),        "DURATION", "end a command that prints nothing this long", NULL},
    {"cpu-time",        0, OPT_LIMIT,  JOB(cpu_time),            "DURATION", "CPU time for all processes together", NULL},
    {"procs",           0, OPT_COUNT,  SANDBOX(procs),           "N", "processes and threads at once (4096)", NULL},
    {"file-size",       0, OPT_SIZE,   SANDBOX(file_size),       "SIZE", "the largest file that may be written", NULL},
    {"disk",            0, OPT_SIZE,   SANDBOX(disk),            "SIZE", "growth of all writable paths together", NULL},
    {"output-limit",    0, OPT_SIZE,   JOB(output_limit),        "SIZE", "end a command that prints more than this", NULL},
    {"timeout-signal",  0, OPT_SIGNAL, JOB(timeout_signal),      "SIGNAL", "sent in place of TERM when time is up", NULL},
    {"memory-enforcer", 0, OPT_CHOICE, SANDBOX(memory_enforcer), "auto|cgroup|watchdog", "what enforces --memory", NULL},

    {"scratch-at",  0,   OPT_PATH,    SANDBOX(scratch_at), "PATH", "where the scratch appears inside", "What the command sees"},
    {"view",        0,   OPT_CHOICE,  SANDBOX(view),       "host|system", "all the host's files, or only its software", NULL},
    {"home",        0,   OPT_HOME,    SANDBOX(home),       "host|private|DIR", "the real home, an empty one, or a kept one", NULL},
    {"hide",        0,   OPT_PATHS,   SANDBOX(hide),       "PATH", "make a path, or a glob's matches, look empty", NULL},
    {"read-try",    0,   OPT_PATHS,   SANDBOX(read_try),   "PATTERN", "as --read, for each match if there is any", NULL},
    {"write-try",   0,   OPT_PATHS,   SANDBOX(write_try),  "PATTERN", "as --write, for each match if there is any", NULL},
    {"chdir",       'C', OPT_PATH,    JOB(chdir),          "DIR", "the working directory, as seen inside", NULL},
    {"overlay",     0,   OPT_PATHS,   SANDBOX(overlay),    "DIR", "looks writable; changes are thrown away", NULL},
    {"inherit-env", 0,   OPT_SWITCH,  JOB(inherit_env),    NULL, "pass the whole environment", NULL},
    {"no-stdin",    'n', OPT_SWITCH,  JOB(no_stdin),       NULL, "standard input is /dev/null", NULL},
    {"net",         0,   OPT_SWITCH,  SANDBOX(net),        NULL, "use the host's whole network", NULL},
    {"publish",     0,   OPT_PORTS,   SANDBOX(publish),    "[HOSTPORT:]PORT", "reach a server inside at 127.0.0.1", NULL},
    {"permit",      0,   OPT_CHOICES, SANDBOX(permit),     "mounts,perf,userns,sockets", "lift these guards", NULL},
    {"strict",      0,   OPT_SWITCH,  SANDBOX(strict),     NULL, "fail if the kernel lacks a default protection", NULL},
    {"shell",       0,   OPT_PROGRAM, JOB(shell),          "PROGRAM", "the shell, in place of bash", NULL},
    {"no-shell",    0,   OPT_SWITCH,  JOB(no_shell),       NULL, "run a lone operand as a program", NULL},
    {"pty",         0,   OPT_SWITCH,  JOB(pty),            NULL, "give the command a terminal of its own", NULL},
    {"pty-size",    0,   OPT_PTY_SIZE, JOB(pty_size),      "COLSxROWS", "that terminal's size (80x24)", NULL},

    {"format",      'f', OPT_CHOICE, JOB(format),      "plain|report|json", "the form of the result", "Output"},
    {"keep",        0,   OPT_CHOICE, JOB(keep),        "both|head|tail", "which end of long output stays", NULL},
    {"merge",       0,   OPT_SWITCH, JOB(merge),       NULL, "one pipe for stdout and stderr, in order", NULL},
    {"clean",       0,   OPT_SWITCH, JOB(clean),       NULL, "remove terminal escapes and redraws", NULL},
    {"normalize",   0,   OPT_SWITCH, JOB(normalize),   NULL, "also replace times, pids and the like", NULL},
    {"save-output", 0,   OPT_PATH,   JOB(save_output), "FILE", "also save all output, uncut", NULL},
    {"result",      0,   OPT_PATH,   JOB(result),      "FILE", "also save the JSON result", NULL},

    {"save-changes", 0, OPT_PATH, JOB(save_changes), "DIR", "save what changed under --overlay", "Keeping changes"},
    {"diff",         0, ACTION(DIFF),                "DIR", "print saved changes as a diff", NULL},
    {"apply",        0, ACTION(APPLY),               "DIR", "make saved changes on the host", NULL},

    {"print-policy",  0, ACTION(PRINT_POLICY),          NULL, "print the settings as a policy file", "Policy"},
    {"digest",        0, ACTION(DIGEST),                NULL, "print the digest of that text", NULL},
    {"expect-digest", 0, OPT_TEXT, CALL(expect_digest), "DIGEST", "refuse to run under any other policy", NULL},
    {"dry-run",       0, ACTION(DRY_RUN),               NULL, "print the bwrap command line", NULL},

    {"start",        0, ACTION(START),                     "NAME", "start a sandbox that stays up", "Named sandboxes"},
    {"in",           0, OPT_TEXT,   CALL(in),              "NAME", "run the command, or a job action, in it", NULL},
    {"stop",         0, ACTION(STOP),                      "NAME", "end it, with its processes and files", NULL},
    {"list",         0, ACTION(LIST),                      NULL, "list sandboxes, or with --in its jobs", NULL},
    {"lifetime",     0, OPT_LIMIT,  SANDBOX(lifetime),     "DURATION", "end the sandbox after this long", NULL},
    {"allow-grants", 0, OPT_SWITCH, SANDBOX(allow_grants), NULL, "let --grant widen it later", NULL},
    {"grant",        0, ACTION(GRANT),                     "HOST[:PORT]", "allow one more host; needs --expect-digest", NULL},

    {"spawn",       0, ACTION(SPAWN),                NULL, "start the command as a job, and print its id", "Jobs, with --in"},
    {"tag",         0, OPT_TEXT,   CALL(tag),        "TAG", "a name for the new job", NULL},
    {"open-stdin",  0, OPT_SWITCH, CALL(open_stdin), NULL, "let --send feed the new job", NULL},
    {"scrollback",  0, OPT_BUFFER, JOB(scrollback),  "SIZE", "output kept for --attach (1M)", NULL},
    {"attach",      0, ACTION(ATTACH),               "JOB", "stream a job's output until it ends", NULL},
    {"replay",      0, OPT_TEXT,   CALL(replay),     "all|none|last:N|from:OFFSET", "where --attach starts", NULL},
    {"wait",        0, ACTION(WAIT),                 "JOB", "print a job's result once it ends", NULL},
    {"send",        0, ACTION(SEND),                 "JOB", "copy standard input to a job", NULL},
    {"at",          0, OPT_TEXT,   CALL(at),         "OFFSET", "where these bytes lie in all that was sent", NULL},
    {"close-stdin", 0, ACTION(CLOSE_STDIN),          "JOB", "end a job's input", NULL},
    {"kill",        0, ACTION(KILL),                 "JOB", "signal all of a job's processes", NULL},
    {"signal",      0, OPT_TEXT,   CALL(signal),     "SIGNAL", "the signal for --kill (KILL)", NULL},
    {"resize",      0, ACTION(RESIZE),               "JOB", "give a job's terminal the --pty-size", NULL},
    {"all",         0, OPT_SWITCH, CALL(all),        NULL, "make --list show ended jobs too", NULL},

    {"completions", 0,   ACTION(COMPLETIONS), "bash|zsh|fish", "print a shell's completions", "About sbxrun"},
    {"help",        'h', ACTION(HELP),        NULL, "print this text; -h prints one screen", NULL},
    {"version",     'V', ACTION(VERSION),     NULL, "print the version", NULL},
    {0},
};
/* clang-format on */

_Static_assert(COUNT(options) <= MOST_OPTIONS, "struct policy has a mark for each option");

bool option_is_switch(const struct option_spec *option)
{
    return option->type == OPT_SWITCH || option->type == OPT_JSON;
}

static bool negates(const char *longer, const char *shorter)
{
    return starts_with(longer, "no-") && strcmp(longer + strlen("no-"), shorter) == 0;
}

const struct option_spec *option_find(const char *name, bool *negated)
{
    *negated = false;
    for (const struct option_spec *option = options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    *negated = true;
    for (const struct option_spec *option = options; option->name; option++)
        if (option_is_switch(option) &&
            (negates(name, option->name) || negates(option->name, name)))
            return option;
    return NULL;
}

const struct option_spec *option_by_letter(char letter)
{
    for (const struct option_spec *option = options; option->name; option++)
        if (option->letter == letter)
            return option;
    return NULL;
}

const struct option_spec *option_of_action(enum action action)
{
    for (const struct option_spec *option = options; option->name; option++)
        if (option->type == OPT_ACTION && option->field == action)
            return option;
    return NULL;
}

#define LONGEST_GUESSED 32

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_GUESSED + 1], len = strnlen(b, LONGEST_GUESSED);

    for (size_t j = 0; j <= len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= len; j++) {
            size_t replaced = diagonal + (*a != b[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[len];
}

const char *option_suggest(const char *name, bool keys_only)
{
    const char *best = NULL;
    size_t len = strlen(name), nearest = MIN(len / 2, 2) + 1;

    for (const struct option_spec *option = options; option->name; option++) {
        size_t distance = edit_distance(option->name, name);

        if (len >= 3 && (starts_with(option->name, name) ||
                         (strlen(option->name) > 3 && strstr(name, option->name))))
            distance = MIN(distance, 1);
        if (distance < nearest && !(keys_only && option->scope == SCOPE_CALL)) {
            nearest = distance;
            best = option->name;
        }
    }
    return best;
}
