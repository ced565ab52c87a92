/* The cure that is given for each way in which bwrap fails. */
#include "unit.h"

#include "supervisor/launch/diagnose.h"

#define NO_NAMESPACE "bwrap: Creating new namespace failed: Operation not permitted"
#define NO_OVERLAY "bwrap: Can't make overlay mount on /newroot/usr: Invalid argument"

static void expect_cure(const char *complaint, struct machine machine, const char *cure)
{
    struct error err;

    diagnose("/opt/bwrap", complaint, &machine, &err);
    ck_assert_msg(strstr(err.text, cure), "no \"%s\" in: %s", cure, err.text);
}

TEST(apparmor_is_named_however_bwrap_trips_over_it)
{
    const struct machine ubuntu = {.apparmor_restricts = true};
    const char *cure = "AppArmor restricts them, and its stock profile covers only /usr/bin/bwrap";

    expect_cure("bwrap: setting up uid map: Permission denied", ubuntu, cure);
    expect_cure("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", ubuntu, cure);
    expect_cure("bwrap: Failed to make / slave: Permission denied", ubuntu, cure);
}

TEST(a_sysctl_that_forbids_namespaces_is_named)
{
    expect_cure(NO_NAMESPACE,
                (struct machine){.limit_is_zero = true,
                                 .container = CONTAINER_DOCKER,
                                 .has_filter = true,
                                 .covers_tunables = true},
                "user.max_user_namespaces=");
    expect_cure(NO_NAMESPACE, (struct machine){.clone_is_off = true},
                "kernel.unprivileged_userns_clone=1");
}

TEST(what_surrounds_sbxrun_is_blamed_before_the_host)
{
    expect_cure(NO_NAMESPACE,
                (struct machine){.container = CONTAINER_DOCKER,
                                 .has_filter = true,
                                 .covers_tunables = true,
                                 .apparmor_restricts = true},
                "--security-opt seccomp=unconfined");
    expect_cure(NO_NAMESPACE,
                (struct machine){.in_sbxrun = true,
                                 .container = CONTAINER_DOCKER,
                                 .has_filter = true,
                                 .covers_tunables = true},
                "--permit userns,mounts");
    expect_cure(NO_NAMESPACE, (struct machine){0}, "a seccomp filter, a chroot");
}

TEST(a_masked_proc_has_its_own_cure)
{
    expect_cure("bwrap: Can't mount proc on /newroot/proc: Operation not permitted",
                (struct machine){
                    .container = CONTAINER_DOCKER, .has_filter = true, .covers_tunables = true},
                "masked; start the container with --security-opt systempaths=unconfined");
}

TEST(an_old_bwrap_is_told_which_version_is_needed)
{
    expect_cure("bwrap: Unknown option --as-pid-1", (struct machine){0}, "bubblewrap 0.5");
    expect_cure("bwrap: Unknown option --overlay-src", (struct machine){.temp_on_overlay = true},
                "bubblewrap 0.11");
}

TEST(a_refused_overlay_says_which_cause_applies)
{
    expect_cure(NO_OVERLAY, (struct machine){.mount_in_overlay = "/etc/hosts"},
                "/etc/hosts is one");
    expect_cure(NO_OVERLAY, (struct machine){.temp_on_overlay = true}, "set TMPDIR");
    expect_cure(NO_OVERLAY, (struct machine){0}, "Linux 5.11");
}

TEST(an_unknown_complaint_is_passed_on)
{
    expect_cure("bwrap: something new",
                (struct machine){
                    .container = CONTAINER_DOCKER, .has_filter = true, .covers_tunables = true},
                "bwrap: something new");
    expect_cure("", (struct machine){0}, "/opt/bwrap ended without");
}

TEST(apparmors_stock_profile_is_the_first_cure_and_covers_only_the_systems_bwrap)
{
    struct error err;

    diagnose("/usr/bin/bwrap", NO_NAMESPACE, &(struct machine){.apparmor_restricts = true}, &err);
    ck_assert(strstr(err.text, "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"));
    expect_cure(NO_NAMESPACE, (struct machine){.in_sbxrun = true, .under_stock_profile = true},
                "the profile for permits");
}

TEST(a_cgroup_is_advised_only_where_the_advice_works)
{
    const struct machine nowhere[] = {
        {.has_cgroup2 = true},
        {.has_user_manager = true},
        {.has_cgroup2 = true, .in_unit = true, .container = CONTAINER_DOCKER},
    };

    for (size_t i = 0; i < COUNT(nowhere); i++)
        ck_assert(!diagnose_cgroup(&nowhere[i]));
    ck_assert(strstr(diagnose_cgroup(&(struct machine){.has_cgroup2 = true, .in_unit = true}),
                     "Delegate=yes"));
}
