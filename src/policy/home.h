/* --home: a home of the sandbox's own, thrown away or kept, that covers the real one. */
#pragma once

#include "policy/rules.h"

/* Fills in the rules' homes. It comes before any rule that may lie in one. */
bool home_add(struct rules *rules, struct error *err);
/* Once all rules are there: refuses a kept home that would bypass one, and reads .gitconfig. */
bool home_finish(struct rules *rules, struct error *err);
/* Refuses a reduced table with a mount point that a kept home has no room for. */
bool home_check_room(const struct rules *rules, struct error *err);
