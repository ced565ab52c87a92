/* Picks the role: the init inside a sandbox, or the client, which forks the other processes. */
#include "base/fd.h"
#include "client/actions.h"
#include "init/init.h"
#include "proto/init.h"

#include <bsd/stdlib.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char *argv[])
{
    if (argc == 3 && strcmp(argv[1], INIT_ROLE) == 0 && getpid() == 1)
        init_main((int)strtonum(argv[2], STDERR_FILENO + 1, INT_MAX, NULL));

    if (!fd_fill_standard()) {
        perror("sbxrun: cannot put /dev/null on a closed standard descriptor");
        return EXIT_OWN_FAILURE;
    }
    /* Options can name any file, so a set-id sbxrun would hand its privilege to any caller. */
    if (getuid() != geteuid() || getgid() != getegid()) {
        fputs("sbxrun: it must not be set-user-ID or set-group-ID; remove those bits\n", stderr);
        return EXIT_OWN_FAILURE;
    }
    /* A failed write is an error to report, and an ignored CHLD would lose our children. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    return actions_main(argv + (argc > 0));
}
