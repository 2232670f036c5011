# SPDX-License-Identifier: GPL-2.0-or-later
"""What a monitor costs with its default options, on a screen of its own, beside a workload."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hooks import hooks_ns, timed_by_kernel
from programs import BUILD, TIMEOUT_S, BenchError, Span, installed, program, running, workload

ROWS, COLUMNS = 50, 160
SETTLE_S = 7
REDRAW_S = 0.1
MB = 1 << 20


@dataclass(frozen=True)
class Costs:
    first_screen_ms: float
    cpu_us_per_s: float
    whole_us_per_s: float  # with its hooks
    memory_mb: float


class Screen:
    """A monitor on a pseudo-terminal, whose output is read and thrown away."""

    def __init__(self, pid: int, terminal: int) -> None:
        self.pid = pid
        self._terminal = terminal

    def _read(self, timeout_s: float) -> bytes:
        try:
            ready = select.select([self._terminal], [], [], max(timeout_s, 0))[0]
            return os.read(self._terminal, 1 << 16) if ready else b""
        except OSError as error:
            raise BenchError(f"the monitor ended early: {error}") from error

    def await_text(self, pattern: bytes) -> None:
        seen = b""
        deadline = time.monotonic() + TIMEOUT_S
        while not re.search(pattern, seen):
            if time.monotonic() > deadline:
                raise BenchError(f"the screen never showed {pattern!r}")
            seen += self._read(1)

    def await_redrawn(self, pattern: bytes) -> None:
        """A line that changes is sent only in part, so this asks for all of it with Ctrl-L."""
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            seen = b""
            os.write(self._terminal, b"\f")
            while more := self._read(REDRAW_S):
                seen += more
                if re.search(pattern, seen):
                    return
        raise BenchError(f"the screen never showed {pattern!r}")

    def drain(self, seconds: float) -> int:
        """Returns the bytes that were drawn."""
        drawn = 0
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            drawn += len(self._read(deadline - time.monotonic()))
        return drawn

    def cpu_ns(self) -> int:
        """With that of its children, such as perftop's helper."""
        children: list[int] = []
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            # The threads that load symbols come and go.
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                children += map(int, (task / "children").read_text().split())
        return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in (self.pid, *children))

    def memory_bytes(self) -> int:
        """Its resident pages, and all of each BPF map once, whether it is mapped or not."""
        smaps = Path(f"/proc/{self.pid}/smaps").read_text(errors="replace")
        resident_kb = sum(int(kb) for name, kb in re.findall(
            r"^[0-9a-f]+-[0-9a-f]+ (.*)\n(?:.*\n)*?Rss: +(\d+)", smaps, re.MULTILINE)
            if "bpf-map" not in name)
        maps = {}
        for file in Path(f"/proc/{self.pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                if found := re.search(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", file.read_text()):
                    maps[found[2]] = int(found[1])
        return resident_kb * 1024 + sum(maps.values())


@contextlib.contextmanager
def screen(argv: list[object]) -> Iterator[Screen]:
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    # A home of its own, so that each monitor has its default settings.
    with (tempfile.TemporaryDirectory() as home, open(ours, "rb", buffering=0),
          running(argv, stdin=theirs, stdout=theirs, stderr=subprocess.STDOUT,
                  env={"TERM": "xterm-256color", "LANG": "C.UTF-8", "HOME": home}) as process):
        os.close(theirs)
        yield Screen(process.pid, ours)


def command(monitor: str) -> tuple[list[object], bytes]:
    """With a refresh of one second; and a sign that its first numbers are on the screen."""
    if monitor.startswith("perftop"):
        return [BUILD / "perftop", *monitor.split()[1:]], rb"threads\D{1,40}(\d+m\D*)?\d"
    if monitor == "htop":
        return [installed("htop", "htop"), "-d", 10], rb"thr"
    if monitor == "top":
        return [installed("top", "procps"), "-H", "-d", 1], rb"PID"
    return [installed("atop", "atop"), "-y", 1], rb"PID"


def costs(monitor: str, load: tuple[object, ...]) -> Costs:
    return costs_beside(monitor, workload(*load) if load else contextlib.nullcontext())


def costs_beside(monitor: str, load: contextlib.AbstractContextManager[object]) -> Costs:
    argv, first_numbers = command(monitor)
    seconds = Span.seconds if monitor.startswith("perftop") else Span.of_peer()
    with timed_by_kernel(), load:
        began = time.monotonic()
        with screen(argv) as shown:
            shown.await_text(first_numbers)
            first_screen_ms = 1000 * (time.monotonic() - began)
            # Half a refresh off the beat, so that the span holds a whole number of them.
            shown.drain((SETTLE_S if monitor.startswith("perftop") else 2) + 0.6)
            cpu_ns, hooked_ns = shown.cpu_ns(), hooks_ns(shown.pid)
            if not shown.drain(seconds):
                raise BenchError(f"{monitor} drew nothing in {seconds} s")
            cpu_ns, hooked_ns = shown.cpu_ns() - cpu_ns, hooks_ns(shown.pid) - hooked_ns
            if monitor == "perftop" and not hooked_ns:
                raise BenchError("the kernel has no time for perftop's hooks")
            return Costs(first_screen_ms, cpu_ns / 1000 / seconds,
                         (cpu_ns + hooked_ns) / 1000 / seconds, shown.memory_bytes() / MB)


RECORDER = ["--when-stalled", "10s", "-o"]


def recorder_us_per_s(*load: object) -> float:
    """The whole cost of a flight recorder that nothing sets off."""
    with (timed_by_kernel(), workload(*load), tempfile.TemporaryDirectory() as folder,
          screen([BUILD / "perftop", *RECORDER, f"{folder}/s.ptop"]) as shown):
        shown.drain(SETTLE_S + 1.1)
        before_ns = shown.cpu_ns() + hooks_ns(shown.pid)
        shown.drain(Span.seconds)
        return (shown.cpu_ns() + hooks_ns(shown.pid) - before_ns) / 1000 / Span.seconds


def offcputime_us_per_s(*load: object) -> float:
    """Its process sleeps until the end, so its hooks are all that it costs."""
    with (timed_by_kernel(), workload(*load),
          program(installed("offcputime", "libbpf-tools")) as peer):
        peer.wait_until(peer.has_bpf_link, "attached")
        time.sleep(1)
        hooked_ns = hooks_ns(peer.pid)
        time.sleep(Span.of_peer())
        hooked_ns = hooks_ns(peer.pid) - hooked_ns
        if "nanosleep" not in peer.stop():
            raise peer.failure("has no stack of the workload")
        return hooked_ns / 1000 / Span.of_peer()


class Trial:
    """One run gives all figures, so each line takes those of the runs that were made before."""

    def __init__(self, run: Callable[[], object]) -> None:
        self._run = run
        self._runs: list[object] = []

    def figure(self, name: str) -> Callable[[], float]:
        taken = 0

        def take() -> float:
            nonlocal taken
            if taken == len(self._runs):
                self._runs.append(self._run())
            taken += 1
            return float(getattr(self._runs[taken - 1], name))

        return take
