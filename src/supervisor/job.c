#include "supervisor/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINGER_MS 250
/* A process stuck in the kernel cannot be killed, and must not hold the result back. */
#define KILL_WAIT_MS 5000
#define WEIGH_WITHIN_MS 10000
/* More than a pipe or terminal can hold. */
#define IN_FLIGHT_BYTES (2 * MIB)
#define NEARLY_FULL_BYTES (56 * KIB)
#define FULL_BEFORE_GROWING 16
#define READ_SIZE (120 * KIB)
#define READS_AT_ONCE 32

/* Which steps of its ending a job is past, in each state. */
static const struct {
    bool past_term, past_kill, past_waiting;
} states[] = {
    [JOB_RUNNING] = {false, false, false}, [JOB_LINGERING] = {false, false, false},
    [JOB_ENDING] = {true, false, false},   [JOB_KILLING] = {true, true, false},
    [JOB_DRAINING] = {true, true, true},   [JOB_WEIGHING] = {true, true, true},
    [JOB_DONE] = {true, true, true},
};

static bool open_outputs(struct job *job, struct fd_list *fds)
{
    for (size_t i = 0; i < (job->options.merge ? 1 : STREAMS); i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return false;
        job->outputs[i].fd = ends[0];
        fd_list_add(fds, ends[1]);
        if (!fd_set_nonblocking(ends[0]))
            return false;
    }
    if (job->options.merge)
        fd_list_add(fds, fcntl(fds->items[0], F_DUPFD_CLOEXEC, 0));
    return fds->count == STREAMS;
}

bool job_start(struct job *job, struct job_request *request, int input, int watcher,
               struct error *err)
{
    AUTO_FD int to_watcher = watcher;
    AUTO_FD_LIST struct fd_list fds = {0};

    job->options = request->options;
    job->result.blocked.watched = request->command.watched;
    job->has_pty = request->command.pty;
    job->outputs[STREAM_OUT].fd = job->outputs[STREAM_ERR].fd = -1;
    job->result.started_at = clock_date();
    job->started = job->last_output = job->last_step = clock_now();
    pty_init(&job->pty, job->has_pty ? input : -1);
    if (request->command.watched && watcher < 0) {
        if (!job->has_pty)
            fd_close(&input);
        return false;
    }
    if (!job->has_pty && !open_outputs(job, &fds)) {
        fd_close(&input);
        return fail_errno(err, "cannot make pipes for the command");
    }
    if (!job->has_pty)
        fd_list_add(&fds, input);
    fd_list_add(&fds, fd_take(&to_watcher));
    init_send(job->init,
              &(struct init_message){.type = INIT_RUN, .job = job->id, .command = request->command},
              &fds);
    return true;
}

struct job *job_find(struct job *jobs, uint64_t id)
{
    while (jobs && jobs->id != id)
        jobs = jobs->next;
    return jobs;
}

static void signal_all(const struct job *job, int signal)
{
    if (!job->reaped.all)
        init_send(
            job->init,
            &(struct init_message){.type = INIT_SIGNAL, .job = job->id, .number = (unsigned)signal},
            NULL);
}

static void enter(struct job *job, enum job_state state, uint64_t for_ms)
{
    job->state = state;
    job->state_ends = clock_after(clock_now(), for_ms);
    for (size_t i = 0; i < STREAMS; i++)
        job->outputs[i].until = job->result.bytes[i] + IN_FLIGHT_BYTES;
}

static void decide(struct job *job, enum status status, uint64_t limit)
{
    if (job->result.status == STATUS_RUNNING) {
        job->result.status = status;
        job->result.limit = limit;
    }
}

void job_kill(struct job *job, enum status status, uint64_t limit)
{
    decide(job, status, limit);
    if (!job->killed)
        signal_all(job, SIGKILL);
    job->killed = true;
    if (!states[job->state].past_kill)
        enter(job, JOB_KILLING, KILL_WAIT_MS);
}

void job_fail(struct job *job, const char *why)
{
    if (job->state != JOB_DONE && job->result.status == STATUS_RUNNING)
        result_fail(&job->result, EXIT_OWN_FAILURE, why);
    job_kill(job, STATUS_RUNNING, 0);
}

static void end_by(struct job *job, int signal, enum status status, uint64_t limit)
{
    decide(job, status, limit);
    if (states[job->state].past_term)
        return;
    if (job->options.kill_after == 0) {
        job_kill(job, status, limit);
        return;
    }
    /* A stopped process handles no signal until it is continued. */
    signal_all(job, signal);
    signal_all(job, SIGCONT);
    enter(job, JOB_ENDING, job->options.kill_after);
}

void job_end(struct job *job, enum status status, uint64_t limit)
{
    end_by(job, (int)job->options.timeout_signal, status, limit);
}

void job_obey(struct job *job, const struct order *order)
{
    switch (order->kind) {
    case ORDER_CANCEL:
        if (job->result.status == STATUS_RUNNING)
            job->result.code = (int)order->number;
        end_by(job, (int)order->number, STATUS_CANCELLED, 0);
        break;
    case ORDER_SIGNAL:
        signal_all(job, (int)order->number);
        if (order->number == SIGSTOP || order->number == SIGCONT) {
            job->stopped = order->number == SIGSTOP;
            job->last_output = clock_now();
        }
        break;
    case ORDER_RESIZE:
        pty_resize(job->outputs[STREAM_OUT].fd, order->size);
        break;
    case ORDER_CLOSE_OUTPUT:
        fd_close(&job->outputs[order->number].fd);
        break;
    }
}

void job_take_message(struct job *job, struct init_message *message, struct fd_list *fds)
{
    if (message->type == INIT_REAPED) {
        free(job->reaped.error);
        job->reaped = message->reaped;
        message->reaped.error = NULL;
    } else if (job->pid == 0) {
        job->pid = (int)message->number;
        if (job->has_pty) {
            job->outputs[STREAM_OUT].fd = fd_list_take(fds, 0);
            job->pty.slave = fd_list_take(fds, 1);
        }
    }
}

void job_lose(struct job *job, const char *why)
{
    if (!job->reaped.ended_at && job->result.status == STATUS_RUNNING)
        result_fail(&job->result, EXIT_OWN_FAILURE, why);
    if (!job->reaped.ended_at)
        job->reaped.ended_at = clock_now();
    job->reaped.all = true;
}

static uint64_t timeout_at(const struct job *job)
{
    return clock_after(job->started, job->options.timeout);
}

static uint64_t idle_at(const struct job *job)
{
    return job->held || job->stopped ? NEVER
                                     : clock_after(job->last_output, job->options.idle_timeout);
}

/*
 * Background processes get LINGER_MS to finish writing. Pause that clock while a slow reader keeps
 * us from draining their pipes, unless they write more than a pipe could have held.
 */
static bool linger_is_paused(const struct job *job)
{
    return job->held && job->result.bytes[STREAM_OUT] < job->outputs[STREAM_OUT].until &&
           job->result.bytes[STREAM_ERR] < job->outputs[STREAM_ERR].until;
}

uint64_t job_deadline(const struct job *job)
{
    switch (job->state) {
    case JOB_RUNNING:
        return job->reaped.all ? job->started : MIN(timeout_at(job), idle_at(job));
    case JOB_LINGERING:
        if (job->outputs[STREAM_OUT].fd < 0 && job->outputs[STREAM_ERR].fd < 0)
            return job->started;
        return linger_is_paused(job) ? timeout_at(job) : job->state_ends;
    case JOB_DONE:
        return NEVER;
    default:
        return job->state_ends;
    }
}

void job_watch(const struct job *job, struct loop *loop)
{
    for (size_t i = 0; !job->held && i < STREAMS; i++)
        loop_watch(loop, job->outputs[i].fd, POLLIN);
    pty_watch(&job->pty, job->outputs[STREAM_OUT].fd, loop);
    loop_wake_at(loop, job_deadline(job));
}

static bool is_draining(const struct job *job, enum stream stream)
{
    return job->state == JOB_DRAINING && job->outputs[stream].fd >= 0 &&
           job->result.bytes[stream] < job->outputs[stream].until;
}

static bool has_output(const struct job *job, enum stream stream, const struct loop *loop)
{
    return is_draining(job, stream) ||
           (!job->held && loop_ready(loop, job->outputs[stream].fd, POLLIN));
}

static void conclude(struct job *job, uint64_t now)
{
    const struct reaped *reaped = &job->reaped;
    struct result *result = &job->result;
    int status = (int)reaped->wait_status;
    uint64_t ended = reaped->ended_at ? reaped->ended_at : now;

    if (result->status == STATUS_RUNNING && reaped->error) {
        result_fail(result, WEXITSTATUS(status), reaped->error);
    } else if (result->status == STATUS_RUNNING) {
        result->status = WIFEXITED(status) ? STATUS_EXITED : STATUS_SIGNALED;
        result->code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    }
    result->wall_ms = (ended - MIN(ended, job->started)) / 1000;
    result->cpu_ms = MAX(reaped->cpu_us, job->sampled_cpu_us) / 1000;
    result->peak_memory = MAX(result->peak_memory, reaped->largest_rss);
    job->state = JOB_DONE;
}

static void step_running(struct job *job, const struct loop *loop)
{
    /* An ended job is judged by when the init reaped it, however late we hear of that. */
    uint64_t at = job->reaped.ended_at ? job->reaped.ended_at : loop->now;

    if (job->held || has_output(job, STREAM_OUT, loop) || has_output(job, STREAM_ERR, loop))
        job->last_output = loop->now;
    if (timeout_at(job) <= MIN(at, idle_at(job)))
        job_end(job, STATUS_TIMEOUT, job->options.timeout);
    else if (idle_at(job) <= at)
        job_end(job, STATUS_IDLE, job->options.idle_timeout);
    else if (job->reaped.ended_at)
        enter(job, JOB_LINGERING, LINGER_MS);
}

static void step_lingering(struct job *job, const struct loop *loop)
{
    if (linger_is_paused(job))
        job->state_ends += loop->now - job->last_step;
    /* Wait for the command, not for its pipes: a daemon it started may hold them open for ever. */
    if (loop->now < job_deadline(job))
        return;
    if (job->keeps_leftovers)
        enter(job, JOB_DRAINING, 0);
    else
        job_kill(job, STATUS_RUNNING, 0);
}

static void step_weighing(struct job *job, const struct loop *loop)
{
    if (job->weight != WEIGHT_KNOWN && loop->now >= job->state_ends)
        job_fail(job, "--disk: the command's files could not be measured within 10s of its end; "
                      "give it a smaller tree to write in");
    if (job->weight == WEIGHT_KNOWN || job->result.status != STATUS_RUNNING)
        conclude(job, loop->now);
}

void job_step(struct job *job, const struct loop *loop)
{
    pty_step(&job->pty, job->outputs[STREAM_OUT].fd, loop);
    if (job->reaped.ended_at)
        pty_close(&job->pty);
    if (job->state == JOB_RUNNING)
        step_running(job, loop);
    if (job->state == JOB_LINGERING)
        step_lingering(job, loop);
    if (job->state == JOB_ENDING && loop->now >= job->state_ends)
        job_kill(job, STATUS_RUNNING, 0);
    if (!states[job->state].past_waiting &&
        (job->reaped.all || (job->state == JOB_KILLING && loop->now >= job->state_ends)))
        enter(job, JOB_DRAINING, 0);
    if (job->state == JOB_DRAINING && !is_draining(job, STREAM_OUT) &&
        !is_draining(job, STREAM_ERR))
        enter(job, JOB_WEIGHING, WEIGH_WITHIN_MS);
    if (job->state == JOB_WEIGHING)
        step_weighing(job, loop);
    for (size_t i = 0; job->state == JOB_DONE && job->reaped.all && i < STREAMS; i++)
        fd_close(&job->outputs[i].fd);
    job->last_step = loop->now;
}

/* How much more it may print. What an ended job has left running is not limited. */
static uint64_t output_room(const struct job *job)
{
    uint64_t limit = job->options.output_limit;

    if (job->state == JOB_DONE && job->result.status != STATUS_OUTPUT)
        return UNLIMITED;
    return limit - MIN(limit, job->result.bytes[STREAM_OUT] + job->result.bytes[STREAM_ERR]);
}

/* Returns how many of these bytes are within the limit. */
static size_t count(struct job *job, enum stream stream, size_t len)
{
    uint64_t room = output_room(job);

    if (job->state != JOB_DONE)
        job->result.bytes[stream] += len;
    if (len > room)
        job_kill(job, STATUS_OUTPUT, job->options.output_limit);
    return (size_t)MIN(len, room);
}

/* Grow a pipe only if its writer keeps finding it full. A small one stays in the CPU's cache. */
static void grow_if_too_small(struct job_output *output, uint64_t bytes)
{
    output->times_full = bytes - output->read_to >= NEARLY_FULL_BYTES ? output->times_full + 1 : 0;
    output->read_to = bytes;
    if (output->times_full == FULL_BEFORE_GROWING)
        pipe_grow(output->fd);
}

/* Output that was lost must not pass for all that the command wrote. */
static void fail_to_read(struct job *job)
{
    struct error why;

    error_set_errno(&why, "cannot read the command's output");
    if (job->state != JOB_DONE)
        job_fail(job, why.text);
}

/* False if nothing was there. */
static bool read_once(struct job *job, enum stream stream)
{
    static char buffer[READ_SIZE];
    struct job_output *output = &job->outputs[stream];
    ssize_t len = read(output->fd, buffer, sizeof(buffer));

    if (len > 0) {
        size_t kept = count(job, stream, (size_t)len);

        grow_if_too_small(output, job->result.bytes[stream]);
        if (job->sink.add && kept > 0)
            job->sink.add(job->sink.context, stream, (struct span){buffer, kept});
    } else if (len == 0 || !fd_should_retry()) {
        /* A terminal's output ends with EIO. */
        if (len < 0 && errno != EIO)
            fail_to_read(job);
        fd_close(&output->fd);
    } else if (job->state == JOB_DRAINING && errno == EAGAIN) {
        output->until = 0;
    }
    return len > 0;
}

/* In a flood, all that waits in the pipe but the needed tail goes to /dev/null, uncopied. */
static void discard_flood(struct job *job, enum stream stream, uint64_t tail, int dev_null)
{
    const struct job_output *output = &job->outputs[stream];
    size_t waiting = 0;

    if (tail != UNLIMITED && !job->has_pty && output->times_full > 0)
        waiting = (size_t)MIN(pipe_waiting(output->fd), output_room(job));
    if (waiting <= tail)
        return;
    size_t len = pipe_discard(output->fd, dev_null, waiting - (size_t)tail);

    count(job, stream, len);
    job->sink.skip(job->sink.context, stream, len);
}

void job_read_output(struct job *job, const struct loop *loop, int dev_null)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        if (!has_output(job, stream, loop))
            continue;
        uint64_t tail =
            job->sink.add ? job->sink.tail_needed(job->sink.context, stream) : UNLIMITED;
        /* If nothing is passed on, a poll before each read would only slow a flood's writer. */
        int reads = tail == UNLIMITED ? 1 : READS_AT_ONCE;

        do
            discard_flood(job, stream, tail, dev_null);
        while (read_once(job, stream) && --reads > 0);
    }
}

void job_free(struct job *job)
{
    for (size_t i = 0; i < STREAMS; i++)
        fd_close(&job->outputs[i].fd);
    pty_close(&job->pty);
    free(job->reaped.error);
    result_free(&job->result);
}
