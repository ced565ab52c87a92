#include "named/table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Hundreds of results stay in memory, so even "none" has a bound. */
#define SPAWNED_CAP_MOST (16 * MIB)
/* Its own caller gets all of it as it comes. */
#define FOREGROUND_CAP_MOST (64 * KIB)

static bool has_room(const struct table *table, const char *tag, struct error *err)
{
    size_t live = 0;

    for (const struct entry *entry = table->newest; entry; entry = entry->next) {
        live += !entry->retired;
        if (tag && entry->keeping.tag && entry->job.state != JOB_DONE &&
            strcmp(tag, entry->keeping.tag) == 0)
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

struct entry *table_start(struct table *table, struct control_message *message, int input,
                          struct error *err)
{
    struct keeping *keeping = &message->keeping;
    bool spawned = message->type == ASK_SPAWN,
         fed = spawned && (keeping->open_stdin || keeping->has_pty);
    int ends[2] = {input, -1};

    if (!has_room(table, keeping->tag, err) || (fed && input < 0 && pipe2(ends, O_CLOEXEC) < 0 &&
                                                !fail_errno(err, "cannot make a pipe"))) {
        fd_close(&input);
        return NULL;
    }
    struct entry *entry = xcalloc(1, sizeof(*entry));

    keeping->cap.size = MIN(keeping->cap.size, spawned ? SPAWNED_CAP_MOST : FOREGROUND_CAP_MOST);
    *entry = (struct entry){.keeping = *keeping, .input = ends[1], .next = table->newest};
    *keeping = (struct keeping){0};
    table->newest = entry;
    if (entry->input >= 0)
        fd_set_nonblocking(entry->input);
    record_init(&entry->record, entry->keeping.cap,
                spawned ? entry->keeping.cleaning : CLEANING_NONE);
    scrollback_init(&entry->scrollback, entry->keeping.scrollback);
    message->request.launch.confirm = spawned;
    sandbox_run(table->sandbox, &entry->job, &message->request, ends[0]);
    entry->job.outcome.digest = xstrdup(entry->keeping.digest);
    return entry;
}

static bool is_named(const struct entry *entry, const char *name)
{
    bool by_pid = starts_with(name, "pid:");
    struct error unused;
    uint64_t number;

    if (value_number(name + (by_pid ? strlen("pid:") : 0), 1, INT64_MAX, &number, &unused))
        return number == (by_pid ? (uint64_t)entry->job.pid : entry->job.id);
    return entry->keeping.tag && strcmp(entry->keeping.tag, name) == 0;
}

struct entry *table_find(const struct table *table, const char *name, struct error *err)
{
    struct entry *entry = table->newest;

    while (entry && !is_named(entry, name))
        entry = entry->next;
    if (!entry)
        error_set(err,
                  "no job \"%.100s\"; --list --all shows them, with the last %d that have ended",
                  name, ENDED_JOBS_KEPT);
    return entry;
}

void table_add_output(struct entry *entry, enum stream stream, struct span bytes)
{
    scrollback_add(&entry->scrollback, stream, bytes);
    if (!entry->recorded)
        record_add(&entry->record, stream, bytes);
}

static void entry_free(struct table *table, struct entry *entry)
{
    sandbox_forget(table->sandbox, &entry->job);
    job_free(&entry->job);
    keeping_free(&entry->keeping);
    record_free(&entry->record);
    scrollback_free(&entry->scrollback);
    fd_close(&entry->input);
    free(entry);
}

static void settle(struct table *table, struct entry *entry)
{
    if (entry->job.state == JOB_DONE && !entry->recorded) {
        for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++)
            record_finish(&entry->record, stream);
        fd_close(&entry->input);
        entry->recorded = true;
    }
    if (entry->recorded && entry->job.report.empty && !entry->retired) {
        entry->retired = ++table->retired;
        sandbox_forget(table->sandbox, &entry->job);
    }
}

void table_tidy(struct table *table)
{
    for (struct entry **link = &table->newest, *entry; (entry = *link);) {
        settle(table, entry);
        if (entry->retired && entry->retired + ENDED_JOBS_KEPT <= table->retired &&
            entry->clients == 0) {
            *link = entry->next;
            entry_free(table, entry);
        } else {
            link = &entry->next;
        }
    }
}

size_t table_running(const struct table *table)
{
    size_t count = 0;

    for (const struct job *job = table->sandbox->jobs; job; job = job->next)
        count += job->state != JOB_DONE;
    return count;
}

void table_free(struct table *table)
{
    for (struct entry *entry; (entry = table->newest); entry_free(table, entry))
        table->newest = entry->next;
}
