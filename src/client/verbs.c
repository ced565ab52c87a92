#include "client/verbs.h"
#include "output/format.h"

#include "base/alloc.h"
#include "base/utf8.h"
#include "output/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define CHUNK (64 * KIB)

bool verbs_ask(struct connection *connection, struct control_message *question, struct buf *answer,
               int *status, struct error *err)
{
    struct control_message reply;

    control_send(&connection->channel, question, NULL);
    bool ok = connection_await(connection, &reply, ANSWER_WITHIN_MS, err);

    if (ok && reply.type == TELL_RESULT) {
        *status = reply.result.status == STATUS_ERROR ? reply.result.code : EXIT_OWN_FAILURE;
        ok = fail(err, "%s",
                  reply.result.error ? reply.result.error : "the job was ended before it started");
    }
    if (ok && reply.text)
        buf_puts(answer, reply.text);
    control_message_free(&reply);
    return ok;
}

static void add_json_row(const struct control_message *row, struct buf *out)
{
    json_open(out, NULL, '{');
    json_number(out, "id", row->number);
    json_text(out, "tag", row->meta.tag);
    json_number(out, "pid", row->pid);
    json_text(out, "command", row->meta.command);
    format_json_ending(&row->result, out);
    json_date(out, "started_at", row->result.started_at);
    json_close(out, '}');
}

static void add_plain_row(const struct control_message *row, struct buf *out)
{
    buf_printf(out, "%" PRIu64 "\t%s\tpid:%" PRIu64 "\t", row->number,
               row->meta.tag ? row->meta.tag : "-", row->pid);
    result_describe(&row->result, out);
    buf_putc(out, '\t');
    utf8_add_printable(out, row->meta.command);
    buf_putc(out, '\n');
}

bool verbs_list(struct connection *connection, bool all, bool as_json, struct buf *answer,
                struct error *err)
{
    struct control_message *rows = NULL;
    size_t count = 0;
    bool ok;

    control_send(&connection->channel, &(struct control_message){.type = ASK_LIST, .all = all},
                 NULL);
    do {
        rows = xgrow(rows, count, sizeof(*rows));
        ok = connection_await(connection, &rows[count++], ANSWER_WITHIN_MS, err);
    } while (ok && rows[count - 1].type == TELL_JOB);

    if (as_json)
        json_open(answer, NULL, '[');
    /* They came newest first. */
    while (count-- > 0) {
        if (ok && rows[count].type == TELL_JOB)
            (as_json ? add_json_row : add_plain_row)(&rows[count], answer);
        control_message_free(&rows[count]);
    }
    if (as_json)
        json_finish(answer, ']');
    free(rows);
    return ok;
}

/* False once the sandbox has spoken, which before the end of our input is a refusal. */
static bool input_comes_first(const struct connection *connection)
{
    struct pollfd waits[] = {{connection->channel.fd, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};

    while (poll(waits, COUNT(waits), -1) < 0 && fd_should_retry())
        ;
    return !waits[0].revents;
}

bool verbs_send_stdin(struct connection *connection, uint64_t patience_ms, struct error *err)
{
    struct control_message reply = {0};
    char bytes[CHUNK];
    bool taken = true;

    for (ssize_t len = 1; len != 0 && taken && input_comes_first(connection);) {
        len = read(STDIN_FILENO, bytes, sizeof(bytes));
        if (len < 0 && !fd_should_retry())
            return fail_errno(err, "cannot read standard input");
        if (len >= 0)
            control_send(
                &connection->channel,
                &(struct control_message){.type = ASK_INPUT, .bytes = {bytes, (size_t)len}}, NULL);
        taken = channel_flush(&connection->channel, clock_after(clock_now(), patience_ms));
    }
    taken = taken && fd_wait(connection->channel.fd, POLLIN, clock_after(clock_now(), patience_ms));
    bool ok = (taken || fail(err, "--send: the job is not reading its input; allow it longer with "
                                  "--timeout, and retry with --at")) &&
              connection_await(connection, &reply, ANSWER_WITHIN_MS, err);

    control_message_free(&reply);
    return ok;
}
