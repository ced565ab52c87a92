"""Memory, CPU time, processes and file size."""
import errno
import os

from harness import (
    ENFORCERS,
    MIB,
    Skip,
    contains,
    equal,
    patience,
    reports,
    require_root,
    test,
    wait_for,
)
from probes import cgroup_for, kernel_version, memory_enforcer
from servers import enter_private_namespaces, mount

HOLD = "__import__('time').sleep(999)"
# Makes sbxrun's opening of /proc/PID/$FILE fail with $ERRNO, or with 0 never return.
BROKEN_PROC = r"""
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
int __openat64_2(int dir, const char *path, int flags, int mode)
{
    const char *name = strchr(path, '/'), *broken = getenv("FILE");
    if (!broken || atoi(path) < 2 || !name || strcmp(name + 1, broken) != 0)
        return syscall(SYS_openat, dir, path, flags, mode);
    while (atoi(getenv("ERRNO")) == 0)
        pause();
    errno = atoi(getenv("ERRNO"));
    return -1;
}
int openat64(int, const char *, int, int) __attribute__((alias("__openat64_2")));
"""
FAILURES = (errno.ENOSYS, errno.EPERM, errno.EACCES, errno.ENOMEM, errno.EMFILE)
WATCHDOG = ("--memory-enforcer", "watchdog")
COPIERS = f"""import os
b = bytearray(b'x') * (30 << 20)
os.fork(); os.fork()
b[::4096] = bytes(len(b) // 4096)
{HOLD}"""


def broken_proc(w):
    """Returns a function that gives the environment in which one file of /proc/PID fails."""
    w.require_plain_build()
    library = w.compile(BROKEN_PROC, "-shared", "-fPIC")
    return lambda file, number: {"LD_PRELOAD": library, "FILE": file, "ERRNO": number}


def capped(w, cap, command, **wanted):
    for enforcer in ENFORCERS:
        reports(
            w.result("-m", cap, "--memory-enforcer", enforcer, "-t", patience(30), command),
            **wanted,
        )


def is_stopped(w, command):
    capped(w, "64M", command, status="memory", exit_code=None, signal=None, exit=137)


def is_spared(w, command):
    capped(w, "100M", command, status="exited", exit_code=0)


@test
def one_large_process_is_stopped_and_its_output_kept(w):
    capped(w, "64M", f"echo before; {w.hog(300)}", status="memory", stdout="before\n")
    reports(
        w.result("-m", "64M", "--memory-enforcer", "watchdog", "true"), memory_enforcer="watchdog"
    )
    reports(w.result("true"), memory_enforcer=None)


@test
def many_small_processes_are_stopped(w):
    is_stopped(w, f"for n in {{1..8}}; do (setsid {w.hog(12)} &); done; sleep 999")


@test
def forks_that_copy_their_pages_are_stopped(w):
    is_stopped(w, w.python(COPIERS))


@test
def a_pool_that_has_rested_is_stopped_when_it_allocates_or_copies(w):
    for growth in ("more = b'y' * (60 << 20)", "b[::4096] = bytes(len(b) // 4096)"):
        program = f"""import os, time
b = bytearray(b'x') * (60 << 20)
for n in range(20):
    if os.fork() == 0: break
if n == 7:
    time.sleep(0.5)
    print('rested', flush=True)
    {growth}
{HOLD}"""
        capped(w, "110M", w.python(program), status="memory", stdout="rested\n")


GIVE_BACK = """import mmap, time
maps = [mmap.mmap(-1, 30 << 20, mmap.MAP_PRIVATE) for _ in range(8)]
def touch(each):
    for at in range(0, len(each), 4096): each[at] = 1
for each in maps:
    touch(each)
    each.madvise(mmap.MADV_FREE)
time.sleep(0.3)
"""


@test
def memory_that_was_given_back_is_spared_until_it_is_used_again(w):
    is_spared(w, w.python(GIVE_BACK))
    again = f"{GIVE_BACK}print('rested', flush=True)\nfor each in maps: touch(each)\n{HOLD}"
    capped(w, "100M", w.python(again), status="memory", stdout="rested\n")


@test
def a_mapped_file_is_in_the_peak_but_not_under_the_cap(w):
    if w.host(["stat", "-fc", "%T", w.cwd]).stdout == b"tmpfs\n":
        raise Skip("the test's directory is in memory")
    with open(w.cwd / "large", "wb") as file:
        file.truncate(300 * MIB)
    program = w.python(
        "import mmap, time\nfile = open('large')\n"
        "m = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)\nm[::4096]\ntime.sleep(0.2)"
    )
    result = w.result("-m", "128M", *WATCHDOG, program)
    reports(result, status="exited", exit_code=0)
    assert result["peak_memory_bytes"] >= 300 * MIB, result


@test
def a_command_that_cannot_be_measured_is_ended(w):
    broken = broken_proc(w)
    cases = [("-m", "64M", "stat", number) for number in FAILURES]
    cases += [("-m", "64M", "status", errno.EACCES), ("-m", "64M", "fd", errno.EMFILE)]
    cases += [("--cpu-time", "60", "stat", errno.EPERM)]
    for option, value, file, number in cases:
        result = w.result(option, value, *WATCHDOG, w.idler, env=broken(file, number))
        reports(result, status="error", exit=125)
        contains(result["error"], "cannot measure", os.strerror(number))
        equal(w.idlers(), [])


@test
def pages_that_cannot_be_counted_count_in_full(w):
    broken = broken_proc(w)
    for number in (*FAILURES, errno.ENOENT):
        environment = broken("smaps_rollup", number)
        result = w.result("-m", "64M", *WATCHDOG, w.python(COPIERS), env=environment)
        reports(result, status="memory")


@test
def a_count_that_hangs_holds_up_no_limit(w):
    hung = broken_proc(w)("smaps_rollup", 0)
    capped_at_64m = ("-m", "64M", *WATCHDOG)
    reports(w.result(*capped_at_64m, w.hog(100), env=hung), status="memory")
    reports(w.result(*capped_at_64m, "-t", "1", w.python(COPIERS), env=hung), status="timeout")
    result = w.result(*capped_at_64m, w.python(COPIERS), env=hung)
    reports(result, status="error", exit=125)
    contains(result["error"], "could not be counted")


@test
def files_in_memory_count(w):
    for place in ("/tmp", "/dev/shm", "/run", "/dev"):
        is_stopped(w, f"head -c 200M /dev/zero >{place}/f")


@test(heavy=True)
def empty_files_in_memory_count(w):
    is_stopped(w, w.python(f"for n in range(200000): open(f'/tmp/{{n}}', 'w').close()\n{HOLD}"))


@test
def shared_memory_of_every_kind_counts(w):
    is_stopped(
        w,
        w.python(
            "import os\nf = os.memfd_create('m')\n"
            f"for _ in range(150): os.write(f, bytes(1 << 20))\n{HOLD}"
        ),
    )
    is_stopped(
        w,
        w.python(
            "import mmap\nm = mmap.mmap(-1, 150 << 20)\n"
            f"for _ in range(150): m.write(bytes(1 << 20))\n{HOLD}"
        ),
    )
    is_stopped(
        w,
        w.python(
            f"""import ctypes
c = ctypes.CDLL(None)
c.shmat.restype = ctypes.c_void_p
for _ in range(15):
    at = ctypes.c_void_p(c.shmat(c.shmget(0, 10 << 20, 0o600), None, 0))
    ctypes.memset(at, 1, 10 << 20)
    c.shmdt(at)
{HOLD}"""
        ),
    )


@test
def a_process_cannot_hide_from_the_cap(w):
    is_stopped(
        w,
        w.python(
            "import ctypes, os\nctypes.CDLL(None).prctl(4, 0)\nos.fork()\nb = b'x' * (45 << 20)\n"
            f"{HOLD}"
        ),
    )
    is_stopped(
        w,
        w.python(
            f"""import ctypes, threading, time
def grow():
    while open('/proc/self/stat').read().split()[2] != 'Z': time.sleep(0.01)
    b = b'x' * (150 << 20)
    {HOLD}
threading.Thread(target=grow).start()
ctypes.CDLL(None).pthread_exit(None)"""
        ),
    )


@test
def forked_and_reserved_pages_are_spared(w):
    is_spared(
        w,
        w.python(
            """import mmap, os, time
reserved = mmap.mmap(-1, 1 << 40, flags=mmap.MAP_PRIVATE, prot=0)
shared = b'x' * (55 << 20)
for _ in range(5):
    for _ in range(6):
        if os.fork() == 0: time.sleep(0.1); os._exit(0)
    for _ in range(6): os.wait()"""
        ),
    )


@test
def a_child_in_its_parents_address_space_is_spared(w):
    is_spared(
        w,
        w.python(
            """import os, signal
held = b'x' * (60 << 20)
os.mkfifo('/tmp/gate')
os.system('(sleep 0.5; : >/tmp/gate) &')
open_gate = (os.POSIX_SPAWN_OPEN, 0, '/tmp/gate', os.O_RDONLY, 0)
os.waitpid(os.posix_spawn('/bin/true', ['true'], {}, file_actions=[open_gate]), 0)"""
        ),
    )


@test
def a_mapped_file_in_memory_counts_once(w):
    is_spared(
        w,
        w.python(
            """import mmap, os, time
for fd in os.open('/dev/shm/f', os.O_RDWR | os.O_CREAT), os.memfd_create('m'):
    os.ftruncate(fd, 35 << 20)
    globals()[fd] = m = mmap.mmap(fd, 0)
    for _ in range(35): m.write(bytes(1 << 20))
time.sleep(0.5)"""
        ),
    )


@test(heavy=True)
def cached_pages_are_spared(w):
    is_spared(w, "head -c 300M /dev/zero >/var/tmp/f && cat /var/tmp/f >/dev/null")


@test
def a_forced_cgroup_is_had_or_refused(w):
    automatic = memory_enforcer()
    reports(w.result("-m", "64M", "true"), memory_enforcer=automatic, exit=0)
    if automatic == "watchdog":
        w.refuses(["-m", "64M", "--memory-enforcer", "cgroup", "true"], "cgroup", "auto")
    else:
        reports(
            w.result("-m", "64M", "--memory-enforcer", "cgroup", "true"),
            memory_enforcer=automatic,
            exit=0,
        )


@test
def the_first_limit_decides(w):
    reports(
        w.result(
            "-t",
            patience(0.5),
            "--kill-after",
            patience(20),
            "-m",
            "64M",
            f"trap '{w.hog(300)}' TERM; sleep 999 & wait",
        ),
        status="timeout",
    )


@test
def limits_hold_behind_a_stalled_reader(w):
    w.start(
        "-o",
        "none",
        "-m",
        "64M",
        "--memory-enforcer",
        "watchdog",
        f"{w.idler} & yes & read; {w.hog(300)}",
        stdin=(pipe := os.pipe())[0],
    )
    wait_for(w.idlers, "the command")
    os.write(pipe[1], b"\n")
    wait_for(lambda: not w.idlers(), "the memory limit")
    w.start("-o", "none", "-t", patience(1), f"{w.idler} & yes")
    wait_for(w.idlers, "the command")
    wait_for(lambda: not w.idlers(), "the timeout")


@test
def usage_covers_the_whole_tree_and_orphans(w):
    worker = w.python(
        "import os, time\nb = b'x' * (40 << 20)\nwhile time.process_time() < 0.3: pass\n"
        "open(f'/tmp/{os.getpid()}', 'w')\ntime.sleep(999)"
    )
    result = w.result(
        f"({worker} &); ({worker} &); until [ $(ls /tmp | wc -l) = 2 ]; do sleep 0.1; done"
    )
    assert (
        result["cpu_ms"] >= 550
        and result["wall_ms"] >= 300
        and 80 * MIB < result["peak_memory_bytes"] < 130 * MIB
    ), result


@test
def cpu_time_adds_up_living_ended_and_orphaned_processes(w):
    spin = "timeout 0.1 yes >/dev/null"
    for enforcer in ENFORCERS:
        for script in (
            "yes >/dev/null & yes >/dev/null",
            f"while :; do {spin}; done",
            f"while :; do ({spin} &); sleep 0.1; done",
        ):
            result = w.result(
                "--cpu-time", "0.3", "--memory-enforcer", enforcer, "-t", patience(30), script
            )
            reports(result, status="cpu", timed_out=False, exit=124)
            assert result["cpu_ms"] >= 300, result
    reports(w.result("--cpu-time", patience(0.3), f"sleep {patience(0.6)}"), status="exited")


@test
def procs_counts_processes_and_threads(w):
    program = w.python(
        """import threading, time
try:
    for made in range(100): threading.Thread(target=time.sleep, args=[999], daemon=True).start()
    time.sleep(999)
except RuntimeError:
    print(made)"""
    )
    result = w.result("--procs", "12", *program.split())
    kernel_counts = os.getuid() != 0 and kernel_version() >= (5, 14)
    if not kernel_counts and not cgroup_for("pids"):
        reports(result, status="procs", exit=137)
    else:
        reports(result, status="exited", stdout="11\n")


@test(once=True)
def root_without_a_cgroup_has_its_processes_sampled(w):
    require_root()
    enter_private_namespaces(0)
    mount("tmpfs", "/sys/fs/cgroup", b"tmpfs")
    reports(
        w.result("--procs", "12", "for n in {1..40}; do sleep 999 & done; wait"),
        status="procs",
        exit=137,
    )
    reports(w.result("-m", "64M", w.hog(200)), status="memory", memory_enforcer="watchdog")


@test
def file_size_is_a_hard_limit(w):
    result = w.result(
        "-s", w.scratch, "--file-size", "100K", "ulimit -f unlimited; exec head -c 1M /dev/zero >f"
    )
    reports(result, status="signaled", signal="XFSZ")
    contains(result["hints"][0], "--file-size")
    equal((w.scratch / "f").stat().st_size, 100 << 10)
