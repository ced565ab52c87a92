"""Memory, CPU time, processes and file size."""
import os

from harness import ENFORCERS, MIB, contains, equal, patience, reports, require_root, test, wait_for
from probes import cgroup_for, kernel_version, memory_enforcer
from servers import enter_private_namespaces, mount

HOLD = "__import__('time').sleep(999)"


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
    is_stopped(
        w,
        w.python(
            "import os\nb = bytearray(b'x') * (30 << 20)\nos.fork(); os.fork()\n"
            f"b[::4096] = bytes(len(b) // 4096)\n{HOLD}"
        ),
    )


@test
def files_in_memory_count(w):
    for place in ("/tmp", "/dev/shm", "/run", "/dev"):
        is_stopped(w, f"head -c 200M /dev/zero >{place}/f")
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
