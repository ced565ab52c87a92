/*
 * A systemd unit with Delegate=yes may arrange the cgroups beneath its own. But a group that holds
 * processes cannot limit its children. So while any sandbox needs that, all the unit's processes
 * live in a child, and the last sandbox to end moves them back: systemd could otherwise not start
 * the unit's next command.
 */
#pragma once

#include "base/base.h"

/*
 * `path` is that of the caller's group, on the file system. Returns the unit's group, ready to
 * limit its children and locked until delegation_unlock; or -1 if it is no such unit, or that has
 * failed.
 */
int delegation_enter(const char *path);
void delegation_unlock(int unit);
/* Once the sandbox's own group is removed. Allocates nothing. */
void delegation_leave(int unit);
