#include "supervisor/server/peercred.h"

#include "base/fd.h"
#include "base/process.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* A peer could exit, so that its pid goes to a process outside. Linux 6.5 can tell. */
static bool still_lives(int socket)
{
    socklen_t len = sizeof(int);
    AUTO_FD int process = -1;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &process, &len) < 0)
        return errno == ENOPROTOOPT;
    return process_signal(process, 0);
}

int peercred_pid(int socket)
{
    struct stat ours, theirs;
    struct ucred peer;
    socklen_t len = sizeof(peer);
    char path[64];

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0 || peer.uid != getuid() ||
        peer.pid <= 0)
        return 0;
    snprintf(path, sizeof(path), "/proc/%d/ns/pid", peer.pid);
    bool same = stat("/proc/self/ns/pid", &ours) == 0 && stat(path, &theirs) == 0 &&
                file_is_same(&ours, &theirs);

    return same && still_lives(socket) ? peer.pid : 0;
}
