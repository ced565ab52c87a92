#include "supervisor/server/job_table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Hundreds of results stay in memory, so even "none" has a bound. */
#define SPAWNED_CAP_MOST (16 * MIB)
/* Its own caller gets all of it as it comes. */
#define FOREGROUND_CAP_MOST (64 * KIB)

static bool has_room(const struct job_table *table, const char *tag, struct error *err)
{
    size_t live = 0;

    for (const struct job_record *record = table->newest; record; record = record->next) {
        live += !record->retired;
        if (tag && record->meta.tag && record->job.state != JOB_DONE &&
            strcmp(tag, record->meta.tag) == 0)
            return fail(
                err,
                "--tag %s: a running job has that tag; choose another, or --kill it and --wait",
                tag);
    }
    return live < LIVE_JOBS_MOST || fail(err,
                                         "the sandbox has %d jobs with live processes, which is "
                                         "the limit; end some with --kill",
                                         LIVE_JOBS_MOST);
}

struct job_record *job_table_start(struct job_table *table, struct control_message *message,
                                   int input, struct error *err)
{
    struct job_meta *meta = &message->meta;
    bool spawned = message->type == ASK_SPAWN, fed = spawned && (meta->open_stdin || meta->has_pty);
    int ends[2] = {input, -1};

    if (!has_room(table, meta->tag, err) || (fed && input < 0 && pipe2(ends, O_CLOEXEC) < 0 &&
                                             !fail_errno(err, "cannot make a pipe"))) {
        fd_close(&input);
        return NULL;
    }
    struct job_record *record = xcalloc(1, sizeof(*record));

    meta->cap.size = MIN(meta->cap.size, spawned ? SPAWNED_CAP_MOST : FOREGROUND_CAP_MOST);
    *record = (struct job_record){.meta = *meta, .input = ends[1], .next = table->newest};
    *meta = (struct job_meta){0};
    table->newest = record;
    if (record->input >= 0)
        fd_set_nonblocking(record->input);
    captures_init(&record->captures, record->meta.cap,
                  spawned ? record->meta.cleaning : CLEANING_NONE);
    scrollback_init(&record->scrollback, record->meta.scrollback);
    message->request.command.confirm = spawned;
    sandbox_run(table->sandbox, &record->job, &message->request, ends[0]);
    record->job.result.digest = xstrdup(record->meta.digest);
    return record;
}

static bool is_named(const struct job_record *record, const char *name)
{
    bool by_pid = starts_with(name, "pid:");
    struct error unused;
    uint64_t number;

    if (value_number(name + (by_pid ? strlen("pid:") : 0), 1, INT64_MAX, &number, &unused))
        return number == (by_pid ? (uint64_t)record->job.pid : record->job.id);
    return record->meta.tag && strcmp(record->meta.tag, name) == 0;
}

struct job_record *job_table_find(const struct job_table *table, const char *name,
                                  struct error *err)
{
    struct job_record *record = table->newest;

    while (record && !is_named(record, name))
        record = record->next;
    if (!record)
        error_set(err,
                  "no job \"%.100s\"; --list --all shows them, with the last %d that have ended",
                  name, ENDED_JOBS_KEPT);
    return record;
}

void job_table_add_output(struct job_record *record, enum stream stream, struct span bytes)
{
    scrollback_add(&record->scrollback, stream, bytes);
    if (!record->recorded)
        captures_add(&record->captures, stream, bytes);
}

static void record_free(struct job_table *table, struct job_record *record)
{
    sandbox_forget(table->sandbox, &record->job);
    job_free(&record->job);
    job_meta_free(&record->meta);
    captures_free(&record->captures);
    scrollback_free(&record->scrollback);
    fd_close(&record->input);
    free(record);
}

static void settle(struct job_table *table, struct job_record *record)
{
    if (record->job.state == JOB_DONE && !record->recorded) {
        for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++)
            captures_finish(&record->captures, stream);
        fd_close(&record->input);
        record->recorded = true;
    }
    if (record->recorded && record->job.reaped.all && !record->retired) {
        record->retired = ++table->retired;
        sandbox_forget(table->sandbox, &record->job);
    }
}

void job_table_tidy(struct job_table *table)
{
    for (struct job_record **link = &table->newest, *record; (record = *link);) {
        settle(table, record);
        if (record->retired && record->retired + ENDED_JOBS_KEPT <= table->retired &&
            record->clients == 0) {
            *link = record->next;
            record_free(table, record);
        } else {
            link = &record->next;
        }
    }
}

size_t job_table_running(const struct job_table *table)
{
    size_t count = 0;

    for (const struct job *job = table->sandbox->jobs; job; job = job->next)
        count += job->state != JOB_DONE;
    return count;
}

void job_table_free(struct job_table *table)
{
    for (struct job_record *record; (record = table->newest); record_free(table, record))
        table->newest = record->next;
}
