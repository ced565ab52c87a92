"""Limits hold while one of the caller's files is on a file system that does not answer."""
import json
import os

from harness import Skip, equal, patience, reports, require, require_root, test

AWAIT = """
await() { for _ in $(seq %d); do if eval "$1"; then return; fi; sleep .02; done; return 1; }
"""

# A FUSE server with one file. It answers all but a read of that file.
SILENT_SERVER = """
import errno, os, struct
def attributes(node):
    mode = 0o40755 if node == 1 else 0o100644
    return struct.pack("6Q10I", node, 100, 1, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)
LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT = 1, 2, 3, 14, 15, 26, 36
while True:
    _, call, number, node = struct.unpack_from("IIQQ", os.read(7, 1 << 20))
    body = {
        INIT: struct.pack("4I2HI", 7, 22, 4096, 1, 1, 1, 4096),
        LOOKUP: struct.pack("4Q2I", 2, 0, 100, 100, 0, 0) + attributes(2),
        GETATTR: struct.pack("Q2I", 100, 0, 0) + attributes(node),
        OPEN: bytes(16),
    }.get(call, b"")
    if call not in (READ, FORGET, INTERRUPT):
        os.write(7, struct.pack("IiQ", 16 + len(body), 0 if body else -errno.ENOSYS, number) + body)
"""


def while_frozen(w, options, command):
    """Runs the command once slow/ is frozen, and thaws that only when the command is gone."""
    require_root()
    require("mkfs.ext4", "fsfreeze", "flock")
    if not os.path.exists("/dev/loop-control"):
        raise Skip("there are no loop devices")
    w.file(
        w.scratch / "job",
        f"exec 9<job; flock 9; touch up; until [ -e go ]; do sleep .02; done; {command}",
    )
    return w.staged(
        AWAIT % patience(500)
        + f"""rm -f {w.scratch}/up {w.scratch}/go img
        truncate -s 32M img; mkfs.ext4 -qF img; mkdir -p slow; mount -o loop img slow
        chmod 1777 slow
        user sbxrun -s {w.scratch} --result result {options} '. ./job' &
        await '[ -e {w.scratch}/up ]'
        fsfreeze -f slow; touch {w.scratch}/go
        await 'flock -n {w.scratch}/job true' || echo the command outlived its limit
        fsfreeze -u slow; wait; wc -c <slow/out"""
    )


def expect_ending(w, options, command, status):
    printed = while_frozen(w, options, command)
    result = json.loads((w.cwd / "result").read_text())
    reports(result, status=status)
    written = result["stdout_bytes"] + result["stderr_bytes"]
    assert 0 < written < 4 << 20, "the command was not slowed"
    return printed, written


@test(once=True)
def the_timeout_holds_while_the_output_is_frozen(w):
    for words, command in (("--stream >slow/out", "yes"), ("--stream 2>slow/out", "yes >&2")):
        printed, written = expect_ending(w, f"-t {patience(1.5)} {words}", command, "timeout")
        assert int(printed) >= written, printed


@test(once=True)
def the_memory_cap_holds_while_the_saved_output_is_frozen(w):
    options = "-m 64M --memory-enforcer watchdog --save-output slow/out >/dev/null"
    printed, written = expect_ending(w, options, f"yes & {w.hog(200)}", "memory")
    equal(printed, f"{written}\n")


@test(once=True)
def the_timeout_holds_while_the_input_does_not_come(w):
    require_root()
    if not os.path.exists("/dev/fuse"):
        raise Skip("there is no FUSE")
    printed = w.staged(
        f"""mkdir {w.outside}/slow; exec 7<>/dev/fuse
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 slow {w.outside}/slow
        {w.python(SILENT_SERVER)} >/dev/null 2>&1 &
        exec 7>&-
        timeout -s KILL {patience(20)} sbxrun -j -t 0.3 cat <{w.outside}/slow/file || true"""
    )
    reports(json.loads(printed), status="timeout", error=None)
