"""What the tests in the emulated machine share.

They change cgroups and sysctls, so they run nowhere else.
"""
import contextlib
import os
from pathlib import Path

from harness import test, wait_for

if b"/tests/vm/guest" not in Path("/proc/1/cmdline").read_bytes():
    raise SystemExit("These tests are only for the machine that tests/vm/run boots.")

SETTING = os.environ["VM_SETTING"]
CGROUPS = Path("/sys/fs/cgroup")
ROOTS = ("root", "root-leaf")
IN_LEAF = ("root-leaf", "delegated")
WITH_CGROUP = ("root", *IN_LEAF)
ENFORCER = "cgroup2" if SETTING in WITH_CGROUP else "watchdog"


def only(*settings):
    """Marks a test that exists in these settings alone."""
    return test if SETTING in settings else lambda function: function


def group_of(pid="self"):
    return CGROUPS / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def is_empty(group):
    return "populated 0" in (group / "cgroup.events").read_text()


def start_idler(world, *options):
    """Starts a run, and returns it with the cgroup that its command is in."""
    child = world.start(*options, world.idler)
    return child, group_of(wait_for(world.idlers, "the command")[0])


@contextlib.contextmanager
def living_in(group, values):
    """Moves this process into a new group, whose files then get those values."""
    home = group_of()
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text("0")
        for name, value in values.items():
            (group / name).write_text(value)
        yield group
    finally:
        (home / "cgroup.procs").write_text("0")
        wait_for(lambda: is_empty(group), "the group to empty")
        group.rmdir()


@contextlib.contextmanager
def sysctl(name, value):
    file = Path("/proc/sys", *name.split("."))
    before = file.read_text()
    file.write_text(value)
    try:
        yield
    finally:
        file.write_text(before)
