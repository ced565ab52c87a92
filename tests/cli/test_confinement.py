"""What the command cannot do, and what it still can."""
import errno
import os
import platform
import select
import shutil
import socket
import subprocess

from harness import (
    LIBC,
    Skip,
    contains,
    equal,
    landlock_version,
    next_line,
    process_status,
    reports,
    require,
    require_root,
    test,
    wait_for,
)
from probes import (
    LANDLOCK_RENAMES,
    LANDLOCK_SCOPES,
    LANDLOCK_SOCKET_PATHS,
    degraded,
    refuse_call,
    require_overlay,
)
from servers import enter_private_namespaces, mount, tcp

CALLER = """import ctypes, errno, sys
c = ctypes.CDLL(None, use_errno=True)
def call(*arguments):
    failed = c.syscall(*map(ctypes.c_long, arguments)) < 0
    return errno.errorcode[ctypes.get_errno()] if failed else 'ok'
"""


def connect_to(w, address):
    return w.python(f"import socket\nsocket.socket(socket.AF_UNIX).connect({address!r})")


def listening(w, address):
    server = w.enter_context(socket.socket(socket.AF_UNIX))
    server.bind(address)
    server.listen()
    return server


@test
def there_are_no_capabilities_and_no_other_processes(w):
    equal(
        w.output(
            "grep -cE '^Cap(Inh|Prm|Eff|Bnd|Amb):.0{16}$|^NoNewPrivs:.1$|^Seccomp:.2$' "
            "/proc/self/status"
        ),
        "7\n",
    )
    equal(w.output("echo /proc/[0-9]*"), "/proc/1 /proc/2\n")


@test
def the_network_is_its_own_loopback_unless_asked(w):
    knock = f"exec 3<>/dev/tcp/127.0.0.1/{tcp(lambda _: None).port}"
    equal([w.run(*options, knock).returncode for options in ([], ["--net"])], [1, 0])
    w.output(
        w.python(
            "import socket\ns = socket.create_server(('127.0.0.1', 0))\n"
            "socket.create_connection(s.getsockname())"
        )
    )


@test
def a_host_socket_is_reached_only_by_naming_it(w):
    path = str(w.outside / "socket")
    server = listening(w, path)
    for options in ([], ["-w", w.outside], ["--permit", "mounts"]):
        equal(w.run(*options, connect_to(w, path)).returncode, 1)
    equal(select.select([server], [], [], 0)[0], [])
    w.output("-w", path, connect_to(w, path))


@test
def a_host_socket_made_later_is_out_of_reach_or_declared(w):
    if landlock_version() < LANDLOCK_SOCKET_PATHS:
        contains(w.result("true")["degraded"], "unix-sockets")
        return
    box = w.named()
    listening(w, str(w.outside / "late"))
    result = w.result(*box, connect_to(w, str(w.outside / "late")))
    reports(result, exit_code=1, degraded=degraded(w))


@test
def an_abstract_host_socket_is_out_of_reach_or_declared(w):
    listening(w, "\0" + w.token)
    equal(w.run(connect_to(w, "\0" + w.token)).returncode, 1)
    result = w.result("--net", connect_to(w, "\0" + w.token))
    reachable = landlock_version() < LANDLOCK_SCOPES
    equal(result["exit_code"], 0 if reachable else 1)
    equal("abstract-sockets" in result["degraded"], reachable)


@test
def a_host_fifo_cannot_be_written(w):
    if landlock_version() < LANDLOCK_RENAMES:
        raise Skip("this kernel has no Landlock that allows renames")
    for place in (w.outside, w.scratch):
        os.mkfifo(place / "fifo")
    readers = [
        os.open(place / "fifo", os.O_RDONLY | os.O_NONBLOCK) for place in (w.outside, w.scratch)
    ]
    w.output("-s", w.scratch, f"echo no >{w.outside}/fifo; echo yes >fifo")
    equal([os.read(reader, 9) for reader in readers], [b"", b"yes\n"])


@test
def its_own_sockets_fifos_terminals_and_renames_work(w):
    equal(
        w.output(
            "-s",
            w.scratch,
            w.python(
                """import multiprocessing, os, socket
for path in 'here', '/tmp/s', '\\0s':
    server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen()
    socket.socket(socket.AF_UNIX).connect(path)
os.makedirs('a/b'); os.mkfifo('a/p'); os.open('a/p', os.O_RDWR); os.rename('a/p', 'a/b/p')
os.openpty()
with multiprocessing.Pool(2) as pool: print(pool.map(str, [1, 2]))"""
            ),
        ),
        "['1', '2']\n",
    )


@test
def risky_system_calls_are_refused(w):
    if platform.machine() != "x86_64":
        raise Skip("these numbers are x86-64's")
    calls = {
        "add_key": (248, 0),
        "keyctl": (250, 0),
        "bpf": (321, 0),
        "userfaultfd": (323, 1),
        "perf": (298, 0),
        "unshare": (272, 0x10000000),
        "vsock": (41, 40, 1, 0),
        "tiocsti": (16, 1, 0x5412, 0),
        "tiocsti_high_bits": (16, 1, 1 << 32 | 0x5412, 0),
        "io_uring": (425, 1, 0),
        "clone3": (435, 0, 0),
        "x32": (0x40000000 | 39,),
        "af_alg": (41, 38, 5, 0),
    }
    seen = w.output(
        w.python(CALLER + f"for each in {list(calls.values())}: print(call(*each))")
    ).split()
    wanted = ["EPERM"] * 9 + ["ENOSYS"] * 3 + ["EAFNOSUPPORT"]
    equal(dict(zip(calls, seen)), dict(zip(calls, wanted)))
    equal(
        w.output("--permit", "perf", w.python(CALLER + "print(call(298, 0, 0, 0, 0, -1))")),
        "EINVAL\n",
    )


@test(heavy=True)
def the_32_bit_abi_is_filtered_too(w):
    if platform.machine() != "x86_64":
        raise Skip("this needs x86-64")
    program = w.compile(
        r"""#include <stdio.h>
static int call(int number, int first) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(0), "d"(0)
                     : "memory", "r8", "r9", "r10", "r11");
    return number;
}
int main(void) {
    printf("%d %d %d %d\n", call(20, 0) > 0, call(310, 0x10000000), call(288, 0), call(102, 1));
}"""
    )
    if w.host(
        [w.compile('int main(void) { int n = 20; __asm__ volatile("int $0x80" : "+a"(n)); }')]
    ).returncode:
        raise Skip("this kernel runs no 32-bit calls")
    equal(w.output(program), "1 -1 -1 -1\n")


@test
def permits_lift_one_guard_each(w):
    require("unshare")
    mounting = "unshare -Ucm --keep-caps mount -t tmpfs x /tmp"
    equal(
        [w.run(*options, "unshare -U true").returncode for options in ([], ["--permit", "userns"])],
        [1, 0],
    )
    assert w.run("--permit", "userns", mounting).returncode
    if os.getuid():
        w.output("--permit", "userns,mounts", mounting)


@test
def a_nested_sandbox_uncovers_nothing(w):
    if os.getuid() == 0:
        raise Skip("root cannot nest sandboxes")
    w.file(w.home / ".ssh/id", "SECRET")
    equal(
        w.output("--permit", "userns,mounts", "sbxrun -r ~/.ssh 'cat ~/.ssh/id; echo nested'"),
        "nested\n",
    )


@test
def the_init_cannot_be_disturbed(w):
    script = w.python(
        CALLER
        + """import os, resource, signal
assert open('/proc/1/comm').read() == 'sbxrun-init\\n' and os.getppid() == 1
for number in signal.valid_signals(): os.kill(1, number)
assert c.ptrace(16, 1, 0, 0) < 0
for attempt in (lambda: open('/proc/1/mem', 'rb'), lambda: open('/proc/1/exe', 'rb'),
                lambda: open('/proc/1/fd/2', 'w'),
                lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0))):
    try: attempt(); sys.exit(1)
    except OSError: pass
c.ptrace(0, 0, 0, 0)
os.execv('/bin/sh', ['sh', '-c', 'exit 7'])"""
    )
    reports(w.result(*script.split()), status="exited", exit_code=7, stderr="")


@test
def the_init_never_runs_from_a_writable_mount(w):
    def init_program(*options):
        with w.start(*options, w.idler, program=own) as child:
            link = f"/proc/{process_status(wait_for(w.idlers, 'the command')[0])['PPid']}/exe"
            program = os.readlink(link).split()[0], bool(os.statvfs(link).f_flag & os.ST_RDONLY)
            child.terminate()
        return program

    own = shutil.copy(w.binary, w.outside / "sbxrun")
    equal(init_program(), (str(own), True))
    for option in ("--write", "--hide"):
        contains([(str(own), True), ("/memfd:sbxrun", False)], init_program(option, w.outside))
    refuse_call("setns", errno.EPERM)
    for option in ("--write", "--hide"):
        equal(init_program(option, w.outside)[0], "/memfd:sbxrun")


@test(once=True)
def root_finds_the_kernels_files_and_the_devices_read_only(w):
    require_root()
    reports(
        w.result(
            "find /proc/[a-z]* -xdev -type f -writable ! -path '/proc/self/*' ! -path "
            "'/proc/thread-self/*'"
        ),
        stdout="",
    )
    check = (
        "import os\nprint(all(os.statvfs(p).f_flag & os.ST_RDONLY for p in ('/dev/null', "
        "'/dev/zero', '/dev/tty', '/proc/cpuinfo', '/proc/sys')))"
    )
    equal(
        w.output(w.python(check) + " && echo 5 >/proc/self/oom_score_adj && echo >/dev/null"),
        "True\n",
    )


@test
def strict_refuses_exactly_when_something_is_degraded(w):
    lacking = degraded(w)
    reports(w.result("true"), degraded=lacking)
    if lacking:
        w.refuses(["--strict", "true"], "--strict", *lacking)
    else:
        w.output("--strict", "true")


def replace(w, path, content):
    os.rename(w.file(path.with_name("fresh"), content), path)


@test
def what_the_host_replaces_is_protected_again(w):
    token, key = w.file(w.home / ".git-credentials", "old"), w.file(w.home / ".kube/key", "old")
    config = w.file(w.scratch / "git/config", "old")
    box = w.named("-s", w.scratch, "-r", config)
    for _ in range(2):
        replace(w, token, "secret")
        shutil.rmtree(key.parent)
        shutil.rmtree(config.parent)
        w.output(*box, "true")
        w.file(key, "secret")
        w.file(config, "kept")
        equal(
            w.output(
                *box,
                f"cat {token}; ls -A {key.parent}; "
                "! echo x >git/config && ! mv git away && cat git/config",
            ),
            "kept",
        )
    equal(w.output(*box, "touch git/beside && ls git"), "beside\nconfig\n")


@test
def a_running_command_does_not_see_a_replaced_secret_for_long(w):
    token = w.file(w.home / ".netrc", "old")
    child = w.start(
        "--stream",
        f"echo up; read; while [ -s {token} ]; do sleep 0.01; done; echo hidden",
        stdin=subprocess.PIPE,
    )
    equal(next_line(child.stdout), b"up\n")
    replace(w, token, "secret")
    equal(child.communicate(b"\n")[0], b"hidden\n")


@test
def what_the_host_mounts_later_cannot_be_changed(w):
    if landlock_version() < 3:
        raise Skip("it needs Linux 6.2")
    enter_private_namespaces(0)
    mount("tmpfs", w.outside, b"tmpfs")
    equal(LIBC.mount(None, bytes(w.outside), None, 1 << 20, None), 0)  # Shared, as under systemd.
    box, disk = w.named(), w.outside / "disk"
    disk.mkdir()
    mount("tmpfs", disk, b"tmpfs")
    w.file(disk / "file", "kept")
    truncate = w.python("import os; os.truncate('file', 0)")
    equal(
        w.output(
            *box,
            f"cd {disk}; echo x >>file; {truncate}; mv file other; rm file; mkdir d; ls; cat file",
        ),
        "file\nkept",
    )


@test
def a_secret_stays_hidden_when_it_becomes_or_stops_being_a_symlink(w):
    was_link, was_file = w.home / ".netrc", w.file(w.home / ".pgpass", "old")
    was_link.symlink_to(w.file(w.home / "dotfiles/netrc", "old"))
    (w.home / ".npmrc").symlink_to(w.file(w.home / "dotfiles/npmrc", "shown"))
    box = w.named("-r", "~/.npmrc")
    replace(w, was_link, "secret")
    was_file.unlink()
    was_file.symlink_to(w.file(w.home / "dotfiles/pgpass", "secret"))
    equal(w.output(*box, "cat ~/.netrc ~/.pgpass ~/.npmrc"), "shown")


@test
def a_lost_overlay_lets_no_write_through(w):
    require_overlay(w)
    build = w.scratch / "build"
    build.mkdir()
    box = w.named("-s", w.scratch, "--overlay", build)
    build.rmdir()
    build.mkdir()
    contains(w.result(*box, "touch build/file")["stderr"], "Read-only")
