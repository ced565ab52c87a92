"""Fails each allocation and each set-up system call of a run in turn."""
import json
import os
from functools import partial

from harness import Skip, contains, equal, omits, patience
from probes import degraded

CANNOT_INJECT = 77
ALLOCATION = 124
# Writes down what protects it. Bash alone does it, since there are thousands of runs.
PROBE = r"""
exec 2>&- >seen
while read -r _ _ _ _ place options _; do echo "$place ${options%%,*}"; done </proc/self/mountinfo
while read -r line; do [[ $line =~ ^(Cap|NoNew|Seccomp|Sig[BI]) ]] && echo "$line"
done </proc/self/status
while read -r line; do [[ $line =~ ^Max.(file.size|processes) ]] && echo "$line"
done </proc/self/limits
while read -r name _; do echo "$name"; done </proc/net/dev
echo /proc/self/fd/* ~/.ssh/* "$(<~/.netrc)" "$(<one.key)" "$(<policy)" "${SECRET-}" "$ASKED"
{ : 3<>"$1"; } && echo the host FIFO is open
echo end
"""


class Trial:
    """One run with many protections, of which the probe has seen the right state."""

    def __init__(self, w, injector, binary):
        self.w, self.start = w, [injector]
        for secret in (w.home / ".ssh/key", w.home / ".netrc", w.scratch / "one.key"):
            w.file(secret, "fake secret")
        os.mkfifo(w.outside / "fifo")
        policy = w.file(
            w.scratch / "policy",
            "scratch = .\nhide = *.key\nmemory = 256M\nprocs = 99\nfile-size = 1M\n",
        )
        self.words = [
            binary,
            "-j",
            "-p",
            policy,
            "--cpu-time",
            "1m",
            "-e",
            "ASKED=yes",
            "--allow-host",
            "localhost:9",
            "--result",
            w.outside / "result",
            "-c",
            PROBE,
            "probe",
            w.outside / "fifo",
        ]
        done, self.protected, _, self.counts = self.run(-1, -1)
        if done.returncode == CANNOT_INJECT:
            raise Skip("system calls can be made to fail only on x86-64, and with ptrace")
        equal(done.returncode, 0)
        contains(self.protected, f"{w.home}/.netrc ro", f"{w.scratch}/one.key ro", "end")
        self.degraded = degraded(w)
        equal(json.loads(done.stdout)["degraded"], self.degraded)
        # Runs with a fault are compared with this one, so it must itself be right.
        contains(self.protected, "CapEff:\t" + "0" * 16, "NoNewPrivs:\t1")
        omits("\n".join(self.protected), "fake", ".ssh/key")
        equal("the host FIFO is open" in self.protected, "fifos" in self.degraded)

    def run(self, process, call):
        seen = self.w.scratch / "seen"
        seen.unlink(missing_ok=True)
        done = self.w.host(
            [*self.start, process, call, *self.words],
            input=b"input",
            env={"SECRET": "fake"},
            timeout=patience(60),
        )
        done.stderr, _, last = done.stderr.rpartition(b"\n")
        failed, *counts = map(int, last.split() or [-1])
        return done, seen.read_text().splitlines() if seen.exists() else [], failed, counts

    def check(self, process, call):
        done, seen, failed, _ = self.run(process, call)
        what = "an allocation" if failed == ALLOCATION else f"system call {failed}"
        try:
            # In doubt, sbxrun masks a path that needed no mask.
            seen = [line for line in seen if line in self.protected or not line.endswith(" ro")]
            assert (
                seen == self.protected[: len(seen)]
            ), f"the command saw {set(seen) ^ set(self.protected)}"
            result = json.loads(done.stdout) if done.stdout else {"error": done.stderr.decode()}
            if done.returncode == 0:
                equal((seen, result["degraded"]), (self.protected, self.degraded))
                assert result["memory_enforcer"], "memory was not capped"
            else:
                assert done.returncode in (125, 126) and result["error"], "there was no clear error"
            equal([path.name for path in self.w.outside.glob(".sbxrun*")], [])
        except (AssertionError, ValueError) as error:
            raise AssertionError(
                f"{what} failed: {error}; exit {done.returncode}, "
                f"{done.stdout!r:.400} {done.stderr!r:.200}"
            ) from None


def cases(w, injector, binary, stride):
    trial = Trial(w, injector, binary)
    for process, count in enumerate(trial.counts):
        for call in range(0, count, stride):
            yield f"call {call} of process {process}", partial(trial.check, process, call)
