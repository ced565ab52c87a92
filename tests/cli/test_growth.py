"""--disk, --output-limit and --timeout-signal."""
import os
import signal

from harness import (MIB, PYTHON, children, contains, equal, next_line, patience, process_status,
                     reports, require, test, wait_for)
from manuals import recipe
from probes import require_overlay

WRITE = "head -c 40M /dev/zero"


def capped(w, *words):
    return w.result("--disk", "32M", "-t", patience(30), "-s", w.scratch, *words)


@test
def every_writable_place_counts(w):
    for options, place in (
        ((), "file"),
        ((), "/var/tmp/file"),
        (("-w", w.outside), w.outside / "file"),
        (("-w", w.file(w.cwd / "file")), w.cwd / "file"),
        (("--home", "private"), "~/file"),
    ):
        reports(capped(w, *options, f"{WRITE} >{place}"), status="disk", exit=137, exit_code=None)
    equal(w.leftovers(), [])


@test
def an_overlay_counts(w):
    require_overlay(w)
    reports(capped(w, "--overlay", w.outside, f"{WRITE} >{w.outside}/file"), status="disk")


@test
def only_net_growth_counts(w):
    w.file(w.scratch / "before", bytes(40 * MIB))
    command = f"ln before link; truncate -s 9G sparse; {WRITE} >/tmp/memory; rm before link"
    reports(capped(w, f"{command}; {WRITE} >after"), status="exited", exit=0)


@test
def what_a_command_hides_counts(w):
    for command in (
        f"exec >gone; rm gone; {WRITE}; {w.idler}",
        f"mkdir shut; exec >shut/file; chmod 0 shut; head -c 400M /dev/zero; {w.idler}",
        f"seq 9000 | xargs touch; {w.idler}",
    ):
        reports(capped(w, command), status="disk")


@test
def what_others_write_elsewhere_does_not_count(w):
    child = w.start("--disk", "1M", "-s", w.scratch, "--stream", "echo; read", stdin=-1)
    next_line(child.stdout)
    w.file(w.outside / "file", bytes(40 * MIB))
    child.communicate(b"\n")
    equal(child.returncode, 0)


@test
def passing_the_disk_cap_ends_a_named_sandbox(w):
    box = w.named("--disk", "32M")
    reports(w.result(*box, "head -c 20M /dev/zero >/var/tmp/a"), status="exited")
    reports(w.result(*box, "head -c 20M /dev/zero >/var/tmp/b"), status="disk", exit=137)
    wait_for(lambda: w.output("--list") == "", "the sandbox's end")
    w.refuses([*w.named(name="other"), "--disk", "1M", "true"], "--start")


@test
def a_weigher_that_stops_delays_no_timeout_and_one_that_dies_is_an_error(w):
    for number, timeout, status in ((signal.SIGSTOP, 1, 124), (signal.SIGKILL, 60, 125)):
        child = w.start("--disk", "1M", "-t", patience(timeout), "--stream", f"echo; {w.idler}")
        next_line(child.stdout)
        names = {process_status(pid).get("Name"): pid for pid in children(child.pid)}
        os.kill(names["sbxrun-weigher"], number)
        equal(child.wait(), status)


@test
def the_output_limit_is_exact_and_covers_both_streams(w):
    for box in ((), w.named()):
        words = (*box, "--output-limit", "100")
        reports(w.result(*words, "head -c 100 /dev/zero"), status="exited")
        both = "head -c 60 /dev/zero; head -c 41 /dev/zero >&2"
        reports(w.result(*words, both), status="output", exit=137)
        for more in ((), ("--save-output", "all")):
            reports(w.result(*box, "--output-limit", "5M", *more, "yes"), status="output")
        equal((w.cwd / "all").stat().st_size, 5 * MIB)
        done = w.run(*words, "--stream", "yes")
        equal(done.stdout, b"y\n" * 50)
        contains(done.stderr, b"output limit of 100 exceeded", b"--output-limit")


@test
def each_time_limit_sends_the_chosen_signal(w):
    box = w.named("--timeout-signal", "usr1")
    command = "trap 'echo caught; exit' USR1; while :; do :; done"
    for option, status in (("-t", "timeout"), ("--idle-timeout", "idle"), ("--cpu-time", "cpu")):
        for words in (("--timeout-signal", "SIGUSR1"), box):
            result = w.result(*words, "--kill-after", patience(9), option, patience(0.3), command)
            reports(result, status=status, stdout="caught\n")


@test
def the_three_limits_are_policy_keys_with_clear_errors(w):
    policy = w.file(w.cwd / "policy", "disk = 1M\noutput-limit = 1k\ntimeout-signal = 3\n")
    equal(
        w.output("-p", policy, "--print-policy"),
        "version = 1\ndisk = 1048576\noutput-limit = 1024\ntimeout-signal = QUIT\n",
    )
    equal(w.output("--timeout-signal", "term", "--disk", "none", "--digest"), w.output("--digest"))
    w.refuses(["--timeout-signal", "SOON", "true"], "no such signal")
    w.refuses(["--disk", "lots", "true"], "--disk lots")


@test(heavy=True)
def recipe_for_grading(w):
    require("python3")
    w.file(w.cwd / "case.in", "2\n"), w.file(w.cwd / "case.out", "4\n")
    for source, verdict in (
        ("print(2 * int(input()))", "accepted"),
        (f"print(open('{w.cwd}/case.out').read(), end='')", "crashed"),
        ("print(5)", "wrong answer"),
        ("while True: print(4)", "output"),
        ("open('f', 'w').write('x' * (20 << 20))", "disk"),
    ):
        w.file(w.cwd / "submission/main.py", source)
        equal(w.host(recipe("grading").replace("python3", PYTHON)).stdout.decode(), verdict + "\n")
