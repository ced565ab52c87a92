"""--project, views, homes, and what holds in every view."""
import errno
import os
import shutil

from harness import PYTHON, contains, equal, omits, reports, require, test
from probes import require_mounter, refuse_call, require_overlay
from terminal import Terminal

READ_ONLY = "Read-only file system"


def repository(w, *options):
    require("git")
    w.file(
        w.home / ".gitconfig",
        "[user]\nname = test\nemail = test@example.com\n[protocol.file]\nallow = always\n",
    )
    w.file(w.cwd / "file", "one\n")
    w.host(f"git init -q {' '.join(options)} && git add . && git commit -qm First", check=True)


def add_submodule(w):
    script = f"""cd {w.outside} && git init -q lib && git -C lib commit -q --allow-empty -m Lib &&
        cd {w.cwd} && git submodule -q add {w.outside}/lib 'deps/a lib' && git commit -qm Add"""
    w.host(script, check=True)


def attempt(w, *words, **options):
    """All that a command prints, whether or not it succeeds."""
    result = w.result("--merge", *words, **options)
    reports(result, error=None)
    return result["stdout"]


def with_path(w, *directories):
    return {"PATH": ":".join(map(str, [*directories, w.env["PATH"]]))}


@test
def a_project_sees_itself_and_the_system_alone(w):
    w.file(w.outside / ".env", "secret")
    w.file(w.home / "mail", "secret")
    said = attempt(w, "-P", f"touch made; cat {w.outside}/.env ~/mail; ls -d /var/log /srv /usr")
    omits(said, "secret")
    equal((said.count("No such file"), (w.cwd / "made").exists()), (4, True))
    equal(w.output("-P", "-r", w.outside, f"cat {w.outside}/.env"), "secret")
    equal(w.output("-P", "--view", "host", "cat ~/mail"), "secret")
    equal(w.output("-P", "--home", "host", f"cat ~/mail; test ! -e {w.outside}"), "secret")
    contains(attempt(w, "-P", "touch /made"), READ_ONLY)
    equal(w.leftovers(), [])


@test
def bwraps_own_mounts_give_the_same_project(w):
    repository(w)
    w.file(w.home / ".local/bin/tool")
    show = "ls -A / ~ ~/.local/bin; touch ~/a a; touch .git/a; git status -s; rm a"
    for home in ("private", w.scratch):
        by_descriptor = attempt(w, "-P", "--home", home, "touch ~/a;" + show)
        contains(by_descriptor, READ_ONLY, "?? a")
    refuse_call("setns", errno.EPERM)
    for home in ("private", w.scratch):
        equal(attempt(w, "-P", "--home", home, "touch ~/a;" + show), by_descriptor)


@test
def a_shorthand_is_printed_as_itself(w):
    def printed(*words):
        return w.output(*words, "--print-policy").splitlines()[1:]

    equal(printed("-P", "--view", "system", "--home", "private"), ["project = yes"])
    equal(printed("-P", "--view", "host"), ["project = yes", "view = host"])
    equal(printed("--view", "system", "--home", "host"), ["home = host", "view = system"])
    equal(printed("--view", "host", "--home", "host"), [])
    equal(printed("--home", "./private"), [f"home = {w.cwd}/private"])


@test
def bad_projects_and_homes_are_refused(w):
    for place in (w.home, w.root, "/"):
        w.refuses(["-P", "true"], "is your home, or holds it", cwd=place)
        w.refuses(["--home", place, "true"], "your real home")
    (w.cwd / "link").symlink_to(w.home)
    w.refuses(["--home", "link", "true"], "your real home")
    w.refuses(["--home", w.file(w.cwd / "file"), "true"], "not a directory")
    w.file(w.home / ".config/gh/token")
    w.refuses(["--home", "~/.config", "true"], ".config/gh", "protection")
    w.refuses(["-p", w.file(w.scratch / "p"), "--home", w.scratch, "true"], "could write to it")


@test
def nothing_can_be_planted_for_git(w):
    repository(w)
    add_submodule(w)
    w.file(w.cwd / "tools/hooks/pre-commit")
    w.file(w.cwd / "shared.conf", '[core]\n\thooksPath = "tools/hooks" ; the team\'s\r\n')
    w.host("git config include.path ../shared.conf", check=True)
    w.output("-P", "rm .gitmodules")
    for path in (".git/hooks/x", "deps/a lib/.git", "tools/hooks/pre-commit", "shared.conf"):
        contains(attempt(w, "-P", f"echo x >'{path}'"), READ_ONLY)
    for path in (".git", "deps", "deps/a lib", "tools"):
        contains(attempt(w, "-P", f"mv '{path}' aside"), "busy")
    equal(w.output("-P", "echo two >>file; git diff --name-only file"), "file\n")
    w.output("-P", "-w", ".git", "git commit -qm Second file")
    equal(w.host("git log -1 --format=%s").stdout, b"Second\n")


@test(once=True)
def submodules_are_found_in_every_form_of_index(w):
    for form, version in (("sha1", 3), ("sha1", 4), ("sha256", 4)):
        shutil.rmtree(w.cwd / ".git", ignore_errors=True)
        shutil.rmtree(w.cwd / "sub", ignore_errors=True)
        repository(w, f"--object-format={form}")
        w.file(w.cwd / ("a" * 200) / "later")
        w.host(
            f"""git init -q --object-format={form} sub && git -C sub commit -q --allow-empty -m a &&
            git add sub && git add -N a* && git update-index --index-version {version}""",
            check=True,
        )
        contains(attempt(w, "-P", "touch sub/.git/x"), READ_ONLY)


@test
def a_linked_worktree_sees_its_repository_and_a_planted_one_does_not(w):
    repository(w)
    w.host(f"git worktree add -q {w.outside}/tree", check=True)
    tree = w.outside / "tree"
    said = attempt(w, "-P", f"git status; touch {w.cwd}/.git/x; cat {w.cwd}/file", cwd=tree)
    contains(said, "On branch tree", READ_ONLY, "No such file")
    peek = f"cat {w.cwd}/.git/HEAD"
    forged = w.scratch / "repo/worktrees/x"
    w.file(forged / "gitdir", f"{w.scratch}/.git\n")
    w.file(forged / "commondir", f"{w.cwd}/.git\n")
    for target in (w.cwd / ".git/worktrees/tree", w.cwd / ".git", forged):
        w.file(w.scratch / ".git", f"gitdir: {target}\n")
        contains(attempt(w, "-P", peek, cwd=w.scratch), "No such file")
    (w.scratch / ".git").unlink()
    (w.scratch / ".git").symlink_to(w.cwd / ".git")
    w.refuses(["-P", peek], "symlink", cwd=w.scratch)


@test
def what_was_planted_in_a_project_shows_nothing_more(w):
    repository(w)
    w.file(w.outside / "bin/data", "secret")
    (w.cwd / ".venv").symlink_to(w.outside)
    w.file(w.cwd / ".gitmodules", f"[submodule]\npath = .venv\npath = {w.outside}\npath = .\n")
    env = {"VIRTUAL_ENV": w.cwd / ".venv", **with_path(w, w.cwd / ".venv/bin")}
    omits(attempt(w, "-P", "cat .venv/bin/data", env=env), "secret")
    (w.cwd / ".gitmodules").unlink()
    os.mkfifo(w.cwd / ".gitmodules")
    w.output("-P", "true")


@test
def a_private_home_is_writable_and_thrown_away(w):
    w.file(w.home / ".ssh/key", "secret")
    w.file(w.home / ".gitconfig", "mine\n")
    said = w.output(
        "--home",
        "private",
        'mkdir ~/.ssh; echo more >>~/.gitconfig; cat ~/.gitconfig; echo "$HOME $XDG_CACHE_HOME"',
    )
    cache = w.home / ".cache" if os.getuid() == 0 else ""
    equal(said, f"mine\nmore\n{w.home} {cache}\n")
    equal(((w.home / ".gitconfig").read_text(), w.leftovers()), ("mine\n", []))
    w.output("--home", "private", "--hide", "~/.gitconfig", "test ! -e ~/.gitconfig")


@test
def the_password_databases_home_is_the_sandboxs_too(w):
    both = 'touch ~/a "$(getent passwd $UID | cut -d: -f6)/b"; ls ~'
    for home in (w.home, w.root / "missing", "/", "/usr/bin"):
        equal(w.output("-P", both, env={"HOME": home}), "a\nb\n")
    equal(w.output("--home", "private", both, env={"HOME": w.root / "missing"}), "a\nb\n")


@test
def a_kept_home_is_warm_and_hostile(w):
    kept = w.root / "new/kept"
    w.file(w.home / ".gitconfig", "mine")
    w.output("--home", kept, "echo warm >~/cache")
    equal(w.output("-P", "--home", kept, "cat ~/cache ~/.gitconfig"), "warm\nmine")
    shutil.rmtree(kept)
    kept.mkdir()
    (kept / ".gitconfig").symlink_to(w.outside / "planted")
    for name in (".local", "src"):
        (kept / name).symlink_to(w.outside)
    w.file(kept / ".cargo")
    for name in (".local/bin/tool", ".cargo/bin/tool", "src/app/file"):
        w.file(w.home / name)
    w.output("-P", "--home", kept, "test ! -e ~/.local/bin/tool")
    w.refuses(["-P", "--home", kept, "true"], kept / "src", "remove", cwd=w.home / "src/app")
    equal(list(w.outside.iterdir()), [])


@test
def toolchains_are_shown_read_only(w):
    shown = [".rustup/a", ".cargo/bin/a", ".nvm/a", "bin/a", "jdk/lib/a", "node/lib/node_modules/a"]
    unshown = ["mail", ".cargo/registry/a", ".m2/repository/a", "node/notes", ".local/share/a"]
    for name in (*shown, *unshown, "node/bin/node", ".local/bin/a"):
        w.file(w.home / name)
    env = with_path(w, w.home / "bin", w.home / "node/bin", w.home / ".local/bin", w.home, "/")
    env.update(JAVA_HOME=w.home / "jdk", GOROOT=w.root, SSL_CERT_DIR=w.home)
    look = f"cd; for f in {' '.join(shown + unshown)}; do [ -e $f -a ! -w $f ] && echo $f; done; :"
    equal(w.output("-P", look, env=env).split(), shown)
    omits(w.output("-P", "-e", "!JAVA_*", "--hide", "~/.nvm", look, env=env), "jdk", ".nvm")
    w.file(w.cwd / ".venv/bin/python")
    w.output("-P", "touch .venv/bin/pip", env={"VIRTUAL_ENV": w.cwd / ".venv"})


@test
def of_a_gopath_only_bin_is_the_hosts(w):
    w.file(w.outside / "go/bin/tool")
    w.file(w.outside / "go/src/private")
    words = ["-P", "--home", w.scratch]
    env = {"GOPATH": w.outside / "go"}
    w.output(*words, "mkdir $GOPATH/pkg && ! touch $GOPATH/bin/tool", env=env)
    equal(w.output(*words, "cd $GOPATH; ls -d */ bin/*", env=env), "bin/\nbin/tool\npkg/\n")
    equal(sorted(os.listdir(w.outside / "go")), ["bin", "src"])


@test
def the_home_is_never_shown_as_a_working_directory(w):
    w.file(w.home / "mail", "secret")
    for place in (w.home, w.root):
        equal(w.output("--view", "system", "pwd; ls", cwd=place), f"{w.home}\n")
    equal(w.output("--view", "system", "-C", "~", "ls"), "")
    w.file(w.cwd / "input", "shown")
    contains(attempt(w, "--view", "system", "cat input; touch input"), "shown", READ_ONLY)


@test
def a_project_can_be_a_trial_or_lie_elsewhere(w):
    repository(w)
    contains(attempt(w, "-P", "--scratch-at", "/work", "pwd; touch a .git/a"), "/work\n", READ_ONLY)
    require_overlay(w)
    changes = w.result("-P", "--overlay", ".", "touch b")["changes"]
    equal(changes, [{"path": f"{w.cwd}/b", "change": "added"}])
    equal(sorted(os.listdir(w.cwd)), [".git", "a", "file"])


@test
def a_named_sandbox_keeps_to_its_project(w):
    box = w.named("-P")
    w.output(*box, "-P", "--view", "system", "--home", "private", "touch ~/a made")
    equal(w.output(*box, "ls . ~", cwd=w.outside), f".:\nmade\n\n{w.home}:\na\n")
    w.refuses([*box, "-P", "true"], "works on", w.cwd, cwd=w.outside)
    w.refuses([*box, "--view", "host", "true"], "belongs to the sandbox")


@test
def the_prompt_says_that_it_is_a_sandbox(w):
    terminal = Terminal(w, w.binary, "-P", "-i")
    terminal.expect(r"\(sandbox\) ")
    terminal.type("exit\n")
    equal(terminal.finish(), 0)


@test
def a_try_takes_each_match_and_no_secret(w):
    for name in ("notes/a.txt", ".netrc", ".ssh/id.txt", ".nanorc"):
        w.file(w.home / name, name + " ")
    (w.home / "notes/link.txt").symlink_to(w.home / ".netrc")
    tries = ["--read-try", "~/**/*.txt", "--write-try", "~/.n*rc", "--write-try", "~/absent"]
    for view in ("host", "system"):
        said = attempt(w, "--view", view, *tries, "cd; echo -n >>.nanorc; cat notes/* .ssh/* .n*")
        contains(said, "notes/a.txt ", ".nanorc ")
        omits(said, "id.txt ", ".netrc ", READ_ONLY)
    equal(w.output("-P", "--read-try", "~/.netrc", "cat ~/.netrc"), ".netrc ")


@test
def an_excluded_variable_is_never_passed(w):
    env = {"A_TOKEN": "a", "B_TOKEN": "b", "KEPT": "kept", "CI": "ci"}
    show = "echo $A_TOKEN $B_TOKEN $KEPT $CI"
    for more in (["--inherit-env"], ["-e", "*"], ["-e", "A_TOKEN", "-e", "KEPT"]):
        words = ["-e", "!*TOKEN", *more, "-e", "B_TOKEN=set", "-e", "!CI"]
        equal(w.output(*words, show, env=env), "set kept\n")
    box = w.named("-e", "!A_*", "-e", "KEPT", "-e", "B_TOKEN=set", env=env)
    equal(w.output(*box, "-e", "A_TOKEN", show, env=env), "set kept ci\n")
    equal(w.output(*box, "-e", "![BK]*", show, env=env), "set ci\n")


@test
def a_policy_includes_others(w):
    w.file(w.cwd / "parts/base", "timeout = 5s\nread-try = x\nmemory = 64M\n".encode("utf-16"))
    top = w.file(w.cwd / "top", "timeout = 1s\ninclude = parts/base\nmemory = 32M\nproject = yes\n")
    equal(
        w.output("-p", top, "--print-policy").splitlines()[1:],
        ["memory = 33554432", "project = yes", f"read-try = {w.cwd}/parts/x", "timeout = 5000ms"],
    )
    contains(attempt(w, "-p", top, "echo >>parts/base"), READ_ONLY)
    w.refuses(["-p", top, "--result", "parts/base", "true"], "the same file")
    outer = w.file(w.outside / "outer", f"include = {w.file(w.cwd / 'inner')}")
    w.refuses([*w.named("-P"), "-p", outer, "true"], "inner", "can write to it")
    contains((w.cwd / "parts/base").read_text("utf-16"), "5s")


@test(once=True)
def a_bad_include_is_refused(w):
    w.file(w.cwd / "b", "\ninclude = a")
    w.refuses(["-p", w.file(w.cwd / "a", "include = b"), "true"], "a:1", "b:2", "loop")
    w.refuses(["-p", w.file(w.cwd / "a", "include = gone"), "true"], "a:1", "gone", "No such file")
    w.file(w.cwd / "b")
    w.output("-p", w.file(w.cwd / "a", "include = b\n" * 15), "true")
    w.refuses(["-p", w.file(w.cwd / "a", "include = b\n" * 16), "true"], "16 files")


@test(once=True)
def a_dropped_policy_is_told_only_to_a_person(w):
    words = ["-p", w.file(w.cwd / "first"), "-p", w.file(w.cwd / "second"), "true"]
    equal(w.run(*words).stderr, b"")
    terminal = Terminal(w, w.binary, *words)
    terminal.expect("first is not read")
    equal(terminal.finish(), 0)


@test
def a_ca_bundle_is_passed_and_readable(w):
    env = {"PIP_CERT": w.file(w.home / "ca.pem", "ca"), "SSL_CERT_FILE": w.home / ".netrc"}
    w.file(w.home / ".netrc", "secret")
    for view in ("host", "system"):
        equal(w.output("--view", view, "cat $PIP_CERT $SSL_CERT_FILE; :", env=env), "ca")


@test
def a_hidden_document_can_be_parsed(w):
    require_mounter()
    files = [w.file(w.home / name, "secret") for name in (".m2/settings.xml", ".codex/auth.json")]
    box = w.named()
    equal(w.output(*box, "cat", *files), "<settings/>\n{}\n")
    os.rename(w.file(w.home / "new", "secret"), files[0])
    equal(w.output(*box, "cat", *files), "<settings/>\n{}\n")


@test(once=True)
def the_caller_has_a_name_wherever_it_comes_from(w):
    script = """printf 'root:x:0:0::/root:/bin/sh\\n' >passwd; echo 'root:x:0:' >group
        mount --bind passwd /etc/passwd; mount --bind group /etc/group
        for view in host system; do user sbxrun --view $view 'echo $(id -un) $(id -gn)'; done"""
    equal(w.staged(script), "sandbox sandbox\n" * 2)
    if os.path.exists("/usr/share/doc/libnss-extrausers"):
        remote = """mount -t tmpfs none /var/lib/extrausers
            echo 'remote:x:5000:5000::/nowhere:/bin/sh' >/var/lib/extrausers/passwd
            echo 'passwd: files extrausers' >nss; mount --bind nss /etc/nsswitch.conf
            chown 5000 . $TMPDIR
            setpriv --reuid 5000 --regid 5000 --clear-groups sbxrun -P whoami"""
        equal(w.staged(remote), "remote\n")


@test(once=True)
def the_machines_own_name_can_be_bound(w):
    bind = "import socket as s; s.socket().bind((s.gethostname(), 0)); print(s.getfqdn())"
    script = f"""hostname builder; touch hosts; mount --bind hosts /etc/hosts
        user sbxrun {PYTHON} -c '{bind}'
        echo '192.0.2.7 builder.example.com builder # ours' >hosts
        user sbxrun -P {PYTHON} -c '{bind}'
        user sbxrun --net 'cut -c-9 /etc/hosts'"""
    equal(w.staged(script), "builder\nbuilder.example.com\n192.0.2.7\n")


@test(once=True)
def ssh_accepts_roots_configuration(w):
    require("ssh")
    script = """mount -t tmpfs -o mode=755 none /etc/ssh; cd /etc/ssh; mkdir d
        echo 'Include /etc/ssh/d/*.conf' >ssh_config; echo 'include = "more"' >real
        ln -s ../real d/a.conf; echo 'ServerAliveInterval 41' >more; chmod -R a+rX .
        for view in host system; do
            user sbxrun -o none --view $view --allow-host git.invalid:22 ssh -TG git.invalid
        done"""
    equal(w.staged(script).count("serveraliveinterval 41"), 2)


@test(once=True)
def a_directory_of_devices_can_be_written(w):
    script = """mount -t tmpfs -o mode=755 none /dev/net; mknod -m 666 /dev/net/card0 c 1 5
        user sbxrun -P -w /dev/net 'exec 3<>/dev/net/card0 && head -c1 <&3 | wc -c'"""
    equal(w.staged(script), "1\n")
