"""Completions, the schema, and the ways to install."""
import json
import os
import re
import shutil
import signal

from harness import PROJECT, Skip, contains, equal, reports, require, require_root, test, wait_for
from probes import require_overlay
from terminal import Terminal

INSTALLED = [
    "bin/sbxrun",
    "share/bash-completion/completions/sbxrun",
    "share/fish/vendor_completions.d/sbxrun.fish",
    "share/man/man1/sbxrun.1",
    "share/man/man5/sbxrun-changes.5",
    "share/man/man5/sbxrun-policy.5",
    "share/man/man5/sbxrun-result.5",
    "share/man/man7/sbxrun-recipes.7",
    "share/man/man7/sbxrun-security.7",
    "share/sbxrun/sbxrun-result.schema.json",
    "share/zsh/site-functions/_sbxrun",
]
MAIN_JOB = ["-j", "-t", "30s", "-m", "256M", "-o", "4000", "-s", ".", "make -s a && ./a"]


def completions(w, shell, name="script"):
    require(shell)
    return w.file(w.outside / name, w.output("--completions", shell))


@test(once=True)
def bash_completes_options_values_and_names(w):
    def offers(*words):
        script = '. "$0"; COMP_WORDS=(sbxrun "$@"); COMP_CWORD=$#; _sbxrun; echo "${COMPREPLY[*]}"'
        return (
            w.host(["bash", "-c", script, completions(w, "bash"), *words]).stdout.decode().split()
        )

    w.named()
    (w.cwd / "only-dir").mkdir()
    w.file(w.cwd / "only-file")
    equal(offers("--mem"), ["--memory", "--memory-enforcer"])
    equal(offers("--keep", ""), ["both", "head", "tail"])
    equal(offers("-s", "only"), ["only-dir"])
    equal(offers("--in", "b"), ["box"])
    contains(offers("-"), *re.findall(r"--[a-z]+(?:-[a-z]+)*(?= |$)", w.output("--help"), re.M))


@test(once=True, heavy=True)
def fish_completes_options_and_values(w):
    def offers(line):
        done = w.host(
            ["fish", "--no-config", "-c", f"source {completions(w, 'fish')}; complete -C '{line}'"]
        )
        equal(done.stderr, b"")
        return sorted(offer.split("\t")[0] for offer in done.stdout.decode().splitlines())

    contains(offers("sbxrun --mem"), "--memory", "--memory-enforcer")
    equal(offers("sbxrun --keep "), ["both", "head", "tail"])


@test(once=True, heavy=True)
def zsh_completes_options_and_values(w):
    completions(w, "zsh", "_sbxrun")
    terminal = Terminal(w, "zsh", "-f")
    terminal.type(
        f"fpath=({w.outside} $fpath); autoload compinit; compinit -u -D; echo $((6*7))-up\n"
    )
    terminal.expect("42-up")
    terminal.type("sbxrun --print-pol\t --keep t\t\n")
    terminal.expect("keep = tail")


@test(once=True, heavy=True)
def real_results_fit_the_schema(w):
    try:
        import jsonschema
    except ImportError:
        raise Skip("python3-jsonschema is not installed") from None
    schema = json.loads((PROJECT / "man/sbxrun-result.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    cancelled = w.start("-j", w.idler)
    wait_for(w.idlers, "the command")
    cancelled.send_signal(signal.SIGTERM)
    text = cancelled.communicate()[0]
    for words in (
        ["seq 9999; touch /x"],
        ["kill -SEGV $$"],
        ["-t", "0.1", w.idler],
        ["--idle-timeout", "0.1", w.idler],
        ["--cpu-time", "0.1", "while :; do :; done"],
        ["-m", "16M", w.hog(64)],
        ["--disk", "1M", "head -c 2M /dev/zero >/var/tmp/f"],
        ["--output-limit", "9", "--explain", "touch f; yes"],
        ["--wrong"],
        ["absent", "program"],
        ["--overlay", w.outside, f"touch {w.outside}/new"],
        ["--stream", "--pty", "echo hi"],
        ["--allow-host", "localhost:9", "curl -s http://refused.invalid/"],
        ["--stream", "-o", "200", r"printf '\xff'; seq 999 >&2"],
        [*w.named(), "true"],
    ):
        text += w.run("-j", *words).stdout
    lines = [json.loads(line) for line in text.splitlines()]
    for line in lines:
        validator.validate(line)
    known = schema["$defs"]["result"]["properties"]
    equal(
        {line["status"] for line in lines if "status" in line},
        set(known["status"]["enum"]) - {"procs"},
    )
    equal(
        {name for line in lines for name in line},
        {*known, *schema["$defs"]["output"]["properties"]},
    )
    assert not validator.is_valid({**lines[0], "exit_code": 0})


def clone(w):
    """A clone, from a git URL, of the project as it is now."""
    require("git", "make", "cc")
    w.require_plain_build()
    origin = w.outside / "origin"
    shutil.copytree(
        PROJECT,
        origin,
        ignore=lambda top, _: [".git", "build", "sbxrun"] if top == str(PROJECT) else [],
    )
    w.host(
        "git init -q && git add . && "
        "git -c user.name=test -c user.email=test@example.com commit -qm All",
        cwd=origin,
        check=True,
    )
    w.host(["git", "clone", "-q", f"file://{origin}", w.outside / "clone"], check=True)
    w.file(w.cwd / "a.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    return w.outside / "clone"


def make(w, tree, *words):
    done = w.host(["make", "-s", "-j2", "-C", tree, "CFLAGS=-O0", *words])
    assert done.returncode == 0, done.stderr[-900:]


def files_in(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*") if path.is_file())


def runs_the_main_job(w, program):
    reports(json.loads(w.host([program, *MAIN_JOB]).stdout), exit_code=0, stdout="hello\n")


@test(once=True, heavy=True)
def a_clone_installs_runs_and_uninstalls(w):
    tree, stage = clone(w), w.outside / "a stage"
    make(w, tree, "install", f"DESTDIR={stage}", "PREFIX=/opt/x")
    equal(files_in(stage / "opt/x"), INSTALLED)
    equal(w.host("git status --porcelain", cwd=tree).stdout, b"")
    runs_the_main_job(w, stage / "opt/x/bin/sbxrun")
    make(w, tree, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/x")
    equal(files_in(stage), [])


@test(once=True, heavy=True)
def the_tarball_makes_a_package_that_runs(w):
    require("dpkg-deb")
    tree, version = clone(w), w.output("--version").split()[1]
    make(w, tree, "dist")
    w.host(["tar", "xf", tree / f"build/sbxrun-{version}.tar.gz"], cwd=w.outside, check=True)
    tree = w.outside / f"sbxrun-{version}"
    equal(
        sorted(name for name in os.listdir(tree) if name[0] != "."),
        ["COPYING", "Makefile", "README", "man", "sbxrun.1", "src", "tests"],
    )
    make(w, tree, "deb")
    [package] = tree.glob(f"build/sbxrun_{version}_*.deb")
    require("lintian")
    done = w.host(["lintian", "--fail-on", "error", package])
    assert done.returncode == 0, done.stdout
    w.host(["dpkg-deb", "-x", package, w.outside / "unpacked"], check=True)
    runs_the_main_job(w, w.outside / "unpacked/usr/bin/sbxrun")
    # Into overlays, so that this machine stays as it is.
    require_root()
    tops = ("/usr", "/etc", "/var/lib/dpkg", "/var/log")
    require_overlay(w, *tops)
    overlays = [word for top in tops for word in ("--overlay", top)]
    result = w.result(*overlays, f"dpkg -i {package} >&2 && /usr/bin/sbxrun --version")
    reports(result, exit_code=0, stdout=f"sbxrun {version}\n")
