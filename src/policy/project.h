/*
 * --project: keeps a command from planting anything for git on the host, and shows a linked
 * worktree its repository. All that is read here may have been written by an earlier command.
 */
#pragma once

#include "policy/rules.h"

/* Does nothing without --project. */
bool project_add(struct rules *rules, struct error *err);
