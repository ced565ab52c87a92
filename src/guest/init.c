#include "guest/init.h"

#include "guest/confine.h"
#include "guest/family.h"
#include "sys/clock.h"
#include "sys/dir.h"
#include "sys/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct init {
    struct channel channel;
    struct family family;
    int children; /* delivers CHLD */
    int tap;
};

/* What the supervisor needs in order to measure the sandbox without our help. */
static bool open_gauges(const struct setup *setup, struct frame *gauges, struct error *err)
{
    int sysv = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);

    if (sysv < 0 && errno == ENOENT)
        sysv = open("/dev/null", O_RDONLY | O_CLOEXEC);
    frame_add_fd(gauges, dir_open(AT_FDCWD, "/proc"));
    frame_add_fd(gauges, sysv);
    for (size_t i = 0; i < setup->in_memory.count && gauges->fd_count < FD_PASS_MAX; i++)
        frame_add_fd(gauges, dir_open(AT_FDCWD, setup->in_memory.items[i]));
    return gauges->fd_count == READY_FIRST_TMPFS + setup->in_memory.count ||
           fail_errno(err, "cannot open the sandbox's /proc and /tmp");
}

static bool set_up(struct init *init, const struct setup *setup)
{
    struct guest_message answer = {.type = GUEST_READY};
    struct frame gauges = {0};
    struct error err;

    init->children = signals_open((const int[]){SIGCHLD, 0});
    bool ok = (init->children >= 0 || fail_errno(&err, "cannot watch for children")) &&
              confine_sandbox(setup, &answer.number, &err) &&
              family_init(&init->family, setup, &err) && open_gauges(setup, &gauges, &err);

    if (!ok)
        answer = (struct guest_message){.type = GUEST_FAILED, .text = err.text};
    guest_send(&init->channel, &answer, &gauges);
    return ok;
}

static void serve_tap(struct init *init)
{
    char family = 0;

    if (recv(init->tap, &family, 1, MSG_DONTWAIT) != 1) {
        fd_close(&init->tap);
        return;
    }
    int fd = socket(family == AF_INET6 ? AF_INET6 : AF_INET,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd_send(init->tap, (struct span){&family, 1}, &fd, fd >= 0) < 0)
        fd_close(&init->tap);
    fd_close(&fd);
}

static bool obey(struct init *init, struct frame *frame)
{
    struct guest_message message;
    bool ok = guest_decode(frame, &message);

    if (ok && message.type == GUEST_RUN)
        family_start(&init->family, message.job, &message.launch, frame, &init->channel);
    else if (ok && message.type == GUEST_SIGNAL)
        family_signal(&init->family, message.job, (int)message.number);
    else
        ok = false;
    frame_close_fds(frame);
    guest_message_free(&message);
    return ok;
}

static void serve(struct init *init)
{
    bool more_to_reap = false;
    struct frame frame;
    struct loop loop;

    loop_init(&loop);
    for (;;) {
        while (channel_next(&init->channel, &frame))
            if (!obey(init, &frame))
                return;
        if (init->channel.ended)
            return;
        family_report(&init->family, &init->channel);
        /* Then the sandbox is taken down while the supervisor reads the last report. */
        if (family_is_finished(&init->family) && init->channel.backlog == 0)
            return;

        channel_watch(&init->channel, &loop, true);
        loop_watch(&loop, init->children, POLLIN);
        loop_watch(&loop, init->tap, POLLIN);
        loop_wake_at(&loop, more_to_reap ? 0 : NEVER);
        loop_wait(&loop);

        channel_step(&init->channel, &loop);
        if (loop_ready(&loop, init->tap, POLLIN))
            serve_tap(init);
        if (more_to_reap || loop_ready(&loop, init->children, POLLIN)) {
            signals_next(init->children);
            more_to_reap = family_reap(&init->family);
        }
    }
}

void init_main(int socket)
{
    struct guest_message message;
    struct frame frame;
    struct init init;

    fd_close_others(&socket, 1);
    if (fcntl(socket, F_SETFD, FD_CLOEXEC) < 0)
        _exit(EXIT_OWN_FAILURE);
    /* Pid 1 gets no signal from inside that it has no handler for. */
    signals_reset();
    prctl(PR_SET_NAME, "sbxrun-init");
    channel_init(&init.channel, socket);
    if (!channel_await(&init.channel, &frame, NEVER) || !guest_decode(&frame, &message) ||
        message.type != GUEST_SETUP)
        _exit(EXIT_OWN_FAILURE);
    init.tap = frame_take_fd(&frame, 0);
    if (set_up(&init, &message.setup))
        serve(&init);
    _exit(0);
}
