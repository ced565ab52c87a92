/* What surrounds sbxrun on this machine, as far as that decides the cure for a failure. */
#pragma once

#include "base/strings.h"

enum container { CONTAINER_NONE, CONTAINER_DOCKER, CONTAINER_PODMAN, CONTAINER_POD };

struct machine {
    enum container container;
    bool in_sbxrun;
    bool in_unit;          /* sbxrun is what a systemd service runs */
    bool has_user_manager; /* one that could give it a memory cgroup, and that it is not under */
    bool has_cgroup2;
    bool apparmor_restricts, clone_is_off, limit_is_zero;
    bool under_stock_profile;     /* Ubuntu's for bwrap, which leaves its children no capability */
    bool has_filter, has_profile; /* of seccomp and of AppArmor, around sbxrun */
    bool root_lacks_setfcap, lacks_openat2;
    bool proc_has_only_pids;
    bool covers_tunables, covers_logs, covers_hostname; /* with mounts in /proc */
    bool temp_on_overlay;
    char mount_in_overlay[512]; /* a mount beneath an --overlay directory, or empty */
};

/* `temp` is the temporary directory, and `lowers` are the overlays' directories. */
void machine_examine(struct machine *machine, const char *temp, const struct strings *lowers);
/* Whether AppArmor keeps a command from using a user namespace, even with --permit. */
bool machine_restricts_userns(void);
/* Whether a seccomp filter around sbxrun would kill it for a call that it makes. */
bool machine_filter_kills(void);
