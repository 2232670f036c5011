# SPDX-License-Identifier: GPL-2.0-or-later
"""A PostgreSQL server of the test's own. By default it listens only in its directory."""

import os
import signal
from pathlib import Path

import pytest

from .child import as_user
from .frames import tool
from .machine import NOBODY, descendants
from .waiting import wait_until


class Session:
    """A psql. `pid` is that of its backend."""

    def __init__(self, client):
        self._client = client
        self.pid = int(self.run("select pg_backend_pid()"))

    def begin(self, statements):
        self._client.send(f"{statements};")

    def run(self, statements):
        """Returns what they printed."""
        self.begin(statements)
        self._client.send(r"\echo done")
        return "".join(iter(self._client.read_line, "done\n"))


class Postgres:
    """`under` is a command that runs the server, and `address` one more to listen on."""

    def __init__(self, spawn, directory, under=(), address="", cgroup=None):
        self._spawn = spawn
        self._directory = directory
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
        if not self._programs:
            pytest.skip("postgres is missing: apt-get install postgresql")
        data = directory / "data"
        initdb = [self._programs / "initdb", "--no-sync", "--no-locale", "-U", "test", data]
        tool(*as_user(NOBODY, initdb), cwd=directory)
        with open(data / "pg_hba.conf", "a") as rules:
            rules.write("host all all samenet trust\n")
        server = [self._programs / "postgres", "-D", data, "-k", directory, "-h", address,
                  "-p", 5432]
        self._server = spawn([*under, *as_user(NOBODY, server)], cwd=directory, cgroup=cgroup)
        wait_until(lambda: "ready to accept" in self._server.stderr, lambda: self._server.stderr)
        self.pid = descendants(self._server.pid, "postgres")[0]

    def connect(self):
        return Session(self._spawn([self._programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-h",
                                    self._directory, "-p", 5432, "-U", "test", "postgres"]))

    def children(self):
        return list(map(int, tool("pgrep", "-P", self.pid, package="procps").split()))

    def titled(self, words):
        """The backends that say so, by their pids outside any namespace."""
        lines = tool("pgrep", "-aP", self.pid, package="procps").splitlines()
        return [int(line.split()[0]) for line in lines if words in line]

    def wait_for_title(self, words, count=1):
        wait_until(lambda: len(self.titled(words)) == count, f"{count} backends to say {words}")

    def close(self):
        # Its children leave the process group, and only it can free its shared memory.
        os.kill(self.pid, signal.SIGQUIT)
        self._server.wait()
