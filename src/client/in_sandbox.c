#include "client/in_sandbox.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/signame.h"
#include "client/answer.h"
#include "client/follow.h"
#include "client/refusal.h"
#include "client/request.h"
#include "client/verbs.h"
#include "policy/canonical.h"
#include "policy/command.h"
#include "policy/parse.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Of a command, as --list shows it. */
#define COMMAND_KEPT 4096

struct client {
    const struct policy *own;
    struct caller *caller;
    struct connection connection;
    struct policy merged;
    struct control_message question;
};

static bool is_about_a_command(enum action action)
{
    return action == ACTION_RUN || action == ACTION_SPAWN || action == ACTION_DIGEST ||
           action == ACTION_PRINT_POLICY;
}

static bool merge(struct client *client, struct error *err)
{
    const struct welcome *welcome = &client->connection.greeting.welcome;
    const struct policy *own = client->own;
    struct policy *merged = &client->merged;

    merged->format = welcome->format;
    if (!policy_parse(merged, (struct span){welcome->policy, strlen(welcome->policy)},
                      client->connection.name, "/", err))
        return false;
    /* What --start was given for its commands does not govern somebody who only looks at a job. */
    if (!is_about_a_command(own->call.action))
        policy_forget_job(merged);
    merged->call.action = own->call.action;
    merged->call.policy = own->call.policy ? xstrdup(own->call.policy) : NULL;
    merged->call.result = own->call.result ? xstrdup(own->call.result) : NULL;
    /* A person at a shell must see it, whatever the sandbox's other commands are to print. */
    if (own->interactive) {
        merged->max_output = (struct cap){UNLIMITED, false};
        merged->quiet = false;
    }
    merged->stream = merged->stream || own->call.action == ACTION_ATTACH;
    if (!policy_merge(merged, own, err))
        return false;
    if ((own->interactive || (merged->stream && merged->format == FORMAT_REPORT)) &&
        own->format == FORMAT_PLAIN)
        merged->format = FORMAT_PLAIN;
    return policy_finish(merged, err);
}

static char *describe_command(const struct call *call)
{
    struct buf text = {0};

    if (call->operands.count == 1 || call->as_sh)
        buf_puts(&text, call->operands.items[0]);
    else
        command_quote(&call->operands, &text);
    char *command = xstrndup(buf_text(&text), COMMAND_KEPT);

    buf_free(&text);
    return command;
}

static void ask_to_start(struct client *client, const char *digest)
{
    const struct welcome *welcome = &client->connection.greeting.welcome;
    const struct policy *merged = &client->merged;
    const struct call *call = &client->own->call;
    struct control_message *question = &client->question;

    question->type = call->action == ACTION_RUN ? ASK_RUN : ASK_SPAWN;
    request_build(&question->request, merged, client->own, client->caller, &welcome->environment,
                  welcome->workdir);
    question->meta = (struct job_meta){call->tag ? xstrdup(call->tag) : NULL,
                                       describe_command(call),
                                       xstrdup(digest),
                                       merged->max_output,
                                       merged->keep,
                                       policy_cleaning(merged),
                                       merged->scrollback,
                                       call->open_stdin,
                                       merged->pty};
}

static bool parse_replay(const char *text, struct control_message *question, struct error *err)
{
    bool last = starts_with(text, "last:");

    question->replay = last || strcmp(text, "none") == 0 ? REPLAY_LAST : REPLAY_FROM;
    if (strcmp(text, "all") == 0 || strcmp(text, "none") == 0 ||
        ((last || starts_with(text, "from:")) &&
         value_size(strchr(text, ':') + 1, &question->number, err)))
        return true;
    return fail(err, "--replay %.100s: write all, none, last:N or from:OFFSET", text);
}

static bool ask_about_job(struct client *client, struct error *err)
{
    static const enum control_type types[] = {
        [ACTION_ATTACH] = ASK_ATTACH, [ACTION_WAIT] = ASK_WAIT,
        [ACTION_SEND] = ASK_SEND,     [ACTION_CLOSE_STDIN] = ASK_CLOSE_STDIN,
        [ACTION_KILL] = ASK_ORDER,    [ACTION_RESIZE] = ASK_ORDER,
        [ACTION_GRANT] = ASK_GRANT,
    };
    const struct call *call = &client->own->call;
    struct control_message *question = &client->question;
    int signal = call->signal ? signal_parse(call->signal) : SIGKILL;

    question->type = types[call->action];
    question->text = xstrdup(call->subject);
    question->digest = xstrdup(call->expect_digest ? call->expect_digest : "");
    question->order = (struct order){call->action == ACTION_KILL ? ORDER_SIGNAL : ORDER_RESIZE,
                                     (unsigned)signal, client->own->pty_size};
    question->number = call->action == ACTION_SEND ? UNLIMITED : 0;
    if (!signal)
        return fail(err, "--signal %.100s: no such signal; write it like TERM, SIGINT or 15",
                    call->signal);
    if (call->at && !value_number(call->at, 0, INT64_MAX, &question->number, err))
        return fail(err, "--at %.100s: %s", call->at, err->text);
    return parse_replay(call->replay ? call->replay : "all", question, err);
}

/* The length of the longest of these that the path lies within, or 0. */
static size_t closest(const struct strings *dirs, const char *path)
{
    size_t longest = 0;

    for (size_t i = 0; i < dirs->count; i++)
        if (path_within(path, dirs->items[i]))
            longest = MAX(longest, strlen(dirs->items[i]));
    return longest;
}

/* A command must not rewrite the policy that its next run will get. */
static bool check_policy_file(const struct client *client, struct error *err)
{
    const struct welcome *welcome = &client->connection.greeting.welcome;
    char *path = caller_expand(client->caller, client->own->call.policy);
    struct resolved found;
    bool ok = (resolve(path, &found) || fail_errno(err, "cannot find it")) &&
              resolved_is_trusted(&found, &welcome->writable, err) &&
              (closest(&welcome->writable, found.path) <= closest(&welcome->guarded, found.path) ||
               fail(err, "the sandbox can write to it; move it, or give it to --start too, with "
                         "--policy or --read"));

    resolved_free(&found);
    free(path);
    return ok || fail(err, "--policy %s: %s", client->own->call.policy, err->text);
}

static bool prepare(struct client *client, struct error *err)
{
    const struct call *call = &client->own->call;
    char digest[DIGEST_SIZE];

    if (is_about_a_command(call->action)) {
        if (call->policy && !check_policy_file(client, err))
            return false;
        canonical_digest(&client->merged, digest);
        if (!digest_check(digest, call->expect_digest, err))
            return false;
    }
    if ((call->action == ACTION_SPAWN || call->action == ACTION_ATTACH ||
         call->action == ACTION_WAIT || (call->action == ACTION_RUN && client->own->interactive)) &&
        !policy_given(client->own, "timeout"))
        client->merged.timeout = UNLIMITED;
    if (call->action == ACTION_RUN || call->action == ACTION_SPAWN)
        ask_to_start(client, digest);
    return is_about_a_command(call->action) || call->action == ACTION_LIST ||
           ask_about_job(client, err);
}

static int act(struct client *client)
{
    const struct call *call = &client->own->call;
    struct buf answer = {0};
    int status = EXIT_OWN_FAILURE;
    struct error err;
    bool ok;

    if (call->action == ACTION_RUN || call->action == ACTION_ATTACH || call->action == ACTION_WAIT)
        return follow_job(&client->connection, &client->question, &client->merged, client->caller);
    if (call->action == ACTION_DIGEST || call->action == ACTION_PRINT_POLICY)
        return answer_policy(&client->merged, call->action);
    if (call->action == ACTION_LIST) {
        ok = verbs_list(&client->connection, call->all, client->own->format == FORMAT_JSON, &answer,
                        &err);
    } else if (call->action == ACTION_SEND) {
        control_send(&client->connection.channel, &client->question, NULL);
        ok = verbs_send_stdin(&client->connection, client->merged.timeout, &err);
    } else {
        ok = verbs_ask(&client->connection, &client->question, &answer, &status, &err);
    }
    if (ok)
        return answer_text(&answer);
    buf_free(&answer);
    answer_failure(client->own, err.text);
    return status;
}

/* In the format that the command's result would have had. */
static int refuse(const struct client *client, const char *message)
{
    struct policy shown = *client->own;

    if (!policy_given(&shown, "format") && !policy_given(&shown, "json") && !shown.interactive &&
        shown.call.action == ACTION_RUN)
        shown.format = client->connection.greeting.welcome.format;
    return refusal_answer(&shown, client->caller, message);
}

/* The password database is slow to load, and is needed only to expand a "~". */
static void identify_if_needed(const struct policy *policy, struct caller *caller)
{
    if (policy->chdir || policy->shell || policy->result || policy->save_output)
        caller_identify(caller);
}

int in_sandbox_run(const struct policy *own, struct caller *caller)
{
    struct client client = {.own = own, .caller = caller};
    struct statedir state;
    struct error err;
    int fd;

    policy_init(&client.merged);
    channel_init(&client.connection.channel, -1);
    bool ok = statedir_open(&state, caller, false, &err) &&
              statedir_connect(&state, own->call.in, &fd, &err) &&
              connection_greet(&client.connection, own->call.in, fd, ANSWER_WITHIN_MS, &err) &&
              merge(&client, &err);

    statedir_close(&state);
    identify_if_needed(&client.merged, caller);
    int status = ok && prepare(&client, &err) ? act(&client) : refuse(&client, err.text);

    control_message_free(&client.question);
    connection_close(&client.connection);
    policy_free(&client.merged);
    return status;
}
