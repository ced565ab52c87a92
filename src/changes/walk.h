/* Finds what a sandbox has changed, by comparing each overlay's upper directory with the host's. */
#pragma once

#include "base/error.h"
#include "output/result.h"

#include <sys/stat.h>

/* The lists are those of struct plan. */
struct overlays {
    const char *temp; /* the sandbox's temporary directory */
    const struct strings *shown, *lowers;
    uint64_t started_at; /* the date from which the host's changes count */
};

struct difference {
    size_t overlay;
    const char *path; /* within it: "" or "/a/b" */
    const char *name;
    int upper, lower;        /* the directories that hold it, or -1 */
    struct stat before, now; /* with a mode of 0 where there is no such file */
    uint64_t moved_ns; /* the latest date at which the host may have moved a directory above it */
};

struct walk {
    /* False ends the walk. */
    bool (*visit)(const struct walk *walk, const struct difference *difference, struct error *err);
    void *context;
    const struct overlays *overlays;
    /* Also visit what lay in a deleted directory, and a read-only one whose entries differ. */
    bool is_thorough;
};

bool walk_overlays(const struct walk *walk, struct error *err);
/* For the result: the first CHANGES_LISTED, by the paths that the command saw. */
void changes_list(const struct overlays *overlays, struct changes *changes);
