/*
 * Makes the mount table in a sandbox that has only a root, /proc and /dev. Every path is opened
 * name by name, without following a symlink, and a missing mount point is made only in a file
 * system that is the sandbox's own. So nothing is ever created among the host's files.
 */
#pragma once

#include "mounter/site.h"
#include "policy/mounts.h"

bool make_mounts(struct site *site, const struct mounts *mounts, struct error *err);
