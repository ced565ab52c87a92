"""--stream, --pty and --interactive."""
import base64
import json
import os
import re
import signal

from harness import (
    contains,
    equal,
    next_line,
    omits,
    patience,
    process_status,
    reports,
    test,
    wait_for,
)
from terminal import Terminal


def events(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def payload(event):
    return event["data"].encode() if "data" in event else base64.b64decode(event["data_base64"])


@test
def events_come_live_with_offsets_over_both_streams(w):
    child = w.start(
        "--stream",
        "-j",
        r"printf 'ab\xe2'; read; printf '\x82\xac'; read; printf '\xff' >&2; exit 4",
        stdin=-1,
    )
    equal(json.loads(next_line(child.stdout)), {"event": "stdout", "offset": 0, "data": "ab"})
    os.write(child.stdin.fileno(), b"\n")
    equal(json.loads(next_line(child.stdout)), {"event": "stdout", "offset": 2, "data": "€"})
    raw, last = map(json.loads, child.communicate(b"\n")[0].splitlines())
    equal(raw, {"event": "stderr", "offset": 5, "data_base64": "/w=="})
    reports(last, event="exit", exit_code=4, stdout_bytes=5, stderr_bytes=1, truncated=False)


@test
def a_stream_has_no_cap_and_loses_nothing_to_a_slow_reader(w):
    run = f"sbxrun --stream -j --idle-timeout {patience(1)} 'seq 400000'"
    done = w.host(f"{run} | {{ sleep {patience(1.5)}; cat; }}")
    *parts, last = events(done)
    equal((b"".join(map(payload, parts)), last["status"]), (w.host("seq 400000").stdout, "exited"))


@test
def a_stalled_reader_holds_the_command_back(w):
    child = w.start("--stream", f"exec -a {w.token} yes")
    command = wait_for(w.idlers, "the command")[0]

    def written():
        return int(re.search(r"wchar: (\d+)", open(f"/proc/{command}/io").read())[1])

    counts = [0]
    wait_for(
        lambda: counts.append(written()) or counts[-20:] == [counts[-1]] * 20,
        "the command to block",
    )
    assert counts[-1] < 4 << 20 and process_status(child.pid), counts[-1]


@test
def under_a_cap_the_head_is_live_and_the_tail_follows(w):
    child = w.start("--stream", "-o", "400", "echo first; read; seq 9999", stdin=-1)
    equal(next_line(child.stdout), b"first\n")
    text = b"first\n" + child.communicate(b"\n")[0]
    assert 300 < len(text) <= 400 and re.fullmatch(
        rb"first\n1\n2\n.*omitted \.\.\.\]\n.*9999\n", text, re.S
    ), text

    whole = w.host("seq 9999").stdout
    *parts, last = events(w.run("--stream", "-j", "-o", "400", "seq 9999"))
    for part in parts:
        assert "omitted" in part or whole[part["offset"] :].startswith(payload(part)), part
    equal(
        (sum(part.get("omitted", len(payload(part))) for part in parts), last["truncated"]),
        (len(whole), True),
    )


@test
def a_failure_is_the_last_event_too(w):
    for words in (["--bogus"], ["-w", w.outside / "absent"]):
        reports(*events(w.run("--stream", "-j", *words, "true")), event="exit", status="error")


@test
def a_pty_is_the_commands_own_terminal(w):
    reports(
        w.result("--pty", "stty size </dev/tty; echo err >&2; test -t 0"),
        stdout="24 80\r\nerr\r\n",
        stderr="",
        exit=0,
    )
    equal(
        events(w.run("--pty", "--pty-size", "9x7", "--stream", "-j", 'printf %s "$(stty size)"'))[
            0
        ],
        {"event": "pty", "offset": 0, "data": "7 9"},
    )
    equal(
        w.result("--pty", "-o", "none", "seq 20000")["stdout"].split(),
        [str(n) for n in range(1, 20001)],
    )


@test
def a_ptys_input_arrives_and_ends(w):
    contains(
        w.output("--pty", "tr a-z A-Z; cat; cat", input=b"line\nunfinished"), "LINE", "UNFINISHED"
    )
    reports(w.result("--pty", "-t", patience(20), "cat"), status="exited", stdout="")


@test
def an_interactive_shell_has_job_control_and_follows_the_window(w):
    terminal = Terminal(w, w.binary, "-i", size=(100, 30))
    terminal.prompt()
    terminal.type(f"stty size; {w.idler}\r")
    terminal.expect("30 100")
    command = wait_for(w.idlers, "the job")[0]
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\r")
    wait_for(lambda: process_status(command)["State"][0] == "S", "the job to go on")
    terminal.type("\x03")
    wait_for(lambda: not w.idlers(), "the job to end")
    terminal.resize(120, 40)
    terminal.type("until [ \"$(stty size)\" = '40 120' ]; do :; done; printf '\\e[2J'; exit 3\r")
    terminal.expect("\x1b\\[2J")
    equal((terminal.finish(), terminal.modes()), (3, terminal.first_modes))
    omits(terminal.screen, b"sbxrun: ")


@test
def the_terminal_is_restored_however_the_run_ends(w):
    for number in (None, signal.SIGTERM, signal.SIGKILL):
        terminal = Terminal(
            w,
            "sh",
            "-c",
            f'sbxrun -i -t {patience(60) if number else patience(1.5)} "$0"; exec sleep 99',
            w.idler,
        )
        wait_for(lambda: w.idlers() and terminal.modes() != terminal.first_modes, "raw mode")
        if number:
            os.kill(int(w.host(["pgrep", "-P", terminal.child.pid]).stdout), number)
        wait_for(
            lambda: terminal.modes() == terminal.first_modes and not w.idlers(), "the old modes"
        )


@test
def an_interactive_command_never_holds_the_callers_terminal(w):
    terminal = Terminal(w, w.binary, "-i", "stat -L -c '<%d>' /dev/stdin /dev/stdout")
    equal(terminal.finish(), 0)
    equal(terminal.screen.count(b"<"), 2)
    omits(terminal.screen, b"<%d>" % os.fstat(terminal.slave).st_dev)
