"""--explain lists what the sandbox refused and nothing else, and its advice works."""
import errno
import json
import os
import signal
import socket

import servers
from advice import follow_advice, listed
from harness import (PYTHON, Skip, children, contains, equal, next_line, omits, patience,
                     process_status, reports, require, require_root, test, wait_for)
from manuals import recipe
from probes import refuse_call, require_mounter, require_overlay
from terminal import Terminal


def explained(w, *words, **options):
    """The entries for a shell command that says nothing and exits 0."""
    *given, command = words
    result = w.result("--explain", *given, f"exec 2>/dev/null; {command}; true", **options)
    reports(result, exit=0, blocked_truncated=False)
    return listed(result)


def needed(entries):
    return {key for key, entry in entries.items() if "do without" not in entry["reason"]}


def serve_socket(w, path):
    require_mounter()  # Or else bubblewrap 0.5.
    listener = w.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(path))
    listener.listen()
    return path


def connecting(target):
    return f"{PYTHON} -Sc 'import socket; socket.socket(1).connect(\"{target}\")'"


@test
def quiet_attempts_are_listed_with_their_counts(w):
    key = w.file(w.home / ".ssh/key", "secret")
    command = f"cat {key}; echo >{w.outside}/f; echo >{w.outside}/f; touch made /tmp/own"
    entries = explained(w, "-s", w.scratch, command)
    equal(list(entries), [("write", f"{w.outside}/f"), ("read", str(key))])
    reports(entries["read", str(key)], reason="hidden as a secret", caution="a secret", count=1)
    reports(entries["write", f"{w.outside}/f"], allow=["--write", str(w.outside)], count=2)
    digest = w.output("--explain", "-s", w.scratch, "--digest").strip()
    reports(w.result("-s", w.scratch, command), blocked=[], policy_digest=digest)


@test
def what_would_fail_on_the_host_too_is_not_listed(w):
    file = w.file(w.outside / "file")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(w.outside / "stale"))
    attempts = [
        f"cat /no/such {w.home}/.ssh/none {file}/x /dev/tty",
        f"mkdir {w.outside} {w.outside}/a/b; rm {w.outside}/none; echo >{w.outside}",
        f"ln -s x {file}; (set -C; : >/dev/null); exec 3<>/dev/tcp/127.0.0.1/{servers.free_port()}",
        connecting(w.outside / "stale"),
    ]
    if os.getuid():
        attempts.append("touch /usr/bin/new; cat /etc/shadow")
    w.file(w.home / ".ssh/key")
    equal(explained(w, "; ".join(f"({each})" for each in attempts)), {})


@test
def relative_paths_descriptors_and_symlinks_are_followed(w):
    key = w.file(w.home / ".aws/key")
    (w.cwd / "link").symlink_to(key.parent)
    program = w.python(
        "import os\n"
        f"os.mkdir('by-descriptor', dir_fd=os.open('{w.outside}', os.O_RDONLY))"
    )
    entries = explained(w, f"cat link/key; ls -l link; mkdir ../scratch/new; {program}")
    wanted = [("write", f"{w.scratch}/new"), ("write", f"{w.outside}/by-descriptor")]
    equal(list(entries), [*wanted, ("read", str(key))])


@test
def each_kind_of_write_is_seen(w):
    file, top = w.file(w.outside / "file"), w.outside
    (top / "dir").mkdir()
    for command, target, opened in (
        (f"chmod 600 {file}", file, file),
        (f"truncate -s 0 {file}", file, file),
        (f"rm -f {file}", file, top),
        (f"rmdir {top}/dir", top / "dir", top),
        (f"ln -s x {top}/link", top / "link", top),
        (f"mkfifo {top}/fifo", top / "fifo", top),
        (f"touch /tmp/x; mv /tmp/x {top}/moved", top / "moved", top),
        (f"test -w {top}", top, top),
    ):
        reports(explained(w, command)["write", str(target)], allow=["--write", str(opened)])


@test
def the_advice_for_files_works_and_is_narrow(w):
    conf = w.file(w.outside / "tool.conf", "a=1\n")
    follow_advice(w, ("-w", conf), f"sed -i s/1/2/ {conf}", ("--write", w.outside))
    follow_advice(w, (), "mkdir -p build/deep && touch build/deep/f", ("--write", w.cwd))
    follow_advice(w, ("-P",), f"cat {conf}", ("--read", conf))
    follow_advice(w, ("-P",), f"test -f {conf} && echo >>{conf} 2>&1 || echo >>{conf}",
                  ("--write", conf))
    follow_advice(w, (), "mkdir ~/.config && touch ~/.config/x", ("--home", "private"))
    reports(explained(w, "touch ~/backup.tar")["write", f"{w.home}/backup.tar"], allow=None)
    (w.scratch / "link").symlink_to(w.outside)
    follow_advice(w, ("-P",), f"cat {w.scratch}/link/tool.conf",
                  ("--read", w.scratch / "link/tool.conf"))
    deep = w.file(w.outside / "a/b/file").parent
    follow_advice(w, ("-P",), f"mkdir -p {deep}/c/d", ("--write", deep))
    follow_advice(w, ("-P",), w.python(f"import os; os.makedirs('{deep}/e/f')"), ("--write", deep))
    follow_advice(w, ("-P",), f"mkdir -p {w.outside}/new/bin", ("--write", w.outside))
    w.file(w.home / ".old")
    reports(explained(w, "rm ~/.old")["write", f"{w.home}/.old"], allow=None)
    equal(explained(w, "-w", deep, f"mv {deep}/c/d {deep}/; mv none other"), {})
    tool = w.file(w.outside / "tool", "#!/bin/sh\n", 0o755)
    follow_advice(w, ("-P", "--no-shell"), str(tool), ("--read", tool))


@test
def a_file_in_the_hosts_tmp_is_named_unless_the_command_makes_its_own(w):
    servers.enter_private_namespaces(0)
    servers.mount(w.outside, "/tmp")
    w.file(w.outside / "dir/data", "x")
    follow_advice(w, (), "cat /tmp/dir/data", ("--read", "/tmp/dir/data"))
    follow_advice(w, (), "touch /tmp/dir/new", ("--write", "/tmp/dir"))
    equal(explained(w, "test -d /tmp/dir; mkdir /tmp/dir/sub || mkdir /tmp/dir /tmp/dir/sub"), {})


@test
def the_advice_never_repeats_or_loses_to_an_option(w):
    file = w.file(w.scratch / "file")
    policy = w.file(w.scratch / "policy", f"scratch = {w.scratch}\n")
    for options, command, key in (
        (("-r", file), "echo >file", ("write", file)),
        (("-r", file), "rm -f file", ("write", file)),
        (("--hide", file), "cat file", ("read", file)),
        ((), "echo >policy", ("write", policy)),
    ):
        reports(explained(w, "-p", policy, *options, command)[key[0], str(key[1])], allow=None)


@test
def dangerous_advice_has_a_caution(w):
    require("git")
    w.host("git init -q", check=True)
    (w.home / ".bashrc").symlink_to(w.file(w.outside / "dotfiles/bashrc"))
    tools = w.file(w.scratch / "bin/tool").parent
    env = {"PATH": f"{tools}:{w.env['PATH']}"}
    for command, said in (
        ("echo >>~/.bashrc", "start-up"),
        (f"touch {w.outside}/new", "start-up"),
        (f"touch {tools}/new", "PATH"),
        (f"touch {w.scratch}/new", "PATH"),
        ("touch .git/hooks/pre-commit", ".git"),
        ("touch new", ".git"),
        (connecting(serve_socket(w, w.outside / "s")), "socket"),
        ("unshare -U true", "permit"),
    ):
        contains(next(iter(explained(w, command, env=env).values()))["caution"], said)
        omits(w.run("--explain", command, env=env).stderr.splitlines()[-1], b"--")


@test
def routine_attempts_come_last_and_get_no_advice(w):
    for name in "ab":
        w.file(w.cwd / name / "__init__.py")
    result = w.result("--explain", f"{PYTHON} -Sc 'import a, b; open(\"{w.outside}/f\", \"w\")'")
    cause, cache = result["blocked"]
    reports(cause, target=f"{w.outside}/f")
    reports(cache, allow=None)
    contains(cache["reason"], "bytecode")
    equal(len(result["hints"]), 1)
    contains(result["hints"][0], f"--write {w.outside}")


@test
def sockets_are_listed_only_if_they_are_the_hosts(w):
    for path in (w.outside / "s", w.scratch / "s"):
        serve_socket(w, path)
        follow_advice(w, ("-s", w.scratch), connecting(path), ("--write", path))
    own = w.python(
        "import socket\n"
        "server = socket.socket(1); server.bind('own'); server.listen()\n"
        "socket.socket(1).connect('own')\n"
        "server = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(server.getsockname())"
    )
    reports(w.result("--explain", "-s", w.scratch, own), exit=0, blocked=[])


@test
def the_advice_for_the_network_works(w):
    resolver = servers.enter_private_network(w, {"listed.test": servers.PRIVATE_ADDRESS})
    resolver.close()
    servers.name_server("127.0.0.1", servers.PUBLIC_ADDRESS)
    port = servers.tcp(lambda connection: connection.sendall(b"hello\n"), "0.0.0.0").port
    for host, wanted in (
        ("127.0.0.1", [f"127.0.0.1:{port}"]),
        (servers.PUBLIC_ADDRESS, [f"{servers.PUBLIC_ADDRESS}:{port}"]),
        ("listed.test", [f"listed.test:{port}", f"{servers.PRIVATE_ADDRESS}:{port}"]),
        ("far.test", ["far.test", f"far.test:{port}"]),
    ):
        options = [word for rule in wanted for word in ("--allow-host", rule)]
        result = follow_advice(w, (), f"grep hello </dev/tcp/{host}/{port}", options)
        equal(needed(listed(result)), set())


@test
def a_lookup_is_named_wherever_the_name_server_is(w):
    resolver = servers.enter_private_network(w, {})
    w.file(w.root / "etc/resolv.conf", f"nameserver {servers.PUBLIC_ADDRESS}\nsearch corp.test\n")
    done = w.run("--explain", "exec 3</dev/tcp/far.test/80")
    equal(done.stderr.splitlines()[0], w.run("exec 3</dev/tcp/far.test/80").stderr.splitlines()[0])
    equal(done.stderr.splitlines()[-1], b"--allow-host far.test")
    resolver.close()


@test
def filtered_calls_fail_as_they_do_without_it(w):
    program = w.compile(
        """#include <errno.h>
        #include <linux/filter.h>
        #include <stdio.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        #define TRY(...) printf("%d ", syscall(__VA_ARGS__) < 0 ? errno : 0)
        int main(int argc, char **argv) {
            struct sock_filter allow = {BPF_RET, 0, 0, 0x7fff0000};
            TRY(SYS_keyctl, 0, 0, 0), TRY(SYS_unshare, 0x10000000), TRY(SYS_clone3, 0, 0);
            TRY(SYS_io_uring_setup, 0, 0), TRY(SYS_socket, 38, 5, 0), TRY(SYS_unshare, 0);
            if (argc > 1)
                TRY(SYS_seccomp, 1, 8, &(struct sock_fprog){1, &allow});
        }"""
    )
    result = w.result("--explain", program)
    equal(result["stdout"], w.output(program))
    equal([target for _, target in listed(result)], ["keyctl", "unshare", "socket"])
    reports(listed(result)["call", "unshare"], allow=["--permit", "userns"])
    equal(w.output("--explain", program, "listen").split()[-1], str(errno.EBUSY))
    equal(w.output("--explain", "grep Seccomp: /proc/1/status").split(), ["Seccomp:", "2"])


@test
def hostile_names_stay_text(w):
    odd = w.outside / "a 'b';\x1b[2J\n$(touch x)\udcff"
    odd.mkdir()
    env = {"D": odd, "UNPASSED": w.token, "ODD\x1b": 1}
    command = 'touch "$D/f" 2>/dev/null'
    said = w.run("--explain", "-e", "D", command, env=env).stderr
    contains(said, b" UNPASSED")
    omits(said, b"\x1b", b"\xff", w.token.encode(), b" D ")
    w.host(["bash", "-c", b"sbxrun " + said.splitlines()[-1] + b" -e D 'touch \"$D/f\"'"], env=env)
    equal(((odd / "f").exists(), (w.cwd / "x").exists()), (True, False))
    result = w.result("--explain", "-e", "D", command, env=env)
    contains(result["blocked"][0]["target"], "\x1b[2J\n")


@test
def a_report_has_the_table_within_its_cap(w):
    command = f"seq 9999; for i in $(seq 30); do : >{w.outside}/$i; done 2>/dev/null; exit 3"
    for cap in (20, 300, 1000, 4000):
        said = w.run("--explain", "-f", "report", "-o", cap, command).stdout
        assert len(said) <= cap and said.endswith(b"[exit 3]\n"), said
    equal(said.splitlines()[-2], f"--write {w.outside}".encode())


@test
def a_flood_of_attempts_is_bounded_and_delays_no_limit(w):
    flood = w.python(
        "import itertools, os\nfor n in itertools.count():\n"
        f"    try: os.mkdir('{w.outside}/%d' % n)\n    except OSError: pass"
    )
    result = w.result("--explain", "-t", patience(1), f"{flood} & {flood}")
    reports(result, status="timeout", blocked_truncated=True)
    equal(len(result["blocked"]), 200)
    key = w.file(w.home / ".netrc")
    result = w.result("--explain", f"touch {w.outside}/{{1..250}} 2>&-; cat {key}")
    contains(listed(result), ("read", str(key)))


@test
def it_follows_a_job_of_a_named_sandbox_to_its_last_process(w):
    box = w.named("-s", w.scratch)
    equal(list(explained(w, *box, f"mkdir {w.outside}/d")), [("write", f"{w.outside}/d")])
    reports(w.result(*box, f"mkdir {w.outside}/d"), blocked=[])
    w.output(*box, "--explain", "(until [ -e go ]; do sleep .02; done; touch late) &>/dev/null &")
    w.file(w.scratch / "go")
    wait_for((w.scratch / "late").exists, "the background process")
    job = w.output(*box, "--spawn", "--explain", f"mkdir {w.outside}/d").strip()
    contains(w.run(*box, "--wait", job).stderr, f"to --start:\n--write {w.outside}\n".encode())
    reports(w.result(*box, "--explain", "unshare -U true"), exit=1, blocked=[])


@test
def the_death_of_the_watcher_is_an_error(w):
    child = w.start("--explain", "--stream", "--result", "result", f"echo up; {w.idler}")
    next_line(child.stdout)
    names = {process_status(pid).get("Name"): pid for pid in children(child.pid)}
    os.kill(names["sbxrun-watcher"], signal.SIGKILL)
    equal(child.wait(), 125)
    contains(json.loads((w.cwd / "result").read_text())["error"], "the watcher has died")


@test
def a_refusal_to_watch_is_an_error_and_nothing_runs(w):
    refuse_call("process_vm_readv", errno.EPERM)
    w.refuses(["--explain", "-s", w.scratch, "touch ran"], "--explain: cannot read")
    refuse_call("seccomp", errno.ENOSYS)
    w.refuses(["--explain", "-s", w.scratch, "touch ran"], "--explain", "seccomp listener")
    equal(list(w.scratch.iterdir()), [])


@test(once=True)
def a_file_system_that_hangs_holds_up_neither_the_command_nor_the_list(w):
    require_root()
    if not os.path.exists("/dev/fuse"):
        raise Skip("there is no FUSE")
    printed = w.staged(
        f"""mkdir {w.outside}/dead; exec 7<>/dev/fuse
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 dead {w.outside}/dead
        touch {w.outside}/file; command='cat {w.outside}/dead/x {w.outside}/file; exit 3'
        sbxrun -j --view system --explain "$command" 7>&- || true"""
    )
    result = json.loads(printed)
    reports(result, exit_code=3, blocked_truncated=True, error=None)
    equal(list(listed(result)), [("read", f"{w.outside}/file")])


@test(heavy=True)
def debuggers_runtimes_and_timers_work(w):
    require("gdb", "strace", "go", "java")
    ticking = w.compile(
        """#include <fcntl.h>
        #include <signal.h>
        #include <sys/time.h>
        #include <unistd.h>
        static void tick(int number) { (void)number; }
        int main(void) {
            signal(SIGALRM, tick);
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
            for (int i = 0; i < 5000; i++)
                if (close(open("/etc/passwd", O_RDONLY)) < 0)
                    return 1;
        }"""
    )
    w.file(w.cwd / "A.java", "class A { public static void main(String[] a) {} }")
    w.file(w.cwd / "a.go", "package main\nfunc main() {}\n")
    for command in (ticking, "gdb -batch -ex run -return-child-result true", "strace -f ls",
                    "java A.java", "go run a.go"):
        w.output("--explain", "-P", "-t", patience(100), command)


@test(heavy=True)
def the_advice_for_cmake_git_and_npm_works(w):
    require("cmake", "git", "npm")
    w.file(w.cwd / "CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(a NONE)\n")
    follow_advice(w, (), "cmake -B build", ("--write", w.cwd))
    follow_advice(w, (), "git config --global a.b c", ("--home", "private"))
    npmrc = w.file(w.home / ".npmrc", "registry=http://own.test/\n")
    follow_advice(w, ("-P",), "npm config get registry | grep own.test", ("--read", npmrc))


@test
def the_recipe_turns_the_advice_into_a_policy(w):
    w.file(w.cwd / "install.sh", f"#!/bin/sh\ntouch {w.outside}/installed\n", 0o755)
    policy = w.file(w.root / "install.policy", "project = yes\n")
    for _ in range(2):
        w.host(recipe("explain"), check=True)
    equal(policy.read_text(), f"version = 1\nproject = yes\nwrite = {w.outside}\n")
    assert (w.outside / "installed").exists()


@test
def a_failure_on_a_terminal_suggests_it_and_a_scripts_does_not(w):
    for command, suggests in (("false", True), ("true", False), (f"touch {w.outside}/f", False)):
        terminal = Terminal(w, w.binary, command)
        terminal.finish()
        equal(terminal.screen.endswith(b"--explain\r\n"), suggests)
    equal(w.run("false").stderr, b"")


@test
def common_mistakes_get_a_hint_without_it(w):
    conf = w.file(w.outside / "tool.conf", "a\n")
    contains(w.result("-w", conf, f"sed -i s/a/b/ {conf}")["hints"][0], f"--write {w.outside}")
    contains(w.host("sbxrun cat <(echo x)").stderr, b"/dev/stdin")
    contains(w.result("stty </dev/tty")["hints"][0], "-i")


@test
def a_memory_kill_names_the_largest_process(w):
    java = w.cwd / "java"
    java.symlink_to(PYTHON)
    hog = w.hog(300).replace(PYTHON, str(java))
    hints = w.result("-m", "64M", "--memory-enforcer", "watchdog", f"sleep 9 & {hog}")["hints"]
    contains(hints[0], "was java", "-Xmx")


@test
def an_overlays_refusal_to_rename_gets_a_hint(w):
    require_overlay(w)
    w.file(w.outside / "dir/file")
    rename = w.python(f"import os\nos.rename('{w.outside}/dir', '{w.outside}/moved')")
    contains(w.result("--overlay", w.outside, rename)["hints"][0], "cannot rename a directory")
