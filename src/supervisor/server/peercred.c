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

bool peer_shares(int pid, const char *link)
{
    char our_path[64], their_path[64];
    struct stat ours, theirs;

    snprintf(our_path, sizeof(our_path), "/proc/self/%s", link);
    snprintf(their_path, sizeof(their_path), "/proc/%d/%s", pid, link);
    if (stat(our_path, &ours) < 0 || stat(their_path, &theirs) < 0)
        return false;
    errno = EPERM;
    return file_is_same(&ours, &theirs);
}

int peercred_pid(int socket)
{
    struct ucred peer;
    socklen_t len = sizeof(peer);

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0 || peer.uid != getuid())
        return 0;
    return MAX(peer.pid, 0);
}

bool peercred_is_trusted(int socket)
{
    int pid = peercred_pid(socket);

    return pid && peer_shares(pid, "ns/pid") && still_lives(socket);
}
