/* This process's capabilities. */
#pragma once

#include <stdbool.h>

/* Puts the permitted ones in effect, or out of it, to see the files as the command will. */
bool capabilities_use(bool use);
/* Gives up all of them for good, those that root would regain by exec too. */
bool capabilities_drop(void);
