# SPDX-License-Identifier: GPL-2.0-or-later
"""Control groups that a test makes for itself."""

import contextlib
import errno
import os
import signal
import uuid

import pytest

from .machine import mounts
from .waiting import wait_until


class Cgroup:
    """`directory` is in the file system, `path` as /proc/PID/cgroup prints it, `id` the inode."""

    def __init__(self, mount, path):
        self._mount = mount
        self.path = path
        self.directory = mount / path.lstrip("/")
        self.directory.mkdir()
        self.id = self.directory.stat().st_ino

    @classmethod
    def create(cls, mount=None):
        """A new group at the top of a hierarchy: cgroup2, unless another mount is given."""
        candidates = [mount] if mount else mounts("cgroup2")
        if not candidates:
            pytest.skip("cgroup2 is not mounted")
        return cls(candidates[0], f"/perftop-test-{uuid.uuid4().hex[:8]}")

    def child(self, name):
        return Cgroup(self._mount, f"{self.path}/{name}")

    def add(self, pid):
        (self.directory / "cgroup.procs").write_text(str(pid))

    def command(self, argv):
        """A command that joins this group and then execs argv."""
        return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', str(self.directory), *argv]

    def remove(self):
        """With the groups below it, and whatever still runs in them."""
        for directory, _, _ in os.walk(self.directory, topdown=False):
            wait_until(lambda: _try_removing(directory), f"{directory} to empty")


def _try_removing(directory):
    with open(f"{directory}/cgroup.procs") as members:
        # Members outside our pid namespace read as 0, which to kill() means our own group.
        for pid in filter(None, map(int, members)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    try:
        os.rmdir(directory)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True
