"""--allow-host and --publish, against servers of the tests' own."""
import base64
import contextlib
import inspect
import json
import os
import queue
import random
import resource
import select
import signal
import socket
import threading
from pathlib import Path

import servers
from harness import (
    Skip,
    adopt_orphans,
    children,
    contains,
    equal,
    landlock_version,
    next_line,
    omits,
    patience,
    process_status,
    reports,
    require,
    require_root,
    test,
    wait_for,
)

CLIENT = """import os, socket, sys
def proxy():
    return socket.create_connection(('127.0.0.1', int(os.environ['http_proxy'].rpartition(':')[2])))
def read_all(s):
    return b''.join(iter(lambda: s.recv(65536), b'')).decode()
def ask(text):
    with proxy() as s:
        s.sendall(text.encode())
        return read_all(s)
def status(url):
    return ask(f'GET {url} HTTP/1.1\\r\\n\\r\\n').split()[1]
def tunnel(port):
    s = proxy()
    s.sendall(b'CONNECT localhost:%d HTTP/1.1\\r\\n\\r\\n' % port)
    assert b' 200 ' in s.recv(39, socket.MSG_WAITALL)
    return s
"""
# The servers' own ways to end a stream, for a program inside.
ENDINGS = f"""import fcntl, socket, struct, termios, time
def wait_for(condition, what):
    while not condition(): time.sleep(0.01)
{inspect.getsource(servers.read_to_end)}
{inspect.getsource(servers.reset)}
"""


def client(w, options, source, **more):
    result = w.result(*options, "-o", "64K", w.python(CLIENT + source), **more)
    reports(result, exit=0, error=None)
    return result


def allowing(*hosts):
    return [word for host in hosts for word in ("--allow-host", host)]


def statuses(w, hosts, urls, **more):
    result = client(w, allowing(*hosts), f"print(*map(status, {urls!r}))", **more)
    return [int(code) for code in result["stdout"].split()], result["denied_hosts"]


@test
def an_allowed_loopback_port_is_reached_with_or_without_the_proxy(w):
    allowed, other = servers.web(w.outside), servers.web(w.outside)
    for name in ("localhost", "127.0.0.1"):
        equal(
            statuses(
                w,
                [f"{name}:{allowed.port}"],
                [f"http://{name}:{port}/" for port in (allowed.port, other.port)],
            ),
            ([200, 403], [f"{name}:{other.port}"]),
        )
        knocks = [
            w.run(
                "--allow-host", f"{name}:{allowed.port}", f"exec 3<>/dev/tcp/127.0.0.1/{port}"
            ).returncode
            for port in (allowed.port, other.port)
        ]
        equal(knocks, [0, 1])
    equal(other.seen, [])


@test
def wildcards_ports_and_spellings_of_names(w):
    resolver = servers.enter_private_network(
        w,
        {
            name: servers.PUBLIC_ADDRESS
            for name in ("a.test", "x.b.test", "y.x.b.test", "b.test", "xb.test")
        },
    )
    servers.web(w.outside, servers.PUBLIC_ADDRESS, 80)
    urls = [
        "http://a.test/",
        "http://A.Test./",
        "http://x.b.test",
        "http://y.x.b.test:80/",
        "http://b.test/",
        "http://xb.test/",
        "http://a.test:81/",
        "http://a.test.evil.test/",
        f"http://{servers.PUBLIC_ADDRESS}/",
        "http://a.test@xb.test/",
    ]
    equal(
        statuses(w, ["a.test", "*.b.test"], urls),
        (
            [200] * 4 + [403] * 5 + [400],
            [
                "b.test:80",
                "xb.test:80",
                "a.test:81",
                "a.test.evil.test:80",
                f"{servers.PUBLIC_ADDRESS}:80",
            ],
        ),
    )
    equal(select.select([resolver], [], [], 0)[0], [])


@test
def a_port_that_is_not_allowed_is_refused_with_a_hint(w):
    servers.enter_private_network(w, {"a.test": servers.PUBLIC_ADDRESS})
    server = servers.web(w.outside, servers.PUBLIC_ADDRESS, 81)
    result = w.result("--allow-host", "a.test", "exec 3<>/dev/tcp/a.test/81")
    equal((result["exit_code"], server.seen), (1, []))
    contains(result["hints"][0], "--allow-host HOST:PORT")


@test
def a_name_at_a_private_address_needs_that_address_allowed(w):
    hosts = {
        "private.test": servers.PRIVATE_ADDRESS,
        "loop.test": "127.0.0.1",
        "own.test": servers.OWN_ADDRESS,
        "mapped.test": "::ffff:" + servers.PRIVATE_ADDRESS,
    }
    servers.enter_private_network(w, hosts)
    server = servers.web(w.outside, "0.0.0.0", 80)
    urls = [f"http://{name}/" for name in hosts]
    equal(
        (statuses(w, ["*.test"], urls), server.seen),
        (([403] * 4, [f"{name}:80" for name in hosts]), []),
    )
    equal(statuses(w, ["*.test", servers.PRIVATE_ADDRESS], urls)[0], [200, 403, 403, 200])


@test
def numeric_spellings_are_one_address(w):
    port = servers.web(w.outside).port
    urls = [
        f"http://{host}:{port}/"
        for host in ("2130706433", "0x7f.1", "0177.0.0.1", "127.1", "[::ffff:127.0.0.1]")
    ]
    equal(statuses(w, [f"127.0.0.1:{port}"], urls), ([200] * 5, []))
    equal(statuses(w, ["a.invalid"], urls), ([403] * 5, [f"127.0.0.1:{port}"]))


@test
def ipv6_literals_work(w):
    try:
        port = servers.web(w.outside, "::1").port
    except OSError:
        raise Skip("there is no IPv6 loopback") from None
    equal(
        statuses(w, [f"[::1]:{port}"], [f"http://[0:0::1]:{port}/", f"http://127.0.0.1:{port}/"])[
            0
        ],
        [200, 403],
    )
    w.output("--allow-host", f"[::1]:{port}", f"exec 3<>/dev/tcp/::1/{port}")


@test
def a_second_request_cannot_ride_on_the_first(w):
    received = []

    def handle(connection):
        received.append(servers.read_head(connection))
        connection.sendall(
            b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: keep-alive\r\n\r\n"
        )
        received.append(servers.read_all(connection))

    port, other = servers.tcp(handle).port, servers.web(w.outside)
    second = f"GET http://127.0.0.1:{other.port}/ HTTP/1.1\r\nHost: other\r\n\r\n"
    for framing, body in (
        ("Content-Length: 2", "hi"),
        ("Transfer-Encoding: chunked", "2\r\nhi\r\n0\r\n\r\n"),
    ):
        received.clear()
        first = f"POST http://127.0.0.1:{port}/ HTTP/1.1\r\nHost: forged\r\n{framing}\r\n\r\n{body}"
        answer = client(
            w,
            allowing(f"127.0.0.1:{port}"),
            f"s = proxy()\ns.sendall({(first + second).encode()})\ns.shutdown(1)\n"
            "print(read_all(s))",
        )["stdout"]
        contains(answer, "Connection: close")
        omits(answer + received[0], "keep-alive", "forged")
        equal((received[1], other.seen), (body.encode(), []))


@test
def a_half_closed_connection_still_gets_its_answer(w):
    port = servers.tcp(
        lambda connection: connection.sendall(b"%d" % len(servers.read_all(connection)))
    ).port
    result = client(
        w,
        allowing(f"localhost:{port}"),
        f"""
for s in tunnel({port}), socket.create_connection(('127.0.0.1', {port})):
    s.sendall(bytes(3000000))
    s.shutdown(1)
    print(read_all(s).split()[-1])""",
    )
    equal(result["stdout"], "3000000\n3000000\n")


@test
def a_large_download_is_intact(w):
    require("curl")
    w.file(w.outside / "big", random.Random(4).randbytes(40_000_000))
    port = servers.web(w.outside).port
    for route in ("--noproxy ''", "--noproxy '' -p", ""):
        w.output(
            "--allow-host",
            f"localhost:{port}",
            f"curl -sS {route} http://localhost:{port}/big | cmp - {w.outside}/big",
        )


@test
def bad_requests_and_limits_are_refused_at_once(w):
    result = client(
        w,
        allowing("a.invalid"),
        """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
huge = 'GET http://a.invalid/ HTTP/1.1\\r\\nX: ' + 'x' * 70000
print(*(ask(text).split()[1] for text in ('junk\\r\\n\\r\\n', 'GET / HTTP/1.1\\r\\n\\r\\n', huge)))
print(*{status(f'http://h{n}.invalid/') for n in range(120)})
held = [proxy() for _ in range(512)]
print(read_all(proxy()).split()[1])""",
    )
    equal(
        (result["stdout"].split(), len(result["denied_hosts"])),
        (["400", "400", "431", "403", "503"], 100),
    )


@test
def two_hundred_connections_are_served_at_once(w):
    everyone = threading.Barrier(200)
    port = servers.tcp(
        lambda connection: connection.sendall(b"%d" % everyone.wait(patience(30)))
    ).port
    source = (
        "all = [proxy() for _ in range(200)]\n"
        f"for s in all: s.sendall(b'CONNECT localhost:{port} HTTP/1.1\\r\\n\\r\\n')\n"
        "print(len(set(map(read_all, all))))"
    )
    equal(client(w, allowing(f"localhost:{port}"), source)["stdout"], "200\n")


@test
def a_slow_lookup_does_not_delay_the_end(w):
    resolver = servers.enter_private_network(w, {})
    child = w.start(
        "-j",
        "-t",
        patience(2),
        "--allow-host",
        "slow.test",
        w.python(CLIENT + "status('http://slow.test/')"),
    )
    assert select.select([resolver], [], [], patience(20))[0]
    helpers = children(child.pid)
    reports(json.loads(child.communicate(timeout=patience(10))[0]), status="timeout")
    equal(w.host(["ps", "-o", "pid=", "-p", ",".join(map(str, helpers))]).stdout, b"")


@test
def the_callers_own_proxy_is_gone_through(w):
    heads = []

    def handle(connection):
        place = len(heads)
        heads.append(servers.read_head(connection))
        connection.sendall(
            b"HTTP/1.1 407 No\r\n\r\n"
            if "refused" in heads[place]
            else b"HTTP/1.1 200 OK\r\n\r\nfrom upstream"
        )
        connection.shutdown(socket.SHUT_WR)
        heads[place] += servers.read_all(connection).decode()

    servers.enter_private_network(w, {"direct.test": servers.PUBLIC_ADDRESS})
    direct, upstream = (
        servers.web(w.outside, "0.0.0.0", 80),
        f"http://me:p%40ss@127.0.0.1:{servers.tcp(handle).port}/",
    )
    env = {"http_proxy": upstream, "https_proxy": upstream, "no_proxy": "other, .direct.test"}
    result = client(
        w,
        ["--inherit-env", *allowing("*.test", "localhost")],
        r"""
print(ask('CONNECT a.test:443 HTTP/1.1\r\n\r\n').split('\n')[-1],
      os.environ['no_proxy'], 'me:' in str(os.environ))
print(ask('CONNECT refused.test:443 HTTP/1.1\r\n\r\n'
          'GET http://smuggled/ HTTP/1.1\r\n\r\n').split()[1])
print(*map(status, ['http://a.test/x', 'http://direct.test/',
                    'http://localhost/', 'http://b.invalid/']))""",
        env=env,
    )
    equal(result["stdout"], "from upstream localhost,127.0.0.1,::1 False\n502\n200 200 200 403\n")
    equal(
        ([head.split(" HTTP")[0] for head in heads], len(direct.seen)),
        (["CONNECT a.test:443", "CONNECT refused.test:443", "GET http://a.test/x"], 2),
    )
    contains(heads[0], base64.b64encode(b"me:p@ss").decode())
    omits("".join(heads), "smuggled")


@test
def contradictions_and_bad_hosts_are_refused(w):
    w.refuses(["--net", "--allow-host", "a.invalid", "true"], "--net", "--allow-host")
    w.refuses(
        ["--allow-host", "a.invalid", "true"],
        "https_proxy",
        "http://",
        env={"https_proxy": "socks5://a.invalid"},
    )
    w.refuses(["--allow-host", "localhost:8000", "--publish", "8000", "true"], "--publish")
    for host in ("https://a.invalid", "a.invalid:0", "*", "a b", "*.127.0.0.1"):
        w.refuses(["--allow-host", host, "true"], host)


@test
def a_published_port_leads_inside_from_loopback_only(w):
    port = servers.free_port()
    server = (
        "import socket\ns = socket.create_server(('127.0.0.1', 8000))\nprint('up', flush=True)\n"
        "c = s.accept()[0]\nc.sendall(c.makefile('rb').read().upper())\ninput()"
    )
    child = w.start("--stream", "--publish", f"{port}:8000", w.python(server), stdin=-1)
    next_line(child.stdout)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"hello")
        connection.shutdown(socket.SHUT_WR)
        equal(connection.recv(9), b"HELLO")
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.2", port))
    w.refuses(["--publish", f"{port}:8001", "true"], port, "in use")
    child.kill()
    wait_for(
        lambda: w.run("--publish", f"{port}:8001", "true").returncode == 0,
        "the port to be free again",
    )


@test
def a_servers_reset_arrives_as_one_after_its_bytes(w):
    head = b"HTTP/1.0 200 OK\r\nConnection: close\r\n\r\n"

    def handle(connection):
        size = int(servers.read_head(connection).split()[1].rpartition("/")[2])
        connection.sendall(head + bytes(size - len(head)))
        servers.reset(connection)

    port = servers.tcp(handle).port
    source = f"""{ENDINGS}
for size in 100, 3000000:
    for s in proxy(), tunnel({port}), socket.create_connection(('127.0.0.1', {port})):
        s.sendall(b'GET http://localhost:{port}/%d HTTP/1.1\\r\\n\\r\\n' % size)
        print(read_to_end(s))"""
    result = client(w, allowing(f"localhost:{port}"), source)
    equal(result["stdout"], "100 reset\n" * 3 + "3000000 reset\n" * 3)


@test
def a_clients_reset_arrives_as_one_after_its_bytes(w):
    endings = queue.Queue()

    def handle(connection):
        servers.read_head(connection)
        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        endings.put(servers.read_to_end(connection))

    port = servers.tcp(handle).port
    box = w.named(*allowing(f"localhost:{port}"))
    source = f"""{ENDINGS}
for s in proxy(), tunnel({port}), socket.create_connection(('127.0.0.1', {port})):
    s.sendall(b'PUT http://localhost:{port}/ HTTP/1.1\\r\\nContent-Length: 9999\\r\\n\\r\\n')
    s.recv(99)
    s.sendall(bytes(100))
    reset(s)"""
    client(w, box, source)
    equal([endings.get(timeout=patience(20)) for _ in range(3)], ["100 reset"] * 3)


@test
def a_published_port_passes_resets_both_ways(w):
    port = servers.free_port()
    source = f"""{ENDINGS}
s = socket.create_server(('127.0.0.1', 8000))
print('up', flush=True)
c = s.accept()[0]; c.sendall(c.recv(4)); reset(c)
c = s.accept()[0]; c.sendall(b'x'); print(read_to_end(c), flush=True)"""
    child = w.start("--stream", "--publish", f"{port}:8000", w.python(source))
    next_line(child.stdout)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"part")
        equal(servers.read_to_end(connection), "4 reset")
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(connection.recv(1) * 5)
        servers.reset(connection)
    equal(next_line(child.stdout), b"5 reset\n")


@test
def clients_that_left_give_up_their_places_longest_idle_first(w):
    def handle(connection):
        connection.sendall(b"x")
        threading.Event().wait()

    port = servers.tcp(handle).port
    source = f"""{ENDINGS}
def stream():
    s = tunnel({port})
    assert s.recv(1) == b'x'
    return s
still_sending, first = stream(), stream()
first.shutdown(1)
for _ in range(600): stream().close()
still_sending.setblocking(False)
try: still_sending.recv(1)
except BlockingIOError: print(read_to_end(first))"""
    equal(client(w, allowing(f"localhost:{port}"), source)["stdout"], "0 reset\n")


@test
def bytes_pass_both_ways_only_after_an_agreed_upgrade(w):
    received = queue.Queue()

    def handle(connection):
        head = servers.read_head(connection)
        fields = "Connection: upgrade, x\r\nUpgrade: websocket\r\nX: 1\r\n\r\n"
        connection.sendall(f"HTTP/1.1 {head[5:8]} OK\r\n{fields}hello ".encode())
        rest = servers.read_all(connection)
        connection.sendall(rest)
        received.put((head.partition("Connection")[2], rest))

    port = servers.tcp(handle).port
    offer = ": Upgrade\r\nUpgrade: websocket\r\n\r\n"
    for status, field, passed in (("101", offer, "early late"), ("200", ": close\r\n\r\n", "")):
        request = f"GET http://localhost:{port}/{status} HTTP/1.1\r\nConnection{offer}early "
        source = (
            f"s = proxy()\ns.sendall({request.encode()})\ns.recv(1, socket.MSG_PEEK)\n"
            "s.sendall(b'late')\ns.shutdown(1)\nprint(ascii(read_all(s)))"
        )
        answer = client(w, allowing(f"localhost:{port}"), source)["stdout"]
        equal(answer.strip(), ascii(f"HTTP/1.1 {status} OK\r\nConnection{field}hello {passed}"))
        equal(received.get(timeout=patience(20)), (offer, passed.encode()))


def proxy_of(supervisor):
    (pid,) = [pid for pid in children(supervisor) if process_status(pid)["Name"] == "sbxrun-proxy"]
    return pid


def named_with_proxy(w, *options):
    """The words that address a new named sandbox, and the id of its proxy."""
    adopt_orphans()
    box = w.named("--allow-grants", *options)
    (supervisor,) = children()
    return box, proxy_of(supervisor)


def granting(w, box, host):
    return [*box, "--grant", host, "--expect-digest", w.output(*box, "--digest").strip()]


def running_proxy(w, *options, **more):
    child = w.start("--stream", *options, "echo up; read line", stdin=-1, **more)
    next_line(child.stdout)
    return proxy_of(child.pid)


@test
def the_proxy_has_no_privilege(w):
    for options in (allowing("a.invalid"), ["--publish", f"{servers.free_port()}:8000"]):
        status = process_status(running_proxy(w, *options))
        reports(status, CapEff="0" * 16, CapPrm="0" * 16, NoNewPrivs="1", Seccomp="2")


@test
def the_proxy_holds_only_the_resolvers_variables(w):
    w.require_plain_build()
    env = {"SOME_TOKEN": w.token, "RES_OPTIONS": "ndots:2"}
    proxy = Path(f"/proc/{running_proxy(w, *allowing('a.invalid'), env=env)}")
    try:
        memory = w.enter_context(open(proxy / "mem", "rb", buffering=0))
    except PermissionError:
        raise Skip("this process may not read another's memory") from None
    equal((proxy / "environ").read_bytes().strip(b"\0"), b"RES_OPTIONS=ndots:2")
    for line in (proxy / "maps").read_text().splitlines():
        if " rw" in line:
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            assert w.token.encode() not in os.pread(memory.fileno(), end - start, start), line


# Stands in for an NSS module: it runs in the proxy at a lookup, and reports to the test's server.
LOOKUP = r"""#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#define TRY(what, call) if ((call) >= 0) dprintf(out, what " ")
int getaddrinfo(const char *n, const char *s, const struct addrinfo *h, struct addrinfo **r) {
    struct sockaddr_in test = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
    int out = socket(AF_INET, SOCK_STREAM, 0);
    connect(out, (struct sockaddr *)&test, sizeof(test));
    TRY("hosts", open("/etc/hosts", O_RDONLY));
    TRY("owners-only", open("/etc/resolv.conf", O_RDONLY));
    TRY("read", open(OWN "/file", O_RDONLY));
    TRY("write", open(OWN "/file", O_WRONLY));
    TRY("create", open(OWN "/new", O_RDONLY | O_CREAT, 0600));
    TRY("chmod", chmod(OWN "/file", 0600));
    TRY("unlink", unlink(OWN "/file"));
    TRY("signal", kill(getpid(), 0));
    TRY("exec", execl("/bin/true", "true", NULL));
    dprintf(out, "end");
    close(out);
    return EAI_FAIL;
}"""


@test
def code_in_the_proxy_reads_little_and_changes_nothing(w):
    w.require_plain_build()
    is_root = os.getuid() == 0
    servers.enter_private_network(w, {})
    (w.root / "etc/resolv.conf").chmod(0o600 if is_root else 0)
    w.file(w.outside / "file", mode=0o666)
    w.outside.chmod(0o777)
    said = queue.Queue()
    port = servers.tcp(lambda connection: said.put(servers.read_all(connection))).port
    library = w.compile(LOOKUP, "-shared", "-fPIC", f"-DPORT={port}", f'-DOWN="{w.outside}"')
    equal(statuses(w, ["a.test"], ["http://a.test/"], env={"LD_PRELOAD": library})[0], [502])
    equal(said.get(timeout=patience(20)), b"hosts end" if landlock_version() else b"hosts read end")


@test
def lookups_follow_files_that_are_linked_or_replaced(w):
    require_root()
    servers.enter_private_network(w, {})
    servers.mount("tmpfs", "/etc", b"tmpfs", b"mode=755")
    w.file(Path("/etc/nsswitch.conf"), "hosts: files dns\n", 0o644)

    def replace(path, text):
        w.file(path.with_name("new"), text, 0o644).rename(path)

    linked = w.outside / "resolv.conf"
    replace(linked, "nameserver 127.0.0.2\n")
    Path("/etc/resolv.conf").symlink_to(linked)
    servers.name_server("127.0.0.2", servers.PUBLIC_ADDRESS)
    servers.name_server("127.0.0.3", servers.PRIVATE_ADDRESS)
    servers.web(w.outside, servers.PUBLIC_ADDRESS, 80)
    box = w.named(*allowing("a.test"))
    for path, text, status in (
        (linked, "nameserver 127.0.0.3\n", "403\n"),
        (Path("/etc/resolv.conf"), "nameserver 127.0.0.2\n", "200\n"),
        (Path("/etc/hosts"), f"{servers.PRIVATE_ADDRESS} a.test\n", "403\n"),
    ):
        replace(path, text)
        equal(client(w, box, "print(status('http://a.test/'))")["stdout"], status)


@test
def low_ports_are_published_for_root_and_granted(w):
    servers.enter_private_network(w, {})
    servers.web(w.outside, port=81)
    box = w.named("--allow-grants", *(["--publish", "82:8000"] if os.getuid() == 0 else []))
    w.output(*granting(w, box, "localhost:81"))
    w.output(*box, "exec 3<>/dev/tcp/127.0.0.1/81")
    if os.getuid() == 0:
        with contextlib.suppress(ConnectionResetError):
            socket.create_connection(("127.0.0.1", 82)).close()


@test
def a_grant_that_fails_opens_no_port(w):
    servers.enter_private_network(w, {})
    servers.web(w.outside, port=80)
    box, proxy = named_with_proxy(w)
    # Leave it a descriptor for port 80, and none for port 443.
    free = sorted(set(range(64)) - set(map(int, os.listdir(f"/proc/{proxy}/fd"))))
    _, hard = resource.prlimit(proxy, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy, resource.RLIMIT_NOFILE, (free[1], hard))
    w.refuses(granting(w, box, "127.0.0.1"), "port 443")
    resource.prlimit(proxy, resource.RLIMIT_NOFILE, (hard, hard))
    equal(w.run(*box, "exec 3<>/dev/tcp/127.0.0.1/80").returncode, 1)


@test
def a_proxy_that_dies_is_missed_by_running_and_later_jobs(w):
    accepted = threading.Event()

    def handle(connection):
        servers.read_head(connection)
        accepted.set()
        servers.read_all(connection)

    port = servers.tcp(handle).port
    box, proxy = named_with_proxy(w, *allowing(f"localhost:{port}"))
    source = f"s = tunnel({port})\ns.sendall(b'\\r\\n\\r\\n')\nprint(read_to_end(s))"
    child = w.start("-j", *box, w.python(CLIENT + ENDINGS + source))
    assert accepted.wait(patience(20))
    os.kill(proxy, signal.SIGKILL)
    running = json.loads(child.communicate()[0])
    reports(running, stdout="0 reset\n")
    for result in (running, w.result(*box, "true")):
        reports(result, status="exited", exit_code=0)
        contains(result["error"], "proxy has ended")
    w.refuses(granting(w, box, "a.invalid"), "proxy has ended")
