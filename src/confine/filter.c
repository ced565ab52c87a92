#include "confine/filter.h"

#include "confine/watched.h"

#include <linux/audit.h>

#define X32_BIT 0x40000000
#define RULES_IN_GROUP 5
/* Where the low half of an argument lies. All four ABIs are little-endian. */
#define ARGUMENT(index) (offsetof(struct seccomp_data, args) + sizeof(uint64_t) * (index))

static const struct {
    uint32_t arch;
    enum { MACHINE_X86, MACHINE_ARM } machine;
} abis[ABIS] = {
    [ABI_X86_64] = {AUDIT_ARCH_X86_64, MACHINE_X86},
    [ABI_I386] = {AUDIT_ARCH_I386, MACHINE_X86},
    [ABI_ARM64] = {AUDIT_ARCH_AARCH64, MACHINE_ARM},
    [ABI_ARM32] = {AUDIT_ARCH_ARM, MACHINE_ARM},
};

/* A rule that is in force, with its call's number under one ABI. */
struct numbered_rule {
    uint32_t number;
    const struct filter_rule *rule;
};

static struct sock_filter *emit(struct filter *filter, unsigned code, size_t value)
{
    filter->code[filter->len] = (struct sock_filter){.code = (uint16_t)code, .k = (uint32_t)value};
    return &filter->code[filter->len++];
}

static void load(struct filter *filter, size_t offset)
{
    emit(filter, BPF_LD | BPF_W | BPF_ABS, offset);
}

/* Both outcomes fall through, until the caller sets how many instructions `jt` or `jf` skips. */
static struct sock_filter *test(struct filter *filter, unsigned comparison, uint32_t value)
{
    return emit(filter, BPF_JMP | comparison | BPF_K, value);
}

static uint8_t emitted_since(const struct filter *filter, const struct sock_filter *jump)
{
    return (uint8_t)(filter->code + filter->len - jump - 1);
}

static void refuse(struct filter *filter, int error)
{
    if (filter->notifies && error != ENOSYS)
        emit(filter, BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    else
        emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)error);
}

/* Before and after a rule, the accumulator holds the call's number. */
static void add_rule(struct filter *filter, const struct filter_rule *rule, uint32_t number)
{
    struct sock_filter *is_call = test(filter, BPF_JEQ, number), *matches = NULL;

    if (rule->when != WHEN_ALWAYS) {
        load(filter, ARGUMENT(rule->argument));
        matches = test(filter, rule->when == WHEN_HAS_BITS ? BPF_JSET : BPF_JEQ, rule->value);
    }
    if (rule->when == WHEN_EQUALS_AND_SETS_LIMIT) {
        /* prlimit64 only reads the limit if both halves of its third argument are 0. */
        load(filter, ARGUMENT(2));
        test(filter, BPF_JEQ, 0)->jf = 2;
        load(filter, ARGUMENT(2) + sizeof(uint32_t));
        test(filter, BPF_JEQ, 0)->jt = 1;
    }
    refuse(filter, rule->error);
    if (matches) {
        matches->jf = emitted_since(filter, matches);
        load(filter, offsetof(struct seccomp_data, nr));
    }
    is_call->jf = emitted_since(filter, is_call);
}

/* Lists the rules in force under an ABI, in the order of their numbers. Returns how many. */
static size_t sort_rules(const struct filter_rule *rules, enum abi abi, unsigned permit,
                         struct numbered_rule *sorted)
{
    size_t count = 0;

    for (const struct filter_rule *rule = rules; rule->error; rule++) {
        int number = syscalls[rule->call].numbers[abi];

        if (number == NO_SYSCALL || (rule->lifted_by & permit))
            continue;
        size_t at = count++;

        for (; at > 0 && sorted[at - 1].number > (uint32_t)number; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (struct numbered_rule){.number = (uint32_t)number, .rule = rule};
    }
    return count;
}

/* The kernel tries a new filter on every call number, so jumping over groups saves time. */
static void add_groups(struct filter *filter, const struct numbered_rule *sorted, size_t count)
{
    for (size_t next = 0; next < count;) {
        size_t end = MIN(next + RULES_IN_GROUP, count);

        while (end < count && sorted[end].number == sorted[end - 1].number)
            end++;
        struct sock_filter *is_beyond = test(filter, BPF_JGT, sorted[end - 1].number);

        for (; next < end; next++)
            add_rule(filter, sorted[next].rule, sorted[next].number);
        emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        is_beyond->jt = emitted_since(filter, is_beyond);
    }
}

static void add_sections(struct filter *filter, enum abi native, const struct filter_rule *rules,
                         unsigned permit, bool has_listener)
{
    struct numbered_rule sorted[FILTER_MOST_RULES];

    load(filter, offsetof(struct seccomp_data, arch));
    for (enum abi abi = 0; abi < ABIS; abi++) {
        if (abis[abi].machine != abis[native].machine)
            continue;
        struct sock_filter *is_abi = test(filter, BPF_JEQ, abis[abi].arch);

        filter->notifies = has_listener && abi == native;
        load(filter, offsetof(struct seccomp_data, nr));
        add_groups(filter, sorted, sort_rules(rules, abi, permit, sorted));
        if (abi == ABI_X86_64) {
            test(filter, BPF_JGE, X32_BIT)->jf = 1;
            refuse(filter, ENOSYS);
        }
        emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        is_abi->jf = emitted_since(filter, is_abi);
    }
    refuse(filter, ENOSYS);
}

void filter_build(struct filter *filter, enum abi native, const struct filter_rule *rules,
                  unsigned permit)
{
    filter->len = 0;
    add_sections(filter, native, rules, permit, false);
}

static void add_pass(struct filter *filter, const struct filter_pass *pass, uint32_t action)
{
    struct sock_filter *is_call = test(filter, BPF_JEQ, pass->number);

    if (pass->mask) {
        load(filter, ARGUMENT(pass->argument));
        emit(filter, BPF_ALU | BPF_AND | BPF_K, pass->mask);
        test(filter, BPF_JEQ, pass->value)->jf = 1;
    }
    emit(filter, BPF_RET | BPF_K, action);
    if (pass->mask)
        load(filter, offsetof(struct seccomp_data, nr));
    is_call->jf = emitted_since(filter, is_call);
}

void filter_build_allowlist(struct filter *filter, enum abi abi, const struct filter_pass *passes,
                            size_t count)
{
    filter->len = 0;
    filter->notifies = false;
    load(filter, offsetof(struct seccomp_data, arch));
    test(filter, BPF_JEQ, abis[abi].arch)->jt = 1;
    refuse(filter, ENOSYS);
    load(filter, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < count; i++)
        add_pass(filter, &passes[i], SECCOMP_RET_ALLOW);
    refuse(filter, ENOSYS);
}

void filter_build_watching(struct filter *filter, enum abi native, const struct filter_rule *rules,
                           unsigned permit)
{
    filter->len = 0;
    load(filter, offsetof(struct seccomp_data, arch));
    struct sock_filter *is_native = test(filter, BPF_JEQ, abis[native].arch);

    load(filter, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < watched_call_count; i++)
        add_pass(filter, &watched_calls[i].when, SECCOMP_RET_USER_NOTIF);
    is_native->jf = emitted_since(filter, is_native);
    add_sections(filter, native, rules, permit, true);
}

const struct filter_rule *filter_match(const struct filter_rule *rules, enum abi native,
                                       const struct seccomp_data *call)
{
    for (const struct filter_rule *rule = rules; rule->error; rule++) {
        uint32_t argument = (uint32_t)call->args[rule->argument];

        if (syscalls[rule->call].numbers[native] != call->nr)
            continue;
        if (rule->when == WHEN_ALWAYS || argument == rule->value ||
            (rule->when == WHEN_HAS_BITS && (argument & rule->value)))
            return rule;
    }
    return NULL;
}
