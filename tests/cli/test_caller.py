"""What the caller passes down: input, descriptors, signals and variables."""
import os
import random
import signal
import socket

from harness import contains, equal, omits, reports, test, wait_for
from terminal import Terminal


@test
def input_arrives_whole_from_each_kind_of_source(w):
    noise = random.Random(3).randbytes(3_000_000)
    with open(w.file(w.outside / "noise", noise), "rb") as file:
        w.output("cmp", "-", w.outside / "noise", stdin=file)
    w.output("cmp", "-", w.outside / "noise", input=noise)
    ours, theirs = socket.socketpair()
    child = w.start("cmp", "-", w.outside / "noise", stdin=theirs)
    ours.sendall(noise)
    ours.close()
    equal(child.wait(), 0)
    equal(w.host("sbxrun 'head -c 9000 | wc -c' </dev/zero").stdout, b"9000\n")
    equal(w.output("-n", "wc -c", input=b"unread"), "0\n")


@test
def what_the_command_leaves_unread_stays_for_the_caller(w):
    w.file(w.cwd / "lines", "one\ntwo\nthree\n")
    steps = "{ sbxrun true; sbxrun 'read x; echo \"<$x>\"'; cat; }"
    for script in (f"{steps} <lines", f"cat lines | {steps}"):
        equal(w.host(script).stdout, b"<one>\ntwo\nthree\n")


@test
def a_silent_input_holds_nothing_up(w):
    reader, _writer = os.pipe()
    equal(w.output("echo hi", stdin=reader), "hi\n")


@test
def the_callers_input_cannot_be_written(w):
    w.file(w.cwd / "file", "kept\n")
    w.host("sbxrun 'echo x >/dev/stdin; truncate -s 0 /dev/stdin; chmod 0 /dev/stdin' <file")
    equal(
        ((w.cwd / "file").read_text(), (w.cwd / "file").stat().st_mode & 0o777), ("kept\n", 0o644)
    )
    equal(w.host("echo kept | { sbxrun 'echo extra >/dev/stdin'; cat; }").stdout, b"kept\n")


@test
def only_three_descriptors_go_in(w):
    equal(
        w.host("sbxrun 'ls /proc/$$/fd; :' 3</dev/null 9>/dev/null 200</dev/null").stdout,
        b"0\n1\n2\n",
    )


@test
def closed_standard_descriptors_do_no_harm(w):
    for number, closing in enumerate(("<&-", "2>&-", ">&-", "<&- >&- 2>&-")):
        done = w.host(
            f"sbxrun -s {w.scratch} 'cat; echo note >&2; touch {number}; exit 3' {closing}"
        )
        equal((done.returncode, (w.scratch / str(number)).exists()), (3, True))


@test
def signals_start_out_plain(w):
    def spoil():
        for number in (signal.SIGPIPE, signal.SIGCHLD, signal.SIGINT, signal.SIGIO, signal.SIGALRM):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

    equal(
        w.output("grep", "-cE", "^Sig(Blk|Ign):.0{16}$", "/proc/self/status", preexec_fn=spoil),
        "2\n",
    )
    reports(
        w.result("yes | head -n 1; cat; exit 6", preexec_fn=spoil, input=b"in"),
        stdout="y\nin",
        stderr="",
        exit=6,
    )


@test
def identity_and_umask_are_the_callers(w):
    equal(
        w.host("umask 027; sbxrun 'id -u; id -g; umask'").stdout.decode(),
        f"{os.getuid()}\n{os.getgid()}\n0027\n",
    )
    equal(w.host("umask 777; sbxrun umask").stdout, b"0777\n")


@test
def the_shell_reads_no_start_up_file(w):
    noisy = w.file(w.home / ".bashrc", "echo noise")
    ours, _theirs = socket.socketpair()
    equal(
        w.output(
            "--inherit-env", "echo hi", stdin=ours, env={"BASH_ENV": noisy, "SSH_CLIENT": "x"}
        ),
        "hi\n",
    )


@test
def a_deleted_working_directory_is_an_error(w):
    done = w.host("mkdir gone && cd gone && rmdir ../gone && sbxrun pwd")
    equal(done.returncode, 125)
    contains(done.stderr, b"working directory is gone")
    equal(
        w.host(
            f"mkdir gone && cd gone && rmdir ../gone && sbxrun -s {w.scratch} pwd"
        ).stdout.decode(),
        f"{w.scratch}\n",
    )


@test
def variables_pass_by_allowlist_name_or_pattern(w):
    env = {"TOKEN": "s", "CI_A": "1", "CI_B": "2", "LC_TIME": "C", "CARGO_HOME": "/c"}
    seen = dict(
        line.split("=", 1)
        for line in w.output(
            "-e", "CI_B=3", "-e", "CI_*", "-e", "UNSET", "env", "--", env=env
        ).splitlines()
    )
    reports(
        seen,
        CI_A="1",
        CI_B="3",
        LC_TIME="C",
        CARGO_HOME="/c",
        SBXRUN="1",
        HOME=str(w.home),
        SBXRUN_SCRATCH="/var/tmp",
    )
    omits(seen, "TOKEN", "UNSET", "TMPDIR")
    equal(w.output("--inherit-env", "echo $TOKEN ${TMPDIR-unset}", env=env), "s unset\n")
    equal(w.host(["env", "-i", w.binary, 'test -n "$HOME" && ls -d /']).stdout, b"/\n")


@test
def values_reach_neither_bwrap_nor_any_command_line(w):
    omits(
        w.run("-o", "none", "cat /proc/*/environ /proc/*/cmdline", env={"TOKEN": w.token}).stdout,
        w.token.encode(),
    )
    child = w.start(
        "-e", "TOKEN", "-e", "LD_PRELOAD", w.idler, env={"TOKEN": "v" + w.token, "LD_PRELOAD": ""}
    )
    wait_for(w.idlers, "the command")
    omits(w.host("cat /proc/[0-9]*/cmdline").stdout, b"v" + w.token.encode())
    equal(w.host(f"cat /proc/$(pgrep -P {child.pid} -x bwrap)/environ").stdout, b"")


@test
def the_callers_terminal_is_out_of_reach(w):
    terminal = Terminal(
        w,
        w.binary,
        "cat; for n in 0 1 2; do test -t $n && exit 1; done; ! (: </dev/tty) && ls /dev/pts",
    )
    equal(terminal.finish(), 0)
    assert terminal.screen.endswith(b"\nptmx\r\n"), terminal.screen


@test
def input_that_cannot_be_read_is_reported(w):
    with socket.socket() as unconnected:
        contains(w.result("cat", stdin=unconnected)["error"], "input ended early")
