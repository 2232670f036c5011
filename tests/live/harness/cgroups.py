# SPDX-License-Identifier: GPL-2.0-or-later
"""Control groups that a test makes for itself."""

import contextlib
import errno
import os
import signal
import uuid
from pathlib import Path

import pytest

from .machine import GUEST, mounts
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

    @classmethod
    def create_for_cpu(cls):
        """A new group in whichever hierarchy has the cpu controller."""
        for mount in mounts("cgroup"):
            if (mount / "cpu.cfs_quota_us").exists():
                return cls.create(mount)
        for mount in mounts("cgroup2"):
            if GUEST:
                _enable_limits_for_good(mount)
            if "cpu" in (mount / "cgroup.subtree_control").read_text().split():
                return cls.create(mount)
        pytest.skip("the cpu controller is not enabled")

    @classmethod
    def create_for(cls, controller):
        """The same for "memory" or "io". On v1 it goes below the caller's own group, and so stays
        within that group's limits."""
        name = f"perftop-test-{uuid.uuid4().hex[:8]}"
        v1_name = {"io": "blkio"}.get(controller, controller)
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        own = dict(line.split(":", 2)[1:] for line in lines)
        for mount in mounts("cgroup"):
            if v1_name in own and any(mount.glob(f"{v1_name}.*")):
                return cls(mount, f"{own[v1_name].rstrip('/')}/{name}")
        for mount in mounts("cgroup2"):
            if GUEST:
                (mount / "cgroup.subtree_control").write_text(f"+{controller}")
            if controller in (mount / "cgroup.subtree_control").read_text().split():
                return cls.create(mount)
        pytest.skip(f"the {controller} controller is not enabled")

    @property
    def is_v1(self):
        return not (self.directory / "cgroup.controllers").exists()

    def set(self, name, value):
        (self.directory / name).write_text(str(value))

    def stat(self, name):
        """A file with a key and a number on each line."""
        lines = (self.directory / name).read_text().splitlines()
        return {key: int(value) for key, value in map(str.split, lines)}

    def child(self, name):
        return Cgroup(self._mount, f"{self.path}/{name}")

    def add(self, pid):
        (self.directory / "cgroup.procs").write_text(str(pid))

    def delegate_cpu(self):
        """Gives the groups below it run queues of their own, as they always have on v1."""
        if (control := self.directory / "cgroup.subtree_control").exists():
            control.write_text("+cpu")

    def limit(self, quota_us, period_us):
        if (self.directory / "cpu.cfs_quota_us").exists():
            (self.directory / "cpu.cfs_period_us").write_text(str(period_us))
            (self.directory / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            (self.directory / "cpu.max").write_text(f"{quota_us} {period_us}")

    def cpu_stat(self):
        return self.stat("cpu.stat")

    def command(self, argv):
        """A command that joins this group and then execs argv."""
        return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', str(self.directory), *argv]

    def remove(self):
        """With the groups below it, and whatever still runs in them."""
        for directory, _, _ in os.walk(self.directory, topdown=False):
            wait_until(lambda: _try_removing(directory), f"{directory} to empty")


def _enable_limits_for_good(mount):
    """The first limit to come and the last to go patch the scheduler's code, and an emulated CPU
    that is busy in it can panic on a stale breakpoint. So a guest gets one that stays."""
    (mount / "cgroup.subtree_control").write_text("+cpu")
    (mount / "limited").mkdir(exist_ok=True)
    (mount / "limited/cpu.max").write_text("100000 100000")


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
