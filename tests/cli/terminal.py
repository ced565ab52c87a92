"""A program on a terminal of which the test holds the other side."""
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time

from harness import patience


class Terminal:
    def __init__(self, world, *words, env=None, size=(80, 24)):
        self.master, self.slave = os.openpty()
        self.screen = b""
        self.resize(*size)
        self.first_modes = self.modes()
        options = world.launch_options(
            {
                "env": {"TERM": "xterm", **(env or {})},
                "stdin": self.slave,
                "stdout": self.slave,
                "stderr": self.slave,
            }
        )
        self.child = subprocess.Popen(
            [str(word) for word in words],
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **options,
        )
        world.callback(self.child.kill)

    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self, seconds):
        ready = select.select([self.master], [], [], seconds)[0]
        if ready:
            self.screen += os.read(self.master, 65536)
        return bool(ready)

    def expect(self, pattern):
        """Waits for the pattern, and forgets the screen up to its end."""
        deadline = time.monotonic() + patience(20)
        while not (found := re.search(pattern.encode(), self.screen)):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.screen!r:.600}"
            self.read(1)
        self.screen = self.screen[found.end() :]

    def prompt(self):
        self.expect(r"[$#] $")

    def finish(self):
        while self.child.poll() is None:
            self.read(0.02)
        while self.read(0):
            pass
        return self.child.returncode
