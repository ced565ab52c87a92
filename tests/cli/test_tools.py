"""Real tools at their ordinary jobs under -P, installed for the system and in the home."""
import json
import os
import shutil
from pathlib import Path

import registries
from advice import follow_advice
from harness import PATH, PYTHON, Skip, contains, equal, omits, patience, require, test

# pnpm 11 changed where it keeps itself and its store, so the one before it is tested too.
OLD_PNPM = Path("/opt/pnpm-10/lib/node_modules/pnpm")
PNPM_HOME = ".local/share/pnpm"


def installed(program):
    """Where the system's program really is."""
    require(program)
    return Path(shutil.which(program, path=PATH)).resolve()


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def link(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.symlink_to(source)


def unpack(source, target):
    """Imitates an unpacked archive. The programs are copies, so they seek the rest in `target`."""
    for entry in source.iterdir():
        if entry.name != "bin":
            link(entry.resolve(), target / entry.name)
    shutil.copytree(source / "bin", target / "bin")
    return target / "bin"


def script(w, path, line):
    return w.file(path, f'#!/bin/sh\nexec {line} "$@"\n', 0o755)


def put_first(w, *directories):
    w.env["PATH"] = ":".join(map(str, [*directories, w.env["PATH"]]))


def project(w, files):
    """A fresh clone, where people keep one: in the home."""
    require("git")
    w.cwd = w.home / "src/project"
    w.file(w.home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    for name, text in files.items():
        w.file(w.cwd / name, text)
    w.host("git init -q && git add . && git commit -qm First", check=True)


def work(w, *words):
    """All that a job under -P prints. It must succeed."""
    result = w.result("-P", "--merge", "-t", patience(200), *words)
    assert result["exit"] == 0, f"{result['exit']}: {result['stdout'][-1200:]} {result['error']}"
    return result["stdout"]


def outside_the_project(w):
    return {path for path in w.home.rglob("*") if w.cwd not in path.parents}


def is_advised(w, registry, command):
    """With the host's own caches warm, --explain asks for the registry and for nothing else."""
    def clean():
        w.host("git clean -xdfq", check=True)

    # Java would take the real home, from the password database.
    w.host(command, env={"MAVEN_OPTS": f"-Duser.home={w.home}"})
    (w.home / ".config/go/env").unlink(missing_ok=True)
    options = ("-P", "--merge", "-t", patience(100), "-e", "npm_config_fetch_retries=0")
    # A name from /etc/hosts is dialled as its address.
    rules = dict.fromkeys([registry.host, "%s:%d" % registry.server.server_address])
    wanted = [word for rule in rules for word in ("--allow-host", rule)]
    follow_advice(w, options, command, wanted, clean)


def fetches_once(w, registry, command, *wanted, asks_again=()):
    """The job fetches with a private home and with a new kept one, but not with a warm one."""

    def requests(*options):
        w.host("git clean -xdfq -e '/*lock*' -e /go.sum", check=True)
        said = work(w, "--allow-host", registry.host, *options, command)
        contains(said, "hello\n", *map(str, wanted))
        omits(said.lower(), "read-only", "permission denied")
        return registry.take_requests()

    if "ADVISE" in w.env:
        return is_advised(w, registry, command)
    before = outside_the_project(w)
    contains(" ".join(requests()), "greeting")
    contains(" ".join(requests("--home", w.scratch)), "greeting")
    equal(requests("--home", w.scratch), list(asks_again))
    equal((outside_the_project(w), w.leftovers()), (before, []))


def build_c(w):
    require("cmake", "make", "gcc")
    project(
        w,
        {
            "hello.c": '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n',
            "Makefile": "check: hello\n\t./hello\n",
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(hello C)\n"
            "add_executable(hello hello.c)\nenable_testing()\nadd_test(hello hello)\n",
        },
    )
    contains(work(w, "make check"), "hello\n")
    contains(work(w, "cmake -B build && cmake --build build && make -C build test"), "100% tests")
    return (w.cwd / "build/CMakeCache.txt").read_text()


@test(heavy=True)
def make_and_cmake_of_the_system(w):
    build_c(w)


@test(heavy=True)
def make_and_cmake_in_the_home(w):
    prefix = w.home / "tools/cmake"
    for name in ("cmake", "ctest"):
        copy(installed(name), prefix / "bin" / name)
    for modules in installed("cmake").parents[1].glob("share/cmake-*"):
        link(modules, prefix / "share" / modules.name)
    (prefix / "doc/cmake").mkdir(parents=True)
    make = copy(installed("make"), w.home / ".local/bin/gmake")  # CMake prefers that name.
    put_first(w, prefix / "bin", make.parent)
    contains(build_c(w), f"CMAKE_ROOT:INTERNAL={prefix}/share/", f"={make}\n")


def use_git(w):
    project(w, {"file": "one\n"})
    look = "echo two >>file && git status -s && git diff && git log && git describe --always"
    contains(work(w, look), " M file", "+two", "First")
    work(w, "git config --global a.b c && git clone -q . /tmp/clone && git -C /tmp/clone fsck")
    work(w, "-w", ".git", "git commit -qam Second")
    equal(w.host("git log -1 --format='%an %s'").stdout, b"test Second\n")


@test(heavy=True)
def git_of_the_system(w):
    use_git(w)


@test(heavy=True)
def git_in_the_home(w):
    git = copy(installed("git"), w.home / ".local/bin/git")
    put_first(w, git.parent)
    use_git(w)
    equal(work(w, "command -v git"), f"{git}\n")


def use_pip(w, prefix):
    if w.host([PYTHON, "-c", "import ensurepip"]).returncode:
        raise Skip("python3-venv is not installed")
    registry = registries.pip(w)
    # pip caches plain HTTP only from a trusted host, and always asks whether an index has changed.
    options = f"--index-url {registry.url}/simple\n--trusted-host {registry.host}\n"
    project(w, {"requirements.txt": options + "greeting==1.0\n"})
    command = (
        "python3 -m venv .venv && . .venv/bin/activate && cat .venv/pyvenv.cfg && "
        "pip install --disable-pip-version-check -r requirements.txt && python -m greeting"
    )
    fetches_once(w, registry, command, f"home = {prefix}", asks_again=["/simple/greeting/"])


@test(heavy=True)
def pip_of_the_system(w):
    use_pip(w, "/usr")


@test(heavy=True)
def pip_under_pyenv(w):
    prefix = w.home / ".pyenv/versions/3"
    link(Path(PYTHON).parents[1] / "lib", prefix / "lib")
    python = copy(PYTHON, prefix / "bin/python3")
    put_first(w, script(w, w.home / ".pyenv/shims/python3", python).parent)
    use_pip(w, prefix)


def use_node(w, command, *wanted):
    require("node")
    registry = registries.npm(w)
    manifest = {"dependencies": {"greeting": "1.0.0"}, "scripts": {"test": "node -r greeting -e 0"}}
    project(
        w,
        {
            "package.json": json.dumps(manifest),
            ".npmrc": f"registry={registry.url}/\naudit=false\nupdate-notifier=false\n",
            ".yarnrc": f'registry "{registry.url}/"\ndisable-self-update-check true\n',
            "pnpm-workspace.yaml": "updateNotifier: false\nfetchRetries: 0\n",
        },
    )
    fetches_once(w, registry, command, *wanted)


def use_npm(w, *wanted):
    require("npm")
    lock = "test -e package-lock.json || npm install --package-lock-only"
    use_node(w, f"{lock}; npm ci && npm test && command -v npm node", *wanted)


@test(heavy=True)
def npm_of_the_system(w):
    use_npm(w)


@test(heavy=True)
def npm_under_nvm(w):
    prefix = w.home / ".nvm/versions/node/v1"
    node = copy(installed("node"), prefix / "bin/node")
    shutil.copytree(installed("npm").parents[1], prefix / "lib/node_modules/npm")
    link("../lib/node_modules/npm/bin/npm-cli.js", prefix / "bin/npm")
    w.env["NVM_DIR"] = w.home / ".nvm"
    put_first(w, node.parent)
    use_npm(w, f"{prefix}/bin/npm\n{node}\n")


def use_yarn(w, *wanted):
    use_node(w, "yarn install && yarn test && command -v yarn", *wanted)


@test(heavy=True)
def yarn_of_the_system(w):
    require("yarn")
    use_yarn(w)


@test(heavy=True)
def yarn_in_the_home(w):
    shutil.copytree(installed("yarn").parents[1], w.home / ".yarn")
    put_first(w, w.home / ".yarn/bin")
    use_yarn(w, w.home / ".yarn/bin/yarn")


def use_pnpm(w, *wanted):
    """The store has its usual path, so that pnpm on the host accepts the same node_modules."""
    store = w.home / PNPM_HOME / "store"
    w.file(store / "private-package")
    command = f"pnpm install && pnpm test && command -v pnpm && test ! -e {store}/private-package"
    use_node(w, command, *wanted)
    contains((w.cwd / "node_modules/.modules.yaml").read_text(), f"{store}/v")
    equal(list(w.cwd.rglob(".pnpm-store")), [])


def old_pnpm():
    if not OLD_PNPM.exists():
        raise Skip(f"there is no {OLD_PNPM}")
    return OLD_PNPM


@test(heavy=True)
def pnpm_of_the_system(w):
    require("pnpm")
    use_pnpm(w)


@test(heavy=True)
def pnpm_standalone(w):
    top = w.home / PNPM_HOME
    package = top / "store/v11/links/@/pnpm/1.0.0/hash/node_modules/pnpm"
    copy(installed("pnpm"), package / "pnpm")
    link(package, top / "global/v11/hash/node_modules/pnpm")
    shim = script(w, top / "bin/pnpm", top / "global/v11/hash/node_modules/pnpm/pnpm")
    put_first(w, shim.parent)
    use_pnpm(w, shim)
    # A project may ask for another version, which goes beside this one.
    work(w, f"mkdir {package.parents[3]}/2.0.0 && ! touch {package}/pnpm && ! touch {shim}")


@test(heavy=True)
def pnpm_10_standalone(w):
    top = w.home / PNPM_HOME
    package = shutil.copytree(old_pnpm(), top / ".tools/pnpm/10.0.0")
    shim = script(w, top / "pnpm", f"node {package}/bin/pnpm.cjs")
    put_first(w, top)
    use_pnpm(w, shim)
    work(w, f"mkdir {package.parent}/10.1.0 && ! touch {package}/new && ! touch {shim}")


@test(heavy=True)
def pnpm_10_as_a_ci_runner_installs_it(w):
    modules = w.home / "setup-pnpm/node_modules"
    shutil.copytree(old_pnpm(), modules / "pnpm")
    link("../pnpm/bin/pnpm.cjs", modules / ".bin/pnpm")
    put_first(w, modules / ".bin")
    use_pnpm(w, modules / ".bin/pnpm")


def use_cargo(w, *wanted):
    require("cargo", "cc")
    registry = registries.cargo(w)
    project(
        w,
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
            '[dependencies]\ngreeting = { version = "1", registry = "own" }\n',
            ".cargo/config.toml": f'[registries.own]\nindex = "sparse+{registry.url}/"\n',
            "src/main.rs": 'fn main() { greeting::greet(); println!(env!("CARGO")); }\n',
        },
    )
    fetches_once(w, registry, "cargo run", *wanted)


@test(heavy=True)
def cargo_of_the_system(w):
    use_cargo(w)


@test(heavy=True)
def cargo_under_rustup(w):
    rustup = copy(installed("rustup"), w.home / ".cargo/bin/rustup")
    toolchain = w.home / ".rustup/toolchains/own"
    (toolchain / "lib").mkdir(parents=True)
    for name in ("cargo", "rustc"):
        copy(installed(name), toolchain / "bin" / name)
        link("rustup", rustup.with_name(name))
    w.file(w.home / ".rustup/settings.toml", 'version = "12"\ndefault_toolchain = "own"\n')
    put_first(w, rustup.parent)
    use_cargo(w, toolchain / "bin/cargo")


def use_go(w, *wanted):
    require("go")
    registry = registries.go(w)
    project(
        w,
        {
            "go.mod": "module app\ngo 1.19\nrequire example.test/greeting v1.0.0\n",
            "main.go": 'package main\nimport "example.test/greeting"\n'
            "func main() { greeting.Greet() }\n",
        },
    )
    settings = f"go env -w GOPROXY={registry.url} GOSUMDB=off"
    command = f"{settings} && go mod tidy && go build && ./app && go env GOROOT"
    fetches_once(w, registry, command, *wanted)


@test(heavy=True)
def go_of_the_system(w):
    use_go(w)


@test(heavy=True)
def go_in_the_home(w):
    put_first(w, unpack(installed("go").parents[1], w.home / "sdk/go"))
    w.env["GOPATH"] = w.home / "go"
    use_go(w, w.home / "sdk/go")


def use_maven(w, *wanted):
    require("mvn")
    plugins = "".join(
        f"<plugin><artifactId>{name}</artifactId>"
        f"<version>{registries.maven_plugin_version(name)}</version></plugin>"
        for name in ("maven-resources-plugin", "maven-compiler-plugin")
    )
    registry = registries.maven(w)
    central = f"<id>central</id><url>{registry.url}</url>"
    pom = f"""<project><modelVersion>4.0.0</modelVersion>
        <groupId>example</groupId><artifactId>app</artifactId><version>1</version>
        <properties><maven.compiler.release>11</maven.compiler.release></properties>
        <repositories><repository>{central}</repository></repositories>
        <pluginRepositories><pluginRepository>{central}</pluginRepository></pluginRepositories>
        <dependencies><dependency>
            <groupId>example</groupId><artifactId>greeting</artifactId><version>1.0</version>
        </dependency></dependencies>
        <build><plugins>{plugins}</plugins></build></project>"""
    app = "class App { public static void main(String[] a) { greeting.Greeting.greet(); } }"
    project(
        w,
        {
            "pom.xml": pom,
            "src/main/java/App.java": app,
            # The stock settings refuse a registry that speaks plain HTTP.
            ".mvn/maven.config": "-gs .mvn/settings.xml",
            ".mvn/settings.xml": "<settings/>",
            ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
        },
    )
    if "ADVISE" not in w.env:
        w.file(w.home / ".m2/settings.xml", "not for the sandbox")
    # Java takes the home from the password database, and the shell from $HOME.
    jar = "$HOME/.m2/repository/example/greeting/1.0/greeting-1.0.jar"
    command = f"mvn -B -q -V compile 2>&1 | tail -n 40 && java -cp target/classes:{jar} App"
    fetches_once(w, registry, command, *wanted)


@test(heavy=True)
def maven_of_the_system(w):
    use_maven(w)


@test(heavy=True)
def maven_under_sdkman(w):
    candidates = w.home / ".sdkman/candidates"
    for name, program in (("java", "javac"), ("maven", "mvn")):
        unpack(installed(program).parents[1], candidates / name / "1")
        link("1", candidates / name / "current")
        put_first(w, candidates / name / "current/bin")
    w.env["JAVA_HOME"] = candidates / "java/current"
    use_maven(w, f"Maven home: {candidates}/maven/")


def use_chromium(w, program):
    project(w, {"page.html": "<body><script>document.write(6 * 7, ' apples')</script></body>"})
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking"
    if os.getuid() == 0:
        flags += " --no-sandbox"  # Chromium refuses root otherwise, in a sandbox or not.
    command = f"{program} {flags} --screenshot --dump-dom page.html"
    said = work(w, "--permit", "userns", command)
    contains(said, "42 apples")
    equal((w.cwd / "screenshot.png").read_bytes()[:4], b"\x89PNG")
    return command


@test(heavy=True)
def chromium_of_the_system(w):
    require("chromium")
    command = use_chromium(w, "chromium")
    if os.getuid() != 0:
        follow_advice(w, ("-P",), command, ("--permit", "userns"))


@test(heavy=True)
def chromium_as_playwright_installs_it(w):
    source, target = Path("/usr/lib/chromium"), w.home / ".cache/ms-playwright/chromium-1/linux"
    if not (source / "chromium").exists():
        raise Skip("Debian's chromium is not installed")
    for entry in source.iterdir():
        link(entry, target / entry.name)
    use_chromium(w, copy(source / "chromium", target / "chrome"))


def with_advice(use, *arguments):
    def check(w):
        w.env["ADVISE"] = 1
        use(w, *arguments)

    check.__name__ = f"explain_advises_{use.__name__[len('use_'):]}"
    test(check, heavy=True, once=True)


with_advice(use_pip, "/usr")
for tool in use_npm, use_pnpm, use_yarn, use_cargo, use_go, use_maven:
    with_advice(tool)
