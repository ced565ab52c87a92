/* Durations, sizes and numbers as people type them. An error gives the cause, not the value. */
#pragma once

#include "base/error.h"
#include "proto/types.h"

/* In milliseconds, rounded up, so that no short limit becomes 0. "none" is UNLIMITED. */
bool value_duration(const char *text, uint64_t *ms, struct error *err);
/* "none" is UNLIMITED. */
bool value_size(const char *text, uint64_t *bytes, struct error *err);
bool value_cap(const char *text, struct cap *cap, struct error *err);
/* Decimal digits and nothing else. */
bool value_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
                  struct error *err);
bool value_switch(const char *text, bool *on, struct error *err);
bool value_signal(const char *text, int *number, struct error *err);
bool value_pty_size(const char *text, struct pty_size *size, struct error *err);
/* Letters, digits, ".", "_" and "-", as for a sandbox or a tag. */
bool value_name(const char *text, struct error *err);
