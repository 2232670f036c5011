# SPDX-License-Identifier: GPL-2.0-or-later
"""A redis-server of the test's own, which syncs its append-only file at every write."""

from .machine import require_program
from .waiting import wait_until


class Redis:
    def __init__(self, spawn, directory, cgroup):
        self._spawn = spawn
        self.cgroup = cgroup
        self._socket = directory / "redis.sock"
        self.server = spawn(
            [require_program("redis-server", "redis-server"), "--port", 0,
             "--unixsocket", self._socket, "--dir", directory, "--save", "",
             "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", 0],
            cgroup=cgroup)
        self.pid = self.server.pid
        wait_until(lambda: "ready to accept" in self.server.read_line().lower(), "redis to start")

    def load(self):
        """Starts a client that writes until it is closed."""
        return self._spawn([require_program("redis-benchmark", "redis-tools"), "-s", self._socket,
                            "-t", "set", "-c", 4, "-l", "-q"])
