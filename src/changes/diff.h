/* --diff: one saved change against what the host has now, in the unified form. */
#pragma once

#include "changes/saved.h"

/* A path beneath `cwd`, which may be NULL, is shown from there, as patch -p1 wants it. */
bool diff_change(const struct saved *saved, const struct saved_change *change, const char *cwd,
                 struct buf *out, struct error *err);
