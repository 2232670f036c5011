# SPDX-License-Identifier: GPL-2.0-or-later
"""A redis-server of the test's own, which syncs its append-only file at every write."""

import socket

from .machine import require_program
from .waiting import wait_until

LOOPBACK = "127.0.0.1"


class Redis:
    def __init__(self, spawn, directory, cgroup):
        self._spawn = spawn
        self.cgroup = cgroup
        with socket.create_server((LOOPBACK, 0)) as finder:
            self._port = finder.getsockname()[1]
        self.server = spawn(
            [require_program("redis-server", "redis-server"), "--bind", LOOPBACK,
             "--port", self._port, "--dir", directory, "--save", "",
             "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", 0],
            cgroup=cgroup)
        self.pid = self.server.pid
        wait_until(lambda: "ready to accept" in self.server.read_line().lower(), "redis to start")

    def load(self, connections=4):
        """Starts a client that writes until it is closed."""
        return self._spawn([require_program("redis-benchmark", "redis-tools"), "-h", LOOPBACK,
                            "-p", self._port, "-t", "set", "-c", connections, "-l", "-q"])

    def client(self, *words):
        """The command line of a client."""
        return [require_program("redis-cli", "redis-tools"), "-h", LOOPBACK, "-p", self._port,
                *words]
