#include "confine/watched.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/syscall.h>

/* These have one number under every ABI, and may be newer than the headers. */
enum { FACCESSAT2 = 439, FCHMODAT2 = 452 };

/* clang-format off */
#define ANY(name) {.number = SYS_##name}
/* fstat(3) is such a call with an empty path. */
#define WITH_PATH(name, flags) {SYS_##name, (flags), AT_EMPTY_PATH, 0}
#define SENDTO(address) {SYS_sendto, 5, UINT32_MAX, sizeof(struct address)}
#define NO NO_ARGUMENT

const struct watched_call watched_calls[] = {
    /*                          want          form           dir path flags */
    {ANY(openat),               WANT_READ,    FORM_OPEN,     0,  1,   2},
    {ANY(openat2),              WANT_READ,    FORM_OPEN_HOW, 0,  1,   2},
    {WITH_PATH(statx, 2),       WANT_LOOK,    FORM_PLAIN,    0,  1,   2},
    {ANY(faccessat),            WANT_LOOK,    FORM_ACCESS,   0,  1,   2},
    {{.number = FACCESSAT2},    WANT_LOOK,    FORM_ACCESS,   0,  1,   2},
    {ANY(execve),               WANT_READ,    FORM_PLAIN,    NO, 0,   NO},
    {ANY(execveat),             WANT_READ,    FORM_PLAIN,    0,  1,   4},
    {ANY(chdir),                WANT_READ,    FORM_PLAIN,    NO, 0,   NO},
    {ANY(truncate),             WANT_WRITE,   FORM_PLAIN,    NO, 0,   NO},
    {ANY(fchmodat),             WANT_CHANGE,  FORM_PLAIN,    0,  1,   NO},
    {{.number = FCHMODAT2},     WANT_CHANGE,  FORM_PLAIN,    0,  1,   3},
    {ANY(fchownat),             WANT_CHANGE,  FORM_PLAIN,    0,  1,   4},
    {ANY(utimensat),            WANT_CHANGE,  FORM_PLAIN,    0,  1,   3},
    {ANY(mkdirat),              WANT_MAKE,    FORM_NOFOLLOW, 0,  1,   NO},
    {ANY(mknodat),              WANT_MAKE,    FORM_NOFOLLOW, 0,  1,   NO},
    {ANY(symlinkat),            WANT_MAKE,    FORM_NOFOLLOW, 1,  2,   NO},
    {ANY(linkat),               WANT_MAKE,    FORM_NOFOLLOW, 2,  3,   NO},
    {ANY(unlinkat),             WANT_REMOVE,  FORM_NOFOLLOW, 0,  1,   NO},
    {ANY(renameat2),            WANT_REMOVE,  FORM_RENAME,   0,  1,   4},
    {ANY(bind),                 WANT_MAKE,    FORM_ADDRESS,  NO, 1,   NO},
    {ANY(connect),              WANT_CONNECT, FORM_ADDRESS,  NO, 1,   NO},
    {SENDTO(sockaddr_in),       WANT_CONNECT, FORM_ADDRESS,  NO, 4,   NO},
    {SENDTO(sockaddr_in6),      WANT_CONNECT, FORM_ADDRESS,  NO, 4,   NO},
#ifdef SYS_renameat
    {ANY(renameat),             WANT_REMOVE,  FORM_RENAME,   0,  1,   NO},
#endif
#ifdef SYS_newfstatat
    {WITH_PATH(newfstatat, 3),  WANT_LOOK,    FORM_PLAIN,    0,  1,   3},
#endif
#ifdef SYS_open
    /* The older forms, which arm64 does not have. */
    {ANY(open),                 WANT_READ,    FORM_OPEN,     NO, 0,   1},
    {ANY(stat),                 WANT_LOOK,    FORM_PLAIN,    NO, 0,   NO},
    {ANY(lstat),                WANT_LOOK,    FORM_NOFOLLOW, NO, 0,   NO},
    {ANY(access),               WANT_LOOK,    FORM_ACCESS,   NO, 0,   1},
    {ANY(creat),                WANT_CREATE,  FORM_PLAIN,    NO, 0,   NO},
    {ANY(chmod),                WANT_CHANGE,  FORM_PLAIN,    NO, 0,   NO},
    {ANY(chown),                WANT_CHANGE,  FORM_PLAIN,    NO, 0,   NO},
    {ANY(lchown),               WANT_CHANGE,  FORM_NOFOLLOW, NO, 0,   NO},
    {ANY(mkdir),                WANT_MAKE,    FORM_NOFOLLOW, NO, 0,   NO},
    {ANY(mknod),                WANT_MAKE,    FORM_NOFOLLOW, NO, 0,   NO},
    {ANY(symlink),              WANT_MAKE,    FORM_NOFOLLOW, NO, 1,   NO},
    {ANY(link),                 WANT_MAKE,    FORM_NOFOLLOW, NO, 1,   NO},
    {ANY(unlink),               WANT_REMOVE,  FORM_NOFOLLOW, NO, 0,   NO},
    {ANY(rmdir),                WANT_REMOVE,  FORM_NOFOLLOW, NO, 0,   NO},
    {ANY(rename),               WANT_REMOVE,  FORM_RENAME,   NO, 0,   NO},
#endif
};
/* clang-format on */

const size_t watched_call_count = COUNT(watched_calls);
_Static_assert(COUNT(watched_calls) <= FILTER_MOST_WATCHED, "too many watched calls");

const struct watched_call *watched_call_find(int number)
{
    for (size_t i = 0; i < COUNT(watched_calls); i++)
        if (watched_calls[i].when.number == (uint32_t)number)
            return &watched_calls[i];
    return NULL;
}
