"""What an older kernel and an older bubblewrap cannot do is done another way, or said."""
import os
import socket

from harness import contains, equal, omits, reports, test
from machine import only, sysctl


def listen(world, path):
    server = world.enter_context(socket.socket(socket.AF_UNIX))
    server.bind(str(path))
    server.listen()
    return world.python(f"import socket\nsocket.socket(socket.AF_UNIX).connect({str(path)!r})")


def as_user(world):
    world.tmp.chmod(0o1777)
    return {"user": "tester", "group": "tester"}


@test
def missing_protections_are_listed(world):
    reports(world.result("true"), exit=0, degraded=["unix-sockets"])
    reports(world.result("--net", "true"), exit=0, degraded=["unix-sockets", "abstract-sockets"])


@test
def strict_refuses_before_the_command_runs(world):
    world.refuses(["--strict", "-s", world.scratch, "touch ran"], "--strict", "unix-sockets")
    equal(list(world.scratch.iterdir()), [])


@test
def bound_sockets_are_masked_unless_named(world):
    for path in (world.outside / "socket", world.outside / "with space", world.scratch / "socket"):
        connect = listen(world, path)
        contains(world.result("-s", world.scratch, connect)["stderr"], "ConnectionRefusedError")
        world.output("-w", path, connect)


@test
def sandboxs_own_sockets_work(world):
    world.output(
        world.python(
            """
import socket
server = socket.socket(socket.AF_UNIX)
server.bind("/tmp/socket")
server.listen()
socket.socket(socket.AF_UNIX).connect("/tmp/socket")
"""
        )
    )


@test
def host_fifo_is_still_guarded(world):
    os.mkfifo(fifo := world.outside / "fifo")
    world.callback(os.close, os.open(fifo, os.O_RDONLY | os.O_NONBLOCK))
    contains(world.result(f"echo x >{fifo}")["stderr"], "Permission denied")


@test
def an_overlay_needs_no_newer_bubblewrap(world):
    result = world.result("--overlay", world.outside, f"touch {world.outside}/f")
    reports(result, exit=0, changes=[{"path": f"{world.outside}/f", "change": "added"}])


@only("root")
def limit_of_no_user_namespaces_is_named_with_its_cure(world):
    with sysctl("user.max_user_namespaces", "0"):
        for who in ({}, as_user(world)):
            world.refuses(["true"], "sysctl -w user.max_user_namespaces=", **who)
            doctor = world.run("--doctor", **who)
            assert doctor.returncode != 0
            contains(doctor.stdout, b"sysctl -w user.max_user_namespaces=")


@only("root")
def user_namespaces_turned_off_are_named_with_their_cure(world):
    with sysctl("kernel.unprivileged_userns_clone", "0"):
        world.refuses(["true"], "sysctl -w kernel.unprivileged_userns_clone=1", **as_user(world))
        omits(world.run("true", **as_user(world)).stderr, b"max_user_namespaces")
        world.output("true")
