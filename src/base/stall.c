#include "base/stall.h"

#include "base/alloc.h"
#include "base/error.h"
#include "base/signals.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

/* Time is counted in ticks, so that a suspended machine is no stall. */
#define TICK_NS 100000000
#define TICKS_FOR_ONE_PATH 100
#define TICKS_FOR_ALL 3000
#define TICKS_TO_CANCEL 2
#define UNDO_WITHIN_S 30

static struct {
    pthread_mutex_t lock;
    bool is_watching; /* the thread exists */
    bool is_starting; /* and has yet to reach its own function */
    const char *path;
    unsigned ticks; /* since the path last changed */
} guard = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void)
{
    pthread_mutex_lock(&guard.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&guard.lock);
}

/* It keeps the lock, so the main thread gets no further even if its call returns now. */
static _Noreturn void give_up(const char *cause)
{
    struct error why;

    error_set(&why, "%.1000s: %s", guard.path, cause);
    /* The undo steps may meet the same file system. */
    signal(SIGALRM, SIG_DFL);
    alarm(UNDO_WITHIN_S);
    undo_all(why.text);
    signals_unblock();
    _exit(EXIT_OWN_FAILURE);
}

static void *keep_watch(void *unused)
{
    lock();
    guard.is_starting = false;
    unlock();
    for (unsigned all_ticks = 0;; all_ticks++) {
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        lock();
        guard.ticks++;
        if (!guard.path && guard.ticks > 1)
            break;
        if (guard.path && guard.ticks >= TICKS_TO_CANCEL && signals_ask_to_end())
            give_up("interrupted while waiting for its file system");
        if (guard.path && guard.ticks >= TICKS_FOR_ONE_PATH)
            give_up("its file system has not answered for 10s; mend or unmount that");
        if (guard.path && all_ticks >= TICKS_FOR_ALL)
            give_up("the start has got only this far in five minutes; search fewer directories");
        unlock();
    }
    guard.is_watching = false;
    unlock();
    return unused;
}

/* The thread must get no signal that the main one means to read from a descriptor later. */
static bool start_thread(void)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, keep_watch, NULL) == 0;

    guard.is_starting = started;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started && pthread_detach(thread) == 0;
}

/* A thread that is starting may hold a lock of the allocator's, which a child would never get. */
static void lock_for_fork(void)
{
    for (lock(); guard.is_starting; lock()) {
        unlock();
        sched_yield();
    }
}

static void forget_thread(void)
{
    guard.is_watching = false;
    unlock();
}

const char *stall_enter(const char *path)
{
    static bool knows_forks;
    int saved = errno;

    knows_forks = knows_forks || pthread_atfork(lock_for_fork, unlock, forget_thread) == 0;
    lock();
    const char *outer = guard.path;

    guard.path = path;
    guard.ticks = 0;
    /* Where no thread can be had, no sandbox can either, and the start soon says so. */
    guard.is_watching = guard.is_watching || start_thread();
    unlock();
    errno = saved;
    return outer;
}

void stall_leave(const char *const *outer)
{
    lock();
    guard.path = *outer;
    guard.ticks = 0;
    unlock();
}
