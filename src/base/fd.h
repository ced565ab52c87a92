/* Descriptors: closing, whole reads and writes, pipes, and passing them over a socket. */
#pragma once

#include "base/buf.h"

#include <sys/stat.h>
#include <sys/types.h>

#define FD_PASS_MAX 16
#define FD_PATH_SIZE 32

/* Closes the variable's descriptor when it goes out of scope. */
#define AUTO_FD AUTO(fd_close)
#define AUTO_FD_LIST AUTO(fd_list_close)

/* The descriptors that go with one message. It owns them. */
struct fd_list {
    int items[FD_PASS_MAX];
    size_t count;
};

/* Opens /dev/null on whichever of 0, 1 and 2 is closed, so that no later descriptor lands there. */
bool fd_fill_standard(void);
/* Closes it if it is open, sets it to -1, and preserves errno. */
void fd_close(int *fd);
/* Hands a descriptor over, and leaves -1 in its place. */
int fd_take(int *fd);
/* Closes every descriptor above 2 but those listed. Allocates nothing. */
void fd_close_others(const int *kept, size_t count);
/* For a process that outlives its caller: /dev/null on 0, 1 and 2, and all but `kept` closed. */
bool fd_detach(const int *kept, size_t count);
bool fd_set_nonblocking(int fd);
void fd_raise_limit(void);

/* Whether errno only says to try again later. */
bool fd_should_retry(void);
/* Waits for poll events until an instant; false if they did not come. */
bool fd_wait(int fd, short events, uint64_t deadline);
bool fd_write_all(int fd, const void *data, size_t len);
/* Copies the whole of a file, whatever its offset. */
bool fd_copy_file(int from, int to);
/* The descriptor's name in /proc/self/fd. */
const char *fd_path(int fd, char path[FD_PATH_SIZE]);
/* The first size - 1 bytes, as a string. For /proc and cgroups, where one read gives them all. */
bool fd_read_text(int fd, char *text, size_t size);
bool file_read_text(int dir, const char *name, char *text, size_t size);
bool file_read_all(int dir, const char *name, struct buf *out);
bool file_is_same(const struct stat *a, const struct stat *b);
bool file_write_text(int dir, const char *name, const char *text);

/* Bytes waiting in a pipe, asked at either end. */
size_t pipe_waiting(int fd);
/* Enlarges a pipe. Use it sparingly: past the user's quota, all their new pipes are tiny. */
void pipe_grow(int fd);
/* The same, if this transfer takes the total that went through the pipe past 1 MiB. */
void pipe_grow_if_flooded(int fd, uint64_t moved_before, size_t moved_now);
/* Throws away up to `len` waiting bytes without copying them, and returns how many. */
size_t pipe_discard(int fd, int dev_null, size_t len);

/* Ignores -1. */
void fd_list_add(struct fd_list *fds, int fd);
/* Hands over the descriptor at that place, or -1 if there is none. */
int fd_list_take(struct fd_list *fds, size_t place);
void fd_list_close(struct fd_list *fds);

ssize_t fd_send(int socket, struct span bytes, const int *fds, size_t count);
/* Fails with EMFILE if descriptors were lost. */
ssize_t fd_receive(int socket, void *data, size_t len, int fds[FD_PASS_MAX], size_t *count);
