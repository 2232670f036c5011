# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the binary under test."""

import json
import re
import shutil
import signal
import time
from dataclasses import dataclass
from functools import cached_property

from . import results
from .machine import built
from .waiting import TIMEOUT_S

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def check_sanitizers(stderr):
    assert not SANITIZER_REPORT.search(stderr), stderr


@dataclass
class Run:
    status: int
    output: bytes
    stderr: str

    @property
    def stdout(self):
        return self.output.decode()

    @cached_property
    def intervals(self):
        return [results.parse(line) for line in self.output.splitlines()]

    @property
    def total(self):
        assert len(self.intervals) == 1
        return self.intervals[0]

    @property
    def reports(self):
        """What a workload printed as COMMAND: beside JSON, its output goes to standard error."""
        return [json.loads(line) for line in self.stderr.splitlines() if line.startswith("{")]


def finish(child, status=0):
    """Waits for a perftop that was started. A status of None accepts any."""
    child.close_input()
    output = child.read_rest()
    run = Run(child.wait(), output, child.stderr)
    check_sanitizers(run.stderr)
    assert status in (None, run.status), f"{child.argv} exited with {run.status}: {run.stderr}"
    return run


class Watch:
    """A perftop that prints JSON intervals, and records them, while the test goes on."""

    def __init__(self, perftop, child, snapshot):
        self._perftop = perftop
        self.child = child
        self.snapshot = snapshot
        self.intervals = []

    def next(self):
        self.intervals.append(results.parse(self.child.read_line()))
        return self.intervals[-1]

    def fresh(self):
        """An interval that began after this call, and so after all that the test has done."""
        called_ns = time.time_ns()
        while self.child.has_output():
            self.next()
        # One may be cut but not yet printed, and the one after it is already under way.
        self.next()
        self.next()
        # On a slow machine, more are queued for printing.
        while results.bounds_ns(self.next())[0] < called_ns:
            pass
        return self.intervals[-1]

    def until(self, is_wanted):
        """The first fresh interval that is wanted: a stack can come some intervals late."""
        self.fresh()
        deadline = time.monotonic() + TIMEOUT_S
        while not is_wanted(self.intervals[-1]):
            assert time.monotonic() < deadline, f"not seen; the last was {self.intervals[-1]}"
            self.next()
        return self.intervals[-1]

    def span(self, ns):
        """The next intervals, which together last at least this long."""
        first = len(self.intervals)
        while ns > 0:
            ns -= self.next()["elapsed_ns"]
        return self.intervals[first:]

    def stop(self):
        """Ends the run as Ctrl-C would, and returns the total of its recording."""
        self.child.signal(signal.SIGINT)
        self.intervals += finish(self.child).intervals
        return self._perftop.report(self.snapshot)


class Perftop:
    """Keyword arguments are those of Child, and `under`: a command that execs perftop."""

    def __init__(self, spawn, directory):
        self.path = built("perftop")
        self.btf = None  # a file for each run that watches
        self._spawn = spawn
        self._directory = directory
        self._children = []

    def public_path(self):
        """A copy that any user can run, wherever the build is."""
        copy = self._directory / "perftop"
        return copy if copy.exists() else shutil.copy(self.path, copy)

    def _with_switches(self, path):
        """The build that obeys PERFTOP_TEST_ variables, with the mode and capabilities of path."""
        copy = self._directory / "switches" / "perftop"
        if not copy.exists():
            copy.parent.mkdir()
            shutil.copy(built("tests/switches/perftop"), copy)
        shutil.copystat(path, copy)
        return copy

    def start(self, *args, under=(), **options):
        # Root in a user namespace cannot enter another user's home either.
        path = self.public_path() if "user" in options or "-Ur" in under else self.path
        if any(name.startswith("PERFTOP_TEST_") for name in options.get("env") or ()):
            path = self._with_switches(path)
        if self.btf and str(args[0]).startswith("-"):
            args = "--btf", self.btf, *args
        options.setdefault("cwd", self._directory)
        self._children.append(self._spawn([*under, path, *args], **options))
        return self._children[-1]

    def run(self, *args, status=0, **options):
        return finish(self.start(*args, **options), status)

    def json(self, *args, **options):
        return self.run("--format", "json", *args, **options)

    def total(self, *args, **options):
        return self.json("--total", *args, **options).total

    def report(self, snapshot, *args, **options):
        return self.run("report", snapshot, "--format", "json", *args, **options).total

    def watch(self, *args, delay=0.1, **options):
        """Returns after the first interval, when all that follows is sure to be measured."""
        snapshot = self._directory / f"watch-{len(self._children)}.ptop"
        child = self.start("--format", "json", "-d", delay, "-o", snapshot, *args, **options)
        watch = Watch(self, child, snapshot)
        watch.next()
        return watch

    def close(self):
        """Those that still run are stopped cleanly, so that a leak report is not missed."""
        for child in self._children:
            if child.running():
                child.signal(signal.SIGCONT)
                child.signal(signal.SIGTERM)
                child.wait()
            check_sanitizers(child.stderr)
