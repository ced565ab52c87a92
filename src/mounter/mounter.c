#include "mounter/mounter.h"

#include "base/alloc.h"
#include "mounter/make.h"
#include "mounter/protect.h"
#include "proto/channel.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* No event tells of a path that was renamed away, or that was removed and has come back. */
#define LOOK_EVERY_MS 1000
#define LOOK_FOR_MISSING_MS 100
/* With very many paths, looking must still take only a small share of a core. */
#define REST_PER_LOOK 20

struct mounter {
    const struct mounter_task *task;
    struct channel supervisor;
    struct site site;
    struct mounts at_risk;
    int mountinfo; /* the sandbox's, which becomes ready at each change */
    uint64_t look_at;
};

static void tell(struct mounter *mounter, enum mounter_type type, const char *text)
{
    channel_send(&mounter->supervisor, type, (struct span){text, strlen(text)}, NULL);
}

static bool look(struct mounter *mounter, struct error *err)
{
    uint64_t began = clock_cpu();
    bool any_missing;

    if (!protect_all(&mounter->site, &mounter->at_risk, &any_missing, err))
        return false;
    uint64_t rest_ms = MAX(LOOK_FOR_MISSING_MS, (clock_cpu() - began) * REST_PER_LOOK / 1000);

    mounter->look_at =
        clock_after(clock_now(), any_missing ? MIN(rest_ms, LOOK_EVERY_MS) : LOOK_EVERY_MS);
    if (mounter->supervisor.backlog == 0)
        tell(mounter, MOUNTER_ALIVE, "");
    return true;
}

/* Answers the init's first question, which comes with the sandbox's descriptors. */
static bool make(struct mounter *mounter, const struct fd_list *fds, struct error *err)
{
    struct site *site = &mounter->site;

    if (fds->count != MOUNTER_FDS)
        return fail(err, "the sandbox's init answered nonsense");
    site->namespaces.sandbox = fds->items[MOUNTER_FD_NAMESPACE];
    site->root = fds->items[MOUNTER_FD_ROOT];
    mounter->mountinfo = fds->items[MOUNTER_FD_MOUNTINFO];
    mounter->look_at = clock_after(clock_now(), LOOK_FOR_MISSING_MS);
    if (mounter->task->only_watches)
        return look(mounter, err);
    if (!site_enter(site)) {
        site->failure = MOUNTER_UNABLE;
        return fail_errno(err, "cannot join the sandbox's namespaces");
    }
    if (!make_mounts(site, &mounter->task->view->mounts, err)) {
        if (errno == EPERM || errno == EACCES || errno == ENOSYS)
            site->failure = MOUNTER_UNABLE;
        return false;
    }
    return !site->skipped_mask || look(mounter, err);
}

/* True when the init or the supervisor has gone. */
static bool serve(struct mounter *mounter, struct error *err)
{
    AUTO_LOOP struct loop loop = loop_new();
    int init = mounter->task->init;

    for (;;) {
        struct fd_list fds = {0};
        char question;

        channel_watch(&mounter->supervisor, &loop, true);
        loop_watch(&loop, init, POLLIN);
        loop_watch(&loop, mounter->mountinfo, POLLPRI);
        loop_wake_at(&loop, mounter->look_at);
        loop_wait(&loop);

        channel_step(&mounter->supervisor, &loop);
        if (mounter->supervisor.ended)
            return true;
        bool is_asked = loop_ready(&loop, init, POLLIN);
        ssize_t got = is_asked ? fd_receive(init, &question, 1, fds.items, &fds.count) : 1;

        if (got == 0 || (got < 0 && errno == ECONNRESET))
            return true;
        if (got < 0)
            return fail_errno(err, "the mounter cannot hear the sandbox's init");
        bool is_due = is_asked || loop.now >= mounter->look_at ||
                      loop_ready(&loop, mounter->mountinfo, POLLPRI);

        if (is_due && !(mounter->site.root < 0 ? make(mounter, &fds, err) : look(mounter, err)))
            return false;
        if (is_asked && send(init, &question, 1, MSG_NOSIGNAL) < 0 && errno != EPIPE)
            return fail_errno(err, "the mounter cannot answer the sandbox's init");
    }
}

int mounter_main(void *context)
{
    const struct mounter_task *task = context;
    struct mounter mounter = {
        .task = task,
        .site = {.namespaces = {-1, -1, -1, -1},
                 .root = -1,
                 .temp_path = task->temp_path,
                 .temp = -1,
                 .failure = MOUNTER_FAILED},
        .mountinfo = -1,
        .look_at = NEVER,
    };
    struct error err;

    undo_forget_all();
    umask(0);
    prctl(PR_SET_NAME, "sbxrun-mounter");
    channel_init(&mounter.supervisor, task->supervisor);
    protect_list(task->view, &mounter.at_risk);
    if (setsid() < 0 || !fd_detach((const int[]){task->supervisor, task->init}, 2))
        error_set_errno(&err, "the mounter cannot leave the caller's session");
    else if (serve(&mounter, &err))
        mounter.site.failure = MOUNTER_DONE;
    tell(&mounter, mounter.site.failure, mounter.site.failure == MOUNTER_DONE ? "" : err.text);
    /* If bwrap was killed along with the supervisor, its child may wait for it for ever. */
    if (mounter.supervisor.ended && mounter.site.root < 0)
        kill(-task->bwrap_pid, SIGKILL);
    return 0;
}
