"""Timing commands in pairs, and looking at the processes of a run."""
import os
import statistics
import time

from harness import children, equal, process_status

QUIET = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_RDWR, 0) for fd in range(3)]


def spawn(world, command):
    """Starts a list of words, or a shell script."""
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else list(map(str, command))
    return os.posix_spawn(words[0], words, world.env, file_actions=QUIET)


def seconds(world, command, at_once=1):
    started = time.perf_counter()
    for pid in [spawn(world, command) for _ in range(at_once)]:
        assert os.waitpid(pid, 0)[1] == 0, f"{command!r:.300} failed"
    return time.perf_counter() - started


def ratio(world, ours, theirs, pairs, at_once=1):
    ratios = []
    for pair in range(pairs + 1):
        step = 1 if pair % 2 else -1
        mine, peers = [seconds(world, command, at_once) for command in (ours, theirs)[::step]][
            ::step
        ]
        ratios.append(mine / peers)
    return statistics.median(ratios[1:])


def own_processes(pid):
    """A supervisor, with its proxy and init."""
    below = children(pid)
    below += [
        each
        for child in below
        if process_status(child).get("Name") == "bwrap"
        for each in children(child)
    ]
    return [
        pid,
        *(each for each in below if process_status(each).get("Name", "").startswith("sbxrun")),
    ]


def mebibytes(pid, field):
    return int(process_status(pid).get(field, "0 kB").split()[0]) / 1024


def peak_mebibytes(world, command):
    """The peak resident size of sbxrun's processes outside the sandbox, added up."""
    pid, peaks = spawn(world, command), {}
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        for each in own_processes(pid):
            if process_status(each).get("Name") != "sbxrun-init":
                peaks[each] = max(peaks.get(each, 0.0), mebibytes(each, "VmHWM"))
        time.sleep(0.05)
    equal(ended[1], 0)
    return sum(peaks.values())


def cpu_seconds(pid):
    """Of all its threads, ended ones too. The clock's id is that of clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | 2)
