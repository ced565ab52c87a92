#include "supervisor/server/title.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/process.h"
#include "supervisor/server/peercred.h"

#include <fcntl.h>
#include <sha2.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The kernel's TASK_COMM_LEN. */
#define TITLE_SIZE 16

static void make_title(const struct statedir *state, const char *name, char title[TITLE_SIZE])
{
    AUTO_FREE char *text = xasprintf("%u %s/%s", (unsigned)getuid(), state->path, name);
    char hex[SHA256_DIGEST_STRING_LENGTH];

    SHA256Data((const uint8_t *)text, strlen(text), hex);
    snprintf(title, TITLE_SIZE, "sbxrun-%.8s", hex);
}

bool title_take(const struct statedir *state, const char *name)
{
    char title[TITLE_SIZE];

    make_title(state, name, title);
    return prctl(PR_SET_NAME, title) == 0;
}

/*
 * Any process can take any name, and under other mounts the same path is another directory. After
 * a "no", errno is EPERM for such a stranger, or else says why the look failed.
 */
static bool is_titled(int proc, int pid, const char *title)
{
    char path[32], text[2 * TITLE_SIZE];
    struct stat found;

    snprintf(path, sizeof(path), "%d/comm", pid);
    if (fstatat(proc, path, &found, 0) < 0 || !file_read_text(proc, path, text, sizeof(text)))
        return false;
    errno = EPERM;
    return found.st_uid == getuid() && starts_with(text, title) && peer_shares(pid, "ns/pid") &&
           peer_shares(pid, "ns/mnt") && peer_shares(pid, "root");
}

/* Whether errno says that the process has gone or is not ours, rather than that a call broke. */
static bool is_ruled_out(void)
{
    return errno == ENOENT || errno == ESRCH || errno == EPERM || errno == EACCES;
}

bool title_find(const struct statedir *state, const char *name, int *pid, int *process,
                struct error *err)
{
    AUTO_FD int proc = dir_open(AT_FDCWD, "/proc");
    struct dir_reader reader;
    char title[TITLE_SIZE];

    if (proc < 0 || !peer_shares(getpid(), "ns/pid"))
        return fail_errno(err, "cannot look for the sandbox %s in /proc", name);
    make_title(state, name, title);
    dir_start(&reader, proc);
    while ((*pid = dir_next_number(&reader)) >= 0) {
        if (is_titled(proc, *pid, title)) {
            *process = process_open(*pid);
            if (*process < 0 && errno != ESRCH)
                return fail_errno(err, "cannot stop the sandbox %s", name);
            /* The pid may have changed hands before it was opened. */
            if (*process >= 0 && is_titled(proc, *pid, title))
                return true;
            fd_close(process);
        }
        if (!is_ruled_out())
            break;
    }
    if (*pid >= 0 || reader.failed)
        return fail_errno(err, "cannot look for the sandbox %s in /proc", name);
    return true;
}
