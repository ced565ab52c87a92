/* The few types, constants and libc headers that every module shares. */
#pragma once

#include "base/compat.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* Calls `release` with the variable's address when it goes out of scope. Always initialize it. */
#define AUTO(release) __attribute__((cleanup(release)))

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

/* A duration, size or count that sets no limit. */
#define UNLIMITED UINT64_MAX

/* The exit status for a failure of sbxrun's own. */
#define EXIT_OWN_FAILURE 125

/* Bytes that somebody else owns. */
struct span {
    const char *data;
    size_t len;
};
