"""The manuals say what the binary does, and their recipes work."""
import json
import re

from harness import PROJECT, contains, equal, omits, reports, require, test
from manuals import PAGES, recipe
from probes import require_overlay
from terminal import Terminal


def follow(w, script, **options):
    done = w.host(["sh", "-c", script], **options)
    return done.returncode, (done.stdout + done.stderr).decode()


def long_options(w):
    return set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", w.output("--help"), re.M))


@test(once=True)
def the_manual_has_every_option_and_no_other(w):
    equal(
        set(re.findall(r"^\.It Fl (?:\w , )?-([a-z-]+)", PAGES["sbxrun.1"], re.M)), long_options(w)
    )


@test(once=True)
def the_policy_manual_has_every_key_and_no_other(w):
    def is_key(name):
        policy = w.file(w.cwd / "policy", f"{name} = ?")
        return b"is not a setting" not in w.run("-p", policy, "--digest").stderr

    listed = re.search(
        r"\.It for a command\n(.*)\.It for the file", PAGES["sbxrun-policy.5"], re.S
    )[1]
    keys = {
        word
        for line in listed.splitlines()
        if line.startswith(".Cm")
        for word in re.findall(r" ([a-z-]+)", line)
    }
    equal(keys | {"version"}, set(filter(is_key, long_options(w))))


@test(once=True)
def the_manuals_lists_are_the_sources(w):
    def table(file, name):
        body = re.search(
            rf"{name}\[\] = {{(.*?)\n}};", (PROJECT / "src/policy" / file).read_text(), re.S
        )[1]
        return re.findall(r'"(.*?)"', body)

    equal(re.split(r"\n+|  ", recipe("secrets").strip()), table("secrets.c", "secrets"))
    names = [word for word in table("secrets.c", "variables") if not word.startswith(".")]
    contains(PAGES["sbxrun-security.7"], *names)
    contains(PAGES["sbxrun.1"], *table("environment.c", "allowed"))
    contains(PAGES["sbxrun.1"], *table("software.c", "toolchain_variables"))
    equal(recipe("system").split(), table("software.c", "system_paths"))
    equal(recipe("installs").split(), table("software.c", "home_installs"))


@test(once=True)
def the_examples_of_both_formats_are_true(w):
    equal(
        w.output("-p", w.file(w.cwd / "policy", recipe("policy")), "--print-policy"),
        recipe("canonical"),
    )
    shown = json.loads(recipe("result"))
    real = w.result("echo hello; exit 3")
    equal(list(real), [*shown, "exit"])
    varying = ("started_at", "wall_ms", "cpu_ms", "peak_memory_bytes", "degraded")
    reports(real, **{name: value for name, value in shown.items() if name not in varying})
    contains(
        PAGES["sbxrun-result.5"].replace(" , ", "\n.It Cm "),
        *(f".It Cm {name}\n" for name in shown),
    )


@test
def the_manuals_own_examples_work(w):
    require("make")
    w.file(w.cwd / "script.sh", "#!/bin/sh\necho $SBXRUN\n", 0o755)
    equal(follow(w, recipe("script")), (0, "1\n"))
    w.file(w.cwd / "Makefile", "check:\n\t@echo checked | tee log\n")
    equal(follow(w, recipe("check")), (0, "checked\n"))


@test(heavy=True)
def recipe_for_a_build(w):
    require("make", "cc")
    w.file(w.cwd / "project/Makefile", "a.out: a.c\n\t@cc a.c\n")
    w.file(w.cwd / "project/a.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    reports(json.loads(follow(w, recipe("build"))[1]), exit_code=0, stdout="hello\n")


@test
def recipe_for_a_crontab(w):
    require("flock")
    command = recipe("crontab").splitlines()[1].split(maxsplit=5)[5]
    omits(command, "%")
    w.file(w.home / "bin/sync", "#!/bin/sh\necho x >>count; wc -l <count\n", 0o755)
    for _ in range(2):
        equal(follow(w, command), (0, ""))
    equal(w.host(["flock", w.home / "sync.lock", "sh", "-c", command]).returncode, 1)
    log = (w.home / "sync.jsonl").read_text().splitlines()
    equal([json.loads(line)["stdout"] for line in log], ["1\n", "2\n"])


@test
def recipe_for_a_ci_step(w):
    require("make")
    policy = w.file(w.cwd / "ci.policy", recipe("ci-policy"))
    w.file(w.home / "work/app/Makefile", "check:\n\t@echo checked $$CI_JOB\n")
    equal(follow(w, recipe("ci-step"), env={"CI_JOB": 7}), (0, "checked 7\n"))
    w.file(policy, recipe("ci-policy") + "write = ~\n")
    status, said = follow(w, recipe("ci-step"))
    equal(status, 125)
    omits(said, "checked")


@test
def recipe_for_a_warm_home(w):
    require("make")
    w.file(w.cwd / "Makefile", "deps:\n\t@test -e ~/a || echo fetched | tee ~/a\ncheck:\n\t@:\n")
    equal([follow(w, recipe("warm-home")) for _ in range(2)], [(0, "fetched\n"), (0, "")])


@test
def recipe_for_all_projects(w):
    env = {"SBXRUN_POLICY": w.file(w.home / "p", recipe("all-projects")), "A_TOKEN": 1, "B": 2}
    for project in (w.cwd, w.scratch):
        equal(w.output("echo $A_TOKEN $B >out; ls ~", env=env, cwd=project), "")
        equal((project / "out").read_text(), "2\n")


@test
def recipe_for_an_agents_workspace(w):
    require("git")
    w.callback(w.run, "--stop", "agent")
    w.file(w.cwd / ".env", "secret")
    w.host("git init -q", check=True)
    reports(json.loads(follow(w, recipe("workspace"))[1]), stdout="?? .env\n")


@test
def recipe_for_an_agents_shell_tool(w):
    tool = w.file(w.cwd / "shell-tool", recipe("agent"), 0o755)
    result = json.loads(
        w.host([tool, r"seq 9999; printf '\e[31mé\e[0m\n' >&2; echo end; exit 2"]).stdout
    )
    reports(result, exit_code=2, truncated=True, stderr="")
    assert result["stdout"].endswith("9999\né\nend\n") and len(result["stdout"]) <= 4000
    reports(json.loads(w.host([tool, "--net"]).stdout), exit_code=127)


@test
def recipe_for_a_git_worktree(w):
    require("git")
    w.file(w.home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    w.file(w.cwd / "README", "one\n")
    w.host("git init -q && git add . && git commit -qm First", check=True)
    status, said = follow(w, recipe("worktree"))
    equal(status, 0)
    contains(said, " M README\n")
    equal(follow(w, "git log --format=%s try"), (0, "Say more\nFirst\n"))
    for target in (".git", "$git/config", "$git/hooks/post-commit", "$git/worktrees/try/commondir"):
        attempt = re.sub(
            r"'git commit.*'", f'"echo x >{target}"', recipe("worktree").split("\n", 2)[2]
        )
        contains(follow(w, attempt)[1], "Read-only file system")


@test
def recipe_for_warm_caches(w):
    require("make")
    require_overlay(w)
    entry = w.file(w.home / ".cache/tool/entry", "warm\n")
    w.file(
        w.cwd / "Makefile",
        "all:\n\t@cd $${XDG_CACHE_HOME:-~/.cache}/tool; cat entry; echo spoilt >entry\n",
    )
    equal(follow(w, recipe("caches")), (0, "warm\n"))
    equal(entry.read_text(), "warm\n")


@test(heavy=True)
def recipe_for_gnu_parallel(w):
    require("parallel")
    w.file(w.cwd / "machines", ":\n")
    w.file(w.cwd / "commands", "echo 'a  b' $SBXRUN\nexit 3\n")
    follow(w, recipe("parallel"))
    results = map(json.loads, (w.cwd / "results.jsonl").read_text().splitlines())
    equal(
        [(result["exit_code"], result["stdout"]) for result in results], [(0, "a  b 1\n"), (3, "")]
    )


@test(heavy=True)
def recipe_for_a_server_and_its_test(w):
    require("curl")
    w.callback(w.run, "--stop", "web")
    status, said = follow(w, recipe("server"))
    assert status != 0
    contains(said, '"GET /health HTTP/1.1" 404')
    w.file(w.cwd / "health", "well\n")
    equal(follow(w, recipe("server")), (0, "1\nwell\n"))
    equal(w.output("--list"), "")


@test
def recipe_for_debugging(w):
    require("make")
    w.callback(w.run, "--stop", "build")
    w.file(w.cwd / "Makefile", "all:\n\t@echo the-clue >/tmp/log; false\n")
    terminal = Terminal(w, "sh", "-c", recipe("debug"))
    terminal.prompt()
    terminal.type("cat /tmp/log; exit\n")
    terminal.expect("the-clue")
    equal(terminal.finish(), 0)
    equal(w.output("--list"), "")


@test(once=True, heavy=True)
def recipes_for_other_ci_systems_are_well_formed(w):
    require("yamllint")
    for name in ("github", "gitlab"):
        file = w.file(w.cwd / f"{name}.yml", recipe(name))
        equal(follow(w, f"yamllint -d relaxed --no-warnings {file}"), (0, ""))
        step = re.search(r"sbxrun -P .*(?=make check)", recipe(name))[0]
        equal(follow(w, step + "echo ran"), (0, "ran\n"))
    contains(recipe("github"), "persist-credentials: false")
