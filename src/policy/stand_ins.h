/* Copies of system files that are shown in place of the host's, where those would not work inside.
 */
#pragma once

#include "policy/rules.h"

/* A file that cannot be read is left as it is. */
void stand_ins_add(struct rules *rules);
