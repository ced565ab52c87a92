/* Everything that the options and the policy file ask for, as asked. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "policy/value.h"

enum enforcer_choice { CHOOSE_AUTO, CHOOSE_CGROUP, CHOOSE_WATCHDOG };

enum view_choice { VIEW_HOST, VIEW_SYSTEM };
enum home_kind { HOME_HOST, HOME_PRIVATE, HOME_KEPT };

enum action {
    ACTION_RUN,
    ACTION_HELP,
    ACTION_VERSION,
    ACTION_COMPLETIONS,
    ACTION_DOCTOR,
    ACTION_DRY_RUN,
    ACTION_PRINT_POLICY,
    ACTION_DIGEST,
    ACTION_DIFF,
    ACTION_APPLY,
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
    char *result; /* --result from the command line, the only one that a refusal is saved to */
    struct strings policy_files; /* `policy` and all that it includes */
    char *tag, *replay, *at, *signal;
    bool open_stdin, all;
    bool as_sh;     /* -c */
    bool full_help; /* --help rather than -h */
    struct strings operands;
};

#define MOST_OPTIONS 96

/* A path is absolute or starts with "~". A text that was not given is NULL. */
struct policy {
    uint64_t timeout, kill_after, cpu_time, idle_timeout, scrollback, output_limit;
    int timeout_signal;
    struct cap max_output;
    enum keep keep;
    enum format format;
    bool merge, clean, normalize, quiet, stream, pty, interactive, explain;
    bool no_stdin, no_shell, inherit_env;
    struct pty_size pty_size;
    char *chdir, *shell, *save_output, *save_changes, *result;
    struct strings env;

    uint64_t memory, procs, file_size, disk, lifetime;
    enum enforcer_choice memory_enforcer;
    unsigned permit;
    bool net, strict, allow_grants, project;
    enum view_choice view;
    char *scratch, *scratch_at, *home;
    struct strings write, read, write_try, read_try, hide, overlay, allow_host, publish;

    struct call call;
    bool given[MOST_OPTIONS]; /* by place in the table of options */
};

void policy_init(struct policy *policy);
bool policy_given(const struct policy *policy, const char *option);
/* Leaves each item of a list once, and of several values for one variable the last. */
void policy_drop_repeats(struct policy *policy);
/* Applies the defaults that depend on other options, and refuses what contradicts itself. */
bool policy_finish(struct policy *policy, struct error *err);
/* Lays a command's own options over its named sandbox's policy, whose sandbox-wide part is fixed.
 */
bool policy_merge(struct policy *base, const struct policy *own, struct error *err);
/* Puts what belongs to a job back to its default, but for the format. */
void policy_forget_job(struct policy *policy);
/* The defaults of --view and --home, which depend on other options. */
enum view_choice policy_default_view(const struct policy *policy);
const char *policy_default_home(const struct policy *policy);
enum home_kind policy_home(const struct policy *policy);
/* Whether the view or the home leaves out some of the caller's files. */
bool policy_is_narrowed(const struct policy *policy);
enum cleaning policy_cleaning(const struct policy *policy);
bool policy_wants_proxy(const struct policy *policy);
void policy_free(struct policy *policy);
