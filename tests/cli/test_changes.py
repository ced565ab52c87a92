"""--save-changes, --diff and --apply."""
import hashlib
import itertools
import os
import random
import shlex
import shutil
import stat

from harness import (MIB, PROJECT, contains, equal, next_line, omits, patience, reports, require,
                     test)
from manuals import recipe
from probes import require_overlay
from servers import enter_private_namespaces, mount
from terminal import Terminal

NAMES = ["a", "b", "c", "-d", "e f", "g\nh", "\\", "é", "\udcff", "\x1b[2J", ".hidden"]
EDITS = (
    "echo new >edit; rm -r gone dir swap; mkdir -p made/empty; printf '\\0' >made/binary; "
    "chmod +x mode; ln -s edit link; echo file >swap; rm flat; mkdir flat; touch flat/in same; "
    "chmod 555 made; chmod u+w locked; echo new >locked/edit2; chmod u-w locked"
)


def tree(root):
    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes() if path.is_file() else None

    return {
        str(path.relative_to(root)): (oct(path.lstat().st_mode), content(path))
        for path in root.rglob("*")
    }


def fill(w, root):
    for name in "edit gone same mode flat dir/deep/inner swap/inner locked/edit".split():
        w.file(root / name, "old\n")
    (root / "locked").chmod(0o555)


def empty(w, root):
    w.host(f"chmod -R u+rwX {root}; find {root} -mindepth 1 -delete", check=True)


def save(w, command, *options, top="."):
    require_overlay(w)
    saved = w.root / "saved"
    shutil.rmtree(saved, ignore_errors=True)
    w.output("--overlay", top, "--save-changes", saved, *options, command)
    return saved


def forge(w, *lines):
    """Saved changes with these lines, in which {new} is the state of a file that holds "new"."""
    digest = hashlib.sha256(b"new").hexdigest()
    text = "sbxrun-changes 1\n" + "".join(line + "\n" for line in lines)
    text = text.format(new=f"f 644 {digest}")
    w.file(w.root / "forged/contents" / digest, "new")
    w.file(w.root / "forged/manifest", f"{text}end {hashlib.sha256(text.encode()).hexdigest()}\n")
    return w.root / "forged"


def random_edits(chance, count):
    def path():
        return shlex.quote("./" + "/".join(chance.choices(NAMES[:4] * 3 + NAMES, k=depth())))

    def depth():
        return chance.choice((1, 1, 2, 2, 3))

    edits = (
        "echo {n} >{p}", "echo {n} >>{p}", "mkdir -p {p}", "mkdir -p {p}", "rm -rf {p}",
        "rm -rf {p}; mkdir {p}", "rm -rf {p}; echo {n} >{p}", "ln -sfT /nowhere/{n} {p}",
        "chmod {m} {p}", "[ -f {p} ] && mv -fT {p} {q}", "touch -c {p}", "truncate -s 70K {p}",
    )
    return "exec 2>&-; %s; true" % "; ".join(
        chance.choice(edits).format(
            p=path(), q=path(), n=chance.randrange(3), m=chance.choice((700, 755, 555, 1750))
        )
        for _ in range(count)
    )


@test(heavy=True)
def applying_gives_the_tree_that_writing_would(w):
    for seed in range(12):
        chance = random.Random(seed)
        start, edits = random_edits(chance, 50), random_edits(chance, 30)
        for root in (w.cwd, w.scratch):
            empty(w, root)
            w.output("-s", root, start)
        before = tree(w.cwd)
        saved = save(w, edits)
        equal(tree(w.cwd), before)
        w.output("-s", w.scratch, edits)
        w.output("--apply", saved)
        equal((seed, tree(w.cwd)), (seed, tree(w.scratch)))


@test
def a_second_apply_changes_nothing(w):
    fill(w, w.cwd), fill(w, w.scratch)
    edits = f"{EDITS}; mkfifo fifo; echo x >closed; touch -d 2020-01-01 edit"
    saved = save(w, f"{edits}; chmod 200 closed")
    w.output("-s", w.scratch, edits)
    dates = []
    for _ in range(2):
        equal(w.run("--apply", saved).stderr, b"")
        dates.append(w.host("find . -printf '%p %C@\\n'").stdout)
    equal(dates[0], dates[1])
    (w.cwd / "closed").chmod(0o644)
    equal(tree(w.cwd), tree(w.scratch))
    equal((w.cwd / "edit").stat().st_mtime, (w.scratch / "edit").stat().st_mtime)


@test
def the_diff_names_every_kind_of_change_and_patch_takes_it(w):
    require("patch")
    fill(w, w.cwd)
    saved = save(w, f"{EDITS}; printf 'no end' >added")
    diff = w.output("--diff", saved)
    contains(diff, "--- a/edit\n+++ b/edit\n@@ -1 +1 @@\n-old\n+new\n", "link link -> edit\n")
    contains(diff, "binary file made/binary added\n", "mode of mode changed from 644 to 755\n")
    contains(diff, "directory dir deleted\n", "--- a/gone\n+++ /dev/null\n")
    omits(diff, "same")
    diff = w.output("--diff", save(w, "echo new >edit; rm gone; printf 'no end' >'a b'"))
    w.host("patch -p1", input=diff.encode(), check=True)
    equal(w.output("--diff", saved), "")


@test
def a_diff_cannot_harm_a_terminal(w):
    saved = save(w, r"printf '\e]0;title\a\e[8mhidden' >$'\e[2J'")
    terminal = Terminal(w, w.binary, "--diff", saved)
    equal(terminal.finish(), 0)
    contains(terminal.screen, b"hidden")
    omits(terminal.screen, b"\x1b", b"\a")


@test
def each_kind_of_conflict_changes_nothing(w):
    for edit, named in (
        ("echo mine >edit", "edit"),
        ("chmod 600 gone", "gone"),
        ("rm mode", "mode"),
        ("touch dir/deep/new", "dir/deep"),
        ("echo mine >dir/deep/inner", "dir/deep/inner"),
        ("ln -s other link", "link"),
    ):
        empty(w, w.cwd), fill(w, w.cwd)
        saved = save(w, EDITS)
        w.host(edit, check=True)
        before = tree(w.cwd)
        w.refuses(["--apply", saved], f"{w.cwd}/{named}: ", "nothing was changed")
        contains(w.output("--diff", saved), f"conflict in {named}: ")
        equal(tree(w.cwd), before)


@test
def what_the_host_does_during_the_run_is_a_conflict(w):
    require_overlay(w)
    for command, edit, status in (
        ("echo new >>dir/file", "echo mine >dir/file", 125),
        ("echo new >>dir/file", "rm dir/file", 125),
        ("echo new >>dir/file", "mv dir old; mv other dir", 125),
        ("echo new >>dir/file", "chmod 700 dir; touch dir/more", 125),
        ("rm -r dir", "mkdir dir/more", 125),
        ("mv dir/file dir/moved; touch dir/new", "touch dir/unrelated", 0),
    ):
        empty(w, w.cwd), w.file(w.cwd / "dir/file", "old"), w.file(w.cwd / "other/file", "kept")
        shutil.rmtree(saved := w.root / "saved", ignore_errors=True)
        words = ("--overlay", ".", "--save-changes", saved, "--stream")
        child = w.start(*words, f"{command}; echo up; read", stdin=-1)
        next_line(child.stdout)
        # Files are dated by a clock that ticks every few milliseconds.
        w.host(f"sleep .02; {edit}; sleep .02", check=True)
        child.communicate(b"\n")
        equal((edit, w.run("--apply", saved).returncode), (edit, status))


@test(heavy=True)
def a_killed_apply_leaves_whole_files_and_a_second_finishes(w):
    require("strace")
    w.require_plain_build()
    fill(w, w.cwd), fill(w, w.scratch)
    before, saved = tree(w.cwd), save(w, EDITS)
    w.output("-s", w.scratch, EDITS)
    after, kills = tree(w.scratch), 0
    for call in ("unlinkat", "mkdirat", "write", "fchmod", "symlinkat", "/^rename", "/^f?chmod"):
        for count in itertools.count(1):
            empty(w, w.cwd), fill(w, w.cwd)
            kill = ["strace", "-qqo/dev/null", "-e", f"inject={call}:signal=KILL:when={count}"]
            if w.host([*kill, w.binary, "--apply", saved]).returncode == 0:
                break
            kills += 1
            for name, state in tree(w.cwd).items():
                if stat.S_ISREG(int(state[0], 8)) and ".sbxrun-" not in name:
                    contains((before.get(name), after.get(name)), state)
            w.output("--apply", saved)
            equal(tree(w.cwd), after)
    assert kills > 30, kills


@test
def a_full_disk_spoils_no_file_and_a_second_apply_finishes(w):
    require_overlay(w)
    enter_private_namespaces(0)
    mount("small", w.cwd, b"tmpfs", b"size=4M,mode=755")
    for name in "ab":
        w.file(w.cwd / name, "old")
    saved = save(w, "echo new >a; yes | head -c 2M >b")
    filler = w.file(w.cwd / "filler", b"x" * 3 * MIB)
    w.refuses(["--apply", saved], "No space", "a second run")
    equal({path.name: path.read_bytes()[:3] for path in w.cwd.iterdir()},
          {"a": b"new", "b": b"old", "filler": b"xxx"})
    filler.unlink()
    w.output("--apply", saved)
    equal((w.cwd / "b").stat().st_size, 2 * MIB)


@test
def forged_changes_stay_within_bounds(w):
    key = w.file(w.home / ".ssh/key", "secret")
    w.file(w.cwd / ".git/config"), w.file(w.cwd / "kept/file"), w.file(w.cwd / "x.key", "secret")
    (w.cwd / "link").symlink_to(w.outside)
    policy = w.file(w.cwd / "policy", "read = kept\nhide = *.key\n")
    before = tree(w.root)
    for path, options in (
        (w.outside / "new", ()),
        (w.cwd / "link/new", ()),
        (w.cwd / ".git/hook", ()),
        (w.cwd / ".GIT", ("-w", w.cwd)),
        (w.cwd / "kept/new", ("-p", policy)),
        (w.cwd / "x.key", ("-p", policy)),
        (policy, ("-p", policy)),
        (key, ("-w", w.home)),
        (w.home / ".netrc", ("-w", w.home)),
    ):
        forged = forge(w, *sorted(f"- 0 - {{new}} 0 {each}" for each in (path, w.cwd / "fine")))
        w.refuses(["--apply", forged, *options], path)
        omits(w.output("--diff", forged, *options), "-secret")
    w.refuses(["--apply", forge(w, f"- 0 - {{new}} 0 {w.home}/new")], "the home", cwd=w.home)
    shutil.rmtree(forged)
    equal(tree(w.root), before)
    w.output("--apply", forge(w, f"- 0 - {{new}} 0 {w.cwd}/.git/hook"), "-w", ".git")
    equal((w.cwd / ".git/hook").read_text(), "new")


@test
def set_id_bits_are_dropped(w):
    w.output("--apply", save(w, "touch tool; chmod 6755 tool"))
    equal(stat.S_IMODE((w.cwd / "tool").stat().st_mode), 0o755)


@test
def damaged_or_newer_changes_are_refused_by_name(w):
    def spoil(path, change):
        path.write_bytes(change(path.read_bytes()))

    top = f"- 0 - {{new}} 0 {w.cwd}"
    for lines in (
        [f"{top}/../up"], [f"{top}/b", f"{top}/a"], [f"{top}/a", f"{top}/a/b"], [f"{top}/a\\000"],
        [f"- 0 - o 644 - 0 {w.cwd}/device"], [f"- 0 - f 644 ../../x 0 {w.cwd}/a"],
    ):
        w.refuses(["--apply", forge(w, *lines)], "forged", "damaged at line")
    for name, change, said in (
        ("manifest", lambda text: text[:-9], "damaged"),
        ("manifest", lambda text: text.replace(b"644", b"755"), "damaged"),
        ("manifest", lambda text: text.replace(b"changes 1", b"changes 2"), "version 2"),
        ("contents/*", lambda _: b"old", "damaged"),
    ):
        forged = forge(w, f"{top}/a")
        spoil(next(forged.glob(name)), change)
        for action in ("--apply", "--diff"):
            w.refuses([action, forged], "forged", said)
    (forged / "manifest").unlink()
    os.mkfifo(forged / "manifest")
    for path in (forged, w.outside, w.root / "none"):
        w.refuses(["--apply", path], path, "--save-changes")
    equal(tree(w.cwd), {})


@test(once=True)
def changes_of_version_1_can_be_applied(w):
    sample = shutil.copytree(PROJECT / "tests/cli/changes-1", w.outside / "sample")
    enter_private_namespaces(0)
    mount(w.cwd, "/tmp")
    for name in ("edit", "dir/gone"):
        w.file(w.cwd / name, "old\n")
    w.output("--apply", sample, "-w", "/tmp")
    equal(
        tree(w.cwd),
        {
            "edit": ("0o100755", b"new\n"),
            "a é": ("0o40755", None),
            "a é/link": ("0o120777", "edit"),
        },
    )


@test
def the_place_is_checked_before_the_start(w):
    require_overlay(w)
    full = w.file(w.outside / "full/mine").parent
    words = ["--overlay", ".", "-w", w.scratch, "--save-changes"]
    command = f"touch {w.scratch}/ran"
    w.refuses([*words, full, command], "not empty")
    w.refuses([*words, full / "mine", command], "missing or empty")
    w.refuses([*words, w.outside / "no/parent", command], "cannot write in")
    w.refuses(["--save-changes", w.outside / "new", command], "add --overlay")
    equal(tree(w.scratch), {})
    equal(w.output(*words, "x", "--digest"), w.output(*words[:-1], "--digest"))


@test
def changes_are_saved_however_the_command_ends_and_replace_a_forgery(w):
    require_overlay(w)
    saved = w.scratch / "saved"
    words = ("--overlay", ".", "-w", w.scratch, "--save-changes", saved)
    child = w.start(*words, "--stream", f"mkdir -p {saved}/x; echo half >file; echo; {w.idler}")
    next_line(child.stdout)
    child.terminate()
    equal(child.wait(), -15)
    contains(w.output("--diff", saved), "+half")
    omits(os.listdir(saved), "x")


@test
def a_named_sandbox_saves_all_so_far(w):
    require_overlay(w)
    box = w.named("--overlay", ".")
    w.output(*box, "echo 1 >first; mkdir -m 0 locked")
    w.output(*box, "--save-changes", w.root / "saved", "echo 2 >second")
    contains(w.output("--diff", w.root / "saved"), "+1", "+2", "locked added, with mode 000")
    equal(w.output(*box, "stat -c %a locked"), "0\n")
    last = w.start(*box, "--save-changes", w.root / "last", "--stream", f"echo; {w.idler}")
    next_line(last.stdout)
    w.output("--stop", "box")
    equal(last.wait(), 143)
    contains(w.output("--diff", w.root / "last"), "+2")
    equal(w.leftovers(), [])


@test
def a_directory_that_ends_up_closed_can_be_applied_twice(w):
    saved = save(w, "mkdir -p dir/sub; echo new >dir/sub/file; chmod 0 dir")
    for _ in range(2):
        w.output("--apply", saved)


@test
def a_file_that_is_only_touched_is_no_change_and_a_terminal_hears_of_the_rest(w):
    require_overlay(w)
    w.file(w.cwd / "same", "old\n")
    reports(w.result("--overlay", ".", "touch same; echo old >same"), changes=[])
    terminal = Terminal(w, w.binary, "--overlay", ".", "touch a b")
    terminal.finish()
    contains(terminal.screen, b"2 changes were thrown away", b"--save-changes")
    equal(w.run("--overlay", ".", "touch a b").stderr, b"")


@test(heavy=True, once=True)
def many_changes_and_a_large_file_need_little_memory(w):
    w.require_plain_build()
    saved = save(w, "seq 30000 | xargs touch; truncate -s 300M large", "-t", patience(100))
    w.host(f"ulimit -v 100000; sbxrun --diff {saved} >/dev/null && sbxrun --apply {saved}",
           check=True)
    equal((len(os.listdir(w.cwd)), (w.cwd / "large").stat().st_size), (30001, 300 * MIB))


@test
def recipe_for_trying_an_installer(w):
    require_overlay(w)
    w.file(w.cwd / "install.sh", "#!/bin/sh\necho 'alias ls=tool' >>~/.bashrc\n", 0o755)
    contains(w.host(recipe("installer"), check=True).stdout, b"+alias ls=tool\n")
    equal((w.home / ".bashrc").read_text(), "alias ls=tool\n")


@test
def recipe_for_an_all_or_nothing_job(w):
    require_overlay(w)
    job = w.file(w.outside / "job", recipe("all-or-nothing"), 0o755)
    for ending, wanted in (("false", "old\n"), ("true", "new\n")):
        page = w.file(w.home / "site/page", "old\n")
        w.file(w.home / "site/rebuild", f"#!/bin/sh\necho new >page; {ending}\n", 0o755)
        equal(w.host([job]).returncode == 0, ending == "true")
        equal(page.read_text(), wanted)
