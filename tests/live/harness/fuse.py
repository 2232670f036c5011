# SPDX-License-Identifier: GPL-2.0-or-later
"""A FUSE mount of the test's own, whose daemon can be made to stop answering."""

import contextlib
import shutil

from .machine import require_program


class Mount:
    """A FUSE mount of `files` at `point`, which only the processes started here can see."""

    def __init__(self, workload, spawn, directory):
        self.files, self.point = directory / "files", directory / "point"
        self.files.mkdir()
        self.point.mkdir()
        self._spawn = spawn
        self.server = workload("fuse_server", self.files, self.point)

    def spawn(self, *argv):
        return self._spawn([require_program("nsenter", "util-linux"), "-m", "-t", self.server.pid,
                            *argv])

    def start(self, program, name="stuck"):
        """A chain program, which then waits for its line."""
        shutil.copy(program, self.files / name)
        child = self.spawn(self.point / name)
        child.read()
        return child

    @contextlib.contextmanager
    def hung(self):
        self.server.ask()
        try:
            yield
        finally:
            held = self.server.ask()["held"]
        assert held, "nothing waited for the mount"

    def is_named_in(self, interval):
        return any(f"no answer from the mount {self.point}," in note for note in interval["notes"])
