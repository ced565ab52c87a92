"""Output, its cap, and the three formats."""
import json
import os
import random
import re
import subprocess

from harness import contains, equal, next_line, omits, patience, reports, test

NUMBERS = "".join(f"{number}\n" for number in range(1, 50_001))


def pieces(text):
    head, count, tail = re.split(r"\[\.\.\. (\d+) bytes omitted \.\.\.\]\n", text)
    return head, int(count), tail


@test
def plain_gives_each_stream_and_the_exit_code(w):
    done = w.run(r"printf 'a\0\377'; printf b >&2; exit 9")
    equal((done.stdout, done.stderr, done.returncode), (b"a\0\xff", b"b", 9))


@test
def report_ends_with_how_the_command_ended(w):
    equal(
        w.run("-f", "report", "printf a; printf b >&2; kill -SEGV $$").stdout,
        b"a\n[stderr]\nb\n[signal SEGV]\n",
    )
    equal(w.run("-f", "report", "-t", "0.1", "sleep 99").stdout, b"[timed out after 100ms]\n")
    equal(w.run("-f", "report", "-m", "32M", w.hog(99)).stdout, b"[memory limit of 32M exceeded]\n")
    assert 250 < len(w.run("-f", "report", "-o", "300", "seq 999; seq 999 >&2").stdout) <= 300


@test
def the_marker_counts_exactly_what_is_missing(w):
    for keep in ("both", "head", "tail"):
        result = w.result("--keep", keep, "-o", "500", "tr -d '\\n'", input=NUMBERS.encode())
        head, count, tail = pieces(result["stdout"])
        whole, head = NUMBERS.replace("\n", ""), head.rstrip("\n")
        equal(
            (head + whole[len(head) : len(head) + count] + tail, bool(head), bool(tail)),
            (whole, keep != "tail", keep != "head"),
        )
        reports(result, truncated=True, stdout_bytes=len(whole))
        assert 490 < len(result["stdout"]) <= 500


@test
def a_flood_is_counted_and_its_end_is_kept(w):
    result = w.result("head -c 200M /dev/zero >&2; echo LAST >&2; echo verdict")
    reports(result, stdout="verdict\n", stderr_bytes=(200 << 20) + 5)
    assert result["stderr"].endswith("\0LAST\n")
    assert w.output("head -c 1M /dev/zero | tr '\\0' x; printf ERROR").endswith("xERROR")


@test
def a_cut_in_redirected_stdout_is_announced(w):
    contains(w.run("seq 9999").stderr, b"sbxrun: ", b"--max-output")
    omits(w.run("seq 9999", stderr=subprocess.STDOUT).stdout, b"sbxrun: ")
    omits(w.run("seq 9999 >&2").stderr, b"sbxrun: ")


@test
def any_bytes_make_valid_json_within_the_cap(w):
    noise = random.Random(1).randbytes(9000) + "\U0001f980".encode() * 99 + b"\xed\xa0\x80\0"
    for cap in ("0", "7", "301", "4000"):
        assert len(w.result("-o", cap, "cat", input=noise)["stdout"].encode()) <= int(cap)
    equal(w.result("-o", "none", "cat", input=noise)["stdout"], noise.decode(errors="replace"))
    assert (
        190
        < len(w.result("-o", "200chars", "cat", input="\U0001f980".encode() * 999)["stdout"])
        <= 200
    )


@test
def without_a_cap_plain_is_a_pipe(w):
    noise = random.Random(2).randbytes(5_000_000)
    assert w.run("-o", "none", "cat", input=noise).stdout == noise
    equal(next_line(w.start("-o", "none", f"echo now; {w.idler}").stdout), b"now\n")
    equal(w.host("sbxrun -o none yes | head -n 1; echo ${PIPESTATUS[0]}").stdout, b"y\n141\n")


@test
def merging_keeps_the_order(w):
    script, wanted = (
        "for n in {1..50}; do echo $n >&$((n % 2 + 1)); done",
        NUMBERS[: NUMBERS.index("51")],
    )
    reports(w.result("--merge", script), stdout=wanted, stderr="")
    equal(w.output(script, stderr=subprocess.STDOUT), wanted)


@test
def the_commands_streams_are_pipes_that_it_can_reopen(w):
    with open(w.outside / "log", "wb") as log:
        equal(
            w.output("test -p /dev/stdout -a -p /dev/stderr && echo x >/dev/stderr", stderr=log), ""
        )
    equal((w.outside / "log").read_text(), "x\n")


@test
def a_result_that_cannot_be_written_is_a_failure(w):
    with open("/dev/full", "wb") as full:
        for words in (["-j"], ["-f", "report"], [], ["-o", "none"]):
            done = w.run(*words, "echo hi", stdout=full)
            equal(done.returncode, 125)
            contains(done.stderr, b"No space left")


@test
def a_non_blocking_stdout_loses_nothing(w):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    child = w.start("-o", "none", "head -c 2M /dev/zero", stdout=writer)
    os.close(writer)
    equal((len(os.fdopen(reader, "rb").read()), child.wait()), (2 << 20, 0))


@test
def results_appended_at_once_stay_whole(w):
    w.host('for n in {1..12}; do sbxrun -j -o 200K "seq 50000; exit $n" >>log & done; wait')
    equal(sorted(json.loads(line)["exit_code"] for line in open(w.cwd / "log")), list(range(1, 13)))


@test
def a_note_starts_on_a_line_of_its_own(w):
    contains(w.run("-t", patience(0.5), "printf half >&2; sleep 999").stderr, b"half\nsbxrun: ")


@test
def a_large_result_is_never_held_whole(w):
    w.require_plain_build()
    cap = 32 << 20
    with open(w.cwd / "line", "wb") as line:
        child = w.start("-j", "-o", cap, "--result", "r", "head -c 80M /dev/zero", stdout=line)
    _, status, usage = os.wait4(child.pid, 0)
    equal(status, 0)
    size = (w.cwd / "line").stat().st_size
    assert size > 5 * cap and (w.cwd / "r").stat().st_size == size, size
    assert usage.ru_maxrss << 10 < size, usage.ru_maxrss


@test
def a_long_line_of_json_arrives_whole(w):
    data = "\0é\"x\u2028" * 200_000
    result = w.result("-o", "none", "--result", "r", "tee /dev/stderr", input=data.encode())
    assert result["stdout"] == result["stderr"] == data
    assert json.loads((w.cwd / "r").read_text())["stderr"] == data
