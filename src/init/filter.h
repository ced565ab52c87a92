/* The seccomp program: which system calls fail, under each ABI that the machine can run. */
#pragma once

#include "base/base.h"

#include <linux/filter.h>

enum filter_machine { MACHINE_X86, MACHINE_ARM };

/* The init puts the first on itself. The second keeps a job from changing its mark. */
enum filter_layer { LAYER_SANDBOX, LAYER_JOB };

#define FILTER_LONGEST 512

struct filter {
    struct sock_filter code[FILTER_LONGEST];
    unsigned short len;
};

/* `permit` has bits of enum permit. */
void filter_build(struct filter *filter, enum filter_machine machine, enum filter_layer layer,
                  unsigned permit);
