"""Each measure yields rows: what was measured, the figure, and perhaps the most that it may be."""
import json
import os
import resource
import shlex
import shutil
import statistics
import struct
import subprocess
import time
from pathlib import Path

import servers
from harness import MIB, PATH, PROJECT, Skip, next_line, reports, require
from timing import cpu_seconds, mebibytes, own_processes, peak_mebibytes, ratio, seconds

BEFORE = WORKLOAD = SOURCE = None
BARE = [
    shutil.which("bwrap", path=PATH),
    *"--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp bash -c true".split(),
]
FIRST_MOUNTS = os.readlink("/proc/self/ns/mnt")
PAIRS = 150
RUNS = 30
ALL = []
# Root has more to hide, and makes a cgroup. The other measures do not depend on the user.
AS_ROOT_TOO = ("start_up", "secrets", "project")


def measure(function):
    ALL.append(function)
    return function


def build_workload(top):
    subprocess.run(
        [
            "cc",
            "-O2",
            "-D_GNU_SOURCE",
            "-o",
            top / "workload",
            Path(__file__).with_name("workload.c"),
        ],
        check=True,
    )
    return top / "workload"


def copy_source(top):
    """To where every user can read it."""
    shutil.copytree(PROJECT / "src", top / "source/src")
    shutil.copy(PROJECT / "Makefile", top / "source")
    subprocess.run(["chmod", "-R", "a+rX", top / "source"], check=True)
    return top / "source"


def zeroes(gibibytes):
    """In writes of 128K, as cat makes them. With smaller ones the scheduler decides the time."""
    return f"dd if=/dev/zero bs=128K count={gibibytes}G iflag=count_bytes status=none"


def pipeline(w):
    """What one would write by hand, with the mounts that sbxrun would make."""
    line = w.output("--dry-run", "true").split(" -- ")[0].replace(" --as-pid-1", "")
    temp = next(Path(word).parent for word in shlex.split(line) if word.endswith("XXXXXXXX/tmp"))
    for name in ("tmp", "empty-dir"):
        (w.outside / name).mkdir(exist_ok=True)
    w.file(w.outside / "empty-file")
    return f"timeout 120 {line.replace(str(temp), str(w.outside))} bash -c true 2>&1 | tail -c 4000"


@measure
def start_up(w):
    plain = [w.binary, "true"]
    most = 1.6 if os.getuid() == 0 else 1.5
    alone = ratio(w, plain, BARE, PAIRS)
    yield "sbxrun true, empty home / bare bwrap", alone, most
    yield "the same with -j -m 256M / bare bwrap", ratio(
        w, [w.binary, "-j", "-m", "256M", "true"], BARE, PAIRS
    )
    for host in ("localhost:9", "example.test"):
        allowing = ratio(w, [w.binary, "--allow-host", host, "true"], BARE, PAIRS)
        yield f"what --allow-host {host} adds / bare bwrap", allowing - alone, 0.4
    if BEFORE:
        yield "sbxrun true / the earlier build", ratio(w, plain, [BEFORE, "true"], PAIRS), 1.02


@measure
def secrets(w):
    plain = [w.binary, "true"]
    for name in (
        ".ssh/key",
        ".gnupg/key",
        ".aws/key",
        ".kube/key",
        ".docker/key",
        ".config/gh/key",
        ".netrc",
        ".npmrc",
        ".pgpass",
        ".bash_history",
    ):
        w.file(w.home / name, "fake")
    most = 1.6 if os.getuid() == 0 else 1.45
    yield "sbxrun true, ten secrets / bare bwrap", ratio(w, plain, BARE, PAIRS), most
    yield "the same / timeout bwrap ... | tail -c", ratio(w, plain, pipeline(w), PAIRS), 1.0


@measure
def project(w):
    require("git")
    w.file(w.home / ".gitconfig", "[user]\nname = bench\n")
    w.host("git init -q && touch file && git add .", check=True)
    yield "sbxrun -P true / bare bwrap", ratio(w, [w.binary, "-P", "true"], BARE, PAIRS), 1.7


@measure
def hidden_files(w):
    for number in range(1000):
        w.file(w.cwd / f"{number}.key", "fake")
    ours = [w.binary, "--hide", "*.key"]
    assert "fake" not in w.output(*ours[1:], "cat 0.key 999.key; true")
    yield "sbxrun true, 1,000 hidden files / bare bwrap", ratio(w, [*ours, "true"], BARE, 9), 5


@measure
def many_at_once(w):
    yield "200 runs at once / bare bwrap", ratio(w, [w.binary, "true"], BARE, 3, at_once=200), 1.5
    yield "  files left behind", len(os.listdir(w.env["TMPDIR"])), 0


@measure
def output(w):
    yield "2 GiB of output / cat", ratio(w, [w.binary, zeroes(2)], f"{zeroes(2)} | cat", 5), 0.8
    for size in (2, 20):
        yield f"  MiB resident at {size} GiB", peak_mebibytes(w, [w.binary, zeroes(size)]), 4


@measure
def stdin(w):
    ours, theirs = (f"{zeroes(1)} | {reader}" for reader in ("sbxrun 'cat >/dev/null'", "cat"))
    yield "1 GiB piped to stdin / cat", ratio(w, ours, theirs, 5), 2.0


@measure
def stream(w):
    ours, theirs = f"sbxrun --stream '{zeroes(1)}' | cat", f"{zeroes(1)} | cat | cat"
    yield "1 GiB with --stream to a pipe / cat", ratio(w, ours, theirs, 5), 1.2


@measure
def cleaning(w):
    def speed(option, text, size):
        file = w.file(w.cwd / "text", text * (size // len(text)))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        w.output(option, "cat", file)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return size / (sum(after[:2]) - sum(before[:2]))

    plain = b"Compiling module 12 of the library, with the options that were given above.\n"
    yield "CPU seconds of --clean for 200 MB of plain text", 2e8 / speed("--clean", plain, 10**8), 1
    hard = [b"1 " * 2000, b"1==" * 2000, b"pid 1 " * 999, b"/tmp/a-" * 999, b"\x1b[999G."]
    slowest = min(speed("--normalize", each + b"\n", MIB) for each in hard)
    yield "--normalize, hardest input / plain text", speed("--normalize", plain, MIB) / slowest, 10


def watchdog_at(cap):
    return ["-m", f"{cap}M", "--memory-enforcer", "watchdog"]


def overshoot(w, label, cap, load, most=None):
    """The peak is the workload's own tally, and not what sbxrun saw."""

    def peak():
        tally = w.file(w.scratch / "tally", bytes(8))
        reports(w.result(*watchdog_at(cap), "-s", w.scratch, WORKLOAD, *load), status="memory")
        return struct.unpack("Q", tally.read_bytes())[0] / (cap * MIB)

    peaks = [peak() for _ in range(RUNS)]
    yield f"{label}: worst peak of {RUNS} / cap", max(peaks), most
    yield "  median", statistics.median(peaks)


def share_of_a_core(w, options, command, period=4):
    """sbxrun's own, in percent, once the command has printed a line and things have settled."""
    child = w.start(*options, "--stream", command)
    next_line(child.stdout)
    time.sleep(0.5)
    ours = own_processes(child.pid)
    before = sum(map(cpu_seconds, ours))
    time.sleep(period)
    used = sum(map(cpu_seconds, ours)) - before
    assert child.poll() is None, "the command has ended"
    child.terminate()
    child.wait()
    return used / period * 100


@measure
def watchdog_overshoot(w):
    yield from overshoot(w, "1 fast allocator", 128, ["allocate", 1], 1.15)
    yield from overshoot(w, "8 fast allocators", 128, ["allocate", 8], 1.5)


@measure
def watchdog_pool(w):
    yield from overshoot(w, "a runaway among 100 forked workers", 256, ["pool", 100], 1.3)


@measure
def watchdog_copies(w):
    yield from overshoot(w, "4 of 32 forked workers copy on write", 256, ["copy", 29])


@measure
def watchdog_false_kills(w):
    runs = RUNS * 20 // 3
    words = [*watchdog_at(128), WORKLOAD, "fork", 24]
    killed = sum(w.result(*words)["exit"] != 0 for _ in range(runs))
    yield f"false kills in {runs} fork-heavy runs", killed, 0


@measure
def watchdog_idle(w):
    yield "% of a core, watching an idle command", share_of_a_core(
        w, watchdog_at(128), "echo; sleep 60"
    ), 1.0
    yield "the same for 8 idle workers that share 200M", share_of_a_core(
        w, watchdog_at(256), f"{WORKLOAD} rest 8"
    ), 3.0


@measure
def disk_overshoot(w):
    def peak():
        reports(w.result("--disk", "256M", "-s", w.scratch, f"{zeroes(4)} of=f"), status="disk")
        size = (w.scratch / "f").stat().st_size
        (w.scratch / "f").unlink()
        return size / (256 * MIB)

    yield f"dd under --disk: worst size of {RUNS} / cap", max(peak() for _ in range(RUNS)), 1.3


@measure
def disk_false_kills(w):
    runs = RUNS * 20 // 3
    filler = w.start("-c", f"until [ -e stop ]; do {zeroes(1)} of=fill; done", program="bash")
    words = ["--disk", "16M", "-s", w.scratch, "head -c 12M /dev/zero >a; sleep .02; rm a"]
    yield f"false kills in {runs} runs beside a filler", sum(
        w.result(*words)["exit"] != 0 for _ in range(runs)
    ), 0
    w.file(w.cwd / "stop")
    filler.wait()
    (w.cwd / "fill").unlink()


@measure
def disk_idle(w):
    w.host("for d in {1..100}; do mkdir $d; touch $d/{1..1000}; done", cwd=w.scratch, check=True)
    yield "% of a core, --disk over 100,000 idle files", share_of_a_core(
        w, ["--disk", "256M", "-s", w.scratch], "echo; sleep 60", 20
    ), 2.0


def routes(w, handle):
    """For each route to a server: its name, the start of a command, and where to connect."""
    servers.enter_private_network(w, {"far.test": servers.PUBLIC_ADDRESS})
    port = servers.tcp(handle, "0.0.0.0").port
    for route, host in ("direct", "far.test"), ("proxy", "far.test"), ("forward", "127.0.0.1"):
        yield route, [w.binary, "--allow-host", f"{host}:{port}"], host, port


@measure
def route_bulk(w):
    def send(connection):
        servers.read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (1024 * MIB))
        for _ in range(1024):
            connection.sendall(block)

    require("curl")
    block = bytes(MIB)
    for route, start, host, port in routes(w, send):
        fetch = f"curl -fsS -o /dev/null http://{host}:{port}/"
        ours = [*start, fetch if route == "proxy" else f"{fetch} --noproxy '*'"]
        yield f"1 GiB, {route} route / no sandbox", ratio(w, ours, fetch, 5), 1.3
    yield "  MiB resident, supervisor and proxy", peak_mebibytes(w, ours), 8


CONNECTIONS = """import os, socket, sys
route, host, port, count, at_once = *sys.argv[1:3], *map(int, sys.argv[3:])
def connect():
    if route != "proxy":
        return socket.create_connection((host, port))
    s = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))
    s.sendall(f"CONNECT {host}:{port} HTTP/1.1\\r\\n\\r\\n".encode()), s.recv(999)
    return s
batches = ([connect() for _ in range(at_once)] for _ in range(count // at_once))
print(sum(s.send(b"hello") and s.recv(9) != b"hello" for batch in batches for s in batch))"""


@measure
def route_connections(w):
    client = w.python(CONNECTIONS)
    for route, start, host, port in routes(w, lambda s: s.sendall(s.recv(9))):
        ours, theirs = (f"{client} {way} {host} {port} 1000 1" for way in (route, "none"))
        yield f"1,000 short connections, {route} route / no sandbox", ratio(
            w, [*start, ours], theirs, 3
        )
        failures = w.output(*start[1:], f"{client} {route} {host} {port} 200 200")
        yield "  failures among 200 at once", int(failures), 0


@measure
def explain(w):
    require("make", "cc")
    w.cwd = shutil.copytree(SOURCE, w.cwd / "copy")
    os.chdir(w.cwd)
    build = "make -sB $(ls src/policy/[a-e]*.c | sed 's|^|build/|; s|c$|o|')"
    plain = [w.binary, "-P", build]
    yield "a C build with --explain / without", ratio(
        w, [w.binary, "--explain", "-P", build], plain, 9
    ), 1.15
    require("strace")
    traced = ["strace", "-fqqo/dev/null", "-e", "%file,%network", "bash", "-c", build]
    yield "the same under strace / without", ratio(w, [w.binary, "-P", *traced], plain, 1)


@measure
def named(w):
    def usage(commands):
        for _ in range(commands):
            seconds(w, warm)
        ours = own_processes(json.loads(w.output("--list", "-j"))[0]["pid"])
        return sum(mebibytes(pid, "RssAnon") for pid in ours), len(
            os.listdir(f"/proc/{ours[0]}/fd")
        )

    warm = [w.binary, *w.named(), "true"]
    yield "sbxrun --in NAME true / bare bwrap", ratio(w, warm, BARE, PAIRS), 0.4
    before, after = usage(500), usage(2000)
    yield "  MiB gained over 2,000 commands", after[0] - before[0], 0.25
    yield "  descriptors gained", after[1] - before[1], 0


@measure
def jobs(w):
    box = w.named()
    ids = [
        w.output(*box, "--spawn", "until [ -e /tmp/go ]; do sleep 0.1; done; seq 100000").strip()
        for _ in range(100)
    ]
    readers = [w.start(*box, "--attach", each) for each in ids]
    w.output(*box, "touch /tmp/go")
    whole = w.host(["seq", 100000]).stdout
    yield "jobs that lost a byte, of 100 at once", sum(
        each.communicate()[0] != whole for each in readers
    ), 0


@measure
def firejail(w):
    require("firejail")
    if os.readlink("/proc/self/ns/mnt") == FIRST_MOUNTS:
        raise Skip("only a bench that root starts can clear up after firejail")
    peer = [
        shutil.which("firejail", path=PATH),
        *"--quiet --noprofile --net=none --private-tmp --seccomp bash -c true".split(),
    ]
    if w.host(peer).returncode != 0:
        raise Skip("firejail does not run for this user here")
    yield "sbxrun true / firejail", ratio(w, [w.binary, "true"], peer, PAIRS // 10)
