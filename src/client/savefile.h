/*
 * A file that is written without a name, out of the command's reach, and appears whole at the end.
 * If sbxrun is killed, nothing is left of it.
 */
#pragma once

#include "base/strings.h"
#include "client/file_worker.h"
#include "policy/caller.h"

struct savefile {
    const char *option, *path; /* as asked, for errors */
    int dir, fd;               /* -1 if it is not open */
    char *dir_path;            /* real */
    mode_t mode, dir_mode;
    struct file_worker *worker; /* or NULL, and then a write waits for the disk */
    int error;                  /* the errno of the first failed write */
};

void savefile_init(struct savefile *file, const char *option, const char *path);
/* Does nothing without a path. `writable` is where a command may have planted symlinks. */
bool savefile_open(struct savefile *file, const struct caller *caller,
                   const struct strings *writable, struct error *err);
/* For a file that is written from within the loop. Does nothing unless it is open. */
bool savefile_start_worker(struct savefile *file, struct error *err);
void savefile_write(struct savefile *file, struct span bytes);
void savefile_watch(const struct savefile *file, struct loop *loop);
void savefile_step(struct savefile *file, const struct loop *loop);
/* Replaces whatever has the name, and closes the file. A failure leaves the old one. */
bool savefile_commit(struct savefile *file, struct error *err);
void savefile_close(struct savefile *file);
