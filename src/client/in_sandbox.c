#include "client/in_sandbox.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/utf8.h"
#include "client/actions.h"
#include "client/answer.h"
#include "client/identity.h"
#include "client/request.h"
#include "output/format.h"
#include "output/json.h"
#include "policy/canonical.h"
#include "policy/command.h"
#include "policy/parse.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define CHUNK (64 * KIB)
/* How much of a command --list shows. */
#define COMMAND_KEPT 4096

static bool merge_policies(struct client *client, struct error *err)
{
    const struct welcome *welcome = &client->connection.greeting.welcome;
    const struct span text = {welcome->policy, strlen(welcome->policy)};
    const struct policy *own = client->own;
    struct policy *merged = &client->merged;

    merged->format = welcome->format;
    if (!policy_parse(merged, text, client->connection.name, "/", err))
        return false;
    /* What --start was given for its commands does not govern somebody who only looks at a job. */
    if (!action_has(&own->call, READS_POLICY))
        policy_forget_job(merged);
    merged->call.action = own->call.action;
    merged->call.in = xstrdup(own->call.in);
    strings_extend(&merged->call.policy_files, &own->call.policy_files);
    merged->call.result = own->call.result ? xstrdup(own->call.result) : NULL;
    /* A person at a shell must see its output, whatever the sandbox's other commands print. */
    if (own->interactive) {
        merged->max_output = (struct cap){.size = UNLIMITED};
        merged->quiet = false;
    }
    if (own->call.action == ACTION_ATTACH)
        merged->stream = true;
    if (!policy_merge(merged, own, err))
        return false;
    if ((own->interactive || (merged->stream && merged->format == FORMAT_REPORT)) &&
        own->format == FORMAT_PLAIN)
        merged->format = FORMAT_PLAIN;
    return policy_finish(merged, err);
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
static bool check_policy_file(const struct client *client, const char *file, struct error *err)
{
    const struct welcome *welcome = &client->connection.greeting.welcome;
    AUTO_FREE char *path = caller_expand(client->caller, file);
    AUTO(resolved_free) struct resolved found = {0};

    if (!resolve(path, &found))
        return fail_errno(err, "cannot find it");
    if (!resolved_is_trusted(&found, &welcome->writable, err))
        return false;
    if (closest(&welcome->writable, found.path) > closest(&welcome->guarded, found.path))
        return fail(err, "the sandbox can write to it; move it, or give it to --start too, with "
                         "--policy or --read");
    return true;
}

static char *describe_command(const struct call *call)
{
    AUTO_BUF struct buf text = {0};

    if (call->operands.count == 1 || call->as_sh)
        buf_puts(&text, call->operands.items[0]);
    else
        command_quote(&call->operands, &text);
    return xstrndup(buf_text(&text), COMMAND_KEPT);
}

static void describe_new_job(struct client *client, const char *digest)
{
    const struct welcome *welcome = &client->connection.greeting.welcome;
    const struct policy *merged = &client->merged;
    const struct call *call = &client->own->call;
    struct control_message *question = &client->question;

    request_build(&question->request, merged, client->own, client->caller, &welcome->environment,
                  welcome->workdir);
    question->meta = (struct job_meta){
        .tag = call->tag ? xstrdup(call->tag) : NULL,
        .command = describe_command(call),
        .digest = xstrdup(digest),
        .cap = merged->max_output,
        .keep = merged->keep,
        .cleaning = policy_cleaning(merged),
        .scrollback = merged->scrollback,
        .open_stdin = call->open_stdin,
        .has_pty = merged->pty,
    };
}

static bool parse_replay(const char *text, struct control_message *question, struct error *err)
{
    bool last = starts_with(text, "last:"), none = strcmp(text, "none") == 0;

    question->replay = last || none ? REPLAY_LAST : REPLAY_FROM;
    if (none || strcmp(text, "all") == 0)
        return true;
    if ((last || starts_with(text, "from:")) &&
        value_size(strchr(text, ':') + 1, &question->number, err))
        return true;
    return fail(err, "--replay %.100s: write all, none, last:N or from:OFFSET", text);
}

/* Fills every field that a question may need. Only those of the question's type are sent. */
static bool describe_subject(const struct policy *own, struct control_message *question,
                             struct error *err)
{
    const struct call *call = &own->call;
    int signal = SIGKILL;

    if (call->signal && !value_signal(call->signal, &signal, err))
        return fail(err, "--signal %.100s: %s", call->signal, err->text);
    question->text = call->subject ? xstrdup(call->subject) : NULL;
    question->digest = call->expect_digest ? xstrdup(call->expect_digest) : NULL;
    question->all = call->all;
    question->number = question->type == ASK_SEND ? UNLIMITED : 0;
    question->order =
        (struct order){.kind = call->action == ACTION_KILL ? ORDER_SIGNAL : ORDER_RESIZE,
                       .number = (unsigned)signal,
                       .size = own->pty_size};
    if (call->at && !value_number(call->at, 0, INT64_MAX, &question->number, err))
        return fail(err, "--at %.100s: %s", call->at, err->text);
    return parse_replay(call->replay ? call->replay : "all", question, err);
}

static bool prepare(struct client *client, struct error *err)
{
    const struct policy *own = client->own;
    const struct call *call = &own->call;
    struct policy *merged = &client->merged;
    char digest[DIGEST_SIZE];

    if (!connection_open(&client->connection, call->in, client->caller, err))
        return false;
    if (!merge_policies(client, err))
        return false;

    const char *project = client->connection.greeting.welcome.project;

    /* The password database is slow to load, and is needed only to expand a "~". */
    if (merged->chdir || merged->shell || merged->result || merged->save_output ||
        merged->save_changes)
        caller_identify(client->caller);
    canonical_digest(merged, digest);
    if ((action_has(call, UNTIMED) || (call->action == ACTION_RUN && own->interactive)) &&
        !policy_given(own, "timeout"))
        merged->timeout = UNLIMITED;
    if (!action_has(call, READS_POLICY))
        return describe_subject(own, &client->question, err);
    for (size_t i = 0; i < call->policy_files.count; i++)
        if (!check_policy_file(client, call->policy_files.items[i], err))
            return fail(err, "--policy %s: %s", call->policy_files.items[i], err->text);
    if (own->project && !own->scratch && !path_is_same(client->caller->cwd, project))
        return fail(
            err,
            "--project: the sandbox %s works on %s; change to that directory, or start another",
            call->in, project);
    if (action_has(call, STARTS_JOB))
        describe_new_job(client, digest);
    if (!control_fits(&client->question))
        return fail(err,
                    "the command and its variables are over 8M; pass less, or put it in a file");
    return digest_check(digest, call->expect_digest, err);
}

/* Reports a failure in the format that the command's result would have had. */
static int refuse(const struct client *client, const char *message)
{
    struct policy shown = *client->own;

    if (!policy_given(&shown, "format") && !policy_given(&shown, "json") && !shown.interactive &&
        shown.call.action == ACTION_RUN)
        shown.format = client->connection.greeting.welcome.format;
    return answer_refusal(&shown, client->caller, message);
}

static void client_free(struct client *client)
{
    control_message_free(&client->question);
    connection_close(&client->connection);
    policy_free(&client->merged);
}

int in_sandbox_run(const struct policy *own, struct caller *caller)
{
    const struct action_spec *action = &actions[own->call.action];
    AUTO(client_free)
    struct client client = {.own = own, .caller = caller, .question.type = action->asks};
    struct error err;

    policy_init(&client.merged);
    if (!prepare(&client, &err))
        return refuse(&client, err.text);
    if (action->print)
        return answer_with(action->print, &client.merged);
    return action->run_in(&client);
}

/* Prints the sandbox's reply: its text, or why a job could not start. */
static int print_reply(struct client *client)
{
    AUTO(control_message_free) struct control_message reply = {0};
    const struct result *result = &reply.result;
    struct buf text = {0};
    struct error err;

    if (!connection_await(&client->connection, &reply, ANSWER_WITHIN_MS, &err))
        return answer_failure(client->own, err.text);
    if (reply.type == TELL_RESULT) {
        answer_failure(client->own,
                       result->error ? result->error : "the job was ended before it started");
        return result->status == STATUS_ERROR ? result->code : EXIT_OWN_FAILURE;
    }
    if (reply.text)
        buf_puts(&text, reply.text);
    return answer_text(&text);
}

int in_sandbox_ask(struct client *client)
{
    control_send(&client->connection.channel, &client->question, NULL);
    return print_reply(client);
}

/* Waits for input. False if the sandbox speaks first, which before the input ends is a refusal. */
static bool input_comes_first(const struct channel *channel)
{
    struct pollfd waits[] = {{.fd = channel->fd, .events = POLLIN},
                             {.fd = STDIN_FILENO, .events = POLLIN}};

    while (poll(waits, COUNT(waits), -1) < 0 && fd_should_retry())
        ;
    return !waits[0].revents;
}

/* Returns when the reply is there. Gives up when the job has taken nothing for `patience_ms`. */
static bool send_stdin(struct channel *channel, uint64_t patience_ms, struct error *err)
{
    char bytes[CHUNK];
    struct control_message input = {.type = ASK_INPUT, .bytes.data = bytes};
    bool taken = true;

    for (ssize_t len = 1; len != 0 && taken && input_comes_first(channel);) {
        len = read(STDIN_FILENO, bytes, sizeof(bytes));
        if (len < 0 && !fd_should_retry())
            return fail_errno(err, "cannot read standard input");
        if (len < 0)
            continue;
        input.bytes.len = (size_t)len;
        control_send(channel, &input, NULL);
        taken = channel_flush(channel, clock_after(clock_now(), patience_ms));
    }
    if (!taken || !fd_wait(channel->fd, POLLIN, clock_after(clock_now(), patience_ms)))
        return fail(err, "--send: the job is not reading its input; allow it longer with "
                         "--timeout, and retry with --at");
    return true;
}

int in_sandbox_send(struct client *client)
{
    struct error err;

    control_send(&client->connection.channel, &client->question, NULL);
    if (!send_stdin(&client->connection.channel, client->merged.timeout, &err))
        return answer_failure(client->own, err.text);
    return print_reply(client);
}

static char *format_job(const struct control_message *job, bool as_json)
{
    struct buf row = {0};

    if (as_json) {
        json_open(&row, NULL, '{');
        json_number(&row, "id", job->number);
        json_text(&row, "tag", job->meta.tag);
        json_number(&row, "pid", job->pid);
        json_text(&row, "command", job->meta.command);
        format_json_ending(&job->result, &row);
        json_date(&row, "started_at", job->result.started_at);
        json_close(&row, '}');
    } else {
        buf_printf(&row, "%" PRIu64 "\t%s\tpid:%" PRIu64 "\t", job->number,
                   job->meta.tag ? job->meta.tag : "-", job->pid);
        result_describe(&job->result, &row);
        buf_putc(&row, '\t');
        utf8_add_printable(&row, job->meta.command);
        buf_putc(&row, '\n');
    }
    return row.data;
}

int in_sandbox_list(struct client *client)
{
    bool as_json = client->own->format == FORMAT_JSON;
    AUTO_STRINGS struct strings rows = {0};
    struct buf text = {0};
    struct error err;

    control_send(&client->connection.channel, &client->question, NULL);
    for (;;) {
        AUTO(control_message_free) struct control_message reply = {0};

        if (!connection_await(&client->connection, &reply, ANSWER_WITHIN_MS, &err))
            return answer_failure(client->own, err.text);
        if (reply.type != TELL_JOB)
            break;
        strings_adopt(&rows, format_job(&reply, as_json));
    }
    if (as_json)
        json_open(&text, NULL, '[');
    /* The jobs came newest first. */
    for (size_t i = rows.count; i-- > 0;)
        buf_printf(&text, "%s%s", rows.items[i], as_json && i > 0 ? "," : "");
    if (as_json)
        json_finish(&text, ']');
    return answer_text(&text);
}
