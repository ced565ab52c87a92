/* The seccomp program, run in an interpreter, so that every ABI is checked on any machine. */
#include "unit.h"

#include "init/jobs.h"
#include "init/seccomp.h"
#include "proto/types.h"
#include "proxy/allowlist.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/net.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define ALLOWED 0
#define HIGH_BIT (UINT64_C(1) << 32)
#define X32_SYSCALL_BIT 0x40000000
#define HIGHEST_CALL 600

static const uint32_t arches[ABIS] = {AUDIT_ARCH_X86_64, AUDIT_ARCH_I386, AUDIT_ARCH_AARCH64,
                                      AUDIT_ARCH_ARM};

/*
 * The numbers are the kernel's: asm/unistd_64.h, asm/unistd_32.h, asm-generic/unistd.h and
 * arch/arm/tools/syscall.tbl. From 424 on, all four agree.
 */
static const struct system_call {
    const char *name;
    int numbers[ABIS];
    int error; /* when every argument is 0 */
    unsigned lifted_by;
} calls[] = {
    {"add_key", {248, 286, 217, 309}, EPERM, 0},
    {"request_key", {249, 287, 218, 310}, EPERM, 0},
    {"keyctl", {250, 288, 219, 311}, EPERM, 0},
    {"bpf", {321, 357, 280, 386}, EPERM, 0},
    {"userfaultfd", {323, 374, 282, 388}, EPERM, 0},
    {"io_uring_setup", {425, 425, 425, 425}, ENOSYS, 0},
    {"io_uring_enter", {426, 426, 426, 426}, ENOSYS, 0},
    {"io_uring_register", {427, 427, 427, 427}, ENOSYS, 0},
    {"perf_event_open", {298, 336, 241, 364}, EPERM, PERMIT_PERF},
    {"setns", {308, 346, 268, 375}, EPERM, PERMIT_USERNS},
    {"clone3", {435, 435, 435, 435}, ENOSYS, PERMIT_USERNS},
    {"mount", {165, 21, 40, 21}, EPERM, PERMIT_MOUNTS},
    {"open_tree", {428, 428, 428, 428}, EPERM, PERMIT_MOUNTS},
    {"move_mount", {429, 429, 429, 429}, EPERM, PERMIT_MOUNTS},
    {"fsopen", {430, 430, 430, 430}, EPERM, PERMIT_MOUNTS},
    {"fspick", {433, 433, 433, 433}, EPERM, PERMIT_MOUNTS},
    {"mount_setattr", {442, 442, 442, 442}, EPERM, PERMIT_MOUNTS},
    {"open_tree_attr", {467, 467, 467, 467}, EPERM, PERMIT_MOUNTS},
    {"clone", {56, 120, 220, 120}, ALLOWED, 0},
    {"unshare", {272, 310, 97, 337}, ALLOWED, 0},
    {"ioctl", {16, 54, 29, 54}, ALLOWED, 0},
    {"socket", {41, 359, 198, 281}, ALLOWED, 0},
    {"socketcall", {NO_SYSCALL, 102, NO_SYSCALL, NO_SYSCALL}, ALLOWED, 0},
    {"setrlimit", {160, 75, 164, 75}, ALLOWED, 0},
    {"prlimit64", {302, 340, 261, 369}, ALLOWED, 0},
    {"ptrace", {101, 26, 117, 26}, ALLOWED, 0},
};

static uint32_t interpret(const struct filter *filter, const struct seccomp_data *data)
{
    uint32_t accumulator = 0;

    for (size_t at = 0;; at++) {
        REQUIRE(at < filter->len);
        const struct sock_filter *step = &filter->code[at];

        switch (step->code) {
        case BPF_LD | BPF_W | BPF_ABS:
            REQUIRE(step->k % 4 == 0 && step->k < sizeof(*data));
            memcpy(&accumulator, (const char *)data + step->k, sizeof(accumulator));
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            accumulator &= step->k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += accumulator == step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += accumulator > step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += accumulator >= step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += accumulator & step->k ? step->jt : step->jf;
            break;
        default:
            REQUIRE(step->code == (BPF_RET | BPF_K));
            return step->k;
        }
    }
}

/* The filters that a job runs under. */
struct stack {
    struct filter layers[2];
    size_t count;
};

/* The errno that the call fails with, or ALLOWED. */
static int verdict(const struct stack *stack, struct seccomp_data data)
{
    uint32_t action = SECCOMP_RET_ALLOW;

    for (size_t i = stack->count; i > 0 && action == SECCOMP_RET_ALLOW; i--)
        action = interpret(&stack->layers[i - 1], &data);
    REQUIRE(
        action == SECCOMP_RET_ALLOW ||
        ((action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO && (action & SECCOMP_RET_DATA)));
    return (int)(action & SECCOMP_RET_DATA);
}

static void build_for(enum abi abi, unsigned permit, bool named, struct stack *stack)
{
    stack->count = named ? 2 : 1;
    filter_build(&stack->layers[0], abi, seccomp_sandbox_rules, permit);
    filter_build(&stack->layers[1], abi, seccomp_job_rules, permit);
    REQUIRE(stack->layers[0].len <= FILTER_LONGEST && stack->layers[1].len <= FILTER_LONGEST);
}

static void expect_call(const char *name, uint64_t first, uint64_t second, uint64_t third,
                        unsigned permit, bool named, int expected)
{
    const struct system_call *call = calls;
    struct stack filter;

    while (strcmp(call->name, name) != 0)
        REQUIRE(++call < calls + COUNT(calls));
    for (enum abi abi = 0; abi < ABIS; abi++) {
        struct seccomp_data data = {
            .nr = call->numbers[abi], .arch = arches[abi], .args = {first, second, third}};

        build_for(abi, permit, named, &filter);
        ck_assert_msg(data.nr == NO_SYSCALL || verdict(&filter, data) == expected,
                      "%s(%#llx, %#llx, %#llx) under ABI %d", name, data.args[0], data.args[1],
                      data.args[2], abi);
    }
}

static int listed_error(enum abi abi, int number, unsigned permit)
{
    for (const struct system_call *call = calls; call < calls + COUNT(calls); call++)
        if (call->numbers[abi] == number && !(call->lifted_by & permit))
            return call->error;
    return ALLOWED;
}

TEST(exactly_the_listed_calls_are_refused_under_every_abi_and_permit)
{
    struct stack filter;

    for (enum abi abi = 0; abi < ABIS; abi++) {
        for (unsigned variant = 0; variant < 2 * (PERMIT_ALL + 1); variant++) {
            unsigned permit = variant / 2;

            build_for(abi, permit, variant % 2, &filter);
            for (int number = 0; number <= HIGHEST_CALL; number++)
                if (verdict(&filter, (struct seccomp_data){.nr = number, .arch = arches[abi]}) !=
                    listed_error(abi, number, permit))
                    ck_abort_msg("call %d under ABI %d with permit %u", number, abi, permit);
        }
    }
}

TEST(an_argument_is_never_taken_for_a_call_number)
{
    for (uint64_t number = 41; number <= HIGHEST_CALL; number++) {
        expect_call("socket", number, 0, 0, 0, true, ALLOWED);
        expect_call("ioctl", 1, number, 1, 0, true, ALLOWED);
        expect_call("clone", number, 0, 0, 0, true, ALLOWED);
    }
}

TEST(a_user_namespace_needs_its_permit)
{
    static const char *const names[] = {"clone", "unshare"};

    for (size_t i = 0; i < COUNT(names); i++) {
        expect_call(names[i], CLONE_NEWUSER, 0, 0, 0, false, EPERM);
        expect_call(names[i], HIGH_BIT | CLONE_NEWUSER | SIGCHLD, 0, 0, PERMIT_MOUNTS | PERMIT_PERF,
                    false, EPERM);
        expect_call(names[i], CLONE_NEWUSER, 0, 0, PERMIT_USERNS, false, ALLOWED);
        expect_call(names[i], CLONE_VM | CLONE_THREAD, CLONE_NEWUSER, 0, 0, false, ALLOWED);
    }
}

TEST(nothing_can_be_typed_into_a_terminal)
{
    expect_call("ioctl", 0, TIOCSTI, 0, PERMIT_ALL, false, EPERM);
    expect_call("ioctl", 0, HIGH_BIT | TIOCSTI, 0, 0, false, EPERM);
    expect_call("ioctl", 0, TIOCLINUX, 0, PERMIT_ALL, false, EPERM);
    expect_call("ioctl", TIOCSTI, TIOCGWINSZ, 0, 0, false, ALLOWED);
}

TEST(vsock_and_alg_are_the_only_address_families_refused)
{
    static const int errors[64] = {[AF_VSOCK] = EPERM, [AF_ALG] = EAFNOSUPPORT};

    const unsigned others = PERMIT_ALL & ~PERMIT_SOCKETS;

    for (uint64_t family = 0; family < COUNT(errors); family++) {
        expect_call("socket", HIGH_BIT | family, 0, 0, others, false, errors[family]);
        expect_call("socket", family, 0, 0, PERMIT_SOCKETS, false, ALLOWED);
    }
    expect_call("socketcall", SYS_SOCKET, 0, 0, others, false, EPERM);
    expect_call("socketcall", SYS_SOCKET, 0, 0, PERMIT_SOCKETS, false, ALLOWED);
    expect_call("socketcall", SYS_CONNECT, 0, 0, 0, false, ALLOWED);
}

TEST(the_inits_limits_can_be_read_but_not_set)
{
    expect_call("prlimit64", 1, RLIMIT_NOFILE, 0x1000, PERMIT_ALL, false, EPERM);
    expect_call("prlimit64", HIGH_BIT | 1, RLIMIT_NOFILE, HIGH_BIT, 0, false, EPERM);
    expect_call("prlimit64", 1, RLIMIT_NOFILE, 0, 0, true, ALLOWED);
    expect_call("prlimit64", 0, RLIMIT_NOFILE, 0x1000, 0, true, ALLOWED);
}

TEST(a_jobs_id_is_fixed_only_in_a_shared_sandbox)
{
    for (int named = 0; named < 2; named++) {
        expect_call("setrlimit", JOB_ID_LIMIT, 0x1000, 0, PERMIT_ALL, named,
                    named ? EPERM : ALLOWED);
        expect_call("prlimit64", 0, JOB_ID_LIMIT, HIGH_BIT, PERMIT_ALL, named,
                    named ? EPERM : ALLOWED);
        expect_call("prlimit64", 0, JOB_ID_LIMIT, 0, 0, named, ALLOWED);
        expect_call("setrlimit", RLIMIT_STACK, 0x1000, 0, 0, named, ALLOWED);
    }
}

TEST(x32_and_unknown_architectures_get_no_call_at_all)
{
    struct stack x86, arm;

    build_for(ABI_X86_64, PERMIT_ALL, true, &x86);
    build_for(ABI_ARM64, PERMIT_ALL, true, &arm);
    for (int number = 0; number <= HIGHEST_CALL; number++) {
        struct seccomp_data x32 = {.nr = X32_SYSCALL_BIT | number, .arch = AUDIT_ARCH_X86_64};
        struct seccomp_data foreign = {.nr = number, .arch = AUDIT_ARCH_PPC64LE};

        REQUIRE(verdict(&x86, x32) == ENOSYS && verdict(&arm, x32) == ENOSYS);
        REQUIRE(verdict(&x86, foreign) == ENOSYS && verdict(&arm, foreign) == ENOSYS);
    }
}

TEST(the_proxy_may_make_only_the_listed_calls_with_the_listed_arguments)
{
    static const struct {
        int number, error;
        uint64_t first, second, third;
    } rows[] = {
        {SYS_read, ALLOWED, 0, 0, 0},
        {SYS_openat, ALLOWED, 0, 0, O_RDONLY | O_CLOEXEC},
        {SYS_openat, ENOSYS, 0, 0, O_WRONLY},
        {SYS_openat, ENOSYS, 0, 0, O_RDWR},
        {SYS_openat, ENOSYS, 0, 0, O_RDONLY | O_TRUNC},
        {SYS_openat, ENOSYS, 0, 0, O_RDONLY | O_CREAT},
        {SYS_socket, ALLOWED, AF_NETLINK, 0, 0},
        {SYS_socket, ENOSYS, AF_VSOCK, 0, 0},
        {SYS_socket, ENOSYS, SYS_bind, 0, 0},
        {SYS_clone, ALLOWED, CLONE_VM | CLONE_THREAD, 0, 0},
        {SYS_clone, ENOSYS, SIGCHLD, 0, 0},
        {SYS_fcntl, ALLOWED, 0, F_SETFL, 0},
        {SYS_fcntl, ENOSYS, 0, F_SETOWN, 0},
        {SYS_ioctl, ENOSYS, 0, TIOCSTI, 0},
        {SYS_execve, ENOSYS, 0, 0, 0},
        {SYS_fchmodat, ENOSYS, 0, 0, 0},
        {SYS_kill, ENOSYS, 0, 0, 0},
        {SYS_setfsuid, ENOSYS, 0, 0, 0},
        {X32_SYSCALL_BIT | SYS_read, ENOSYS, 0, 0, 0},
    };
    struct stack filter = {.count = 1};

    filter_build_allowlist(&filter.layers[0], ABI_X86_64, proxy_allowlist, proxy_allowlist_count);
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct seccomp_data data = {.nr = rows[i].number,
                                    .arch = AUDIT_ARCH_X86_64,
                                    .args = {rows[i].first, rows[i].second, rows[i].third}};

        ck_assert_msg(verdict(&filter, data) == rows[i].error, "row %zu", i);
        data.arch = AUDIT_ARCH_I386;
        REQUIRE(verdict(&filter, data) == ENOSYS);
    }
}
