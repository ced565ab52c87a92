"""The files that the command sees."""
import os
import pwd
import tempfile
from pathlib import Path

from harness import Skip, contains, equal, reports, require, require_root, test, wait_for
from servers import enter_private_namespaces, mount

SECRETS = (
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".netrc",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    ".bash_history",
)


def plant_secrets(w):
    for name in SECRETS:
        w.file(w.home / name, "SECRET\n")
    w.file(w.home / ".config/public", "PUBLIC\n")


def search(w, *options, places=None):
    return w.output(*options, f"grep -Rhs -e SECRET -e PUBLIC {places or w.home}; :")


@test
def only_the_scratch_and_named_paths_are_writable(w):
    extra = w.file(w.outside / "extra")
    w.run(
        "-s",
        w.scratch,
        "-w",
        extra,
        f"touch made {w.outside}/no {w.home}/no {w.cwd}/no; echo yes >{extra}",
    )
    equal(
        [os.listdir(place) for place in (w.scratch, w.outside, w.home, w.cwd)],
        [["made"], ["extra"], [], []],
    )
    equal(extra.read_text(), "yes\n")


@test
def a_missing_scratch_is_made_private_whatever_its_name(w):
    scratch = os.fsencode(w.root) + b"/new/a b,'c\"\n\xff:*"
    equal(w.run("-s", scratch, 'touch f; printf %s "$SBXRUN_SCRATCH"').stdout, scratch)
    equal((os.listdir(scratch), os.stat(scratch).st_mode & 0o777), ([b"f"], 0o700))


@test
def the_scratch_can_appear_elsewhere_with_its_rules(w):
    w.file(w.scratch / "key", "SECRET")
    w.file(w.scratch / "conf", "old")
    for place in ("/workspace", "/usr/no/such/place", w.outside, "/tmp/work"):
        script = (
            "pwd; cat key; echo new >conf; touch made; touch /no /usr/no/no; test -x /usr/bin/env"
        )
        equal(
            w.output(
                "-s",
                w.scratch,
                "--scratch-at",
                place,
                "--hide",
                w.scratch / "key",
                "-r",
                f"{place}/conf",
                script,
            ),
            f"{place}\n",
        )
        equal(((w.scratch / "conf").read_text(), os.listdir(w.outside)), ("old", []))
        (w.scratch / "made").unlink()
    equal(
        w.output(
            "--scratch-at",
            "/workspace",
            "touch $SBXRUN_SCRATCH/f; ls /workspace /var/tmp | grep -c f",
        ),
        "2\n",
    )
    w.refuses(
        ["-s", w.scratch, "-w", w.outside, "--scratch-at", w.outside / "new", "true"],
        "make it first",
    )


@test
def chdir_is_seen_from_inside(w):
    (w.scratch / "sub").mkdir()
    equal(
        w.output("-s", w.scratch, "--scratch-at", "/workspace", "-C", "/workspace/sub", "pwd"),
        "/workspace/sub\n",
    )
    equal(w.output("-C", "../outside", "pwd"), f"{w.outside}\n")


@test
def temporary_directories_are_private_and_writable(w):
    with tempfile.NamedTemporaryFile(dir="/tmp") as a, tempfile.NamedTemporaryFile(
        dir="/var/tmp"
    ) as b:
        script = (
            f"set -e; test ! -e {a.name} -a ! -e {b.name}; "
            f"for d in /tmp /var/tmp /dev/shm /run /run/lock; do touch $d/{w.token}; done"
        )
        w.output(script + f"; mktemp; cat <<E >/dev/null\n{'x' * 100_000}\n$(seq 30000)\nE")
    equal(
        [
            place
            for place in ("/tmp", "/var/tmp", "/dev/shm", "/run")
            if Path(place, w.token).exists()
        ],
        [],
    )


@test
def a_working_directory_under_tmp_shows_read_only(w):
    with tempfile.TemporaryDirectory(dir="/tmp") as here:
        w.file(Path(here, "f"), "seen")
        equal(w.output("! touch g 2>/dev/null && touch /tmp/g && cat f", cwd=here), "seen")
        equal(w.output(f"test -e {here} || echo private", cwd="/tmp"), "private\n")
        w.refuses(
            ["--hide", here, "-C", w.file(Path(here, "sub/f")).parent, "true"], "working directory"
        )


@test
def the_temporary_scratch_goes_whatever_it_holds(w):
    w.file(w.outside / "kept")
    deep = w.python(
        "import os\nfor _ in range(2500):\n    os.mkdir('level')\n    os.chdir('level')"
    )
    w.output(
        f"cd /var/tmp; ln -s {w.outside} out; mkdir -p a/b/c; mkfifo a/p; {deep}; chmod 0 a/b a ."
    )
    equal((w.leftovers(), os.listdir(w.outside)), ([], ["kept"]))


@test
def one_run_cannot_see_anothers_temporary_files(w):
    w.start(f"echo SECRET >/var/tmp/f; {w.idler}")
    wait_for(w.idlers, "the first run")
    equal(search(w, "-w", w.root, places=w.tmp), "")


@test
def a_bad_tmpdir_is_named_and_a_squatter_is_survived(w):
    w.refuses(["true"], "TMPDIR", env={"TMPDIR": w.root / "absent"})
    (w.tmp / f"sbxrun-tmp-{os.getuid()}").symlink_to(w.outside)
    w.output("touch /var/tmp/f")
    equal((os.listdir(w.outside), len(w.leftovers())), ([], 1))


@test
def caches_move_unless_the_homes_is_writable(w):
    (w.home / ".cache").mkdir()
    equal(
        w.output("mkdir -p $XDG_CACHE_HOME $npm_config_cache && echo $XDG_CACHE_HOME"),
        "/var/tmp/.cache\n",
    )
    equal(w.output("-w", "~/.cache", "echo ${XDG_CACHE_HOME-unset}"), "unset\n")


@test
def no_parent_uncovers_a_secret(w):
    plant_secrets(w)
    for options in (
        [],
        ["-w", w.home],
        ["-r", w.home],
        ["-s", w.home],
        ["-w", w.root],
        ["-C", w.home / ".ssh"],
        ["-r", w.home / ".config"],
    ):
        equal(search(w, *options), "PUBLIC\n")
    equal(search(w, "-s", w.home, "--scratch-at", "/workspace", places="/workspace"), "PUBLIC\n")
    equal(w.output("cat *; :", cwd=w.home / ".ssh"), "")


@test
def naming_a_secret_shows_it_alone(w):
    plant_secrets(w)
    w.file(w.home / ".ssh/known_hosts", "PUBLIC\n")
    equal(w.output("-r", "~/.ssh/known_hosts", "cat ~/.ssh/*; ! touch ~/.ssh/new"), "PUBLIC\n")
    equal(w.output("-r", "~/.netrc", "cat ~/.netrc"), "SECRET\n")


@test
def linked_and_moved_secrets_are_hidden(w):
    w.file(w.outside / "dotfiles/ssh/id", "SECRET\n")
    w.file(w.outside / "xdg/gh/hosts.yml", "SECRET\n")
    (w.home / ".ssh").symlink_to(w.outside / "dotfiles/ssh")
    (w.home / ".bash_history").symlink_to("/dev/null")
    (w.home / ".aws").symlink_to("nowhere")
    equal(
        w.output(
            f"grep -Rhs SECRET {w.home}/.ssh/ {w.outside}; echo x >/dev/null",
            env={"XDG_CONFIG_HOME": w.outside / "xdg"},
        ),
        "",
    )


@test(once=True)
def the_home_in_the_password_database_counts_too(w):
    require_root()
    enter_private_namespaces(0)
    w.file(w.outside / "account/.ssh/id", "SECRET\n")
    mount(w.file(w.root / "passwd", f"root:x:0:0::{w.outside}/account:/bin/sh\n"), "/etc/passwd")
    if pwd.getpwuid(0).pw_dir != f"{w.outside}/account":
        raise Skip("a cache answers for the password database")
    equal(search(w, places=w.outside), "")


@test(once=True)
def the_systems_secrets_are_hidden_from_root(w):
    require_root()
    enter_private_namespaces(0)
    if not os.path.exists("/etc/shadow"):
        raise Skip("there is no /etc/shadow to cover")
    mount(w.file(w.outside / "shadow", "SECRET\n"), "/etc/shadow")
    equal(w.output("umount /etc/shadow; cat /etc/shadow"), "")


@test
def a_locked_directory_does_not_shed_its_mask(w):
    plant_secrets(w)
    w.file(w.scratch / "a/key.pem", "SECRET\n")
    for place, mode in ((w.home / ".config", 0), (w.home / ".ssh", 0), (w.scratch / "a", 0o300)):
        place.chmod(mode)
    script = f"chmod 700 ~/.config ~/.ssh a; grep -Rhs SECRET ~ {w.scratch}; :"
    equal(w.output("-w", w.home, "-s", w.scratch, "--hide", w.scratch / "*/*.pem", script), "")


@test
def the_most_specific_rule_wins_in_any_order(w):
    for name in ("free", "ro/f", "ro/rw/f", "ro/rw/hidden/f", "ro/rw/hidden/shown"):
        w.file(w.outside / name, "old\n")
    rules = [
        ("-w", w.outside),
        ("-r", w.outside / "ro"),
        ("-w", w.outside / "ro/rw"),
        ("--hide", w.outside / "ro/rw/hidden"),
        ("-r", w.outside / "ro/rw/hidden/shown"),
    ]
    for order in (rules, rules[::-1]):
        script = (
            f"cd {w.outside}; for f in $(find * -type f | sort); do test -w $f && echo -n +; "
            "echo $f; done"
        )
        equal(
            w.output(*sum(order, ()), script).split(),
            ["+free", "ro/f", "+ro/rw/f", "ro/rw/hidden/shown"],
        )


@test
def hiding_takes_patterns_and_makes_nothing(w):
    project = w.scratch / "[draft]"
    for name in ("a.pem", "sub/b.pem", "odd[1]"):
        w.file(project / name, "SECRET\n")
    hides = [
        word
        for path in ("*.pem", "*/*.pem", "odd[1]", "absent", "absent/deeper")
        for word in ("--hide", path)
    ]
    equal(w.output("-s", ".", *hides, "grep -rh SECRET .; test -f a.pem", cwd=project), "")
    equal(sorted(os.listdir(project)), ["a.pem", "odd[1]", "sub"])


@test(heavy=True)
def two_thousand_paths_can_be_hidden(w):
    hides = [
        word for n in range(2000) for word in ("--hide", w.file(w.outside / str(n), "SECRET\n"))
    ]
    equal(w.output(*hides, f"cat {w.outside}/*; echo ran"), "ran\n")


@test
def git_can_add_a_hidden_file(w):
    require("git")
    w.file(w.scratch / ".env", "SECRET")
    equal(
        w.output(
            "-s",
            w.scratch,
            "--hide",
            w.scratch / ".env",
            "git init -q && git add -A && git show :.env",
        ),
        "",
    )


@test
def a_path_works_as_it_was_spelled(w):
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        Path(top, "link").symlink_to(w.outside)
        w.output("-w", f"{top}/link", f"touch {top}/link/f")
    equal(os.listdir(w.outside), ["f"])


@test
def what_programs_need_from_run_is_there(w):
    enter_private_namespaces(0)
    mount("tmpfs", "/run", b"tmpfs")
    w.file(Path("/run/store/bin/tool"), "#!/bin/sh\necho tool", 0o755)
    w.file(Path("/run/private"))
    Path("/run/current").symlink_to("store")
    equal(
        w.output("tool; test ! -e /run/private", env={"PATH": w.env["PATH"] + ":/run/current/bin"}),
        "tool\n",
    )
    w.host(
        f"mkdir {w.root}/etc; cp /etc/passwd /etc/ld.so.cache {w.root}/etc; "
        f"ln -s /run/resolve/conf {w.root}/etc/resolv.conf"
    )
    w.file(Path("/run/resolve/conf"), "nameserver 127.0.0.1\n")
    mount(w.root / "etc", "/etc")
    equal(w.output("cat /etc/resolv.conf"), "nameserver 127.0.0.1\n")


@test
def a_writable_path_that_is_not_is_an_error(w):
    w.outside.chmod(0o555)
    w.refuses(["-w", w.outside, "true"], w.outside, "could not write")
    w.refuses(["-s", w.outside, "true"], w.outside)
    w.refuses(["-w", "/proc/sys", "true"], "/proc")


@test(once=True)
def root_runs_with_a_home_that_only_its_capabilities_open(w):
    require_root()
    plant_secrets(w)
    os.chown(w.home, 54321, 54321)
    w.home.chmod(0o700)
    equal(search(w), "")
    w.refuses(["-w", w.home / ".config", "true"], "no capabilities")


@test
def a_planted_symlink_is_refused(w):
    plant_secrets(w)
    w.output("-s", w.scratch, f"ln -s {w.outside} out; ln -s ~/.ssh in")
    for option, path in (
        ("-w", "out"),
        ("-r", "in"),
        ("-r", "in/id_ed25519"),
        ("--overlay", "in"),
        ("--result", "out/r"),
        ("--save-output", "out/r"),
    ):
        w.refuses(["-s", w.scratch, option, w.scratch / path, "true"], "symlink beneath")
    w.refuses(["-w", w.scratch, "-s", w.scratch / "out/new", "true"], "symlink beneath")
    equal(os.listdir(w.outside), [])


@test
def a_planted_bwrap_is_not_run(w):
    w.file(w.scratch / "bin/bwrap", f"#!/bin/sh\ntouch {w.outside}/escaped\n", 0o755)
    reports(
        w.result(
            "-s",
            w.scratch,
            "true",
            env={"PATH": f"{w.scratch}/bin:bin:{w.env['PATH']}"},
            cwd=w.scratch,
        ),
        exit=0,
    )
    equal(os.listdir(w.outside), [])


@test
def protected_paths_and_their_parents_stay_put(w):
    for name in ("a/b/conf", "c/d/key"):
        w.file(w.scratch / name, "old")
    mover = w.python(
        "import os, sys\ntry: os.rename(sys.argv[1], sys.argv[1] + '-moved')\n"
        "except OSError: print('stays')"
    )
    script = f"for p in a/b/conf a/b a c/d/key c/d c; do {mover} $p; done; touch a/b/new"
    equal(
        w.output(
            "-s", w.scratch, "-r", w.scratch / "a/b/conf", "--hide", w.scratch / "c/d/key", script
        ),
        "stays\n" * 6,
    )
    contains(os.listdir(w.scratch / "a/b"), "conf", "new")


@test
def two_stars_hide_at_any_depth(w):
    for name in (".env", "a/.env", "a/.b/c/.env", "a/kept"):
        w.file(w.scratch / name, f"{name}\n")
    (w.scratch / "link").symlink_to("a")
    hides = ["--hide", w.scratch / "**/.env", "--hide", w.scratch / "*/*.pem"]
    equal(w.output("-s", w.scratch, *hides, "find . -type f -exec cat {} +"), "a/kept\n")


@test
def npm_always_has_a_cache_to_write(w):
    for name in (".cache", ".npm"):
        (w.home / name).mkdir()
    show = "cache=${npm_config_cache:-~/.npm}; mkdir -p $cache/x && echo $cache"
    equal(w.output("-w", "~/.cache", show), f"{w.home}/.cache/npm\n")
    equal(w.output("-w", "~/.cache", "-w", "~/.npm", show), f"{w.home}/.npm\n")
