# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs that benchmarks start: workloads, perftop and its peers."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFTOP_BUILD", CHECKOUT / "build")).resolve()
TIMEOUT_S = 30


class Span:
    """For how long a monitor is measured once it has settled. The command line sets it."""
    seconds = 5

    @classmethod
    def of_peer(cls) -> int:
        """A peer's cost does not change with its age."""
        return min(cls.seconds, 15)


class BenchError(Exception):
    """A figure could not be taken, or would not mean what it claims."""


def cgroup2_mount() -> Path:
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        if " - cgroup2 " in line:
            return Path(line.split()[4])
    raise BenchError("cgroup2 is not mounted")


class Program:
    """Its output goes to a file, so that nothing of ours runs while it is measured."""

    def __init__(self, process: "subprocess.Popen[bytes]", output: Path, errors: Path) -> None:
        self._process = process
        self._output = output
        self._errors = errors
        self.pid = process.pid

    def failure(self, what: str) -> BenchError:
        return BenchError(f"{self._process.args!r} {what}\n{self._errors.read_text()}".rstrip())

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while self._process.poll() is None and time.monotonic() < deadline:
            if condition():
                return
            time.sleep(0.02)
        raise self.failure(f"never {what}")

    def has_bpf_link(self) -> bool:
        # A descriptor may be closed while they are listed.
        with contextlib.suppress(OSError):
            return any("link_type:" in file.read_text()
                       for file in Path(f"/proc/{self.pid}/fdinfo").iterdir())
        return False

    def stop(self) -> str:
        """Ends it as Ctrl-C would, and returns all of its output."""
        self._process.send_signal(signal.SIGINT)
        if status := self._process.wait(TIMEOUT_S):
            raise self.failure(f"exited with status {status}")
        return self.output()


class Workload:
    """One of tests/workloads: it answers each line with a JSON object."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        self.pid = process.pid
        self._read()

    def _read(self) -> Any:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise BenchError(f"{self._process.args!r} ended early")
        return json.loads(line)

    def step(self) -> Any:
        assert self._process.stdin
        os.write(self._process.stdin.fileno(), b"\n")
        return self._read()


@contextlib.contextmanager
def running(argv: list[object], **streams: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([str(word) for word in argv], **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def program(*argv: object) -> Iterator[Program]:
    with (tempfile.NamedTemporaryFile() as output, tempfile.NamedTemporaryFile() as errors,
          running([*argv], stdin=subprocess.DEVNULL, stdout=output, stderr=errors) as process):
        yield Program(process, Path(output.name), Path(errors.name))


@contextlib.contextmanager
def workload(*argv: object) -> Iterator[Workload]:
    with running([f"{BUILD}/tests/workloads/{argv[0]}", *argv[1:]],
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Workload(process)


def installed(name: str, package: str) -> str:
    if not (path := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        raise BenchError(f"{name} is missing: apt-get install {package}")
    return path
