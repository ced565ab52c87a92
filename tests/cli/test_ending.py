"""How a command ends, and what is left afterwards."""
import json
import os
import resource
import signal
import time

from harness import (
    adopt_orphans,
    children,
    contains,
    equal,
    next_line,
    patience,
    process_status,
    reports,
    test,
    wait_for,
)


@test
def every_ending_has_its_own_result(w):
    for code in (0, 1, 124, 125, 137, 255):
        reports(
            w.result(f"exit {code}"),
            status="exited",
            exit_code=code,
            signal=None,
            timed_out=False,
            error=None,
            exit=code,
        )
    for name in ("KILL", "TERM", "SEGV", "RTMIN+3"):
        number = signal.SIGRTMIN + 3 if "+" in name else signal.Signals["SIG" + name]
        reports(
            w.result(f"kill -{name} $$"),
            status="signaled",
            exit_code=None,
            signal=name,
            exit=128 + number,
        )


@test
def a_failure_of_bwrap_is_not_the_commands(w):
    broken = w.file(w.outside / "bwrap", "#!/bin/sh\necho 'bwrap: bad mount' >&2\nexit 1\n", 0o755)
    result = w.result("true", env={"SBXRUN_BWRAP": broken})
    reports(result, status="error", exit_code=None, stderr="", exit=125)
    contains(result["error"], "bad mount")
    reports(w.result("true", env={"SBXRUN_BWRAP": "/bin/true"}), status="error", exit=125)
    equal(w.leftovers(), [])


@test
def a_bwrap_that_hangs_can_be_cancelled(w):
    stuck = w.file(w.outside / "bwrap", f"#!/bin/sh\n{w.idler} &\nwait\n", 0o755)
    child = w.start("-j", "true", env={"SBXRUN_BWRAP": stuck})
    wait_for(w.idlers, "the false bwrap")
    child.terminate()
    reports(json.loads(child.communicate()[0]), status="cancelled")
    equal((w.idlers(), w.leftovers()), ([], []))


@test
def timeout_sends_term_to_every_process_and_keeps_output(w):
    script = (
        "(trap 'echo child; exit' TERM; sleep 999 & wait) & trap 'wait $!; echo parent; "
        "exit 0' TERM; echo up; wait"
    )
    reports(
        w.result("-t", patience(1), "--kill-after", patience(20), script),
        status="timeout",
        timed_out=True,
        exit_code=None,
        stdout="up\nchild\nparent\n",
        exit=124,
    )


@test
def kill_follows_the_grace(w):
    done = w.run(
        "-t", patience(0.5), "--kill-after", "0.2", f"trap '' TERM; setsid {w.idler} & {w.idler}"
    )
    equal((done.returncode, w.idlers()), (124, []))
    contains(done.stderr, b"sbxrun: timed out", b"--timeout")
    reports(
        w.result(
            "-t", patience(0.5), "--kill-after", "0", "trap 'echo term' TERM; sleep 999 & wait"
        ),
        status="timeout",
        stdout="",
    )


@test
def a_stopped_command_still_handles_term(w):
    reports(
        w.result(
            "-t",
            patience(1),
            "--kill-after",
            patience(20),
            "trap 'echo bye; exit' TERM; kill -STOP $$",
        ),
        status="timeout",
        stdout="bye\n",
    )


@test
def a_daemon_neither_holds_the_run_nor_survives(w):
    reports(
        w.result("-t", patience(50), f"setsid {w.idler} & echo hi"), status="exited", stdout="hi\n"
    )
    reports(w.result("yes >&2 & echo hi"), status="exited", stdout="hi\n")
    equal(w.idlers(), [])


@test
def leftovers_may_finish_writing(w):
    # On an emulated machine, cat could take longer to start than leftovers are given.
    started = "until grep -qx cat /proc/$!/comm; do :; done" if patience(1) > 1 else ":"
    for _ in range(10):
        equal(w.output(f"exec > >(exec cat); {started}; echo last"), "last\n")


@test
def leftovers_lose_nothing_to_a_slow_reader(w):
    done = w.host("sbxrun -o none 'exec > >(cat); head -c 280000 /dev/zero' | { sleep 1; wc -c; }")
    equal(done.stdout, b"280000\n")


@test
def each_cancelling_signal_reaches_the_command_and_ends_sbxrun(w):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        name = number.name[3:]
        child = w.start(
            "-j",
            "--kill-after",
            patience(20),
            f"trap 'echo {name}; kill -KILL $!; exit' {name}; {w.idler} & wait",
        )
        wait_for(w.idlers, "the command")
        child.send_signal(number)
        reports(
            json.loads(child.communicate()[0]),
            status="cancelled",
            exit_code=None,
            stdout=name + "\n",
        )
        equal((child.returncode, w.idlers(), w.leftovers()), (-number, [], []))


@test
def an_ignored_signal_stays_ignored(w):
    child = w.start(
        "-o",
        "none",
        "echo up; cat",
        stdin=-1,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    next_line(child.stdout)
    child.send_signal(signal.SIGHUP)
    equal((child.communicate(b"alive")[0], child.returncode), (b"alive", 0))


@test
def cancelling_works_while_nobody_reads(w):
    child = w.start("-o", "none", f"{w.idler} & yes")
    wait_for(w.idlers, "the command")
    child.terminate()
    equal(child.wait(), -signal.SIGTERM)


@test
def being_killed_at_any_moment_leaves_nothing(w):
    adopt_orphans()
    began = time.monotonic()
    w.output("true")
    span = time.monotonic() - began
    for step in range(30):
        child = w.start("-m", "200M", "--allow-host", "a.invalid", w.idler)
        time.sleep(span * step / 24)
        child.kill()
        child.wait()
    wait_for(lambda: not children() and not w.idlers(), "every process to end")
    w.output("true")
    equal(w.leftovers(), [])


@test
def no_zombie_is_left_to_a_subreaper(w):
    adopt_orphans()
    w.output("--allow-host", "a.invalid", "sleep 99 >&- 2>&- &")
    w.run("-t", "0.01", "sleep 99")
    w.run("-w", w.outside / "absent", "true")
    equal(children(zombies=True), [])


@test
def a_sandbox_killed_from_outside_is_an_error(w):
    child = w.start("-j", w.idler)
    init = int(process_status(wait_for(w.idlers, "the command")[0])["PPid"])
    os.kill(init, signal.SIGKILL)
    reports(json.loads(child.communicate()[0]), status="error", exit_code=None)
    equal((child.returncode, w.leftovers()), (125, []))


@test
def a_stopped_init_cannot_keep_the_run_alive(w):
    child = w.start("-j", "-t", patience(2), "--kill-after", "0", w.idler)
    os.kill(int(process_status(wait_for(w.idlers, "the command")[0])["PPid"]), signal.SIGSTOP)
    reports(json.loads(child.communicate()[0]), status="timeout")
    equal(w.idlers(), [])


@test
def suspending_stops_the_sandbox_and_continuing_resumes_it(w):
    child = w.start(w.idler, process_group=0)
    command = wait_for(w.idlers, "the command")[0]
    child.send_signal(signal.SIGTSTP)
    wait_for(
        lambda: process_status(command)["State"][0] == process_status(child.pid)["State"][0] == "T",
        "both to stop",
    )
    child.send_signal(signal.SIGCONT)
    wait_for(lambda: process_status(command)["State"][0] == "S", "the command to go on")


@test
def the_timeout_runs_on_while_suspended(w):
    child = w.start("-t", patience(2), w.idler, process_group=0)
    wait_for(w.idlers, "the command")
    child.send_signal(signal.SIGTSTP)
    equal((child.wait(), w.idlers()), (124, []))


@test
def too_few_descriptors_give_an_error_or_a_whole_run(w):
    w.require_plain_build()
    endings = set()
    for limit in range(5, 40, 2):
        result = w.result(
            "-m",
            "100M",
            "echo ran",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
        )
        endings.add((result["status"], result["stdout"], result["exit"]))
    equal((endings, w.leftovers()), ({("error", "", 125), ("exited", "ran\n", 0)}, []))


@test
def many_runs_at_once_keep_apart(w):
    runs = [
        w.start(f"echo {number} >/tmp/n; cp /tmp/n /var/tmp/n; cat /var/tmp/n")
        for number in range(24)
    ]
    equal([int(run.communicate()[0]) for run in runs], list(range(24)))
    equal(w.leftovers(), [])
