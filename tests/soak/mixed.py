"""Runs of many kinds. Each takes a world and a source of chance, and checks the status."""
import json
import os
import random
import resource
import shutil
import signal
import time

from harness import ENFORCERS, contains, equal, patience, reports


def result(w, *words, **options):
    return w.result(*words, timeout=patience(60), **options)


def some_options(w, chance):
    """Each brings another part to clean up."""
    choices = [
        ["-m", "256M"],
        ["-m", "256M", "--memory-enforcer", "watchdog"],
        ["--allow-host", "localhost:9"],
        ["--cpu-time", "1m"],
        ["-s", w.scratch],
        ["--pty"],
        ["-P"],
        ["--explain"],
        ["--allow-host", "far.invalid"],
        ["--disk", "64M"],
        ["--timeout-signal", "QUIT"],
        ["--save-output", w.outside / "saved"],
    ]
    return [word for option in chance.sample(choices, chance.randrange(3)) for word in option]


def exits(w, chance):
    code = chance.choice([0, 1, 124, 125, 137, 255])
    reports(
        result(w, *some_options(w, chance), f"printf hi; exit {code}"),
        status="exited",
        exit=code,
        stdout="hi",
    )


def dies(w, chance):
    name = chance.choice(["KILL", "TERM", "USR1"])
    reports(result(w, *some_options(w, chance), f"kill -{name} $$"), status="signaled", signal=name)


def leaves_a_mess(w, chance):
    command = (
        f"setsid {w.idler} &>/dev/null & mkdir -p /var/tmp/a/b/c; chmod 0 /var/tmp/a/b /var/tmp/a"
    )
    reports(result(w, *some_options(w, chance), command), exit_code=0)


def times_out(w, chance):
    command = chance.choice(
        [w.idler, f"trap '' TERM; {w.idler}", f"kill -STOP $$; {w.idler}", "yes"]
    )
    limits = ["-t", f"{chance.randint(1, 60)}ms", "--kill-after", f"{chance.randrange(30)}ms"]
    reports(result(w, *some_options(w, chance), *limits, command), status="timeout", exit=124)


def floods(w, chance):
    size = chance.randrange(1 << 24)
    got = result(w, f"head -c {size} /dev/zero; printf end >&2")
    reports(got, exit_code=0, stdout_bytes=size, stderr="end", truncated=size > 3997)


def passes_a_cap(w, chance):
    option, command, status = chance.choice(
        [("--disk", "yes >/var/tmp/fill", "disk"), ("--output-limit", "yes", "output")]
    )
    reports(result(w, *some_options(w, chance), option, "64K", command), status=status, exit=137)


def is_explained(w, chance):
    got = result(w, *some_options(w, chance), "--explain", f"mkdir {w.outside}/new")
    contains([entry["target"] for entry in got["blocked"]], f"{w.outside}/new")


def keeps_changes(w, chance):
    saved, text = w.root / "changes", str(chance.random())
    words = ["--overlay", w.cwd, "--save-changes", saved, f"printf {text} >{w.cwd}/file"]
    reports(result(w, *some_options(w, chance), *words), exit=0)
    w.output("--apply", saved)
    shutil.rmtree(saved)
    equal((w.cwd / "file").read_text(), text)


def eats_memory(w, chance):
    eater = chance.choice(
        ["head -c 256M /dev/zero | tail -c 256M | {}", "head -c 256M /dev/zero >/tmp/fill; {}"]
    )
    got = result(
        w, "-m", "16M", "--memory-enforcer", chance.choice(ENFORCERS), eater.format(w.idler)
    )
    reports(got, status="memory", exit=137)


def is_signalled(w, chance):
    number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    with w.start("-j", *some_options(w, chance), f"touch /var/tmp/file; {w.idler}") as child:
        time.sleep(chance.random() ** 2 * 0.06)
        child.send_signal(number)
        printed = child.communicate(timeout=patience(60))[0]
    equal(child.returncode, -number)
    if printed:
        reports(json.loads(printed), status="cancelled")


def lacks_descriptors(w, chance):
    limit, greedy = chance.randint(4, 40), chance.random() < 0.5
    hog = [
        "-m",
        "16M",
        "--memory-enforcer",
        "watchdog",
        f"tail -c 64M < <(head -c 64M /dev/zero; {w.idler})",
    ]
    got = result(
        w,
        *some_options(w, chance),
        *(hog if greedy else ["printf hi"]),
        input=b"",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    if got["status"] == "error":
        assert got["exit"] == 125 and got["error"], got
    elif greedy:
        reports(got, status="memory")
    else:
        reports(got, exit_code=0, stdout="hi")


def is_named(w, chance):
    w.output("--start", "box", "--lifetime", "5m", *some_options(w, chance), timeout=patience(60))
    try:
        reports(result(w, "--in", "box", f"setsid {w.idler} &>/dev/null & exit 3"), exit_code=3)
        reports(result(w, "--in", "box", "-t", "10ms", w.idler), status="timeout")
        if chance.random() < 0.5:
            os.kill(json.loads(w.output("--list", "-j"))[0]["pid"], signal.SIGKILL)
    finally:
        w.output("--stop", "box", timeout=patience(60))


KINDS = [
    exits,
    dies,
    leaves_a_mess,
    times_out,
    floods,
    passes_a_cap,
    is_explained,
    keeps_changes,
    eats_memory,
    is_signalled,
    is_signalled,
    lacks_descriptors,
    is_named,
]


def cases(w, seeds):
    for seed in seeds:
        chance = random.Random(seed)
        kind = chance.choice(KINDS)
        yield f"{kind.__name__}, seed {seed}", lambda kind=kind, chance=chance: kind(w, chance)
