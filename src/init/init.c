#include "init/init.h"

#include "base/dir.h"
#include "base/signals.h"
#include "init/confine.h"
#include "init/jobs.h"
#include "proto/mounter.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct init {
    struct channel channel;
    struct jobs jobs;
    int mounter;
    int children;       /* delivers CHLD */
    int socket_service; /* on which the proxy asks for sockets of the sandbox's network */
};

/* With these descriptors the supervisor measures the sandbox, and need not trust the init to. */
static bool open_usage_fds(const struct setup *setup, struct fd_list *usage_fds, struct error *err)
{
    int sysv = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);

    if (sysv < 0 && errno == ENOENT)
        sysv = open("/dev/null", O_RDONLY | O_CLOEXEC);
    fd_list_add(usage_fds, dir_open(AT_FDCWD, "/proc"));
    fd_list_add(usage_fds, sysv);
    for (size_t i = 0; i < setup->in_memory.count && usage_fds->count < FD_PASS_MAX; i++)
        fd_list_add(usage_fds, dir_open(AT_FDCWD, setup->in_memory.items[i]));
    if (usage_fds->count != READY_FIRST_TMPFS + setup->in_memory.count)
        return fail_errno(err, "cannot open the sandbox's /proc and /tmp");
    return true;
}

/* Returns once every mount is in place. If not, the mounter has told the supervisor why. */
static bool ask_mounter(const struct init *init, const struct fd_list *fds)
{
    char byte = 0;

    return fd_send(init->mounter, (struct span){&byte, 1}, fds->items, fds->count) == 1 &&
           recv(init->mounter, &byte, 1, 0) == 1;
}

static bool have_mounts_made(const struct init *init, struct error *err)
{
    AUTO_FD_LIST struct fd_list fds = {0};

    fd_list_add(&fds, open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    fd_list_add(&fds, open("/", O_PATH | O_CLOEXEC));
    fd_list_add(&fds, open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    if (fds.count != MOUNTER_FDS || !ask_mounter(init, &fds))
        return fail_errno(err, "cannot have the sandbox's mounts made");
    return true;
}

/* If this fails, the router says that there is no direct route. */
static void hand_over_network(int socket)
{
    AUTO_FD int router = socket;
    AUTO_FD int network = router < 0 ? -1 : open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

    if (network >= 0)
        fd_send(router, (struct span){"", 1}, &network, 1);
}

static bool set_up(struct init *init, const struct setup *setup, struct error *err)
{
    struct init_message ready = {.type = INIT_READY};
    AUTO_FD_LIST struct fd_list usage_fds = {0};

    init->children = signals_open((const int[]){SIGCHLD, 0});
    if (init->children < 0)
        return fail_errno(err, "cannot watch for children");
    if (!have_mounts_made(init, err))
        return false;
    if (!confine_sandbox(setup, &ready.number, err))
        return false;
    if (!jobs_init(&init->jobs, setup, &init->channel, err))
        return false;
    if (!open_usage_fds(setup, &usage_fds, err))
        return false;
    init_send(&init->channel, &ready, &usage_fds);
    return true;
}

static void serve_socket(struct init *init)
{
    char family = 0;

    if (recv(init->socket_service, &family, 1, MSG_DONTWAIT) != 1) {
        fd_close(&init->socket_service);
        return;
    }
    AUTO_FD int fd = socket(family == AF_INET6 ? AF_INET6 : AF_INET,
                            SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd_send(init->socket_service, (struct span){&family, 1}, &fd, fd >= 0) < 0)
        fd_close(&init->socket_service);
}

static bool obey(struct init *init, const struct frame *frame)
{
    AUTO(init_message_free) struct init_message message = {0};
    AUTO_FD_LIST struct fd_list fds = frame->fds;

    if (!init_decode(frame, &message))
        return false;
    /* The host may have replaced a protected file since the last job. */
    if (message.type == INIT_RUN && init->jobs.setup->named &&
        !ask_mounter(init, &(struct fd_list){0}))
        return false;
    if (message.type == INIT_RUN)
        jobs_start(&init->jobs, message.job, &message.command, &fds);
    else if (message.type == INIT_SIGNAL)
        jobs_signal(&init->jobs, message.job, (int)message.number);
    else
        return false;
    return true;
}

static void serve(struct init *init)
{
    AUTO_LOOP struct loop loop = loop_new();
    bool more_to_reap = false;
    struct frame frame;

    for (;;) {
        while (channel_next(&init->channel, &frame))
            if (!obey(init, &frame))
                return;
        if (init->channel.ended)
            return;
        jobs_report(&init->jobs);
        /* Exit now, so that the kernel takes the sandbox down while the supervisor reads. */
        if (jobs_is_finished(&init->jobs) && init->channel.backlog == 0)
            return;

        channel_watch(&init->channel, &loop, true);
        loop_watch(&loop, init->children, POLLIN);
        loop_watch(&loop, init->socket_service, POLLIN);
        loop_wake_at(&loop, more_to_reap ? 0 : NEVER);
        loop_wait(&loop);

        channel_step(&init->channel, &loop);
        if (loop_ready(&loop, init->socket_service, POLLIN))
            serve_socket(init);
        if (more_to_reap || loop_ready(&loop, init->children, POLLIN)) {
            signals_next(init->children);
            more_to_reap = jobs_reap(&init->jobs);
        }
    }
}

void init_main(int socket)
{
    struct init_message message;
    struct frame frame;
    struct init init;
    struct error err;

    fd_close_others(&socket, 1);
    if (fcntl(socket, F_SETFD, FD_CLOEXEC) < 0)
        _exit(EXIT_OWN_FAILURE);
    /* Pid 1 gets no signal from inside that it has no handler for. */
    signals_reset();
    prctl(PR_SET_NAME, "sbxrun-init");
    channel_init(&init.channel, socket);
    if (!channel_await(&init.channel, &frame, NEVER) || !init_decode(&frame, &message) ||
        message.type != INIT_SETUP)
        _exit(EXIT_OWN_FAILURE);
    init.mounter = fd_list_take(&frame.fds, SETUP_MOUNTER);
    init.socket_service = fd_list_take(&frame.fds, SETUP_SOCKET_SERVICE);
    hand_over_network(fd_list_take(&frame.fds, SETUP_ROUTER));
    if (set_up(&init, &message.setup, &err))
        serve(&init);
    else
        init_send(&init.channel, &(struct init_message){.type = INIT_FAILED, .text = err.text},
                  NULL);
    _exit(0);
}
