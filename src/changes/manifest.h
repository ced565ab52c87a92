/* The list of saved changes, and its text. sbxrun-changes(5) describes the format. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sha2.h>

#define MANIFEST_NAME "manifest"
#define CONTENTS_NAME "contents"
#define MANIFEST_MOST_CHANGES 1000000
#define MANIFEST_LARGEST (512 * MIB)
#define SUM_SIZE SHA256_DIGEST_STRING_LENGTH

/* Each is its letter in the text. */
enum file_type {
    FILE_NONE = '-',
    FILE_REGULAR = 'f',
    FILE_DIR = 'd',
    FILE_LINK = 'l',
    FILE_FIFO = 'p',
    FILE_OTHER = 'o',   /* a socket or a device, which is never made */
    FILE_UNKNOWN = '?', /* the host changed it while the command ran */
};

struct file_state {
    enum file_type type;
    unsigned mode;      /* the permissions */
    char sum[SUM_SIZE]; /* of a file's bytes or a link's target; else empty */
};

struct saved_change {
    char *path; /* on the host, absolute and tidy */
    struct file_state before, after;
    uint64_t modified_ns; /* the date of a file, after */
};

struct manifest {
    struct saved_change *items; /* in the order of path_compare, so parents come first */
    size_t count;
    char sum[SUM_SIZE]; /* of the text that it was read from */
};

bool file_state_is_same(const struct file_state *a, const struct file_state *b);

/* Takes over the path. */
void manifest_add(struct manifest *manifest, const struct saved_change *change);
/* Sorts it, and leaves one change for each path. */
void manifest_format(struct manifest *manifest, struct buf *text);
/* The text is hostile, and is spoilt. Call manifest_free either way. */
bool manifest_parse(struct buf *text, struct manifest *manifest, struct error *err);
/* NULL if that path is unchanged. */
const struct saved_change *manifest_find(const struct manifest *manifest, const char *path);
void manifest_free(struct manifest *manifest);
