/* Turns bwrap's complaint into the cause and the cure for this machine. */
#pragma once

#include "base/error.h"
#include "supervisor/launch/plan.h"

/* What bwrap failed at. Its text is all that it gives, and is read here and nowhere else. */
enum bwrap_failure {
    BWRAP_OTHER,
    BWRAP_NO_NAMESPACE,
    BWRAP_NO_OVERLAY,
    BWRAP_NO_PROC,
    BWRAP_TOO_OLD,
    BWRAP_EXEC_DENIED, /* a security policy forbids running the init from there */
    BWRAP_EXEC_FAILED,
};

struct machine {
    bool in_sbxrun, in_container;
    bool apparmor_restricts, clone_is_off, limit_is_zero;
    bool temp_on_overlay;
    char mount_in_overlay[512]; /* a mount beneath an --overlay directory, or empty */
};

/* `temp` is the temporary directory. */
void machine_examine(struct machine *machine, const char *temp, const struct plan *plan);
enum bwrap_failure diagnose(const char *bwrap, const char *complaint, const struct machine *machine,
                            struct error *err);
/* For an overlay that was refused, to bwrap or to the mounter. */
void diagnose_overlay(const char *complaint, const struct machine *machine, struct error *err);
