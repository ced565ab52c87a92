#include "init/filter.h"

#include "init/job_id.h"
#include "proto/types.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stddef.h>

/* The same on all four ABIs. */
#define IOCTL_TIOCSTI 0x5412
#define IOCTL_TIOCLINUX 0x541c
#define FAMILY_VSOCK 40
#define SOCKETCALL_SOCKET 1
#define X32_BIT 0x40000000
#define ABSENT (-1)
#define EVERYWHERE(number)                                                                         \
    {                                                                                              \
        number, number, number, number                                                             \
    }
#define RULES_IN_GROUP 5

static const uint32_t abis[] = {AUDIT_ARCH_X86_64, AUDIT_ARCH_I386, AUDIT_ARCH_AARCH64,
                                AUDIT_ARCH_ARM};

enum test { ALWAYS, HAS_BITS, EQUALS, SETS_LIMIT };

/* clang-format off */
static const struct rule {
    short numbers[COUNT(abis)];
    int error;
    unsigned lifted_by;
    enum test test; /* on the low half of an argument, which is all that the kernel reads */
    unsigned argument;
    uint32_t value;
} sandbox_rules[] = {
    /* add_key, request_key, keyctl: the caller's keyrings hold secrets, and have no namespace. */
    {{248, 286, 217, 309}, EPERM, 0, ALWAYS, 0, 0},
    {{249, 287, 218, 310}, EPERM, 0, ALWAYS, 0, 0},
    {{250, 288, 219, 311}, EPERM, 0, ALWAYS, 0, 0},
    /* bpf, userfaultfd, perf_event_open. */
    {{321, 357, 280, 386}, EPERM, 0, ALWAYS, 0, 0},
    {{323, 374, 282, 388}, EPERM, 0, ALWAYS, 0, 0},
    {{298, 336, 241, 364}, EPERM, PERMIT_PERF, ALWAYS, 0, 0},
    /* io_uring. Programs fall back to plain calls when it seems not to exist. */
    {EVERYWHERE(425), ENOSYS, 0, ALWAYS, 0, 0},
    {EVERYWHERE(426), ENOSYS, 0, ALWAYS, 0, 0},
    {EVERYWHERE(427), ENOSYS, 0, ALWAYS, 0, 0},
    /* clone, unshare, setns. A filter cannot read the flags of clone3, and libc falls back. */
    {{56, 120, 220, 120}, EPERM, PERMIT_USERNS, HAS_BITS, 0, CLONE_NEWUSER},
    {{272, 310, 97, 337}, EPERM, PERMIT_USERNS, HAS_BITS, 0, CLONE_NEWUSER},
    {{308, 346, 268, 375}, EPERM, PERMIT_USERNS, ALWAYS, 0, 0},
    {EVERYWHERE(435), ENOSYS, PERMIT_USERNS, ALWAYS, 0, 0},
    /* mount, open_tree, move_mount, fsopen, fspick, mount_setattr, open_tree_attr. */
    {{165, 21, 40, 21}, EPERM, PERMIT_MOUNTS, ALWAYS, 0, 0},
    {EVERYWHERE(428), EPERM, PERMIT_MOUNTS, ALWAYS, 0, 0},
    {EVERYWHERE(429), EPERM, PERMIT_MOUNTS, ALWAYS, 0, 0},
    {EVERYWHERE(430), EPERM, PERMIT_MOUNTS, ALWAYS, 0, 0},
    {EVERYWHERE(433), EPERM, PERMIT_MOUNTS, ALWAYS, 0, 0},
    {EVERYWHERE(442), EPERM, PERMIT_MOUNTS, ALWAYS, 0, 0},
    {EVERYWHERE(467), EPERM, PERMIT_MOUNTS, ALWAYS, 0, 0},
    /* ioctl: typing into a terminal. */
    {{16, 54, 29, 54}, EPERM, 0, EQUALS, 1, IOCTL_TIOCSTI},
    {{16, 54, 29, 54}, EPERM, 0, EQUALS, 1, IOCTL_TIOCLINUX},
    /* socket: vsock ignores the network namespace. Through socketcall the family cannot be read. */
    {{41, 359, 198, 281}, EPERM, 0, EQUALS, 0, FAMILY_VSOCK},
    {{ABSENT, 102, ABSENT, ABSENT}, EPERM, 0, EQUALS, 0, SOCKETCALL_SOCKET},
    /* prlimit64 on the init, which a low limit would break. */
    {{302, 340, 261, 369}, EPERM, 0, SETS_LIMIT, 0, 1},
}, job_rules[] = {
    /* setrlimit and prlimit64 on the job's mark. */
    {{160, 75, 164, 75}, EPERM, 0, EQUALS, 0, JOB_ID_LIMIT},
    {{302, 340, 261, 369}, EPERM, 0, SETS_LIMIT, 1, JOB_ID_LIMIT},
};
/* clang-format on */

static void emit(struct filter *filter, unsigned code, uint32_t value, unsigned if_true,
                 unsigned if_false)
{
    filter->code[filter->len++] =
        (struct sock_filter){(uint16_t)code, (uint8_t)if_true, (uint8_t)if_false, value};
}

static void load(struct filter *filter, size_t offset)
{
    emit(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

/* All four ABIs are little-endian. */
static size_t low_half(unsigned argument)
{
    return offsetof(struct seccomp_data, args) + sizeof(uint64_t) * argument;
}

static void refuse(struct filter *filter, int error)
{
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)error, 0, 0);
}

/* Before and after a rule, the accumulator holds the call's number. */
static void add_rule(struct filter *filter, const struct rule *rule, uint32_t number)
{
    unsigned start = filter->len;

    emit(filter, BPF_JMP | BPF_JEQ | BPF_K, number, 0, 0);
    if (rule->test != ALWAYS) {
        load(filter, low_half(rule->argument));
        emit(filter, BPF_JMP | (rule->test == HAS_BITS ? BPF_JSET : BPF_JEQ) | BPF_K, rule->value,
             0, rule->test == SETS_LIMIT ? 5 : 1);
    }
    if (rule->test == SETS_LIMIT) {
        /* The third argument is the new limit, or NULL if the call only asks. */
        load(filter, low_half(2));
        emit(filter, BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 2);
        load(filter, low_half(2) + sizeof(uint32_t));
        emit(filter, BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0);
    }
    refuse(filter, rule->error);
    if (rule->test != ALWAYS)
        load(filter, offsetof(struct seccomp_data, nr));
    filter->code[start].jf = (uint8_t)(filter->len - start - 1);
}

/* The rules in force under an ABI, in the order of their numbers. Returns how many. */
static size_t choose_rules(size_t abi, enum filter_layer layer, unsigned permit,
                           const struct rule **chosen)
{
    const struct rule *rules = layer == LAYER_JOB ? job_rules : sandbox_rules;
    size_t all = layer == LAYER_JOB ? COUNT(job_rules) : COUNT(sandbox_rules), count = 0;

    for (const struct rule *rule = rules; rule < rules + all; rule++) {
        if (rule->numbers[abi] == ABSENT || (rule->lifted_by & permit))
            continue;
        size_t at = count++;

        for (; at > 0 && chosen[at - 1]->numbers[abi] > rule->numbers[abi]; at--)
            chosen[at] = chosen[at - 1];
        chosen[at] = rule;
    }
    return count;
}

/* The kernel tries a new filter on every call number, so jumping over groups saves time. */
static void add_rules(struct filter *filter, size_t abi, const struct rule *const *rules,
                      size_t count)
{
    for (size_t next = 0, end; next < count;) {
        unsigned start = filter->len;

        end = MIN(next + RULES_IN_GROUP, count);
        while (end < count && rules[end]->numbers[abi] == rules[end - 1]->numbers[abi])
            end++;
        emit(filter, BPF_JMP | BPF_JGT | BPF_K, (uint32_t)rules[end - 1]->numbers[abi], 0, 0);
        for (; next < end; next++)
            add_rule(filter, rules[next], (uint32_t)rules[next]->numbers[abi]);
        emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
        filter->code[start].jt = (uint8_t)(filter->len - start - 1);
    }
}

static void add_abi(struct filter *filter, size_t abi, enum filter_layer layer, unsigned permit)
{
    const struct rule *chosen[COUNT(sandbox_rules)];
    unsigned start = filter->len;

    emit(filter, BPF_JMP | BPF_JEQ | BPF_K, abis[abi], 0, 0);
    load(filter, offsetof(struct seccomp_data, nr));
    add_rules(filter, abi, chosen, choose_rules(abi, layer, permit, chosen));
    if (abis[abi] == AUDIT_ARCH_X86_64) {
        emit(filter, BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 1);
        refuse(filter, ENOSYS);
    }
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
    filter->code[start].jf = (uint8_t)(filter->len - start - 1);
}

void filter_build(struct filter *filter, enum filter_machine machine, enum filter_layer layer,
                  unsigned permit)
{
    size_t first = machine == MACHINE_X86 ? 0 : 2;

    filter->len = 0;
    load(filter, offsetof(struct seccomp_data, arch));
    for (size_t abi = first; abi < first + 2; abi++)
        add_abi(filter, abi, layer, permit);
    refuse(filter, ENOSYS);
}
