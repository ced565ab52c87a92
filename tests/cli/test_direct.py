"""Programs that know nothing of proxies reach an allowed host, and nothing else gets out."""
import glob
import os
import select
import socket
from pathlib import Path

import servers
from advice import follow_advice
from harness import (
    Skip,
    contains,
    equal,
    omits,
    patience,
    reports,
    require,
    test,
    wait_for,
)
from manuals import recipe
from servers import PRIVATE_ADDRESS, PUBLIC_ADDRESS

CLIENT = """import socket
def talk(host, port):
    try:
        with socket.create_connection((host, port), 20) as s:
            return s.recv(99).decode()
    except OSError as error:
        return type(error).__name__
"""


def greeter(address=PUBLIC_ADDRESS):
    """A server that speaks first. Returns its port."""
    return servers.tcp(lambda connection: connection.sendall(b"hello"), address).port


def talks(w, options, *endpoints):
    source = f"{CLIENT}print(*(talk(*each) for each in {endpoints!r}))"
    result = w.result(*options, w.python(source))
    reports(result, exit=0)
    return result["stdout"].split(), result


def refusals(result):
    return [(each["action"], each["target"], each["allow"]) for each in result["blocked"]]


def await_port(address, port):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((address, port)) == 0

    wait_for(listens, f"a server on port {port}")


@test
def a_name_is_reached_under_every_view(w):
    servers.enter_private_network(w, {"a.test": PUBLIC_ADDRESS})
    port = greeter()
    for view in ([], ["-P"], ["--view", "system"], ["--home", "private"]):
        equal(talks(w, [*view, "--allow-host", f"a.test:{port}"], ("a.test", port))[0], ["hello"])


@test
def addresses_are_reached_as_themselves(w):
    servers.enter_private_network(w, {})
    servers.add_ipv6_address()
    four, six = greeter(PRIVATE_ADDRESS), greeter(servers.IPV6_ADDRESS)
    rules = [f"{PRIVATE_ADDRESS}:{four}", f"[{servers.IPV6_ADDRESS}]:{six}"]
    said, _ = talks(
        w,
        ["--allow-host", rules[0], "--allow-host", rules[1]],
        (PRIVATE_ADDRESS, four),
        (servers.IPV6_ADDRESS, six),
        (PRIVATE_ADDRESS, six),
    )
    equal(said[:2], ["hello", "hello"])
    contains(said[2], "Error")


@test
def a_name_with_only_an_ipv6_address_is_reached(w):
    servers.enter_private_network(w, {"six.test": servers.IPV6_ADDRESS})
    servers.add_ipv6_address()
    port = greeter(servers.IPV6_ADDRESS)
    rules = ["--allow-host", f"six.test:{port}", "--allow-host", f"[{servers.IPV6_ADDRESS}]:{port}"]
    equal(talks(w, rules, ("six.test", port))[0], ["hello"])


@test
def a_grant_opens_the_direct_route_in_a_named_sandbox(w):
    servers.enter_private_network(w, {"a.test": PUBLIC_ADDRESS})
    port, box = greeter(), w.named("--allow-grants")
    endpoints = ("a.test", port), (PUBLIC_ADDRESS, port)
    equal(talks(w, box, *endpoints)[0], ["gaierror", "OSError"])
    for host, _ in endpoints:
        digest = w.output(*box, "--digest").strip()
        w.output(*box, "--grant", f"{host}:{port}", "--expect-digest", digest)
    equal(talks(w, box, *endpoints)[0], ["hello", "hello"])


@test
def the_sandboxs_own_server_keeps_an_allowed_port(w):
    servers.enter_private_network(w, {"a.test": PUBLIC_ADDRESS})
    port = greeter()
    source = f"{CLIENT}own = socket.create_server(('', {port}))\nprint(talk('a.test', {port}))"
    equal(w.output("--allow-host", f"a.test:{port}", w.python(source)), "hello\n")


@test
def the_gate_lists_what_it_refuses_with_the_true_reason(w):
    servers.enter_private_network(w, {"a.test": PUBLIC_ADDRESS, "inner.test": PRIVATE_ADDRESS})
    port, other = greeter("0.0.0.0"), greeter("0.0.0.0")
    said, result = talks(
        w,
        ["--allow-host", f"inner.test:{port}", "--allow-host", f"a.test:{other}"],
        ("inner.test", port),
        ("a.test", port),
        ("b.test", port),
    )
    equal(said, ["ConnectionResetError", "ConnectionResetError", "gaierror"])
    equal(
        refusals(result),
        [
            ("connect", f"inner.test:{port}", ["--allow-host", f"{PRIVATE_ADDRESS}:{port}"]),
            ("connect", f"a.test:{port}", ["--allow-host", f"a.test:{port}"]),
            ("lookup", "b.test", ["--allow-host", "b.test"]),
        ],
    )
    reports(result["blocked"][0], reason=f"resolves to the private address {PRIVATE_ADDRESS}")
    assert result["blocked"][0]["caution"]


@test
def nothing_leaves_for_what_was_not_allowed(w):
    hosts = {"a.test": PUBLIC_ADDRESS, "b.test": PUBLIC_ADDRESS}
    resolver = servers.enter_private_network(w, hosts)
    allowed = greeter()
    stream = w.enter_context(socket.create_server(("", 0)))
    port = stream.getsockname()[1]
    datagrams = w.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    datagrams.bind(("", allowed))
    spellings = [
        *("a.test", "A.TEST.", "b.test", "x.a.test", "a.test.b.test", "localhost", "0.0.0.0"),
        *(PUBLIC_ADDRESS, "0xb000002", "184549378", f"::ffff:{PUBLIC_ADDRESS}", "198.18.0.2"),
    ]
    source = f"""{CLIENT}
udp = socket.socket(type=socket.SOCK_DGRAM)
for host in {spellings!r}:
    print(talk(host, {port}), talk(host, {allowed}))
    for to in (host, {allowed}), (host, 53):
        try: udp.sendto(b'\\0\\1\\1\\0\\0\\1' + bytes(6) + b'\\4leak\\0\\0\\x10\\0\\1', to)
        except OSError: pass"""
    said = w.output("--allow-host", f"a.test:{allowed}", w.python(source)).splitlines()
    equal([host for host, line in zip(spellings, said) if "hello" in line], spellings[:2])
    equal(select.select([resolver, stream, datagrams], [], [], 0)[0], [])


@test
def the_callers_own_proxy_carries_a_direct_connection(w):
    heads = []

    def handle(connection):
        heads.append(servers.read_head(connection).split(" HTTP")[0])
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\nhello")

    servers.enter_private_network(w, {})
    w.env["https_proxy"] = f"http://127.0.0.1:{servers.tcp(handle).port}"
    equal(talks(w, ["--allow-host", "*.test:22"], ("a.test", 22))[0], ["hello"])
    equal(heads, ["CONNECT a.test:22"])


@test
def half_closes_and_resets_arrive_as_they_were_sent(w):
    def handle(connection):
        connection.sendall(servers.read_all(connection).upper())
        servers.reset(connection)

    servers.enter_private_network(w, {"a.test": PUBLIC_ADDRESS})
    port = servers.tcp(handle, PUBLIC_ADDRESS).port
    source = f"""import socket
s = socket.create_connection(('a.test', {port}))
s.sendall(b'quiet'), s.shutdown(socket.SHUT_WR), print(s.recv(9).decode()), s.recv(9)"""
    result = w.result("--allow-host", f"a.test:{port}", w.python(source))
    reports(result, stdout="QUIET\n")
    contains(result["stderr"], "ConnectionResetError")


@test(heavy=True)
def names_past_the_limit_are_refused_and_listed(w):
    source = """import socket
for number in range(16385):
    try: socket.gethostbyname(f'n{number}.test')
    except OSError: print(number)"""
    result = w.result("--allow-host", "*.test", w.python(source))
    reports(result, stdout="16384\n")
    reports(result["blocked"][0], target="n16384.test", allow=None)


def site(w, certificate=None):
    servers.enter_private_network(w, {"site.test": PUBLIC_ADDRESS, "other.test": PUBLIC_ADDRESS})
    w.file(w.outside / "page", "served")
    servers.web(w.outside, PUBLIC_ADDRESS, 443 if certificate else 80, certificate)
    return ["--allow-host", "*.test", "-t", patience(200)]


@test
def curl_checks_the_name_in_a_certificate(w):
    require("curl")
    certificate = servers.certificate(w, "site.test")
    options, curl = site(w, certificate), f"curl -fsS --noproxy '*' --cacert {certificate}"
    equal(w.output(*options, f"{curl} https://site.test/page"), "served")
    equal(w.run(*options, f"{curl} https://other.test/page").returncode, 60)


@test(heavy=True)
def node_gets_and_fetches(w):
    require("node")
    script = """const url = 'http://site.test/page';
require('http').get(url, answer => answer.pipe(process.stdout))
    .on('close', async () => console.log(await (await fetch(url)).text()))"""
    equal(w.output(*site(w), "env", "-u", "http_proxy", "node", "-e", script), "servedserved\n")


@test(heavy=True, once=True)
def a_static_go_program_dials(w):
    require("go")
    source = """package main
import ("io"; "net"; "os")
func main() { c, err := net.Dial("tcp", os.Args[1]); if err != nil { panic(err) }
    io.Copy(os.Stdout, c) }"""
    program = w.file(w.cwd / "dial.go", source)
    w.host(["go", "build", program], env={"CGO_ENABLED": 0}, check=True)
    servers.enter_private_network(w, {"a.test": PUBLIC_ADDRESS})
    endpoint = f"a.test:{greeter()}"
    equal(w.output("--allow-host", endpoint, "./dial", endpoint), "hello")


@test(heavy=True)
def redis_cli_reaches_redis(w):
    require("redis-server", "redis-cli")
    servers.enter_private_network(w, {})
    w.start("--bind", PRIVATE_ADDRESS, "--protected-mode", "no", program="redis-server")
    await_port(PRIVATE_ADDRESS, 6379)
    cli = f"redis-cli -h {PRIVATE_ADDRESS}"
    said = w.output("--allow-host", f"{PRIVATE_ADDRESS}:6379", f"{cli} set a b && {cli} get a")
    equal(said, "OK\nb\n")


@test(heavy=True)
def recipe_for_a_database(w):
    require("psql")
    programs = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not programs:
        raise Skip("PostgreSQL is not installed")
    servers.enter_private_network(w, {"db.example.com": PRIVATE_ADDRESS})
    data, who = w.outside / "data", {} if os.getuid() else {"user": "nobody"}
    w.outside.chmod(0o777)
    w.host([programs, "-N", "-U", "app", "-A", "trust", data], check=True, **who)
    w.file(data / "pg_hba.conf", "host all all all trust\n")
    postgres = Path(programs).with_name("postgres")
    server = w.start("-D", data, "-h", PRIVATE_ADDRESS, "-k", "", program=postgres, **who)
    w.callback(server.wait)
    w.callback(server.terminate)
    ready = ["pg_isready", "-h", PRIVATE_ADDRESS, "-U", "app"]
    wait_for(lambda: w.host(ready).returncode == 0, "PostgreSQL")
    w.file(w.cwd / "migrate.sql", "select 6 * 7;")
    done = w.host(recipe("database").replace("10.0.0.5", PRIVATE_ADDRESS))
    contains((done.stdout + done.stderr).decode(), " 42\n")


def serve_ssh(w, key):
    """An sshd for this user, whose home is the fake one."""
    account = f"git:x:{os.getuid()}:{os.getgid()}::{w.home}:/bin/sh\n"
    separated = f"sshd:x:1:1::/run/sshd:/bin/false\n{'' if os.getuid() else 'root:x:0:0::/:'}\n"
    servers.mount(w.file(w.root / "etc/passwd", account + separated), "/etc/passwd")
    servers.mount("run", "/run", b"tmpfs", b"mode=755")
    os.mkdir("/run/sshd")
    settings = f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\n"
    words = ["/usr/sbin/sshd", "-i", "-f", w.file(w.outside / "sshd_config", settings)]
    servers.Server(PUBLIC_ADDRESS, 22, lambda c, *_: w.host(words, stdin=c, stdout=c)).begin()


@test(heavy=True)
def recipe_for_git_over_ssh(w):
    require("git", "ssh", "sshd")
    servers.enter_private_network(w, {"git.example.com": PUBLIC_ADDRESS})
    key = w.home / ".ssh/id_ed25519"
    key.parent.mkdir()
    serve_ssh(w, key)
    w.file(w.home / "team/library.git/README", "cloned")
    w.host(
        f"""set -e; ssh-keygen -qN '' -t ed25519 -f {key}
        echo git.example.com $(cat {key}.pub) >~/.ssh/known_hosts; cd ~/team/library.git
        git init -q; git add .; git -c user.name=t -c user.email=t@test.invalid commit -qm First""",
        check=True,
    )
    w.env["SSH_AUTH_SOCK"] = agent = w.outside / "agent"
    w.start("-D", "-a", agent, program="ssh-agent")
    wait_for(lambda: w.host(["ssh-add", key]).returncode == 0, "the agent")
    done = w.host(recipe("ssh"))
    equal((done.returncode, done.stderr), (0, b""))
    equal((w.cwd / "library/README").read_text(), "cloned")
    omits(w.host(recipe("ssh").replace("git clone", "ls ~/.ssh; :")).stdout, b"id_ed25519")
    # With no option at all, --explain leads to the host, its port and the key.
    advised = ["--allow-host", "git.example.com:22", "--allow-host", f"{PUBLIC_ADDRESS}:22"]
    advised += ["--read", key, "--read", f"{key}.pub", "--read", key.with_name("known_hosts")]
    follow_advice(w, ("-P",), "git ls-remote git@git.example.com:team/library.git", advised)
