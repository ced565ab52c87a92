/* Time. An instant is microseconds since boot, suspension included; a duration is milliseconds. */
#pragma once

#include "base/base.h"

#define NEVER UINT64_MAX

uint64_t clock_now(void);
/* NEVER if the duration is UNLIMITED. */
uint64_t clock_after(uint64_t instant, uint64_t ms);
/* Milliseconds since 1970. */
uint64_t clock_date(void);
/* Microseconds of CPU time that this thread has used. */
uint64_t clock_cpu(void);
