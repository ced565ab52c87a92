#include "changes/content.h"

#include "base/alloc.h"
#include "base/signals.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define CHUNK (64 * KIB)

static int open_regular(int dir, const char *name, bool unlocks)
{
    AUTO_FD int file = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    char link[FD_PATH_SIZE];
    struct stat found;

    if (file < 0 || fstat(file, &found) < 0)
        return -1;
    errno = EINVAL;
    if (!S_ISREG(found.st_mode))
        return -1;

    int fd = open(fd_path(file, link), O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 && errno == EACCES && unlocks && chmod(link, found.st_mode | S_IRUSR) == 0) {
        fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        fchmod(fd, found.st_mode);
    }
    return fd;
}

int content_open(int dir, const char *name)
{
    return open_regular(dir, name, false);
}

int content_open_own(int dir, const char *name)
{
    return open_regular(dir, name, true);
}

/* Zeroes are left as a hole, so that a sparse file stays one. */
static bool copy_chunk(int to, const uint8_t *bytes, size_t len)
{
    if (bytes[0] == 0 && memcmp(bytes, bytes + 1, len - 1) == 0)
        return lseek(to, (off_t)len, SEEK_CUR) >= 0;
    return fd_write_all(to, bytes, len);
}

bool content_sum(int from, int to, char sum[SUM_SIZE])
{
    uint8_t bytes[CHUNK];
    struct stat found;
    SHA2_CTX context;
    off_t at = 0;

    if (fstat(from, &found) < 0)
        return false;
    SHA256Init(&context);
    /* No further than its size at first, since a job may go on writing. */
    for (ssize_t len; at < found.st_size; at += len) {
        errno = EINTR;
        len = signals_ask_to_end() ? -1 : pread(from, bytes, sizeof(bytes), at);
        if (len == 0)
            break;
        if (len < 0 || (to >= 0 && !copy_chunk(to, bytes, (size_t)len)))
            return false;
        SHA256Update(&context, bytes, (size_t)len);
    }
    SHA256End(&context, sum);
    return to < 0 || ftruncate(to, at) == 0;
}

bool content_is_same(int first, int second)
{
    char bytes[2][CHUNK];
    ssize_t len;

    while ((len = read(first, bytes[0], CHUNK)) > 0)
        if (read(second, bytes[1], (size_t)len) != len ||
            memcmp(bytes[0], bytes[1], (size_t)len) != 0)
            return false;
    return len == 0 && read(second, bytes[1], 1) == 0;
}

bool content_read_link(int dir, const char *name, struct buf *target)
{
    ssize_t len = readlinkat(dir, name, buf_reserve(target, PATH_MAX), PATH_MAX);

    buf_commit(target, (size_t)MAX(len, 0));
    return len >= 0;
}

uint64_t nanoseconds(struct timespec date)
{
    return (uint64_t)MIN(MAX(date.tv_sec, 0), UINT32_MAX) * 1000000000 + (uint64_t)date.tv_nsec;
}

struct file_state state_of(const struct stat *found)
{
    struct file_state state = {.type = FILE_OTHER, .mode = found->st_mode & ALLPERMS};

    if (!found->st_mode)
        state.type = FILE_NONE;
    else if (S_ISREG(found->st_mode))
        state.type = FILE_REGULAR;
    else if (S_ISLNK(found->st_mode))
        state.type = FILE_LINK;
    else if (S_ISFIFO(found->st_mode))
        state.type = FILE_FIFO;
    /* A directory's set-id bit comes from its parent, and is neither saved nor changed. */
    else if (S_ISDIR(found->st_mode))
        state = (struct file_state){FILE_DIR, found->st_mode & (S_ISVTX | ACCESSPERMS), ""};
    return state;
}

bool stat_if_there(int dir, const char *name, struct stat *found)
{
    *found = (struct stat){0};
    return dir < 0 || fstatat(dir, name, found, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT;
}

bool state_read(int dir, const char *name, struct stat *found, struct file_state *state)
{
    AUTO_BUF struct buf text = {0};

    if (!stat_if_there(dir, name, found))
        return false;
    *state = state_of(found);
    if (state->type == FILE_REGULAR) {
        AUTO_FD int fd = content_open(dir, name);

        if (fd >= 0 || errno != EACCES)
            return fd >= 0 && content_sum(fd, -1, state->sum);
        buf_printf(&text, "unreadable %ju %jd.%ld", (uintmax_t)found->st_ino,
                   (intmax_t)found->st_mtim.tv_sec, found->st_mtim.tv_nsec);
    } else if (state->type != FILE_LINK) {
        return true;
    } else if (!content_read_link(dir, name, &text)) {
        return false;
    }
    SHA256Data((const uint8_t *)text.data, text.len, state->sum);
    return true;
}
