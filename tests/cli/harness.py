"""What every black-box test gets: a fake home, a scratch, and ways to run sbxrun and wait."""
import contextlib
import ctypes
import encodings.idna  # noqa: F401 (sockets need it, and an ordinary user may not reach it)
import json
import os
import pwd
import select
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PYTHON = "/usr/bin/python3"
ENFORCERS = ("auto", "watchdog")
MIB = 1 << 20
LIBC = ctypes.CDLL(None, use_errno=True)
TESTS = []
SLOW = 1


class Skip(Exception):
    pass


def test(function=None, *, heavy=False, once=False):
    """Marks a test. A heavy one needs large programs; one that runs once does so as one user."""

    def register(function):
        function.heavy, function.once = heavy, once
        TESTS.append(function)
        return function

    return register(function) if function else register


def patience(seconds):
    """A time that is ample here, stretched for an emulated machine."""
    return seconds * SLOW


def equal(got, wanted):
    assert got == wanted, f"got {got!r:.600}, wanted {wanted!r:.600}"


def contains(whole, *parts):
    for part in parts:
        assert part in whole, f"{part!r} is not in {whole!r:.900}"


def omits(whole, *parts):
    for part in parts:
        assert part not in whole, f"{part!r} is in {whole!r:.900}"


def reports(result, **wanted):
    got = {name: result.get(name, "(absent)") for name in wanted}
    assert got == wanted, f"got {got!r:.400}, wanted {wanted!r:.400}, in {result!r:.700}"


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=PATH):
            raise Skip(f"{program} is not installed")


def require_root():
    if os.getuid() != 0:
        raise Skip("it needs root")


def landlock_version():
    return max(LIBC.syscall(444, None, ctypes.c_size_t(0), 1), 0)


def wait_for(condition, what, seconds=20):
    deadline = time.monotonic() + patience(seconds)
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01 * SLOW)
    return value


def next_line(stream):
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], patience(20))[0], f"no line after {line!r}"
        byte = os.read(stream.fileno(), 1)
        assert byte, f"the stream ended after {line!r}"
        line += byte
    return line


def process_status(pid):
    """The fields of /proc/PID/status; none if the process is gone."""
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {}


def children(parent=None, zombies=False):
    found = {int(entry.name): process_status(entry.name) for entry in Path("/proc").glob("[0-9]*")}
    return [
        pid
        for pid, status in found.items()
        if status.get("PPid") == str(parent or os.getpid())
        and (zombies or status["State"][0] != "Z")
    ]


def run_groups():
    return [
        Path(top, name)
        for top, names, _ in os.walk("/sys/fs/cgroup")
        for name in names
        if name.startswith("sbxrun-run-")
    ]


def adopt_orphans():
    equal(LIBC.prctl(36, 1, 0, 0, 0), 0)


def accounts(names):
    """The users to run as: those named with commas, or else the caller and, for root, nobody."""
    names = names or ("root,nobody" if os.getuid() == 0 else "")
    return [pwd.getpwnam(name) for name in names.split(",") if name] or [pwd.getpwuid(os.getuid())]


def become(user, place):
    """Turns this process into a plain one of that user, who then owns the directory."""
    if user.pw_uid != os.getuid():
        os.chown(place, user.pw_uid, user.pw_gid)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        LIBC.prctl(4, 1, 0, 0, 0)  # Dumpable again, so that /proc/self is its own.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def workplace():
    """A directory that every user can enter, outside /tmp and /var/tmp, which sandboxes cover."""
    parents = ["/var/lib"] if os.getuid() == 0 else [Path.home(), PROJECT / "build"]
    parent = next(each for each in parents if os.access(each, os.W_OK))
    top = Path(tempfile.mkdtemp(prefix="sbxrun-test-", dir=parent)).resolve()
    top.chmod(0o755)
    try:
        yield top
    finally:
        subprocess.run(["chmod", "-R", "u+rwX", top], stderr=subprocess.DEVNULL)
        subprocess.run(["rm", "-rf", "--one-file-system", top])


def install(program, directory, name=None):
    """Copies a program to where every user can run it, and returns its path."""
    copy = shutil.copy(program, directory / (name or Path(program).name))
    os.chmod(copy, 0o755)
    return str(copy)


class World(contextlib.ExitStack):
    """One test's files and processes. The sandbox gets `outside` only if a test says so."""

    def __init__(self, binary, root):
        super().__init__()
        self.binary, self.root = binary, root
        for name in ("home", "cwd", "scratch", "outside", "tmp"):
            setattr(self, name, root / name)
            (root / name).mkdir()
        self.env = {
            "PATH": f"{os.path.dirname(binary)}:{PATH}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TMPDIR": str(self.tmp),
            "SBXRUN_STATE_DIR": str(root / "state"),
            "ASAN_OPTIONS": f"log_path={root}/sanitizer",
            "UBSAN_OPTIONS": f"log_path={root}/sanitizer",
        }
        self.token = "t" + uuid.uuid4().hex
        # A process that waits, and that can be found from outside by its name.
        self.idler = f"bash -c 'exec -a {self.token} sleep {patience(100)}'"
        self.callback(self.check_sanitizers)

    def check_sanitizers(self):
        for log in self.root.glob("sanitizer.*"):
            omits(log.read_text(errors="replace"), "ERROR: ", "runtime error")

    def require_plain_build(self):
        if b"__asan_init" in Path(self.binary).read_bytes():
            raise Skip("a sanitized build cannot be tested for this")

    def file(self, path, content="", mode=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode:
            path.chmod(mode)
        return path

    def python(self, source):
        """A shell command that runs this program."""
        return f"{PYTHON} -S {self.file(self.cwd / f'{uuid.uuid4().hex}.py', source)}"

    def hog(self, megabytes, seconds=100):
        """A shell command that fills this much memory and holds it."""
        return self.python(
            f"import time\nheld = b'x' * ({megabytes} << 20)\ntime.sleep({patience(seconds)})"
        )

    def compile(self, source, *flags):
        require("cc")
        program = self.cwd / uuid.uuid4().hex
        self.host(
            ["cc", "-D_GNU_SOURCE", "-x", "c", "-", "-o", program, *flags],
            input=source.encode(),
            check=True,
        )
        return program

    def launch_options(self, options):
        options = {"cwd": self.cwd, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        options["env"] = {
            name: str(value)
            for name, value in {**self.env, **options.get("env", {})}.items()
            if value is not None
        }
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return options

    def host(self, command, **options):
        """Runs a list of words, or a bash script, outside any sandbox."""
        words = ["bash", "-c", command] if isinstance(command, str) else command
        words = [word if isinstance(word, bytes) else str(word) for word in words]
        return subprocess.run(words, **self.launch_options(options))

    def staged(self, script, **options):
        """The stdout of a bash script that root runs in mount, network and UTS namespaces of its
        own. In it, `user COMMAND` runs as an ordinary user who owns this test's directories."""
        require_root()
        require("ip", "setpriv", "unshare")
        # Not nobody, who seems to own root's files inside a sandbox.
        user = pwd.getpwnam("daemon")
        for directory in (self.root, self.home, self.cwd, self.scratch, self.tmp):
            os.chown(directory, user.pw_uid, user.pw_gid)
        setpriv = f"setpriv --reuid {user.pw_uid} --regid {user.pw_gid} --clear-groups"
        prelude = (
            f'user() {{ {setpriv} "$@"; }}\n'
            "set -e; ip link set lo up; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
        )
        done = self.host(["unshare", "-mnu", "bash", "-c", prelude + script], **options)
        assert not done.returncode, f"{done.returncode}: {done.stdout!r:.500} {done.stderr!r:.900}"
        return done.stdout.decode()

    def run(self, *words, **options):
        return self.host([self.binary, *words], **options)

    def output(self, *words, **options):
        """The stdout of a run that must succeed."""
        done = self.run(*words, **options)
        assert (
            done.returncode == 0
        ), f"exit {done.returncode}: {done.stdout!r:.500} {done.stderr!r:.900}"
        return done.stdout.decode()

    def result(self, *words, **options):
        """The JSON result, with sbxrun's exit status as "exit"."""
        done = self.run("--json", *words, **options)
        assert (
            done.stdout.count(b"\n") == 1
        ), f"not one line: {done.stdout!r:.300} {done.stderr!r:.300}"
        return {**json.loads(done.stdout.decode()), "exit": done.returncode}

    def refuses(self, words, *said, **options):
        done = self.run(*words, **options)
        assert (
            done.returncode == 125
        ), f"{words!r:.300} gave {done.returncode}: {done.stderr!r:.300}"
        contains(done.stderr.decode(errors="replace"), "sbxrun: ", *map(str, said))

    def start(self, *words, program=None, **options):
        child = subprocess.Popen(
            [program or self.binary, *map(str, words)], **self.launch_options(options)
        )
        self.callback(child.kill)
        return child

    def named(self, *options, name="box", **more):
        """Starts a named sandbox, and returns the words that address it."""
        self.callback(self.run, "--stop", name)
        self.output("--start", name, "--lifetime", patience(300), *options, **more)
        return ("--in", name)

    def idlers(self):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (entry / "cmdline").read_bytes().startswith(self.token.encode()):
                    found.append(int(entry.name))
        return found

    def leftovers(self):
        return list(self.tmp.iterdir())
