"""What this machine can do, found without sbxrun.

A test that asked sbxrun would skip, or expect too little, just when sbxrun is broken.
"""
import os
import platform
import re
import tempfile
from pathlib import Path

from harness import PYTHON, Skip, landlock_version, process_status

BWRAP = ["bwrap", "--unshare-user", "--ro-bind", "/", "/"]
CGROUPS = Path("/sys/fs/cgroup")
# The first versions of Landlock that allow renames, scope abstract sockets and guard socket paths.
LANDLOCK_RENAMES, LANDLOCK_SCOPES, LANDLOCK_SOCKET_PATHS = 2, 6, 9


def kernel_version():
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def require_overlay(w, *directories):
    """Skips unless bwrap alone can overlay these directories, or else one of the test's own."""
    for directory in directories or [w.outside]:
        upper, work = (tempfile.mkdtemp(prefix="overlay-", dir=w.root) for _ in range(2))
        overlay = ["--overlay-src", directory, "--overlay", upper, work, directory]
        done = w.host([*BWRAP, *overlay, "true"])
        if done.returncode:
            raise Skip(f"bwrap cannot overlay {directory}: {done.stderr.decode().strip()}")


def bwraps_child_may_mount(w):
    bind = "import ctypes; assert not ctypes.CDLL(None).mount(b'/dev', b'/dev', 0, 0x5000, 0)"
    return w.host([*BWRAP, "--cap-add", "CAP_SYS_ADMIN", PYTHON, "-Sc", bind]).returncode == 0


def degraded(w):
    """The default protections that this machine cannot give in full, in the result's order."""
    filtered = re.match("x86_64|i.86|aarch64|arm", platform.machine())
    given = {
        "unix-sockets": landlock_version() >= LANDLOCK_SOCKET_PATHS,
        "fifos": landlock_version() >= LANDLOCK_RENAMES,
        "seccomp": filtered and "Seccomp" in process_status("self"),
        "root-files": os.getuid() != 0 or bwraps_child_may_mount(w),
    }
    return [name for name in given if not given[name]]


def own_cgroup(controller):
    """This process's group for a controller of cgroup v1, or for "" under v2."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return CGROUPS / controller / path.lstrip("/")
    return None


def may_limit_a_child(group, limit):
    """Whether a fresh child of this group can be made, and has that file."""
    try:
        child = Path(tempfile.mkdtemp(prefix="sbxrun-probe-", dir=group))
    except OSError:
        return False
    try:
        return os.access(child / limit, os.W_OK) and os.access(group / "cgroup.procs", os.W_OK)
    finally:
        child.rmdir()


def has_limits(group):
    names = ("memory.max", "memory.high", "memory.swap.max", "cpu.max", "io.max", "cpuset.cpus")
    files = [group / name for name in names]
    return any(file.exists() and file.read_text()[:1].isdigit() for file in files)


def cgroup_for(controller):
    """The kind of cgroup that this process can have for "memory" or "pids", if any."""
    if not (CGROUPS / "cgroup.controllers").exists():
        own = own_cgroup(controller)
        limit = {"memory": "memory.limit_in_bytes", "pids": "pids.max"}[controller]
        return "cgroup1" if own and may_limit_a_child(own, limit) else None
    own, limit = own_cgroup(""), f"{controller}.max"
    if may_limit_a_child(own, limit):
        return "cgroup2"
    # A sibling must not escape a limit; see sbxrun-security(7).
    may_be_sibling = own != CGROUPS and not has_limits(own)
    if may_be_sibling and (own / limit).exists() and os.access(own / "../cgroup.procs", os.W_OK):
        return "cgroup2"
    return None


def memory_enforcer():
    return cgroup_for("memory") or "watchdog"
