"""Policy files and digests."""
import hashlib
import os

from harness import contains, equal, omits, reports, test

POLICY = "timeout = 45s\nmemory = 300M  # enough\nenv = WORD=naïve idea\nmerge = yes\n"


@test
def flags_apply_after_the_file(w):
    policy = w.file(w.outside / "p", POLICY + "env = A=file\nwrite = .\n")
    equal(
        w.output("-e", "A=flag", "-p", policy, f"echo $A $WORD >&2; touch {w.outside}/f"),
        "flag naïve idea\n",
    )
    reports(w.result("--no-merge", "echo $A >&2", env={"SBXRUN_POLICY": policy}), stderr="file\n")
    equal(
        w.output("-p", "/dev/null", "--print-policy", env={"SBXRUN_POLICY": policy}),
        "version = 1\n",
    )


@test
def no_file_is_picked_up_by_itself(w):
    for name in ("sbxrun.policy", ".sbxrun", "policy"):
        w.file(w.cwd / name, "net = yes\n")
    equal(w.output("--print-policy"), "version = 1\n")


@test
def every_way_of_saving_a_file_gives_one_digest(w):
    texts = [
        POLICY,
        POLICY.strip(),
        POLICY.replace("\n", "\r\n"),
        POLICY.replace("\n", "\r"),
        POLICY.replace(" = ", "\t=\u00a0").replace("merge", " MERGE"),
    ]
    forms = [text.encode() for text in texts] + [
        POLICY.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")
    ]
    digests = {w.output("--digest", "-p", w.file(w.outside / "p", form)) for form in forms}
    equal(
        digests,
        {w.output("--digest", "-t", "0.75m", "-m", "300 MiB", "--merge", "-e", "WORD=naïve idea")},
    )


@test
def a_mistake_is_refused_with_its_line(w):
    cases = {
        "timout = 5": 'did you mean "timeout"',
        "net = perhaps": "yes or no",
        "memory = 12": "12M",
        "rm -rf x": "key = value",
        "start = x": "not a setting",
        "policy = other": "not a setting",
        "expect-digest = x": "not a setting",
        'env = "A=1': "never closed",
        "version = 2": "version 1",
        "net = no\0": "not text",
    }
    for line, said in cases.items():
        policy = w.file(w.outside / "p", f"\n# fine\n{line}\n")
        w.refuses(["-s", w.scratch, "-p", policy, "touch ran"], f"{policy}:3: ", said)
    equal(os.listdir(w.scratch), [])
    reports(w.result("-p", policy, "true"), status="error", exit=125)
    w.output("--stop", "none", env={"SBXRUN_POLICY": policy})


@test
def a_huge_or_endless_file_is_refused(w):
    os.mkfifo(w.outside / "fifo")
    w.refuses(["-p", w.file(w.outside / "big", "#\n" * 600_000), "true"], "1 MiB")
    w.refuses(["-p", "/dev/zero", "true"], "1 MiB")
    w.refuses(["-p", w.outside / "fifo", "true"], "did not end")
    w.refuses(["-p", w.outside, "true"], w.outside)
    equal(
        w.host("sbxrun -p <(echo 'write = x') --print-policy").stdout.decode(),
        f"version = 1\nwrite = {w.cwd}/x\n",
    )


@test
def the_digest_is_that_of_the_printed_text(w):
    options = [
        "-r",
        "~/.netrc",
        "--hide",
        "*.pem",
        "-e",
        "TOKEN",
        "-e",
        'ODD= a\n"#\\',
        "--allow-host",
        "Example.Invalid.",
        "-o",
        "9chars",
    ]
    w.file(w.home / ".netrc")
    text = w.output(*options, "-j", "--print-policy", env={"TOKEN": w.token})
    omits(text, w.token, str(w.home), "json")
    digest = "sha256:" + hashlib.sha256(text.encode()).hexdigest()
    policy = w.file(w.outside / "p", text)
    equal(
        (w.output("-p", policy, "--print-policy"), w.output("-p", policy, "--digest")),
        (text, digest + "\n"),
    )
    reports(
        w.result("-p", policy, "--expect-digest", digest, 'printf %s "$ODD"'),
        policy_digest=digest,
        stdout=' a\n"#\\',
    )


@test
def another_policy_than_expected_does_not_run(w):
    expected = w.output("-s", w.scratch, "--digest").strip()
    actual = w.output("-s", w.scratch, "--net", "--digest").strip()
    w.refuses(["-s", w.scratch, "--net", "--expect-digest", expected, "touch ran"], actual)
    w.refuses(["--start", "box", "--expect-digest", expected], "digest")
    equal(os.listdir(w.scratch), [])


@test
def the_file_in_use_cannot_be_changed_from_inside(w):
    policy = w.file(w.scratch / "ci/p", "scratch = ..\nscratch-at = /workspace\n")
    done = w.run(
        "-p",
        policy,
        f"for top in . {w.scratch}; do echo net=yes >>$top/ci/p; rm -f $top/ci/p; done; "
        "touch ci/other",
    )
    contains(done.stderr, b"Read-only")
    equal((policy.read_text().count("\n"), sorted(os.listdir(policy.parent))), (2, ["other", "p"]))


@test(once=True)
def tens_of_thousands_of_variables_arrive(w):
    env = {f"V{n}": "" for n in range(50000)}
    count = ["--no-shell", "/usr/bin/env"]
    names = w.file(w.outside / "p", "".join(f"env = V{n}\n" for n in range(30000)))
    for number, (options, wanted) in enumerate(
        ((["--inherit-env"], 50000), (["-e", "V*", "-e", "?1*"], 50000), (["-p", names], 30000))
    ):
        box = w.named(*options, name=f"box{number}", env=env)
        for words in (options, [*box, *options]):
            equal(("\n" + w.output(*words, "-o", "none", *count, env=env)).count("\nV"), wanted)


@test
def what_is_too_large_is_refused_with_its_limit(w):
    policy = w.file(w.outside / "p", "".join(f"env = V{n}*\n" for n in range(1001)))
    w.refuses(["-p", policy, "true"], "1001 patterns", "1000")
    deep = w.outside.joinpath(*["d" * 200] * 10)
    policy = w.file(deep / "p", "".join(f"hide = {n}\n" for n in range(4200)))
    w.callback(w.run, "--stop", "box")
    w.refuses(["--start", "box", "-p", policy], "over 8M")
    equal((w.output("--list"), w.leftovers()), ("", []))
