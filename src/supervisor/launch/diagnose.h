/* Turns bwrap's complaint into the cause and the cure for this machine. */
#pragma once

#include "base/error.h"
#include "supervisor/launch/machine.h"

/* What bwrap failed at. Its text is all that it gives, and is read here and nowhere else. */
enum bwrap_failure {
    BWRAP_OTHER,
    BWRAP_NO_NAMESPACE,
    BWRAP_NO_OVERLAY,
    BWRAP_NO_PROC,
    BWRAP_NO_NETLINK,
    BWRAP_NO_PROCESS,
    BWRAP_TOO_OLD,
    BWRAP_EXEC_DENIED, /* a security policy forbids running the init from there */
    BWRAP_EXEC_FAILED,
};

#define FILTER_CURE                                                                                \
    "a seccomp filter around sbxrun kills it for calls that it needs; in a systemd unit, add "     \
    "@mount @sandbox to SystemCallFilter= (before systemd 254: @mount seccomp "                    \
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self)"

enum bwrap_failure diagnose(const char *bwrap, const char *complaint, const struct machine *machine,
                            struct error *err);
/* For an overlay that was refused, to bwrap or to the mounter. */
void diagnose_overlay(const char *complaint, const struct machine *machine, struct error *err);
/* How to get a memory cgroup here, or NULL if nothing is known to work. */
const char *diagnose_cgroup(const struct machine *machine);
