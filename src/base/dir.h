/* Reading and removing directories without allocating, so that it works when memory is gone. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

struct dir_reader {
    int fd;
    size_t at, len;
    bool failed;        /* an error ended the listing */
    unsigned char type; /* of the last entry, as in d_type */
    _Alignas(8) char block[4096];
};

/* Reads from the start. The descriptor stays the caller's. */
void dir_start(struct dir_reader *reader, int fd);
/* The same for a /proc, passing over what comes before the processes. */
void dir_start_at_pids(struct dir_reader *reader, int proc);
/* The next name but "." and "..", or NULL. */
const char *dir_next(struct dir_reader *reader);
/* The next name that is a number, or -1. */
int dir_next_number(struct dir_reader *reader);

/* Opens a directory for reading, unless the last part of the name is a symlink. */
int dir_open(int parent, const char *name);
/* Opens a path, taking `top` as its root. It follows no symlink, and refuses "..". */
int dir_open_beneath(int top, const char *path, int flags);
/* The same with O_PATH, for a directory that is made first if need be, as by mkdir -p. */
int dir_make_beneath(int top, const char *path);
/* Removes a tree of any depth and any modes, and never follows a symlink. */
bool dir_remove_tree(int parent, const char *name);

#define RANDOM_NAME_SIZE 32

/* The prefix, then 16 digits. It avoids libbsd's arc4random, whose set-up would slow a start. */
void random_name(char name[RANDOM_NAME_SIZE], const char *prefix);
