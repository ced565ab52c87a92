"""The machine is what it claims to be, or the other tests would prove nothing."""
import os
from pathlib import Path

from harness import contains, equal, landlock_version, reports, run_groups, test
from machine import CGROUPS, ENFORCER, IN_LEAF, ROOTS, SETTING, WITH_CGROUP, group_of


@test
def kernel_is_debian_12s(world):
    assert os.uname().release.startswith("6.1."), os.uname().release
    equal(landlock_version(), 2)
    contains(Path("/proc/swaps").read_text(), "/swap")
    equal(os.listdir("/sys/class/net"), ["lo"])


@test
def bubblewrap_is_0_8(world):
    program = world.output("--dry-run", "true").split()[0]
    contains(world.host([program, "--version"]).stdout, b"bubblewrap 0.8.")


@test
def caller_has_the_rights_of_the_setting(world):
    own = group_of()
    equal(os.getuid() == 0, SETTING in ROOTS)
    equal(own == CGROUPS, SETTING == "root")
    equal(
        os.access((own.parent if SETTING in IN_LEAF else own) / "cgroup.procs", os.W_OK),
        SETTING in WITH_CGROUP,
    )
    contains((own / "cgroup.controllers").read_text(), "memory", "pids")


@test
def memory_enforcer_is_the_best_there_is(world):
    reports(
        world.result("-m", "64M", "true"), status="exited", exit_code=0, memory_enforcer=ENFORCER
    )
    contains(world.output("--doctor"), ENFORCER)


@test
def no_cgroup_outlasts_the_other_tests(world):
    """This file is the last by name. Some tests kill sbxrun, so one more run has to sweep."""
    world.output("true")
    equal(run_groups(), [])
