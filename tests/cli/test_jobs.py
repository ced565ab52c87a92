"""Jobs in a named sandbox."""
import json
import random
import signal

from harness import contains, equal, next_line, patience, process_status, reports, test, wait_for


def spawn(w, box, *words):
    return w.output(*box, "--spawn", *words).strip()


def jobs(w, box, *words):
    return json.loads(w.output(*box, "--list", "-j", *words))


@test
def a_job_is_found_by_id_tag_or_pid(w):
    box = w.named()
    job = spawn(w, box, "--tag", "t", "echo $$; echo err >&2; exit 5")
    pid = int(w.result(*box, "--wait", job)["stdout"])
    for name in (job, "t", f"pid:{pid}"):
        done = w.run(*box, "--wait", name)
        equal((done.stdout, done.stderr, done.returncode), (b"%d\n" % pid, b"err\n", 5))
    reports(
        *jobs(w, box, "--all"),
        id=int(job),
        tag="t",
        pid=pid,
        command="echo $$; echo err >&2; exit 5",
        status="exited",
        exit_code=5,
    )
    equal(jobs(w, box), [])
    for verb in ("--wait", "--attach", "--kill", "--send", "--close-stdin"):
        w.refuses([*box, verb, "ghost"], "ghost")


@test
def a_running_jobs_tag_is_its_alone(w):
    box = w.named()
    spawn(w, box, "--tag", "t", "sleep 999 # \x1b[2J\n")
    w.refuses([*box, "--spawn", "--tag", "t", "true"], "--tag t")
    w.refuses([*box, "--spawn", "--tag", "12", "true"], "id")
    w.refuses([*box, "--spawn", "-C", "/absent", "true"], "/absent")
    equal(w.output(*box, "--list"), "1\tt\tpid:2\trunning\tsleep 999 # \\x1b[2J\\x0a\n")


@test
def spawn_reads_no_input_and_has_no_timeout_unless_given(w):
    box = w.named("-t", "0.1")
    equal(
        w.host("echo kept | { sbxrun --in box --spawn 'cat; sleep 0.5' >/dev/null; cat; }").stdout,
        b"kept\n",
    )
    reports(w.result(*box, "--wait", "1"), status="exited", stdout="")
    reports(
        w.result(*box, "--wait", spawn(w, box, "-t", "0.1", "sleep 999")),
        status="timeout",
        exit=124,
    )


@test
def wait_gives_what_a_run_would(w):
    box = w.named()
    words = ["-o", "300", "--keep", "tail", "--clean", r"printf '\e[1m'; seq 99999; seq 9 >&2"]
    waited, direct = w.result(*box, "--wait", spawn(w, box, *words)), w.result(*words)
    reports(
        waited, **{name: direct[name] for name in ("stdout", "stderr", "stdout_bytes", "truncated")}
    )


@test
def replay_starts_where_it_is_asked_to_and_keeps_the_streams_apart(w):
    box = w.named()
    job = spawn(w, box, "--open-stdin", "printf 01234; read; printf 56789 >&2; exit 2")
    wait_for(lambda: w.run(*box, "--attach", job, "-t", "0.05").stdout, "the first bytes")
    w.output(*box, "--close-stdin", job)
    w.run(*box, "--wait", job)
    for replay, out, err in (
        ("all", b"01234", b"56789"),
        ("none", b"", b""),
        ("last:7", b"34", b"56789"),
        ("last:1K", b"01234", b"56789"),
        ("from:8", b"", b"89"),
    ):
        done = w.run(*box, "--attach", job, "--replay", replay)
        equal((done.stdout, done.stderr, done.returncode), (out, err, 2))
    equal(
        json.loads(w.run(*box, "-j", "--attach", job, "--replay", "from:6").stdout.splitlines()[0]),
        {"event": "stderr", "offset": 6, "data": "6789"},
    )
    w.refuses([*box, "--attach", job, "--replay", "from:11"], "only 10 bytes")
    w.refuses([*box, "--attach", job, "--replay", "some"], "last:N")


@test
def a_replay_from_before_a_full_scrollback_says_so(w):
    box = w.named()
    whole = w.host("seq 400000").stdout
    for words, kept in (([], 1 << 20), (["--scrollback", "1000"], 1000)):
        job = spawn(w, box, *words, "seq 400000")
        w.run(*box, "--wait", job)
        done = w.run(*box, "--attach", job)
        assert done.stdout == whole[-kept:]
        contains(done.stderr, b"%d bytes" % (len(whole) - kept), b"--scrollback")
    first, *_, last = map(json.loads, w.run(*box, "-j", "--attach", job).stdout.splitlines())
    equal((first["offset"], last["truncated"]), (len(whole) - 1000, True))


@test
def slow_and_dead_watchers_stall_nobody(w):
    box = w.named()
    job = spawn(w, box, "--open-stdin", "echo up; read; head -c 30M /dev/zero; echo end")
    stalled, dead, healthy = watchers = [w.start(*box, "--attach", job) for _ in range(3)]
    for watcher in watchers:
        equal(next_line(watcher.stdout), b"up\n")
    dead.kill()
    w.output(*box, "--send", job, input=b"\n")
    assert healthy.communicate()[0].endswith(b"end\n")
    reports(w.result(*box, "--wait", job), exit=0, stdout_bytes=(30 << 20) + 7)
    out, err = stalled.communicate()
    assert out.endswith(b"end\n") and b"scrollback" in err


@test
def a_slow_owner_loses_nothing(w):
    w.named()
    equal(
        w.host("sbxrun --in box --stream 'seq 900000' | { sleep 0.5; cksum; }").stdout,
        w.host("seq 900000 | cksum").stdout,
    )
    equal(
        w.host("sbxrun --in box -o none yes | head -n 1; echo ${PIPESTATUS[0]}").stdout, b"y\n141\n"
    )


@test
def leaving_or_timing_out_ends_only_the_watching(w):
    box = w.named()
    job = spawn(w, box, f"echo up; {w.idler}")
    watcher = w.start(*box, "--attach", job)
    next_line(watcher.stdout)
    watcher.send_signal(signal.SIGINT)
    equal(watcher.wait(), -signal.SIGINT)
    for verb in ("--wait", "--attach"):
        done = w.run(*box, verb, job, "-t", "0.1")
        equal(done.returncode, 124)
        contains(done.stderr, b"still running")
    equal(jobs(w, box)[0]["status"], "running")


@test
def kill_reaches_every_process_with_any_spelling_of_the_signal(w):
    box = w.named()
    for words, name in (
        ([], "KILL"),
        (["--signal", "term"], "TERM"),
        (["--signal", "SIGUSR1"], "USR1"),
        (["--signal", "1"], "HUP"),
    ):
        job = spawn(w, box, f"(setsid {w.idler} &); exec {w.idler}")
        wait_for(lambda: len(w.idlers()) == 2, "the job")
        w.output(*box, "--kill", job, *words)
        reports(w.result(*box, "--wait", job), status="signaled", signal=name)
        wait_for(lambda: not w.idlers(), "its processes to end")
    w.refuses([*box, "--kill", job, "--signal", "NAP"], "NAP")


@test
def retries_deliver_input_exactly_once(w):
    box = w.named()
    noise = random.Random(5).randbytes(900_000)
    job = spawn(w, box, "--open-stdin", f"cmp - {w.file(w.outside / 'noise', noise)}")
    for start, end in ((0, 300_000), (0, 300_000), (100_000, 700_000), (5, 9)):
        w.output(*box, "--send", job, "--at", start, input=noise[start:end])
    w.refuses([*box, "--send", job, "--at", 700_001], "gap", "700000", input=b"x")
    w.output(*box, "--send", job, input=noise[700_000:])
    w.output(*box, "--close-stdin", job)
    reports(w.result(*box, "--wait", job), exit=0)
    w.output(*box, "--send", job, "--at", 0, input=noise)
    w.refuses([*box, "--send", job], "has ended", input=b"late")


@test
def sending_to_a_job_that_will_not_read_ends(w):
    box = w.named()
    w.refuses([*box, "--send", spawn(w, box, "sleep 999")], "--open-stdin", input=b"x")
    w.refuses(
        [*box, "-t", "0.3", "--send", spawn(w, box, "--open-stdin", "sleep 999")],
        "not reading",
        input=bytes(5 << 20),
    )


@test
def a_terminal_job_takes_keys_and_a_new_size(w):
    box = w.named()
    job = spawn(w, box, "--pty", 'read word; echo "<$word $(stty size)>"; cat')
    w.output(*box, "--resize", job, "--pty-size", "111x33")
    w.output(*box, "--send", job, input=b"typed\r")
    w.output(*box, "--close-stdin", job)
    contains(w.result(*box, "--wait", job)["stdout"], "<typed 33 111>")
    w.refuses([*box, "--resize", spawn(w, box, "sleep 999"), "--pty-size", "9x9"], "--pty")


@test(heavy=True)
def only_the_last_ended_jobs_are_kept(w):
    box = w.named()
    spawn(w, box, "--tag", "old", "sleep 999")
    w.host("for n in {1..270}; do sbxrun --in box true :; done", check=True)
    equal([job["id"] for job in jobs(w, box, "--all")], [1, *range(16, 272)])


@test(heavy=True, once=True)
def live_jobs_have_a_limit(w):
    box = w.named()
    w.host("for n in {1..512}; do sbxrun --in box --spawn sleep 999; done", check=True)
    w.refuses([*box, "true"], "512 jobs")


@test
def many_jobs_at_once_lose_no_byte(w):
    box = w.named()
    runs = [w.start(*box, "-o", "none", "-t", patience(60), f"seq {n} 30000") for n in range(20)]
    for n, run in enumerate(runs):
        assert run.communicate()[0].split() == [b"%d" % each for each in range(n, 30001)]


@test
def a_job_that_cannot_run_gets_no_id(w):
    box = w.named()
    for more in ([], ["--pty"]):
        done = w.run(*box, "--spawn", *more, "absent", "program")
        equal((done.returncode, done.stdout), (127, b""))
        contains(done.stderr, b"absent: not found")


@test
def waiting_refuses_what_only_spawn_can_do(w):
    box = w.named()
    w.output(*box, "--spawn", "seq 9999")
    w.refuses([*box, "--wait", 1, "--normalize"], "--spawn")
    w.refuses([*box, "--wait", 1, "--idle-timeout", 1], "--idle-timeout")
    contains(w.run(*box, "--wait", 1, "-o", "none").stderr, b"give --spawn a larger --max-output")


@test
def a_stopped_job_is_not_idle(w):
    box = w.named()
    w.output(
        *box,
        "--spawn",
        "--idle-timeout",
        patience(1),
        "until [ -e /tmp/go ]; do echo; sleep 0.05; done",
    )
    w.output(*box, "--kill", 1, "--signal", "STOP")
    reports(w.result(*box, "--wait", 1, "-t", patience(1.5)), status="timeout")
    w.output(*box, "touch /tmp/go")
    w.output(*box, "--kill", 1, "--signal", "CONT")
    reports(w.result(*box, "--wait", 1), exit_code=0)


@test(once=True, heavy=True)
def a_sandbox_full_of_leftovers_names_them(w):
    box = w.named()
    # Output that is closed is not waited for.
    fill = "for n in {1..512}; do sbxrun --in box 'exec >&- 2>&-; sleep 999 &' || exit; done"
    w.host(fill, check=True)
    equal(jobs(w, box), [])
    w.refuses([*box, "true"], "512 have ended but left processes", "such as 512, ", "--kill")
    w.output(*box, "--kill", 512)
    wait_for(lambda: w.run(*box, "true").returncode == 0, "room")


@test(once=True)
def ended_commands_share_their_scrollback_and_spawned_jobs_do_not(w):
    w.require_plain_build()
    box, flood = w.named(), "yes | head -c 2M"
    spawned = spawn(w, box, flood)
    w.output(*box, "--wait", spawned)
    for _ in range(80):
        w.output(*box, flood)
    supervisor = json.loads(w.output("--list", "-j"))[0]["pid"]
    assert int(process_status(supervisor)["VmRSS"].split()[0]) < 40 << 10
    for job in (spawned, 81):
        equal(len(w.output(*box, "--attach", job)), 1 << 20)
    equal(w.output(*box, "--attach", 2), "")
    contains(w.output(*box, "--wait", 2), "y\ny\n")


@test
def the_timeout_of_start_is_in_a_jobs_digest_but_does_not_bind_it(w):
    box = w.named("-t", "0.05")
    digest = w.output(*box, "--digest").strip()
    for own, status in (([], "exited"), (["-t", "0.05"], "timeout")):
        job = spawn(w, box, *own, f"sleep {patience(0.5)}")
        reports(w.result(*box, "--wait", job), status=status, policy_digest=digest)
