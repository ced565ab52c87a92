/*
 * When the host removes or replaces a file, as editors and git do to save one, the kernel drops
 * every mount on it. This puts the sandbox's masks and read-only mounts back on the new file.
 */
#pragma once

#include "mounter/site.h"
#include "policy/view.h"

/* Lists the mounts that protect something, and stand on a file of the host's. */
void protect_list(const struct view *view, struct mounts *at_risk);
/* False if a path is bare for good, or cannot be looked at. Tells if one is missing for now. */
bool protect_all(struct site *site, const struct mounts *at_risk, bool *any_missing,
                 struct error *err);
