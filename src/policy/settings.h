/* Everything that the options and the policy file ask for, as asked. */
#ifndef POLICY_SETTINGS_H
#define POLICY_SETTINGS_H

#include "output/record.h"
#include "output/result.h"
#include "policy/value.h"
#include "sys/strings.h"

enum permit {
    PERMIT_MOUNTS = 1 << 0,
    PERMIT_PERF = 1 << 1,
    PERMIT_USERNS = 1 << 2,
    PERMIT_ALL = (1 << 3) - 1
};

enum enforcer_choice { CHOOSE_AUTO, CHOOSE_CGROUP, CHOOSE_WATCHDOG };

enum action {
    ACTION_RUN,
    ACTION_HELP,
    ACTION_VERSION,
    ACTION_COMPLETIONS,
    ACTION_DOCTOR,
    ACTION_DRY_RUN,
    ACTION_PRINT_POLICY,
    ACTION_DIGEST,
    ACTION_START,
    ACTION_STOP,
    ACTION_LIST,
    ACTION_SPAWN,
    ACTION_ATTACH,
    ACTION_WAIT,
    ACTION_SEND,
    ACTION_CLOSE_STDIN,
    ACTION_KILL,
    ACTION_RESIZE,
    ACTION_GRANT,
};

/* What belongs to one call of sbxrun, and to no policy. */
struct call {
    enum action action;
    char *subject; /* the action's value */
    char *in, *policy, *expect_digest;
    char *result; /* as the flag gave it, since a policy that is refused must not name a file */
    char *tag, *replay, *at, *signal;
    bool open_stdin, all;
    bool as_sh; /* -c */
    struct strings operands;
};

#define MOST_OPTIONS 96

/* A path is absolute or starts with "~". A text that was not given is NULL. */
struct settings {
    uint64_t timeout, kill_after, cpu_time, idle_timeout, scrollback;
    struct cap max_output;
    enum keep keep;
    enum format format;
    bool merge, clean, normalize, quiet, stream, pty, interactive;
    bool no_stdin, no_shell, inherit_env;
    struct pty_size pty_size;
    char *chdir, *shell, *save_output, *result;
    struct strings env;

    uint64_t memory, procs, file_size, lifetime;
    enum enforcer_choice memory_enforcer;
    unsigned permit;
    bool net, strict, allow_grants;
    char *scratch, *scratch_at;
    struct strings write, read, hide, overlay, allow_host, publish;

    struct call call;
    bool given[MOST_OPTIONS]; /* by place in the table of options */
};

void settings_init(struct settings *settings);
bool settings_given(const struct settings *settings, const char *option);
/* Applies the defaults that depend on other settings, and refuses what contradicts itself. */
bool settings_settle(struct settings *settings, struct error *err);
/* Lays a command's own settings over its named sandbox's, which they may not change. */
bool settings_merge(struct settings *base, const struct settings *own, struct error *err);
/* Puts what belongs to a job back to its default, but for the format. */
void settings_forget_job(struct settings *settings);
enum cleaning settings_cleaning(const struct settings *settings);
bool settings_want_proxy(const struct settings *settings);
void settings_free(struct settings *settings);

#endif
