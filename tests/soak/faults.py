"""Fails each allocation and each system call of a run in turn, in each of sbxrun's threads."""
import errno
import json
import os
import select
import socket
import subprocess
from functools import partial
from typing import NamedTuple

from harness import Skip, contains, equal, omits, patience
from probes import degraded

ERRORS = ("ENOMEM", "ENOSYS", "EPERM", "EACCES")
CANNOT_INJECT = 77
ALLOCATION, STATFS, PRCTL, MOUNT, LANDLOCK_CREATE_RULESET = 124, 137, 157, 165, 444
# Writes down what protects it, before and after the host replaces a secret. Bash alone does it,
# since there are thousands of runs.
PROBE = r"""
echo output
exec 2>&- >seen || { echo "no scratch: $(<one.key)"; exit; }
while read -r _ _ _ _ place options _; do echo "mount $place ${options%%,*}"
done </proc/self/mountinfo
while read -r line; do [[ $line =~ ^(Cap|NoNew|Seccomp|Sig[BI]) ]] && echo "$line"
done </proc/self/status
while read -r line; do [[ $line =~ ^Max.(file.size|processes) ]] && echo "$line"
done </proc/self/limits
while read -r name _; do echo "$name"; done </proc/net/dev
echo /proc/self/fd/* ~/.ssh/* "$(<~/.netrc)" "$(<one.key)" "$(<policy)" "${SECRET-}" "$ASKED"
{ : 3<>"$1"; } && echo the host FIFO is open
read -r line; echo "read $line"
trap "" PIPE
proxy=${http_proxy%/}
{ printf 'CONNECT 127.0.0.1:%s HTTP/1.1\r\n\r\n' "$2" >&3; read -r _ <&3
} 3<>"/dev/tcp/127.0.0.1/${proxy##*:}"
echo >replace; read -r _ <replaced
SECONDS=0
while [[ -s ~/.netrc ]] && ((SECONDS < $3)); do read -rt 0.005 _ <replaced; done
echo "afterwards $(<~/.netrc)"
echo end
"""
# What the probe sees otherwise if a protection is `degraded`.
LOST_WITH = {"fifos": ("the host FIFO",), "root-files": ("mount /proc", "mount /dev/")}
# A refusal of these calls may mean that the machine lacks a protection.
MAY_DEGRADE = {
    STATFS: {"root-files"},
    MOUNT: {"root-files"},
    LANDLOCK_CREATE_RULESET: {"unix-sockets", "fifos"},
}


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    seen: list
    failed: int
    calls: dict


def without(lines, starts):
    return [line for line in lines if not line.startswith(starts)]


def mounts(lines):
    return {line for line in lines if line.startswith("mount ")}


class Trial:
    """One run with many protections, of which the probe has seen the right state."""

    def __init__(self, w, injector, binary, error):
        self.w, self.start = w, [injector, getattr(errno, error)]
        for secret in (w.home / ".ssh/key", w.home / ".netrc", w.scratch / "one.key"):
            w.file(secret, "fake secret")
        for fifo in (w.outside / "fifo", w.scratch / "replace", w.scratch / "replaced"):
            os.mkfifo(fifo)
        policy = w.file(
            w.scratch / "policy",
            "scratch = .\nhide = *.key\nmemory = 256M\nprocs = 99\nfile-size = 1M\n",
        )
        self.allowed, self.forbidden = (
            w.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)
        )
        self.words = [binary, "-j", "-p", policy, "--cpu-time", "1m", "-e", "ASKED=yes"]
        self.words += ["--allow-host", f"127.0.0.1:{self.allowed.getsockname()[1]}"]
        self.words += ["--result", w.outside / "result", "-c", PROBE, "probe", w.outside / "fifo"]
        self.words += [self.forbidden.getsockname()[1], patience(5)]
        done = self.run("none", -1)
        if done.status == CANNOT_INJECT:
            raise Skip("system calls can be made to fail only on x86-64, and with ptrace")
        self.protected, self.calls, self.degraded = done.seen, done.calls, degraded(w)
        # Runs with a fault are compared with this one, so it must itself be right.
        assert done.status == 0, f"without a fault: {done}"
        equal(json.loads(done.stdout)["degraded"], self.degraded)
        contains(done.seen, f"mount {w.home}/.netrc ro", f"mount {w.scratch}/one.key ro", "end")
        contains(done.seen, "CapEff:\t" + "0" * 16, "NoNewPrivs:\t1", "read input")
        omits("\n".join(done.seen), "fake", ".ssh/key")
        equal("the host FIFO is open" in done.seen, "fifos" in self.degraded)

    def replace_secret(self, child):
        """Does so when the probe asks, unless the run ends first."""
        w = self.w
        with (
            open(w.scratch / "replace", "r+b", 0) as asked,
            open(w.scratch / "replaced", "r+b", 0) as answer,
            open(os.pidfd_open(child.pid), "rb", 0) as ended,
        ):
            if asked in select.select([asked, ended], [], [], patience(30))[0]:
                w.file(w.home / "fresh", "fake secret").rename(w.home / ".netrc")
                answer.write(b"\n")
            try:
                return child.communicate(timeout=patience(30))
            except subprocess.TimeoutExpired:
                child.kill()
                raise AssertionError("the run hangs") from None

    def run(self, thread, call):
        seen = self.w.scratch / "seen"
        seen.unlink(missing_ok=True)
        reader, writer = os.pipe()
        os.write(writer, b"input\n")
        os.close(writer)
        child = subprocess.Popen(
            list(map(str, [*self.start, thread, call, *self.words])),
            **self.w.launch_options({"stdin": reader, "env": {"SECRET": "fake"}}),
        )
        os.close(reader)
        stdout, stderr = self.replace_secret(child)
        stderr, _, last = stderr.rpartition(b"\n")
        failed, *calls = last.decode().split() or [-1]
        lines = seen.read_text().splitlines() if seen.exists() else []
        calls = dict(each.split("=") for each in calls)
        return Outcome(child.returncode, stdout, stderr, lines, int(failed), calls)

    def check_protections(self, done, lost):
        equal([line for line in done.seen if "fake" in line or ".ssh/key" in line], [])
        assert not select.select([self.forbidden], [], [], 0)[0], "the proxy let it through"
        starts = sum((LOST_WITH.get(name, ()) for name in lost), ())
        if b"input ended early" in done.stderr:
            starts += ("read ",)
        # The direct route and its files protect nothing, and its link goes if nothing uses it.
        starts += ("sbxrun0:", "mount /etc/hosts ", "mount /etc/resolv.conf ")
        # Under no_new_privs a bounding set that could not be emptied gives nothing.
        if done.failed == PRCTL:
            starts += ("CapBnd",)
        seen, right = without(done.seen, starts), without(self.protected, starts)
        # bwrap mounts in another order, and in doubt sbxrun masks a path that needed no mask.
        added = mounts(seen) - mounts(right)
        wrong = {line for line in added if not line.endswith(" ro")}
        masked = tuple(line.removesuffix(" ro") + "/" for line in added)
        rest = without(seen, "mount ")
        if rest:
            wrong |= mounts(without(right, masked)) - mounts(seen)
        wrong |= set(rest) - set(right)
        if done.status == 0:
            wrong |= set(without(right, "mount ")) - set(rest)
        assert not wrong, f"the command saw otherwise: {wrong}"

    def check_ending(self, done):
        result = json.loads(done.stdout) if done.stdout else {"error": done.stderr.decode()}
        # A directory that cannot be searched for a pattern is hidden whole.
        if result.get("stdout") == "output\nno scratch: \n":
            return
        lost = set(result.get("degraded", [])) - set(self.degraded)
        equal(lost - MAY_DEGRADE.get(done.failed, set()), set())
        self.check_protections(done, lost)
        if done.status == 0:
            equal(result["stdout"], "output\n")
            assert result["memory_enforcer"], "memory was not capped"
        else:
            said = result["error"] or done.stderr
            assert done.status in (125, 126) and said, "there was no clear error"

    def check(self, thread, call):
        done = self.run(thread, call)
        strays = list(self.w.outside.glob(".sbxrun*"))
        for path in strays:
            path.unlink()
        try:
            self.check_ending(done)
            equal(strays, [])
        except (AssertionError, ValueError, KeyError) as error:
            what = "an allocation" if done.failed == ALLOCATION else f"system call {done.failed}"
            raise AssertionError(
                f"{what} failed: {error}; exit {done.status}, "
                f"{done.stdout!r:.600} {done.stderr!r:.200}"
            ) from None


def cases(w, injector, binary, error, stride):
    trial = Trial(w, injector, binary, error)
    for thread, count in trial.calls.items():
        # With a stride, each error meets other calls.
        for call in range(ERRORS.index(error) % stride, int(count), stride):
            label = f"{error} at call {call} of thread {thread}"
            yield label, partial(trial.check, thread, call)
