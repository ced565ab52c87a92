/*
 * A sandbox's files on the host's disk: its /var/tmp and home, the masks, and its overlays. They
 * lie in one locked directory, inside a parent that all of the user's runs share and none can see.
 */
#pragma once

#include "base/error.h"
#include "base/lockdir.h"
#include "proto/tempdir.h"

struct tempdir {
    char *parent_path, *path;
    int parent;
    bool parent_is_ours;
    struct lockdir lockdir;
};

/* Only fills in names, such as tempdir_create would choose. */
void tempdir_name(struct tempdir *temp, const char *base);
/* Call tempdir_remove either way. */
bool tempdir_create(struct tempdir *temp, const char *base, struct error *err);
/* Makes the empty directory and the empty file, unless they are there. */
bool tempdir_make_masks(const struct tempdir *temp);
/* Makes the upper and work directories of an overlay. */
bool tempdir_make_layers(const struct tempdir *temp, size_t number, const char *lower);
bool tempdir_make_file(const struct tempdir *temp, const char *name, const char *text);
/* Removes what killed runs have left, as tempdir_create does too. */
void tempdir_sweep_base(const char *base);
/*
 * For a client that is to save a named sandbox's changes: keeps that sandbox's directory, even past
 * its end, until tempdir_release. Returns a descriptor, or -1.
 */
int tempdir_hold(const char *path);
void tempdir_release(int *held, const char *path);
/* Allocates nothing. False if something stayed. */
bool tempdir_remove(struct tempdir *temp);
void tempdir_free(struct tempdir *temp);
