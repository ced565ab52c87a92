"""Conveniences for cron, CI and work by hand."""
import json
import os
import signal

from harness import contains, equal, omits, patience, reports, test, wait_for
from servers import enter_private_namespaces, mount
from terminal import Terminal


@test
def quiet_is_silent_only_on_success(w):
    for words in ([], ["-j"], ["-f", "report"], ["-o", "none"]):
        done = w.run("-q", *words, "echo out; echo err >&2")
        equal((done.stdout, done.stderr), (b"", b""))
        contains(w.run("-q", *words, "echo out; false").stdout, b"out")


@test
def the_idle_timeout_counts_silence_on_both_streams(w):
    done = w.run("--idle-timeout", patience(0.4), "echo hi; sleep 999")
    equal((done.stdout, done.returncode), (b"hi\n", 124))
    contains(done.stderr, b"--idle-timeout")
    reports(
        w.result(
            "--idle-timeout",
            patience(1),
            f"for n in {{1..12}}; do echo >&2; sleep {patience(0.1)}; done",
        ),
        status="exited",
    )


@test
def the_result_and_the_raw_output_go_to_files(w):
    for start in ([], w.named()):
        done = w.run(
            *start,
            "--clean",
            "--merge",
            "--result",
            "r",
            "--save-output",
            "all",
            r"printf '\e[1m\377'; seq 99999 >&2; exit 3",
        )
        reports(
            json.loads((w.cwd / "r").read_text()),
            stdout=done.stdout.decode(),
            exit_code=3,
            truncated=True,
        )
        assert (w.cwd / "all").read_bytes() == b"\x1b[1m\xff" + w.host("seq 99999").stdout
        equal(
            (sorted(os.listdir(w.cwd)), (w.cwd / "r").stat().st_mode & 0o777), (["all", "r"], 0o644)
        )


@test
def nothing_planted_redirects_a_saved_file(w):
    victim = w.file(w.outside / "victim", "untouched")
    for plant in (
        f"ln -sfn {victim} d/r",
        "rm d/r; mkdir -p d/r/x",
        "rm d/r; mkfifo d/r",
        f"mv d e; ln -s {w.outside} d; :",
    ):
        (w.scratch / "d").mkdir(exist_ok=True)
        w.output("-s", w.scratch, "--result", w.scratch / "d/r", plant)
        reports(json.loads((w.scratch / "d/r").read_text()), exit_code=0)
    equal((victim.read_text(), os.listdir(w.outside)), ("untouched", ["victim"]))


@test
def saved_files_are_checked_before_the_command_starts(w):
    for path in (w.outside / "no/such", w.outside, "/dev/null", "/dev/stdout"):
        w.refuses(["-s", w.scratch, "--save-output", path, "touch ran"], path)
    equal(os.listdir(w.scratch), [])
    w.output("-s", w.root / "new", "--result", w.root / "new/r", "true")


@test
def an_old_result_never_stands_for_a_run_that_failed_to_start(w):
    for words in (["-w", w.outside / "absent"], ["--expect-digest", "sha256:0"]):
        w.output("--result", "r", "true")
        w.refuses(["--result", "r", *words, "true"])
        reports(json.loads((w.cwd / "r").read_text()), status="error")


@test
def a_killed_run_leaves_the_old_file_and_nothing_else(w):
    w.file(w.cwd / "all", "old")
    child = w.start("--save-output", "all", f"echo new; {w.idler}")
    wait_for(w.idlers, "the command")
    child.send_signal(signal.SIGKILL)
    child.wait()
    equal((os.listdir(w.cwd), (w.cwd / "all").read_text()), (["all"], "old"))


@test
def a_full_disk_is_reported_and_the_result_still_printed(w):
    enter_private_namespaces(0)
    mount("tmpfs", w.outside, b"tmpfs", b"size=64k")
    result = w.result("--save-output", w.outside / "all", "seq 99999")
    reports(result, status="exited", exit_code=0, exit=125)
    contains(result["error"], "--save-output", "No space left")
    assert result["stdout"].endswith("99999\n") and not os.listdir(w.outside)


@test
def clean_and_normalize_come_before_the_cut(w):
    reports(
        w.result("--clean", r"printf '\e[32mok\e[m\r\n'; printf '\r%d%%' {1..3000}"),
        stdout="ok\n3000%",
        truncated=False,
    )
    script = (
        'echo "$(date -Is) pid $RANDOM took ${RANDOM}ms at 0x7ffd$((RANDOM + 10000))0; '
        '12 passed in v3.11.2"; mktemp -d'
    )
    first = w.output("--normalize", script)
    equal(
        (w.output("--normalize", script), w.output("--normalize", "cat", input=first.encode())),
        (first, first),
    )
    contains(first, "12 passed in v3.11.2")


@test
def hints_name_the_flag_for_the_wall_that_was_hit(w):
    cases = [
        ([], f"touch {w.outside}/f", "--write"),
        ([], "exec 3<>/dev/tcp/a.invalid/80", "--allow-host"),
        ([], "unshare -U true", "--permit userns"),
        (
            ["--allow-host", "a.invalid"],
            "exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; "
            "printf 'CONNECT b.invalid:9 HTTP/1.1\\r\\n\\r\\n' >&3; cat <&3; false",
            "--allow-host b.invalid:9",
        ),
    ]
    for words, command, flag in cases:
        (hint,) = w.result(*words, command)["hints"]
        contains(hint, flag)
        contains(w.run(*words, command).stderr.decode(), f"sbxrun: {hint}\n")
    reports(w.result(f"touch {w.outside}/f; true"), hints=[])
    reports(w.result("--net", "echo Network is unreachable; false"), hints=[])


@test
def a_terminal_gets_colours_and_nothing_harmful(w):
    script = (
        r"printf '\e[1;31mred\e]0;title\a\e]52;c;eA==\e\\\e[2J\e[6n\eP+q\e\\\xc2\x9b2J\x9b\a "
        r"end'; exit 3"
    )
    # With -q, a slow machine draws no status line.
    for words in (["-q"], ["--stream"], ["-q", "-f", "report"]):
        terminal = Terminal(w, w.binary, *words, script)
        terminal.finish()
        contains(terminal.screen, b"\x1b[1;31mred", b"\x1b[0m", b"exit 3")
        equal(terminal.screen.count(b"\x1b"), 2)
        omits(terminal.screen, b"\x9b", b"\a")
    terminal = Terminal(w, w.binary, "-q", script, env={"NO_COLOR": "1"})
    terminal.finish()
    omits(terminal.screen, b"\x1b")


@test
def a_long_run_shows_a_status_line_and_erases_it(w):
    for start in ([], w.named("-w", w.scratch)):
        terminal = Terminal(
            w,
            w.binary,
            *start,
            "-w",
            w.scratch,
            f"printf 'one\\n\\e]0;x\\atwo\\n'; until rm {w.scratch}/go 2>&-; do sleep 0.05; done",
        )
        terminal.expect(r"sbxrun: \d+s, [\d.]+[KM] of memory, 14 bytes of output: two")
        w.file(w.scratch / "go")
        equal(terminal.finish(), 0)
        assert terminal.screen.endswith(b"\r\x1b[Kone\r\ntwo\r\n"), terminal.screen


@test
def a_saved_file_cannot_be_forged(w):
    result = w.scratch / "out/r"
    result.parent.mkdir()
    for start, command in (
        (w.named("-s", w.scratch), "mv out old; mkdir out; echo FAKE >out/r"),
        (["-s", w.scratch], "echo FAKE >out/r; chmod 555 out"),
    ):
        w.output(*start, "--result", result, command)
        reports(json.loads(result.read_text()), exit_code=0)
    w.refuses(["--in", "box", "--result", result, "mv out older; ln -s old out"], "was not saved")


@test
def a_refused_run_replaces_the_old_result(w):
    broken = w.file(w.cwd / "policy", "timout = 1")
    for words in (
        ["-t", "soon", "true"],
        ["-p", broken, "true"],
        ["--in", "absent", "true"],
        ["--expect-digest", "x", "true"],
        ["--net", "--publish", "8000", "true"],
        [*w.named(), "--wait", "9"],
    ):
        result = w.file(w.outside / "result", "old")
        w.refuses(["--result", result, *words])
        reports(json.loads(result.read_text()), status="error")


@test
def a_refused_policy_names_no_file(w):
    victim = w.file(w.outside / "victim", "untouched")
    w.refuses(
        ["-p", w.file(w.cwd / "policy", f"result = {victim}"), "--expect-digest", "x", "true"]
    )
    equal(victim.read_text(), "untouched")


@test
def saving_destroys_neither_a_fifo_nor_the_log(w):
    os.mkfifo(w.outside / "fifo")
    w.refuses(["--result", w.outside / "fifo", "true"], "regular file")
    log = w.file(w.outside / "log", "old\n")
    equal(
        (w.host(f"sbxrun --save-output {log} true >>{log}").returncode, log.read_text()),
        (125, "old\n"),
    )


@test
def a_directory_in_the_way_of_a_saved_file_is_kept(w):
    w.file(w.scratch / "precious/data", "kept")
    w.output("-s", w.scratch, "--result", w.scratch / "result", "mv precious result")
    reports(json.loads((w.scratch / "result").read_text()), exit_code=0)
    equal([path.read_text() for path in w.scratch.glob("moved-aside-*/data")], ["kept"])


@test
def a_refusal_destroys_nothing_and_admits_an_old_result(w):
    policy = w.file(w.cwd / "policy", "timeout = 1")
    os.mkfifo(w.outside / "fifo")
    w.refuses(["-p", policy, "--result", policy, "true"], "same file")
    w.refuses(["--result", w.outside / "fifo", "-t", "soon", "true"], "left as it was")
    equal((policy.read_text(), (w.outside / "fifo").is_fifo()), ("timeout = 1", True))
    reports(json.loads(w.run(*w.named("-j"), "-m", "1G", "true").stdout), status="error")


@test
def a_saved_file_never_replaces_the_policy(w):
    policy = w.file(w.cwd / "policy", "timeout = 1m")
    for start in ([], w.named()):
        for option in ("--result", "--save-output"):
            words = [*start, option, policy, "true"]
            w.refuses(["-p", policy, *words], "same file")
            w.refuses(words, "same file", env={"SBXRUN_POLICY": policy})
            w.refuses(["-t", "soon", *words], "--timeout", env={"SBXRUN_POLICY": policy})
    equal(policy.read_text(), "timeout = 1m")


@test
def files_are_compared_and_not_their_spellings(w):
    policy = w.file(w.cwd / "ci.policy", "timeout = 1m")
    (w.cwd / "sub").mkdir()
    (w.cwd / "here").symlink_to(".")
    (w.cwd / "soft").symlink_to("ci.policy")
    (w.cwd / "dangling").symlink_to("new")
    os.link(policy, w.cwd / "hard")
    for start in ([], w.named()):
        for name in ("sub/../ci.policy", "here/ci.policy", "soft", "hard"):
            for option in ("--result", "--save-output"):
                w.refuses([*start, "-p", policy, option, name, "true"], "same file", name)
                w.refuses([*start, "-p", name, option, policy, "true"], "same file", name)
            w.refuses([*start, "-p", name, "--result", policy, "-t", "soon", "true"], "--timeout")
        for name in ("sub/../new", "here/new", "dangling"):
            w.refuses([*start, "--result", "new", "--save-output", name, "true"], "same file")
            (w.cwd / "new").unlink()
        w.output(*start, "--result", "sub/two", "--save-output", "two", "true")
    equal(policy.read_text(), "timeout = 1m")


@test
def a_named_sandboxs_saved_file_is_compared_too(w):
    policy = w.file(w.cwd / "ci.policy", "timeout = 1m")
    (w.cwd / "sub").mkdir()
    box = w.named("--result", "sub/../ci.policy")
    w.refuses([*box, "-p", policy, "true"], "same file")
    equal(policy.read_text(), "timeout = 1m")


@test
def a_crash_and_a_quiet_failure_get_a_line(w):
    for start in ([], w.named()):
        for words, said in (
            (["kill -SEGV $$"], b"sbxrun: signal SEGV\n"),
            (["--stream", "kill -KILL $$"], b"sbxrun: signal KILL\n"),
            (["kill -PIPE $$"], b""),
            (["kill -INT $$"], b""),
            (["exit 3"], b""),
            (["-q", "exit 3"], b"sbxrun: exit 3\n"),
            (["-j", "kill -SEGV $$"], b""),
        ):
            equal(w.run(*start, *words).stderr, said)


@test
def a_lifetime_that_runs_out_is_named(w):
    for first, second in (("--lifetime", "--timeout"), ("--timeout", "--lifetime")):
        done = w.run(first, "0.1", second, "1h", w.idler)
        equal(done.returncode, 124)
        contains(done.stderr.decode(), first)
        omits(done.stderr.decode(), second)


@test
def the_status_line_leaves_a_row_that_is_in_use(w):
    script = f"printf Building; exec sbxrun -s {w.scratch} 'until [ -e go ]; do sleep 0.05; done'"
    terminal = Terminal(w, "bash", "-c", script, size=(60, 24))
    # The spaces wrap, so the carriage return is on the next row.
    terminal.expect(r"^Building {60}\r\x1b\[K")
    w.file(w.scratch / "go")
    equal(terminal.finish(), 0)
    omits(terminal.screen, b" " * 60)
