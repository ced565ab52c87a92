#include "base/fd.h"

#include "base/clock.h"

#include <bsd/unistd.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#define FLOOD_BYTES MIB

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(FD_PASS_MAX * sizeof(int))];
};

bool fd_fill_standard(void)
{
    /* Read-only, so that writing a result to a closed stdout still fails. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        /* cppcheck-suppress leakReturnValNotUsed ; it is to stay open */
        if (fcntl(fd, F_GETFD) < 0 && (errno != EBADF || open("/dev/null", O_RDONLY) != fd))
            return false;
    return true;
}

void fd_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

void fd_close_others(const int *kept, size_t count)
{
    int highest = STDERR_FILENO;

    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, kept[i]);
    for (int fd = STDERR_FILENO + 1; fd < highest; fd++) {
        bool keep = false;

        for (size_t i = 0; i < count; i++)
            keep |= kept[i] == fd;
        if (!keep)
            close(fd);
    }
    closefrom(highest + 1);
}

bool fd_detach(const int *kept, size_t count)
{
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null < 0)
        return false;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return false;
    fd_close(&null);
    fd_close_others(kept, count);
    return true;
}

bool fd_set_nonblocking(int fd)
{
    return ioctl(fd, FIONBIO, &(int){1}) == 0;
}

void fd_raise_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool fd_should_retry(void)
{
    return errno == EAGAIN || errno == EINTR;
}

bool fd_wait(int fd, short events, uint64_t deadline)
{
    for (;;) {
        struct pollfd entry = {.fd = fd, .events = events};
        uint64_t now = clock_now();
        uint64_t ms = deadline > now ? (deadline - now - 1) / 1000 + 1 : 0;
        int ready = poll(&entry, 1, (int)MIN(ms, INT_MAX));

        if (ready > 0)
            return true;
        if (ready < 0 && errno != EINTR)
            return false;
        if (ms == 0) {
            errno = ETIMEDOUT;
            return false;
        }
    }
}

bool fd_write_all(int fd, const void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t wrote = write(fd, (const char *)data + done, len - done);

        if (wrote >= 0)
            done += (size_t)wrote;
        else if (!fd_should_retry() || !fd_wait(fd, POLLOUT, NEVER))
            return false;
    }
    return true;
}

bool fd_copy_file(int from, int to)
{
    off_t at = 0;
    ssize_t len;

    while ((len = sendfile(to, from, &at, 64 * MIB)) > 0)
        ;
    return len == 0;
}

const char *fd_path(int fd, char path[FD_PATH_SIZE])
{
    snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
    return path;
}

bool fd_read_text(int fd, char *text, size_t size)
{
    ssize_t len = pread(fd, text, size - 1, 0);

    text[MAX(len, 0)] = '\0';
    return len >= 0;
}

bool file_read_text(int dir, const char *name, char *text, size_t size)
{
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);

    text[0] = '\0';
    return fd >= 0 && fd_read_text(fd, text, size);
}

bool file_read_all(int dir, const char *name, struct buf *out)
{
    enum { CHUNK = 16384 };
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    ssize_t len = -1;

    while (fd >= 0 && (len = read(fd, buf_reserve(out, CHUNK), CHUNK)) > 0)
        buf_commit(out, (size_t)len);
    return len == 0;
}

bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool file_write_text(int dir, const char *name, const char *text)
{
    AUTO_FD int fd = openat(dir, name, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

size_t pipe_waiting(int fd)
{
    int waiting = 0;

    return ioctl(fd, FIONREAD, &waiting) == 0 ? (size_t)waiting : 0;
}

void pipe_grow(int fd)
{
    if (fcntl(fd, F_GETPIPE_SZ) < (int)FLOOD_BYTES)
        fcntl(fd, F_SETPIPE_SZ, (int)FLOOD_BYTES);
}

void pipe_grow_if_flooded(int fd, uint64_t moved_before, size_t moved_now)
{
    if (moved_before < FLOOD_BYTES && moved_before + moved_now >= FLOOD_BYTES)
        pipe_grow(fd);
}

size_t pipe_discard(int fd, int dev_null, size_t len)
{
    ssize_t moved = splice(fd, NULL, dev_null, NULL, len, SPLICE_F_NONBLOCK);

    return (size_t)MAX(moved, 0);
}

void fd_list_add(struct fd_list *fds, int fd)
{
    if (fd >= 0)
        fds->items[fds->count++] = fd;
}

int fd_list_take(struct fd_list *fds, size_t place)
{
    return place < fds->count ? fd_take(&fds->items[place]) : -1;
}

void fd_list_close(struct fd_list *fds)
{
    while (fds->count > 0)
        fd_close(&fds->items[--fds->count]);
}

ssize_t fd_send(int socket, struct span bytes, const int *fds, size_t count)
{
    union rights rights = {0};
    struct iovec part = {.iov_base = (void *)bytes.data, .iov_len = bytes.len};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (count > 0) {
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(rights.space + CMSG_LEN(0), fds, count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t fd_receive(int socket, void *data, size_t len, int fds[FD_PASS_MAX], size_t *count)
{
    union rights rights = {0};
    struct iovec part = {.iov_base = data, .iov_len = len};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof(rights)};
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

    *count = 0;
    if (got < 0)
        return got;
    if (message.msg_controllen > 0 && rights.header.cmsg_type == SCM_RIGHTS) {
        *count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds, rights.space + CMSG_LEN(0), *count * sizeof(int));
    }
    if (message.msg_flags & MSG_CTRUNC) {
        while (*count > 0)
            close(fds[--*count]);
        errno = EMFILE;
        return -1;
    }
    return got;
}
