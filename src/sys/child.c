#include "sys/child.h"

#include <unistd.h>

int child_borrow(child_main *run, void *context)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): posix_spawn cannot confine. */
    int pid = vfork(); /* cppcheck-suppress vforkCalled */

    if (pid == 0)
        _exit(run(context)); /* NOLINT(clang-analyzer-unix.Vfork): Linux allows a call. */
    return pid;
}

int child_fork(child_main *run, void *context)
{
    int pid = fork();

    if (pid == 0)
        _exit(run(context));
    return pid;
}
