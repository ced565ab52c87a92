#include "supervisor/server/job_table.h"

#include "base/alloc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Hundreds of results stay in memory, so even "none" has a bound. */
#define SPAWNED_CAP_MOST (16 * MIB)
/* A job's own client gets what it needs as it comes, so little must be kept for it. */
#define FOREGROUND_CAP_MOST (64 * KIB)
/* That client has had the output, so such jobs share this much scrollback once they have ended. */
#define FOREGROUND_SCROLLBACK_MOST (16 * MIB)
#define LEFTOVERS_NAMED 10

/* --list shows only the jobs that run, so the others that hold a place are named here. */
static bool refuse_as_full(const struct job_table *table, struct error *err)
{
    const struct job_record *record;
    AUTO_BUF struct buf ids = {0};
    size_t ended = 0;

    LIST_FOREACH (record, &table->records, link)
        if (record->has_result && !record->end_serial && ++ended <= LEFTOVERS_NAMED)
            buf_printf(&ids, "%s%" PRIu64, ids.len ? ", " : "", record->job.id);
    error_set(err, "the sandbox has %d jobs with live processes, which is the limit",
              LIVE_JOBS_MOST);
    if (ended == 0)
        return fail(err, "%s; see --list, and end some with --kill", err->text);
    return fail(err,
                "%s; %zu have ended but left processes in the background (such as %s). --list "
                "--all shows such jobs, and --kill ends what they left",
                err->text, ended, buf_text(&ids));
}

static bool has_room(const struct job_table *table, const char *tag, struct error *err)
{
    const struct job_record *record;
    size_t live = 0;

    LIST_FOREACH (record, &table->records, link) {
        live += !record->end_serial;
        if (tag && record->meta.tag && record->job.state != JOB_DONE &&
            strcmp(tag, record->meta.tag) == 0)
            return fail(
                err,
                "--tag %s: a running job has that tag; choose another, or --kill it and --wait",
                tag);
    }
    if (live >= LIVE_JOBS_MOST)
        return refuse_as_full(table, err);
    return true;
}

/* The job's end blocks, and ours must not. */
static bool make_input_pipe(int ends[2], struct error *err)
{
    if (pipe2(ends, O_CLOEXEC) == 0 && fd_set_nonblocking(ends[1]))
        return true;
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    return fail_errno(err, "cannot make a pipe");
}

struct job_record *job_table_start(struct job_table *table, struct control_message *message,
                                   int input, struct output_sink sink, struct error *err)
{
    struct job_meta *meta = &message->meta;
    bool spawned = message->type == ASK_SPAWN;
    uint64_t most = spawned ? SPAWNED_CAP_MOST : FOREGROUND_CAP_MOST;
    int ends[2] = {input, -1};

    if (!has_room(table, meta->tag, err)) {
        fd_close(&input);
        return NULL;
    }
    if (spawned && (meta->open_stdin || meta->has_pty) && input < 0 && !make_input_pipe(ends, err))
        return NULL;
    struct job_record *record = xcalloc(1, sizeof(*record));

    meta->ends_only = meta->ends_only && meta->cap.size <= most;
    meta->cap.size = MIN(meta->cap.size, most);
    *record = (struct job_record){.meta = *meta, .spawned = spawned, .input = ends[1]};
    *meta = (struct job_meta){0};
    LIST_INSERT_HEAD(&table->records, record, link);
    captures_init(&record->captures, record->meta.cap,
                  spawned ? record->meta.cleaning : CLEANING_NONE);
    scrollback_init(&record->scrollback, record->meta.scrollback);
    message->request.command.confirm = spawned;
    sink.context = record;
    sandbox_add_job(table->sandbox, &record->job, &message->request, ends[0], sink);
    record->job.result.digest = xstrdup(record->meta.digest);
    return record;
}

static bool is_named(const struct job_record *record, const char *name)
{
    bool by_pid = starts_with(name, "pid:");
    struct error unused;
    uint64_t number;

    if (value_number(name + (by_pid ? strlen("pid:") : 0), 1, INT64_MAX, &number, &unused))
        return by_pid ? (int64_t)number == record->job.pid : number == record->job.id;
    return record->meta.tag && strcmp(record->meta.tag, name) == 0;
}

struct job_record *job_table_find(const struct job_table *table, const char *name,
                                  struct error *err)
{
    struct job_record *record;

    LIST_FOREACH (record, &table->records, link)
        if (is_named(record, name))
            return record;
    error_set(err, "no job \"%.100s\"; --list --all shows them, with the last %d that have ended",
              name, ENDED_JOBS_KEPT);
    return NULL;
}

static void record_free(struct job_record *record)
{
    LIST_REMOVE(record, link);
    job_free(&record->job);
    job_meta_free(&record->meta);
    captures_free(&record->captures);
    scrollback_free(&record->scrollback);
    fd_close(&record->input);
    free(record);
}

/* Empties the scrollbacks of the foreground jobs that ended first. The last to end keeps its own.
 */
static void trim_scrollbacks(const struct job_table *table)
{
    for (;;) {
        struct job_record *record, *oldest = NULL;
        uint64_t held = 0;

        LIST_FOREACH (record, &table->records, link) {
            if (record->spawned || !record->end_serial || record->scrollback.ring.bytes.len == 0)
                continue;
            held += record->scrollback.ring.bytes.len;
            if (!oldest || record->end_serial < oldest->end_serial)
                oldest = record;
        }
        if (!oldest || held <= FOREGROUND_SCROLLBACK_MOST || oldest->end_serial == table->ended)
            return;
        scrollback_free(&oldest->scrollback);
    }
}

void job_table_tidy(struct job_table *table)
{
    struct job_record *record, *next;

    LIST_FOREACH (record, &table->records, link) {
        if (record->job.state == JOB_DONE && !record->has_result) {
            for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++)
                captures_finish(&record->captures, stream);
            fd_close(&record->input);
            record->has_result = true;
        }
        if (record->has_result && record->job.reaped.all && !record->end_serial) {
            record->end_serial = ++table->ended;
            sandbox_remove_job(table->sandbox, &record->job);
        }
    }
    trim_scrollbacks(table);
    LIST_FOREACH_SAFE (record, &table->records, link, next)
        if (record->end_serial && record->end_serial + ENDED_JOBS_KEPT <= table->ended &&
            LIST_EMPTY(&record->followers))
            record_free(record);
}

void job_table_free(struct job_table *table)
{
    struct job_record *record, *next;

    LIST_FOREACH_SAFE (record, &table->records, link, next)
        record_free(record);
}
