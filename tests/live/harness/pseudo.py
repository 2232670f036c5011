# SPDX-License-Identifier: GPL-2.0-or-later
"""A program on a bare pseudo-terminal, for what tmux hides: raw bytes, modes and hang-ups."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import threading

import pytest

from .machine import TIMEOUT_S, require_program
from .terminal import check_sanitizer_logs, sanitizer_settings
from .waiting import wait_until

KEPT_BYTES = 1 << 20
# xterm's private modes, and how a shell expects to find them.
USUAL_MODES = {"cursor keys": (1, False), "cursor": (25, True), "mouse": (1000, False),
               "mouse encoding": (1006, False), "alternate screen": (1049, False)}


class PseudoTerminal:
    """The program leads the session. A value of None in `env` unsets a variable.

    That spares it the SIGCONT that follows a leader's exit after a hang-up. One that comes during
    the leak check cancels the SIGSTOP of LeakSanitizer's ptrace, which then waits for ever.
    """

    def __init__(self, argv, directory, env=None, columns=120, rows=40):
        self._master, self._slave = os.openpty()
        self._directory = directory
        self._usual_settings = termios.tcgetattr(self._slave)
        self._lock = threading.Lock()
        self._output = b""
        self.resize(columns, rows)
        os.set_blocking(self._master, False)
        settings = {**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": None,
                    "LINES": None, "COLUMNS": None, **sanitizer_settings(directory), **(env or {})}
        self._process = subprocess.Popen(
            [require_program("setsid", "util-linux"), "--ctty", *map(str, argv)], cwd=directory,
            stdin=self._slave, stdout=self._slave, stderr=self._slave,
            env={name: value for name, value in settings.items() if value is not None})
        self.pid = self._process.pid
        self._stop = os.eventfd(0)
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()

    def _drain(self):
        while self._stop not in select.select([self._master, self._stop], [], [])[0]:
            self.output()

    def output(self):
        """All that was written since forget()."""
        with self._lock:
            try:
                while self._master is not None and (chunk := os.read(self._master, 1 << 16)):
                    self._output = self._output[-KEPT_BYTES:] + chunk
            except BlockingIOError:
                pass
            return self._output

    def forget(self):
        self.output()
        with self._lock:
            self._output = b""

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.output(), re.S),
                          lambda: f"{pattern} in {self.output()[-3000:]}")

    def send(self, keys):
        keys = keys.encode() if isinstance(keys, str) else keys
        assert os.write(self._master, keys) == len(keys)

    def unread(self):
        """The bytes that were sent and that the program has yet to read."""
        select.select([self._slave], [], [], 0)  # which waits for those still on their way
        return struct.unpack("i", fcntl.ioctl(self._slave, termios.FIONREAD, bytes(4)))[0]

    def resize(self, columns, rows):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def foreground(self):
        return os.tcgetpgrp(self._master)

    def changed_modes(self):
        """The names of those that the output has left other than usual."""
        last = {int(number): letter == b"h"
                for numbers, letter in re.findall(rb"\033\[\?([\d;]+)([hl])", self.output())
                for number in numbers.split(b";")}
        return {name for name, (number, usual) in USUAL_MODES.items()
                if last.get(number, usual) != usual}

    def has_usual_settings(self):
        return termios.tcgetattr(self._slave) == self._usual_settings

    def is_restored(self):
        return self.has_usual_settings() and not self.changed_modes()

    def is_hung_up(self):
        return self._master is None

    def hang_up(self):
        if self._master is not None:
            os.eventfd_write(self._stop, 1)
            self._reader.join()
            os.close(self._master)
            self._master = None

    def signal(self, number):
        self._process.send_signal(number)

    def running(self):
        return self._process.poll() is None

    def wait(self, timeout_s=TIMEOUT_S):
        """Its exit status, or minus the signal that ended it."""
        return self._process.wait(timeout_s)

    def close(self):
        try:
            # An interactive shell passes this on to its jobs.
            self.signal(signal.SIGHUP)
            self.wait()
        finally:
            self._process.kill()
            self._process.wait()
            self.hang_up()
            os.close(self._slave)
            os.close(self._stop)
            check_sanitizer_logs(self._directory)


@pytest.fixture(name="pseudo")
def pseudo_fixture(directory):
    """pseudo(*argv, **options) starts a PseudoTerminal."""
    with contextlib.ExitStack() as cleanup:
        yield lambda *argv, **options: cleanup.enter_context(
            contextlib.closing(PseudoTerminal(argv, directory, **options)))
