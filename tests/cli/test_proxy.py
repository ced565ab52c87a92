"""--allow-host and --publish, against servers of the tests' own."""
import base64
import json
import random
import select
import socket
import threading

import servers
from harness import (
    Skip,
    children,
    contains,
    equal,
    next_line,
    omits,
    patience,
    reports,
    require,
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
"""


def client(w, options, source, **more):
    result = w.result(*options, "-o", "64K", w.python(CLIENT + source), **more)
    reports(result, exit=0)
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
def a_program_that_ignores_the_proxy_reaches_nothing(w):
    servers.enter_private_network(w, {"a.test": servers.PUBLIC_ADDRESS})
    server = servers.web(w.outside, servers.PUBLIC_ADDRESS, 80)
    result = w.result("--allow-host", "a.test", "exec 3<>/dev/tcp/a.test/80")
    equal((result["exit_code"], server.seen), (1, []))
    contains(result["hints"][0], "$https_proxy")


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
tunnel = proxy()
tunnel.sendall(b'CONNECT localhost:{port} HTTP/1.1\\r\\n\\r\\n')
for s in tunnel, socket.create_connection(('127.0.0.1', {port})):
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
