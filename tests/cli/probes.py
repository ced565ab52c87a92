"""What this machine can do, found without sbxrun.

A test that asked sbxrun would skip, or expect too little, just when sbxrun is broken.
"""
import ctypes
import os
import platform
import re
import struct
import tempfile
from pathlib import Path

from harness import LIBC, PYTHON, Skip, equal, landlock_version, process_status, require

BWRAP = ["bwrap", "--unshare-user", "--ro-bind", "/", "/"]
CALLS = {
    "x86_64": {"setns": 308, "statx": 332, "process_vm_readv": 310, "seccomp": 317},
    "aarch64": {"setns": 268, "statx": 291, "process_vm_readv": 270, "seccomp": 277},
}
CGROUPS = Path("/sys/fs/cgroup")
# The first versions of Landlock that allow renames, scope abstract sockets and guard socket paths.
LANDLOCK_RENAMES, LANDLOCK_SCOPES, LANDLOCK_SOCKET_PATHS = 2, 6, 9


def kernel_version():
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def require_overlay(w, *directories):
    """Skips unless a user namespace can overlay these directories, or one of the test's own."""
    require("unshare", "mount")
    for directory in directories or [w.outside]:
        upper, work = (tempfile.mkdtemp(prefix="overlay-", dir=w.root) for _ in range(2))
        layers = f"userxattr,lowerdir={directory},upperdir={upper},workdir={work}"
        done = w.host(["unshare", "-Urm", "mount", "-t", "overlay", "-o", layers, "-", directory])
        if done.returncode:
            raise Skip(f"the kernel cannot overlay {directory}: {done.stderr.decode().strip()}")


def require_mounter():
    if kernel_version() < (5, 12):
        raise Skip("it needs the mounts by descriptor of Linux 5.12")


def refuse_call(name, error):
    """Makes a system call fail in this process and its descendants, as a container's filter may."""
    numbers = {"openat2": 437, "mount_setattr": 442, **CALLS.get(platform.machine(), {})}
    if name not in numbers:
        raise Skip(f"the number of {name} on this processor is not known")
    load_number, jump_if_equal, verdict, fail, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, numbers[name]),
        (verdict, 0, 0, fail | error),
        (verdict, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    no_new_privs, set_seccomp = 38, 22
    equal(LIBC.prctl(no_new_privs, 1, 0, 0, 0), 0)
    equal(LIBC.prctl(set_seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code))), 0)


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
