"""The command line."""
import os
import re

from harness import contains, equal, omits, reports, require, test


@test
def one_operand_goes_to_bash_byte_for_byte(w):
    equal(w.output("cat <<'END'\n$x `y` \\ ! \"\nEND"), '$x `y` \\ ! "\n')
    equal(w.output("echo wow!; echo ${BASH_VERSION:+bash}"), "wow!\nbash\n")
    contains(w.run("--", "--version").stderr, b"--version: command not found")
    equal(w.output(": " + "y" * 131_000 + "; echo long"), "long\n")


@test
def several_operands_run_without_a_shell(w):
    equal(w.output("printf", "[%s]", "", "two words", "*", "--json"), "[][two words][*][--json]")
    equal(w.output("--no-shell", w.file(w.cwd / "a b;c", "#!/bin/sh\necho ran", 0o755)), "ran\n")


@test
def dash_c_is_that_of_sh(w):
    equal(w.output("-c", 'echo "$0|$1|$2"', "zero", "-t", "x y"), "zero|-t|x y\n")
    equal(w.output("-nc", "--", "echo hi"), "hi\n")
    equal(w.run("-c", "-x").returncode, 127)
    for flags in ("-ec", "-euc", "-xc", "-lc"):
        w.refuses([flags, "true"], flags)


@test
def make_can_use_it_as_its_shell(w):
    require("make")
    w.file(w.cwd / "Makefile", "SHELL := sbxrun\nx:\n\t@echo inside=$$SBXRUN\n")
    equal(w.host("make -s").stdout, b"inside=1\n")


@test
def another_shell_can_be_named(w):
    equal(w.output("--shell", "sh", "echo $0"), "sh\n")
    equal(w.output("--shell", "/usr/bin/python3", "print(6 * 7)"), "42\n")
    reports(w.result("--shell", "no-such-shell", "true"), status="error", exit=127)


@test
def a_program_that_cannot_start_is_an_error(w):
    reports(w.result("no-such-program", "x"), status="error", exit_code=None, exit=127)
    reports(w.result(w.file(w.cwd / "data"), "x"), status="error", exit=126)
    reports(w.result("no-such-program"), status="exited", exit_code=127)
    (w.cwd / "locked").mkdir(0)
    reports(
        w.result("-e", f"PATH={w.cwd}/locked", "no-such-program", "x"), status="error", exit=127
    )


@test
def options_repeat_negate_and_cluster(w):
    equal(
        w.output(
            "-t",
            "1",
            "--timeout=2",
            "-t3",
            "--net",
            "--no-net",
            "-nq",
            "--no-quiet",
            "--stdin",
            "-eA=1",
            "-e",
            "B",
            "--print-policy",
        ),
        "version = 1\nenv = A=1\nenv = B\ntimeout = 3000ms\n",
    )
    equal(w.output("-j", "--no-json", "echo plain"), "plain\n")


@test
def mistakes_name_the_cause_and_run_nothing(w):
    cases = [
        (["--timeou", "5"], "did you mean --timeout"),
        (["--mem", "1G"], "--memory"),
        (["-Z"], "-Z"),
        (["-m", "512"], "did you mean 512M"),
        (["-m", "1,5G"], "--memory 1,5G"),
        (["-t", "-3"], "--timeout -3"),
        (["--kill-after", "none"], "--kill-after"),
        (["--keep", "middle"], "both|head|tail"),
        (["--net=yes"], "no value"),
        (["--procs", "0"], "--procs"),
        (["--permit", "userns,all"], "mounts,perf,userns"),
        (["-e", "=x"], "--env"),
        (["-w", w.outside / "absent"], "make it first"),
        (["-r", ""], "empty"),
        (["--signal", "HUP"], "--kill"),
        (["--digest", "--doctor"], "one action"),
        (["--spawn"], "--in"),
        (["--stream", "-q"], "--quiet"),
        (["-C", w.outside / "absent"], "working directory"),
        (["-s", w.file(w.outside / "file")], "not a directory"),
    ]
    for words, said in cases:
        w.refuses(["-w", w.scratch, *words, f"touch {w.scratch}/ran"], said)
    w.refuses([], "no command")
    w.refuses(["--timeout"], "needs a value")
    equal((os.listdir(w.scratch), w.leftovers()), ([], []))


@test
def json_governs_a_usage_error_wherever_it_stands(w):
    for words in (
        ["--bogus", "-j", "x"],
        ["-m", "tiny", "--json", "x"],
        ["--bogus", "5", "-f", "json", "x"],
        ["-j"],
    ):
        done = w.run(*words)
        equal(done.returncode, 125)
        contains(done.stdout, b'"status":"error"')


@test
def a_bad_value_stays_text_in_the_message(w):
    done = w.run("-t", b"\x1b[2J\xff\nforged", "true")
    equal(done.stderr.count(b"\n"), 1)
    omits(done.stderr, b"\x1b", b"\xff")
    contains(w.result("-t", b'"\xff\n', "true")["error"], '"\ufffd\n')


@test
def help_starts_with_one_screen_of_common_options(w):
    lines = w.output("--help").splitlines()
    contains(
        "\n".join(lines[:24]), "usage:", "--timeout", "--memory", "--scratch", "--json", "--doctor"
    )
    equal([line for line in lines if len(line) > 80], [])
    assert re.fullmatch(r"sbxrun \d+\.\d+\.\d+\n", w.output("-V"))


@test
def short_help_is_one_screen_and_points_to_the_rest(w):
    short, full = w.output("-h"), w.output("--help")
    lines = short.splitlines()
    assert len(lines) <= 24, short
    equal([line for line in lines if len(line) > 80], [])
    equal(re.findall(r"^  (-\w),", short, re.M)[:4], ["-t", "-m", "-o", "-s"])
    contains(short, "usage:", "sbxrun --help", "man sbxrun")
    omits(short, "--spawn")
    contains(full, "--spawn", *[line for line in lines if line.startswith("  ")])
    equal(w.output("-h", "--help"), full)


@test
def likely_slips_are_named(w):
    contains(w.result("echo hi", "-q")["error"], "after all options")
    script = w.file(w.cwd / "script", "#!/bin/sh\r\necho hi\r\n", 0o755)
    contains(w.result("--no-shell", script)["error"], "interpreter", "carriage return")
    w.refuses(["--publish", "8080:80", "true"], "under 1024")
    w.refuses(["-p", w.file(w.cwd / "policy", "hide = $HOME/x"), "true"], "policy:1", "write ~")
