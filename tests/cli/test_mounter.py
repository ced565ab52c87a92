"""Mounts by descriptor, bwrap's in their place, and a start that meets trouble."""
import errno
import functools
import json
import os
import signal
import subprocess
import threading

import test_view
from harness import (
    TESTS,
    Skip,
    children,
    contains,
    equal,
    next_line,
    omits,
    patience,
    process_status,
    reports,
    require,
    test,
    wait_for,
)
from probes import BWRAP, refuse_call, require_overlay


def with_bwraps_mounts(original):
    @functools.wraps(original)
    def again(w):
        refuse_call("setns", errno.EPERM)
        original(w)

    again.__module__, again.__name__ = __name__, f"{original.__name__}_with_bwraps_mounts"
    return test(again, heavy=original.heavy, once=original.once)


for each in [each for each in TESTS if each.__module__ == test_view.__name__]:
    with_bwraps_mounts(each)


def refuse_openat2(w):
    refuse_call("openat2", errno.ENOSYS)
    if w.host([*BWRAP, "true"]).returncode:
        raise Skip("this bwrap needs openat2 itself")


def child_named(parent, name):
    return wait_for(
        lambda: [pid for pid in children(parent) if process_status(pid).get("Name") == name], name
    )[0]


def wait_on_a_secret(w):
    """Starts a command that reads a secret again and again, and returns once it is running."""
    w.file(w.home / ".netrc", "old")
    child = w.start("--stream", "--result", w.outside / "result", "echo up; read; " + w.idler,
                    stdin=subprocess.PIPE)
    equal(next_line(child.stdout), b"up\n")
    return child


def ending_of(w, child):
    equal(child.wait(patience(30)), 125)
    return json.loads((w.outside / "result").read_text())["error"]


@test
def both_ways_give_the_same_mounts(w):
    for name in (".ssh/id", ".ssh/known_hosts", ".netrc"):
        w.file(w.home / name)
    words = ["-s", w.scratch, "-r", w.file(w.scratch / "a/b"), "-r", "~/.ssh/known_hosts"]
    words += ["--scratch-at", "/workspace", "-o", "none"]
    places = "/ /tmp /run /run/lock /var/tmp /dev/shm /usr ~/.ssh{,/*} ~/.netrc"
    places += " /workspace{,/a,/a/b}"
    each = "stat -c '%n %a %F' $p; findmnt -no VFS-OPTIONS -T $p | tail -1"
    show = f"for p in {places}; do {each}; done"
    by_descriptor = w.output(*words, show)
    refuse_call("setns", errno.EPERM)
    equal(w.output(*words, show), by_descriptor)


@test
def a_mask_creates_nothing_on_the_host(w):
    lock, strays, done = w.scratch / "job.lock", [], threading.Event()

    def take_and_drop():
        while not done.wait(0.003):
            try:
                lock.touch(exist_ok=False)
            except FileExistsError:
                strays.append(lock.stat())
            done.wait(0.003)
            lock.unlink()

    threading.Thread(target=take_and_drop, daemon=True).start()
    for _ in range(40):
        w.output("-s", w.scratch, "--hide", w.scratch / "*.lock", "true")
    done.set()
    equal(strays, [])


@test
def a_replaced_secret_is_covered_without_openat2(w):
    refuse_openat2(w)
    token = w.file(w.home / ".netrc", "old")
    box = w.named()
    os.rename(w.file(w.home / "fresh", "secret"), token)
    equal(w.output(*box, "cat ~/.netrc"), "")


@test
def changes_are_listed_without_openat2(w):
    require_overlay(w)
    refuse_openat2(w)
    changes = w.result("--overlay", ".", "touch f")["changes"]
    equal(changes, [{"path": f"{w.cwd}/f", "change": "added"}])


@test
def a_secret_that_cannot_be_covered_again_ends_the_run(w):
    refuse_call("mount_setattr", errno.ENOSYS)
    child = wait_on_a_secret(w)
    os.rename(w.file(w.home / "fresh", "secret"), w.home / ".netrc")
    contains(ending_of(w, child), ".netrc", "could not be protected again")


@test
def no_job_starts_beside_a_bare_secret(w):
    refuse_call("setns", errno.EPERM)
    token = w.file(w.home / ".netrc", "old")
    box = w.named()
    os.rename(w.file(w.home / "fresh", "secret"), token)
    done = w.run(*box, "cat ~/.netrc")
    equal((done.returncode, done.stdout), (125, b""))


@test
def a_path_that_cannot_be_looked_at_is_not_taken_for_missing(w):
    child = wait_on_a_secret(w)
    os.rename(w.home, w.root / "moved")
    w.home.symlink_to("too-long-" * 30)
    contains(ending_of(w, child), "could not be told whether", ".netrc")


@test
def the_mounter_is_missed(w):
    child = wait_on_a_secret(w)
    os.kill(child_named(child.pid, "sbxrun-mounter"), signal.SIGKILL)
    contains(ending_of(w, child), "protected", "killed")


@test(heavy=True, once=True)
def a_mounter_that_hangs_ends_the_run(w):
    child = wait_on_a_secret(w)
    os.kill(child_named(child.pid, "sbxrun-mounter"), signal.SIGSTOP)
    contains(ending_of(w, child), "hung file system")


@test
def the_doctor_tells_who_makes_the_mounts(w):
    refuse_call("setns", errno.EPERM)
    checks = {check["name"]: check for check in json.loads(w.output("--doctor", "-j"))["checks"]}
    reports(checks["mounts"], ok=False, required=False)
    contains(checks["mounts"]["detail"], "bwrap makes them", "not permitted")


@test
def hiding_what_the_sandbox_needs_is_explained(w):
    for path in ("/proc", "/dev"):
        w.refuses(["--hide", path, "true"], f"--hide {path}", "hide a path within it")
    w.refuses(["--hide", "/", "-r", "/usr", "true"], "--hide /", "--read")
    system = [path for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)]
    reads = [word for path in system for word in ("-r", path)]
    omits(w.output("--hide", "/", *reads, "-C", "/", "! touch /f 2>&- && ls /"), "etc")


@test
def a_bwrap_that_is_killed_early_is_named_at_once(w):
    # Like bwrap's own child, this one holds the init's socket and waits for its parent for ever.
    fake = w.file(w.outside / "bwrap", f"#!/bin/bash\n{w.idler} &\nkill -9 $$\n", 0o755)
    w.refuses(["true"], "bwrap was killed by KILL", env={"SBXRUN_BWRAP": fake})
    equal((w.idlers(), w.leftovers()), ([], []))


@test
def a_supervisor_that_is_killed_early_leaves_no_half_made_sandbox(w):
    fake = w.file(w.outside / "bwrap", f"#!/bin/bash\n{w.idler}\n", 0o755)
    child = w.start("true", env={"SBXRUN_BWRAP": fake})
    wait_for(w.idlers, "bwrap")
    child_named(child.pid, "sbxrun-mounter")
    child.kill()
    wait_for(lambda: not w.idlers(), "bwrap to end")


@test(once=True)
def a_full_disk_is_swept_first(w):
    w.staged(
        """mount -t tmpfs -o nr_inodes=30,mode=1777 none $TMPDIR
        mkdir -p -m700 $TMPDIR/sbxrun-tmp-0/sbxrun-run-dead
        while touch $TMPDIR/sbxrun-tmp-0/sbxrun-run-dead/$((++n)); do :; done
        sbxrun true"""
    )


def with_a_dead_mount(w, script):
    """Runs a script beside `dead`, a FUSE mount whose server never answers."""
    require("timeout")
    if not os.path.exists("/dev/fuse"):
        raise Skip("there is no FUSE")
    return w.staged(
        f"""mkdir dead; exec 7<>/dev/fuse
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0,allow_other hung dead
        try() {{ echo "$("$@" 2>&1 7>&-; echo "exit $?")" | tr '\\n' ' ' | sed 's/$/\\n/'; }}
        {script}
        wait"""
    ).splitlines()


@test(heavy=True, once=True)
def a_dead_mount_is_named_within_the_deadline(w):
    lines = with_a_dead_mount(
        w,
        """try env PATH=$PATH:$PWD/dead/bin sbxrun true &
        try env HOME=$PWD/dead sbxrun -j true &
        try env TMPDIR=$PWD/dead sbxrun true &
        try env HOME=$PWD/dead sbxrun --start box &
        try sbxrun --hide '**/x' true &
        try sbxrun -p dead/policy true &
        try sbxrun --result dead/result true &
        try sbxrun -s dead/new true &""",
    )
    equal(len(lines), 8)
    for line in lines:
        contains(line, f"{w.cwd}/dead", "has not answered", "exit 125")
    equal((w.leftovers(), w.output("--list")), ([], ""))


@test(once=True)
def term_ends_a_start_that_waits_on_a_dead_mount(w):
    (line,) = with_a_dead_mount(
        w, f"try timeout --preserve-status {patience(1)} sbxrun -r dead/file true"
    )
    contains(line, "interrupted", "exit 143")
    equal(w.leftovers(), [])
