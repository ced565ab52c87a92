"""Servers of the tests' own, and a private network in which to give them any name or address."""
import contextlib
import fcntl
import functools
import http.server
import os
import socket
import socketserver
import ssl
import struct
import termios
import threading
from pathlib import Path

from harness import LIBC, Skip, equal, require, wait_for

# These exist only inside the private network. The first is the interface's, the second is not.
OWN_ADDRESS, PUBLIC_ADDRESS = "11.0.0.1", "11.0.0.2"
PRIVATE_ADDRESS, IPV6_ADDRESS = "10.1.1.2", "2001:db8::2"


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address, port, handler):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), handler)
        self.port, self.seen = self.server_address[1], []

    def handle_error(self, *_):
        pass

    def begin(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self


class Files(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_request(self, *_):
        self.server.seen.append((self.requestline, self.headers))

    def log_message(self, *_):
        pass


def web(directory, address="127.0.0.1", port=0, certificate=None):
    server = Server(address, port, functools.partial(Files, directory=str(directory)))
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    return server.begin()


def tcp(handle, address="127.0.0.1"):
    """Calls handle(socket) for each connection."""
    return Server(address, 0, lambda connection, *_: handle(connection)).begin()


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def read_to_end(connection):
    """How many bytes came, and how the stream ended."""
    count = 0
    try:
        while more := connection.recv(65536):
            count += len(more)
    except ConnectionResetError:
        return f"{count} reset"
    return f"{count} closed"


def reset(connection):
    """Resets the connection, once the peer's kernel has all that was sent."""
    wait_for(lambda: not any(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4))), "the peer")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def answer_lookup(resolver, address):
    """Answers one DNS query: with this address for an A record, and with none for any other."""
    query, asker = resolver.recvfrom(512)
    question = query[12:query.index(0, 12) + 5]
    record = b""
    if question.endswith(b"\0\1\0\1"):
        record = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
    header = query[:2] + struct.pack("!5H", 0x8180, 1, bool(record), 0, 0)
    resolver.sendto(header + question + record, asker)


def name_server(own_address, answer):
    resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind((own_address, 53))

    def serve():
        while True:
            answer_lookup(resolver, answer)

    threading.Thread(target=serve, daemon=True).start()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def certificate(world, name):
    require("openssl")
    path = world.outside / "certificate.pem"
    world.host(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-subj",
            f"/CN={name}",
            "-addext",
            f"subjectAltName=DNS:{name}",
            "-keyout",
            path,
            "-out",
            path,
        ],
        check=True,
    )
    return path


def enter_private_namespaces(flags):
    """Gives this process a mount namespace of its own, and those that the flags name."""
    uid, gid = os.getuid(), os.getgid()
    if LIBC.unshare(flags | 0x20000 | (0x10000000 if uid else 0)) != 0:
        raise Skip("this process may not make namespaces")
    if uid:
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{uid} {uid} 1"),
            ("gid_map", f"{gid} {gid} 1"),
        ):
            Path("/proc/self", name).write_text(text)
    if LIBC.mount(None, b"/", None, 0x44000, None) != 0:
        raise Skip("this process may not mount in its own namespace")


def mount(source, target, kind=None, options=None):
    equal(
        LIBC.mount(os.fsencode(source), os.fsencode(target), kind, 0 if kind else 0x1000, options),
        0,
    )


def enter_private_network(world, hosts):
    """Cuts this process off from every real network. Returns the socket of a silent name server."""
    enter_private_namespaces(0x40000000)
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x49))
        for alias, address in ((b"lo:1", OWN_ADDRESS), (b"lo:2", "10.1.1.1")):
            fcntl.ioctl(
                control,
                0x8916,
                struct.pack("16sHH4s16x", alias, socket.AF_INET, 0, socket.inet_aton(address)),
            )
    files = {
        "hosts": "".join(f"{address} {name}\n" for name, address in hosts.items()),
        "resolv.conf": "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }
    for name, text in files.items():
        if not Path("/etc", name).exists():
            raise Skip(f"there is no /etc/{name} to cover")
        mount(world.file(world.root / "etc" / name, text), Path("/etc", name))
    resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.1", 53))
    return resolver


def add_ipv6_address():
    try:
        with socket.socket(socket.AF_INET6) as control:
            address = socket.inet_pton(socket.AF_INET6, IPV6_ADDRESS)
            fcntl.ioctl(control, 0x8916, struct.pack("16sIi", address, 128, 1))
    except OSError as error:
        raise Skip(f"there is no IPv6: {error}")

    def is_usable():
        with contextlib.suppress(OSError), socket.socket(socket.AF_INET6) as probe:
            return not probe.bind((IPV6_ADDRESS, 0))

    wait_for(is_usable, "the address")
