/* Turns bwrap's complaint into the cause and the cure for this machine. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

struct machine {
    bool in_sbxrun, in_container;
    bool apparmor_restricts, clone_is_off, limit_is_zero;
    bool temp_on_overlay;
    char mount_in_overlay[512]; /* a mount beneath an --overlay directory, or empty */
};

/* `temp` is the temporary directory, and `lowers` are the --overlay directories. */
void machine_examine(struct machine *machine, const char *temp, const struct strings *lowers);
void diagnose(const char *bwrap, const char *complaint, const struct machine *machine,
              struct error *err);
