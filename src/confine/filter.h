/* Compiles a list of system calls into a seccomp program, and makes no system call. */
#pragma once

#include "base/base.h"
#include "confine/syscalls.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

/* A rule takes 2 to 9 instructions, and a section must stay within the 255 that a jump skips. */
#define FILTER_MOST_RULES 48
/* A pass takes 2 or 6. */
#define FILTER_MOST_PASSES 120
#define FILTER_MOST_WATCHED 42
#define FILTER_LONGEST 768

struct filter_rule {
    enum call_name call;
    int error;
    unsigned lifted_by; /* bits of enum permit */
    /* The tests read the low half of the argument, which is all that the kernel reads. */
    enum { WHEN_ALWAYS, WHEN_HAS_BITS, WHEN_EQUALS, WHEN_EQUALS_AND_SETS_LIMIT } when;
    unsigned argument;
    uint32_t value;
};

/* A call, provided that the bits of `mask` in the low half of an argument equal `value`. */
struct filter_pass {
    uint32_t number;
    unsigned argument;
    uint32_t mask, value;
};

struct filter {
    struct sock_filter code[FILTER_LONGEST];
    unsigned short len;
    bool notifies; /* while it is built: refusals go to a listener */
};

/*
 * Builds the program for the machine that has the ABI `native`. A process can switch between its
 * machine's 64-bit and 32-bit ABIs, so the program has a section for each. A call that no rule
 * matches is allowed. Under any other ABI, such as x32, every call fails with ENOSYS. The rules end
 * with an error of 0.
 */
void filter_build(struct filter *filter, enum abi native, const struct filter_rule *rules,
                  unsigned permit);
/* Builds a program under which all fails with ENOSYS but these calls of this one ABI. */
void filter_build_allowlist(struct filter *filter, enum abi abi, const struct filter_pass *passes,
                            size_t count);
/*
 * As filter_build, but a listener is told of the calls in confine/watched.h. It is also left to
 * refuse what the rules do under the native ABI, unless their error is ENOSYS.
 */
void filter_build_watching(struct filter *filter, enum abi native, const struct filter_rule *rules,
                           unsigned permit);
/* The rule for which such a program has told its listener of this call, or NULL. */
const struct filter_rule *filter_match(const struct filter_rule *rules, enum abi native,
                                       const struct seccomp_data *call);
