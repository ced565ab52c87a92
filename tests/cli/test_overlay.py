"""--overlay."""
import os
import shutil

from harness import PYTHON, Skip, contains, equal, patience, reports, require, require_root, test
from packages import make_deb, make_wheel
from probes import require_overlay
from servers import enter_private_namespaces, mount


def changes(w, result):
    return {
        os.path.relpath(entry["path"], w.cwd): entry["change"][0] for entry in result["changes"]
    }


def require_pip(w):
    if w.host([PYTHON, "-c", "import pip, ensurepip"]).returncode:
        raise Skip("pip and venv are not installed")


@test
def changes_are_listed_and_thrown_away(w):
    require_overlay(w)
    for name in (
        "edit",
        "read",
        "gone",
        "mode",
        "tree/f",
        "redone/old",
        "redone/both",
        "deep/a/edit",
    ):
        w.file(w.cwd / name, "old")
    before = w.host("find . -printf '%p %s %m\\n'").stdout
    result = w.result(
        "--overlay",
        ".",
        "cat read; echo >edit; echo >deep/a/edit; rm -r gone tree redone; chmod 600 mode; "
        "mkdir -p redone new/sub; touch redone/both; ln -s /etc link; touch x; rm x",
    )
    equal(
        changes(w, result),
        {
            "edit": "m",
            "deep/a/edit": "m",
            "mode": "m",
            "gone": "d",
            "tree": "d",
            "redone/old": "d",
            "redone/both": "m",
            "new": "a",
            "new/sub": "a",
            "link": "a",
        },
    )
    reports(result, exit=0, changes_truncated=False)
    equal((w.host("find . -printf '%p %s %m\\n'").stdout, w.leftovers()), (before, []))


@test(heavy=True)
def a_huge_list_of_changes_is_cut_and_says_so(w):
    require_overlay(w)
    result = w.result("--overlay", ".", "seq 10500 | xargs touch")
    equal((len(result["changes"]), result["changes_truncated"]), (10000, True))


@test
def secrets_and_scratch_keep_their_rules_beneath_an_overlay(w):
    require_overlay(w)
    w.file(w.home / ".ssh/id", "SECRET")
    equal(
        w.output(
            "--overlay",
            w.home,
            "-s",
            w.home / "work",
            "touch ~/thrown kept; mv ~/.ssh ~/moved; cat ~/.ssh/id ~/moved/id; :",
        ),
        "",
    )
    equal((sorted(os.listdir(w.home)), os.listdir(w.home / "work")), ([".ssh", "work"], ["kept"]))


@test
def changes_last_as_long_as_a_named_sandbox(w):
    require_overlay(w)
    box = w.named("--overlay", ".")
    w.output(*box, "echo kept >f")
    result = w.result(*box, "cat f")
    equal((result["stdout"], changes(w, result), os.listdir(w.cwd)), ("kept\n", {"f": "a"}, []))


@test
def the_kernels_refusals_are_explained(w):
    require_overlay(w)
    enter_private_namespaces(0)
    for name in ("outside/mounted", "upper", "work", "merged"):
        (w.root / name).mkdir()
    mount("tmpfs", w.outside / "mounted", b"tmpfs")
    w.refuses(["--overlay", w.outside, "true"], "holds a mount", w.outside / "mounted")
    mount(
        "overlay",
        w.root / "merged",
        b"overlay",
        f"lowerdir={w.home},upperdir={w.root}/upper,workdir={w.root}/work,userxattr".encode(),
    )
    w.refuses(
        ["--overlay", w.cwd, "true"],
        "TMPDIR",
        "itself on an overlay",
        env={"TMPDIR": w.root / "merged"},
    )


@test
def an_old_bwrap_is_named(w):
    old = w.file(
        w.outside / "bwrap", "#!/bin/sh\necho 'bwrap: Unknown option --overlay-src' >&2\n", 0o755
    )
    w.refuses(["--overlay", ".", "true"], "bubblewrap 0.11", env={"SBXRUN_BWRAP": old})


@test(heavy=True, once=True)
def root_installs_a_deb_and_a_wheel_and_the_host_is_untouched(w):
    require_root()
    require("apt-get", "dpkg-deb")
    require_pip(w)
    require_overlay(w, "/usr", "/etc", "/var")
    overlays = ["--overlay", "/usr", "--overlay", "/etc", "--overlay", "/var"]
    box = w.named(*overlays, "-t", patience(200))
    w.output(*box, "apt-get", "install", "-y", make_deb(w))
    w.output(
        *box,
        PYTHON,
        "-m",
        "pip",
        "--isolated",
        "install",
        "--break-system-packages",
        "--no-index",
        make_wheel(w.outside),
    )
    result = w.result(*box, f"sbxrun-greeting; {PYTHON} -c 'import greeting'")
    equal(result["stdout"], "hello\nhello\n")
    contains(
        result["changes"],
        {"path": "/usr/bin/sbxrun-greeting", "change": "added"},
        {"path": "/var/lib/dpkg/status", "change": "modified"},
    )
    assert (
        not shutil.which("sbxrun-greeting")
        and w.host(["dpkg", "-s", "sbxrun-greeting"]).returncode
        and w.host([PYTHON, "-c", "import greeting"]).returncode
    )


@test(heavy=True)
def anybody_installs_a_wheel_into_a_venv_in_the_scratch(w):
    require_pip(w)
    box = w.named("-s", w.scratch, "-t", patience(200))
    w.output(
        *box,
        f"{PYTHON} -m venv env && env/bin/pip --isolated install --no-index "
        f"{make_wheel(w.outside)}",
    )
    equal(w.output(*box, "env/bin/python -c 'import greeting'"), "hello\n")
    assert w.host([PYTHON, "-c", "import greeting"]).returncode
