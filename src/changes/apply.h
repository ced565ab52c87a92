/*
 * --apply. It checks every change, and only then makes them, in four passes: it unlocks the
 * directories, removes from the bottom up, makes from the top down, and sets the directories'
 * modes.
 *
 * It keeps no journal. Each step is one system call, which leaves a path as it was, as it is to be,
 * or in a state that saved.c knows as half way. So a second run can tell what is left to do.
 */
#pragma once

#include "changes/saved.h"

/* Adds a line to `refused` for each of the first few changes that keep all from being made. */
bool apply_changes(const struct saved *saved, struct strings *refused, struct error *err);
