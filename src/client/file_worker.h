/*
 * A thread that reads or writes one file for the loop. A file cannot be polled, and a call on a
 * frozen or unreachable file system cannot be interrupted, so the loop never makes one itself.
 */
#pragma once

#include "base/buf.h"
#include "base/loop.h"

#include <sys/types.h>

struct file_worker;

/* NULL, with errno, if there is no thread to be had. The descriptor stays the caller's. */
struct file_worker *file_worker_start(int fd);
/* Queues bytes to be written. After an error they are dropped. */
void file_worker_write(struct file_worker *worker, struct span bytes);
/* These two need a worker that is not busy. The first empties the file. */
void file_worker_truncate(struct file_worker *worker);
/* Reads some bytes from there on, and leaves the file's own offset alone. */
void file_worker_peek(struct file_worker *worker, off_t offset);
/* What the last peek read, once the worker is no longer busy. */
struct span file_worker_peeked(const struct file_worker *worker);

/* For the rest, `worker` may be NULL, which is one that has nothing to do. */
void file_worker_watch(const struct file_worker *worker, struct loop *loop);
void file_worker_step(struct file_worker *worker, const struct loop *loop);
bool file_worker_is_busy(const struct file_worker *worker);
/* How many bytes wait behind those that are being written. */
size_t file_worker_backlog(const struct file_worker *worker);
/* The errno of the first call that failed, or 0. */
int file_worker_error(const struct file_worker *worker);
/* Never waits for the file: a busy worker is left to end with the process. */
void file_worker_end(struct file_worker **worker);
