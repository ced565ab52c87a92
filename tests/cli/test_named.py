"""Named sandboxes."""
import json
import os
import shutil
import signal
import socket
import struct
import time

import probes
import servers
from harness import ENFORCERS, PYTHON, contains, equal, next_line, patience, process_status
from harness import Skip, reports, require, test, wait_for
from terminal import Terminal


def running(w):
    return json.loads(w.output("--list", "-j"))


@test
def files_and_servers_persist_but_shell_state_does_not(w):
    box = w.named()
    w.output(*box, f"echo a >/tmp/f; echo b >/var/tmp/f; export V=1; cd /; setsid {w.idler} &")
    wait_for(w.idlers, "the server")
    equal(w.run(*box, "set -e; false; echo no").returncode, 1)
    reports(
        w.result(
            *box, "cat /tmp/f /var/tmp/f -; echo ${V-unset} $PWD; kill -SEGV $$", input=b"c\n"
        ),
        stdout=f"a\nb\nc\nunset {w.cwd}\n",
        signal="SEGV",
        exit=139,
    )
    equal((len(w.idlers()), w.output("--list").split("\t")[0]), (1, "box"))
    w.output("--stop", "box")
    equal((w.idlers(), w.leftovers(), running(w), os.listdir(w.root / "state")), ([], [], [], []))
    w.output("--stop", "box")


@test
def what_start_was_given_is_each_commands_default(w):
    box = w.named(
        "-s", w.scratch, "-e", "A=start", "-e", "TOKEN", "-o", "60", "-j", env={"TOKEN": "kept"}
    )
    reports(json.loads(w.output(*box, "echo $A $TOKEN $PWD >seen; seq 99")), truncated=True)
    equal((w.scratch / "seen").read_text(), f"start kept {w.scratch}\n")
    equal(w.output(*box, "-f", "plain", "-e", "A=own", "-C", "/usr", "echo $A $PWD"), "own /usr\n")


@test
def options_that_would_change_the_sandbox_are_refused(w):
    box = w.named("-m", "200M")
    for words in (
        ["--net"],
        ["-m", "1G"],
        ["-w", w.outside],
        ["--hide", w.outside],
        ["--procs", "9"],
        ["--allow-host", "a.invalid"],
        ["--permit", "perf"],
    ):
        w.refuses([*box, *words, "true"], "--start")
    w.output(*box, "-m", "200M", "true")


@test
def unknown_names_and_unsafe_state_are_refused(w):
    w.refuses(["--in", "ghost", "true"], "ghost", "--start")
    for name in ("../up", ".dot", "a b", "x" * 65):
        w.refuses(["--start", name], "letters")
    w.refuses(["--start", "box", "-w", w.outside / "absent"], "absent")
    equal((running(w), w.leftovers()), ([], []))
    (w.root / "state").chmod(0o755)
    (w.root / "link").symlink_to(w.outside)
    for state in (w.root / "state", w.root / "link", "/usr"):
        for words in (["--start", "box"], ["--list"], ["--stop", "box"], ["--in", "box", "true"]):
            w.refuses(words, "0700", env={"SBXRUN_STATE_DIR": state})
    w.output("true")


@test
def start_holds_none_of_the_callers_descriptors(w):
    w.callback(w.run, "--stop", "box")
    equal(w.host("x=$(sbxrun --start box --allow-grants 3>&1 2>&1); echo done$x").stdout, b"done\n")


@test
def of_many_starts_at_once_one_wins(w):
    w.callback(w.run, "--stop", "box")
    starts = [w.start("--start", "box") for _ in range(6)]
    endings = sorted((start.communicate()[1], start.returncode) for start in starts)
    equal([code for _, code in endings], [0] + [125] * 5)
    contains(endings[1][0], b"running already")


@test
def a_crash_is_cleared_by_the_next_call(w):
    box = w.named()
    child = w.start(*box, "-j", f"touch /var/tmp/f; {w.idler}")
    wait_for(w.idlers, "the job")
    os.kill(running(w)[0]["pid"], signal.SIGKILL)
    reports(json.loads(child.communicate()[0]), status="error")
    wait_for(lambda: not w.idlers(), "the sandbox to die")
    equal(
        (
            json.loads(w.output("--list", "-j", env={"TMPDIR": w.outside})),
            w.leftovers(),
            os.listdir(w.root / "state"),
        ),
        ([], [], []),
    )
    w.named()


@test
def another_versions_sandbox_is_told_apart_and_can_be_stopped(w):
    (w.root / "state").mkdir(0o700)
    welcome = struct.pack("=IHHQ", 12, 0, 0, 77) + b"more"
    source = f"""import socket
s = socket.socket(socket.AF_UNIX); s.bind('{w.root}/state/old.sock'); s.listen(); print(flush=True)
held = []
while True:
    held.append(s.accept()[0])
    try: held[-1].send({welcome})
    except OSError: pass"""
    old = w.start("-c", source, program=PYTHON)
    next_line(old.stdout)
    w.refuses(["--in", "old", "true"], "another version", "--stop old")
    equal(running(w), [{"name": "old"}])
    w.output("--stop", "old")
    equal((old.wait(), running(w)), (-signal.SIGTERM, []))


@test
def stop_is_certain_and_tells_running_commands(w):
    box = w.named()
    w.output(*box, f"trap '' TERM; {w.idler} &")
    child = w.start(*box, "-j", f"trap '' TERM; {w.idler}")
    wait_for(lambda: len(w.idlers()) == 2, "both")
    os.kill(running(w)[0]["pid"], signal.SIGSTOP)
    w.output("--stop", "box")
    equal((w.idlers(), w.leftovers()), ([], []))
    result = json.loads(child.communicate()[0])
    reports(result, status="cancelled")
    contains(result["error"], "stopped")


@test
def the_lifetime_ends_it(w):
    box = w.named("--lifetime", patience(1.5))
    contains(w.result(*box, w.idler)["error"], "--lifetime")
    equal((running(w), w.idlers(), w.leftovers()), ([], [], []))


@test
def a_command_takes_its_own_descendants_and_no_others(w):
    box = w.named()
    w.output(*box, f"{w.idler} &")
    server = wait_for(w.idlers, "the server")
    evasive = f"ulimit -Sx 1; trap '' TERM; (setsid env -i {w.idler} &); {w.idler}"
    reports(w.result(*box, "-t", patience(0.5), "--kill-after", "0.1", evasive), status="timeout")
    equal(w.idlers(), server)
    for number in (signal.SIGKILL, signal.SIGTERM):
        child = w.start(*box, evasive)
        wait_for(lambda: len(w.idlers()) == 3, "the job")
        child.send_signal(number)
        equal(child.wait(), -number)
        wait_for(lambda: w.idlers() == server, "the job to end")


@test
def leftovers_may_write_on(w):
    box = w.named()
    w.output(
        *box, "mkfifo /tmp/go /tmp/done; (read </tmp/go; seq 200000 && echo alive >/tmp/done) &"
    )
    equal(w.output(*box, "echo >/tmp/go; cat /tmp/done"), "alive\n")


@test
def each_job_has_its_own_cpu_time(w):
    box = w.named()
    w.output(*box, "--spawn", "yes >/dev/null")
    reports(w.result(*box, "--cpu-time", patience(0.2), f"sleep {patience(0.6)}"), status="exited")
    reports(w.result(*box, "--cpu-time", "0.2", "yes >/dev/null"), status="cpu")


@test
def past_the_memory_cap_the_largest_job_goes(w):
    for enforcer in ENFORCERS:
        box = w.named("-m", "120M", "--memory-enforcer", enforcer, name=enforcer)
        w.output(
            *box,
            "--spawn",
            "--tag",
            "single",
            w.python("import time\nb = b'x' * (35 << 20)\nopen('/tmp/up', 'w')\ntime.sleep(999)"),
        )
        reports(
            w.result(
                *box,
                f"until [ -e /tmp/up ]; do sleep 0.05; done; for n in {{1..8}}; "
                f"do {w.hog(15)} & sleep {patience(0.1)}; done; wait",
            ),
            status="memory",
            exit=137,
        )
        equal([job["tag"] for job in json.loads(w.output(*box, "--list", "-j"))], ["single"])
        w.output(*box, "true")


@test
def files_past_the_cap_end_the_sandbox(w):
    for enforcer in ENFORCERS:
        box = w.named("-m", "48M", "--memory-enforcer", enforcer)
        reports(w.result(*box, "head -c 200M /dev/zero >/tmp/f"), status="memory")
        equal(running(w), [])


@test
def no_sandbox_can_drive_a_named_one(w):
    box = w.named("--allow-grants")
    digest = w.output(*box, "--digest").strip()
    opened = ["-r", w.root / "state", "-w", w.root / "state/box.sock"]
    for outer in (box, ["-w", w.root], opened):
        script = (
            "sbxrun --in box 'touch /tmp/driven'; "
            f"sbxrun --in box --grant a.invalid --expect-digest {digest}; sbxrun --stop box; "
            "echo tried"
        )
        equal(w.output(*outer, "-e", "SBXRUN_STATE_DIR", script), "tried\n")
    equal((w.output(*box, "ls /tmp"), w.output(*box, "--digest").strip()), ("", digest))


@test
def junk_on_the_control_socket_harms_nobody(w):
    box = w.named()
    for junk in (
        b"\xff" * 64,
        struct.pack("=IHH", 3, 9, 0) + b"abc",
        struct.pack("=IHH", 0, 9, 5),
        b"\x10",
    ):
        connection = w.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(str(w.root / "state/box.sock"))
        connection.sendall(junk)
    equal(w.output(*box, "echo alive"), "alive\n")


@test
def a_grant_needs_consent_and_the_current_digest(w):
    host = f"localhost:{servers.tcp(lambda _: None).port}"
    knock = f"exec 3<>/dev/tcp/{host.replace('localhost:', '127.0.0.1/')}"
    shut, box = w.named(name="shut"), w.named("--allow-grants")
    w.refuses(
        [*shut, "--grant", host, "--expect-digest", w.output(*shut, "--digest").strip()],
        "--allow-grants",
    )
    w.refuses([*box, "--grant", host], "--expect-digest")
    old = w.output(*box, "--digest").strip()
    w.refuses([*box, "--grant", "not a host", "--expect-digest", old], "not a host")
    reports(w.result(*box, knock), exit=1, policy_digest=old)
    new = w.output(*box, "--grant", host, "--expect-digest", old).strip()
    reports(w.result(*box, "--expect-digest", new, knock), exit=0, policy_digest=new)
    equal(
        w.output(
            "--allow-grants", "--lifetime", patience(300), "--allow-host", host, "--digest"
        ).strip(),
        new,
    )
    w.refuses([*box, "--grant", "a.invalid", "--expect-digest", old], new)


@test
def a_policy_that_the_sandbox_could_rewrite_is_refused(w):
    first, second = (w.file(w.scratch / name, "timeout = 1m") for name in ("first", "second"))
    box = w.named("-s", w.scratch, "-p", first)
    contains(w.result(*box, "-p", first, "echo >first")["stderr"], "Read-only")
    w.refuses([*box, "-p", second, "true"], "can write to it", "--start")
    w.output(*box, "-p", w.file(w.outside / "third"), "true")


@test
def jobs_count_against_the_limit_on_processes(w):
    box = w.named("--procs", 3)
    for _ in range(5):
        w.run(*box, "--spawn", "sleep", 999)
    wait_for(lambda: len(json.loads(w.output(*box, "--list", "-j"))) == 3, "three jobs")


@test
def a_shell_is_not_held_to_the_sandboxs_output_settings(w):
    terminal = Terminal(w, w.binary, *w.named("-o", 10, "-q"), "-i", "seq 99; read")
    terminal.expect("99")
    terminal.type("\n")
    equal(terminal.finish(), 0)


@test
def settings_are_laid_over_each_other_as_in_one_call(w):
    cases = (
        (["-o", "4000"], ["--stream"], 4000),
        (["--stream"], ["--no-stream"], 4000),
        (["--stream"], [], 100000),
        (["--no-clean", "--normalize"], ["--no-normalize"], 4000),
    )
    for number, (first, then, cap) in enumerate(cases):
        box = w.named(*first, name=f"box{number}")
        alone = ["--lifetime", patience(300), *first, *then]
        equal(w.output(*box, *then, "--print-policy"), w.output(*alone, "--print-policy"))
        assert cap / 2 < len(w.output(*box, *then, "yes | head -c 100000")) <= cap


@test
def it_survives_the_cleaner_of_old_files(w):
    require("systemd-tmpfiles")
    box = w.named()
    w.output(*box, "echo kept >/var/tmp/f")
    litter = [w.file(w.root / "state/litter"), w.file(w.tmp / "litter")]
    rules = w.file(w.outside / "age.conf", f"e {w.root}/state - - - 0\ne {w.tmp} - - - 0\n")
    w.host(["systemd-tmpfiles", "--clean", rules], check=True)
    equal([file.exists() for file in litter], [False, False])
    equal(w.output(*box, "cat /var/tmp/f"), "kept\n")


@test
def one_that_loses_its_socket_ends(w):
    state = w.root / "state"
    for lose in ((state / "box.sock").unlink, lambda: state.rename(w.root / "moved")):
        child = w.start(*w.named(), "-j", w.idler)
        wait_for(w.idlers, "the job")
        lose()
        contains(json.loads(child.communicate()[0])["error"], "socket", "removed")
        equal((w.idlers(), w.leftovers(), list(w.root.glob("*/box.*"))), ([], [], []))


def freeze_supervisor(w):
    pid = running(w)[0]["pid"]
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: process_status(pid)["State"][0] == "T", "it to freeze")
    return pid


def pass_the_cap_unseen(w, bystander, rest):
    """The kernel kills a process, and its memory is gone before the supervisor can look."""
    if not probes.cgroup_for("memory"):
        raise Skip("this user may make no memory cgroup")
    box = w.named("-m", "96M", "-w", w.outside)
    w.output(*box, "--spawn", "--tag", "bystander", bystander)
    wait_for(w.idlers, "the bystander")
    script = "touch ready; until [ -e go ]; do sleep .02; done; tail /dev/zero; touch killed; "
    child = w.start(*box, "-j", f"cd {w.outside}; {script}{rest}")
    wait_for((w.outside / "ready").exists, "the job")
    supervisor = freeze_supervisor(w)
    (w.outside / "go").touch()
    wait_for((w.outside / "killed").exists, "the kernel's kill")
    time.sleep(patience(0.2))  # for the init to reap a job that ends there
    os.kill(supervisor, signal.SIGCONT)
    w.output(*box, f"touch {w.outside}/seen")
    reports(json.loads(child.communicate()[0]), status="memory")
    equal([job["tag"] for job in json.loads(w.output(*box, "--list", "-j"))], ["bystander"])


@test
def a_small_job_is_not_blamed_for_memory_that_is_gone(w):
    small = f"{w.idler} & {w.hog(2)}"
    pass_the_cap_unseen(w, small, "until [ -e seen ]; do sleep .02; done")


@test
def a_large_job_is_not_blamed_for_a_larger_one_that_has_ended(w):
    large = w.python(f"import os\nheld = b'x' * (20 << 20)\nos.system({w.idler!r})")
    pass_the_cap_unseen(w, large, "true")


@test
def stop_finds_one_without_its_files_and_no_other(w):
    elsewhere = {"SBXRUN_STATE_DIR": w.root / "elsewhere", "TMPDIR": w.outside}
    w.callback(w.run, "--stop", "box", env=elsewhere)
    w.named(env=elsewhere)
    w.output(*w.named(), "--spawn", w.idler)
    wait_for(w.idlers, "the job")
    freeze_supervisor(w)
    shutil.rmtree(w.root / "state")
    w.output("--stop", "box")
    equal((w.idlers(), w.leftovers()), ([], []))
    w.output("--in", "box", "true", env=elsewhere)


@test
def its_end_leaves_a_successor_alone(w):
    w.named()
    first = freeze_supervisor(w)
    (w.root / "state/box.sock").unlink()
    box = w.named()
    os.kill(first, signal.SIGCONT)
    wait_for(lambda: process_status(first).get("State", "Z")[0] == "Z", "the first to end")
    equal(sorted(os.listdir(w.root / "state")), ["box.sock", "box.tmp"])
    w.output(*box, "true")


@test
def a_stop_that_cannot_work_says_so(w):
    box = w.named()
    inside = ["-r", w.root / "state", "-w", w.root / "state/box.sock", "-e", "SBXRUN_STATE_DIR"]
    equal(w.run(*inside, "sbxrun --stop box").returncode, 125)
    w.output(*box, "true")
