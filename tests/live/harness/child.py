# SPDX-License-Identifier: GPL-2.0-or-later
"""A process that a test started, and talks to in lines."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading

from .machine import TIMEOUT_S
from .waiting import wait_until


class Child:
    """It leads a process group of its own, so that close() ends its descendants and no one else.

    `cgroup` is joined before the program starts; `user` is a uid; `env` adds to the environment.
    """

    def __init__(self, argv, *, cgroup=None, user=None, env=None, cwd=None):
        self.argv = [os.fsdecode(a) if isinstance(a, bytes) else str(a) for a in argv]
        if user is not None:
            self.argv = as_user(user, self.argv)
        if cgroup:
            self.argv = cgroup.command(self.argv)
        self._stderr = tempfile.TemporaryFile("a+b")
        self._process = subprocess.Popen(
            self.argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr,
            env={**os.environ, **(env or {})}, cwd=cwd, start_new_session=True)
        self.pid = self._process.pid
        # Always drained, so that a test that is busy elsewhere never blocks the child.
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self):
        with self._process.stdout as output:
            for line in output:
                self._lines.put(line)
        self._lines.put(b"")

    def _next(self):
        try:
            line = self._lines.get(timeout=TIMEOUT_S)
        except queue.Empty:
            raise TimeoutError(f"{self.argv} is silent: {self.stderr}") from None
        if not line:
            self._lines.put(line)
        return line

    @property
    def stderr(self):
        descriptor = self._stderr.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def read_line(self):
        line = self._next()
        assert line, f"{self.argv} ended early, with status {self.wait()}: {self.stderr}"
        return line.decode()

    def read(self):
        """The next line, which is JSON."""
        return json.loads(self.read_line())

    def read_rest(self):
        return b"".join(iter(self._next, b""))

    def has_output(self):
        return not self._lines.empty()

    def send(self, line=""):
        self._process.stdin.write(f"{line}\n".encode())
        self._process.stdin.flush()

    def ask(self, line=""):
        self.send(line)
        return self.read()

    def close_input(self):
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def signal(self, number):
        os.kill(self.pid, number)

    def _status(self, flags):
        # It stays a zombie until close(), so its id cannot pass to a stranger before then.
        info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT | flags)
        if info is None:
            return None
        return info.si_status if info.si_code == os.CLD_EXITED else -info.si_status

    def running(self):
        return self._status(os.WNOHANG) is None

    def wait(self):
        """Its exit status, or minus the signal that ended it."""
        wait_until(lambda: not self.running(), lambda: f"{self.argv} to exit: {self.stderr}")
        return self._status(0)

    def close(self):
        if self._process.returncode is not None:
            return
        os.killpg(self.pid, signal.SIGKILL)
        self._process.wait(TIMEOUT_S)
        self.close_input()
        self._stderr.close()


def as_user(uid, argv):
    """A command that runs argv as that user, with no privilege left."""
    script = ("import os, sys; uid = int(sys.argv[1]); os.setgroups([]); os.setgid(uid); "
              "os.setuid(uid); os.execvp(sys.argv[2], sys.argv[2:])")
    return [sys.executable, "-ISc", script, str(uid), *map(str, argv)]
