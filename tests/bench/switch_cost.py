# SPDX-License-Identifier: GPL-2.0-or-later
"""The nanoseconds that a monitor adds to each context switch of a pinned pipe ping-pong.

Each monitor must show afterwards that it recorded the game: one that is not attached is cheap.
"""

import bisect
import json
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from programs import BUILD, BenchError, Program, Workload, installed, program, workload

WINDOW_MS = 3
WINDOWS = 100
# A window counts if the CPU was within this much of the best speed that it has shown.
FULL_SPEED = 1.07
PATIENCE_S = 15


class Speed:
    """A virtual CPU runs a third slower while a neighbour has its core's other thread."""

    def __init__(self) -> None:
        self._solo_ns: list[int] = []

    def note(self, window: dict[str, int]) -> None:
        bisect.insort(self._solo_ns, window["solo_ns"])

    def is_known(self) -> bool:
        return len(self._solo_ns) >= 10 * WINDOWS

    def was_full(self, window: dict[str, int]) -> bool:
        return window["solo_ns"] <= FULL_SPEED * self._solo_ns[len(self._solo_ns) // 50]


SPEED = Speed()


@dataclass
class Game:
    """The totals are of the latest play."""
    players: Workload
    unit: str = "switches"
    switches: int = 0
    elapsed_ns: int = 0

    def play(self) -> float:
        """The time of one unit: the median of the windows in which the CPU was fastest."""
        windows: list[dict[str, int]] = []
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline and not (
                SPEED.is_known() and sum(map(SPEED.was_full, windows)) >= WINDOWS):
            for _ in range(WINDOWS // 2):
                windows.append(self.players.step())
                SPEED.note(windows[-1])
        self.switches = sum(window["switches"] for window in windows)
        self.elapsed_ns = sum(window["elapsed_ns"] for window in windows)
        windows.sort(key=lambda window: window["solo_ns"])
        return statistics.median(float(each["elapsed_ns"] / each[self.unit])
                                 for each in windows[:WINDOWS])


def added_ns(monitor: Callable[[Game], AbstractContextManager[None]]) -> float:
    """Against the same two threads just before and after, since the machine's speed drifts."""
    with workload("pingpong", max(os.sched_getaffinity(0)), WINDOW_MS) as players:
        game = Game(players)
        before = game.play()
        with monitor(game):
            watched = game.play()
        return watched - (before + game.play()) / 2


def check_switches(top: Program, pid: int, expected: int) -> None:
    intervals = top.output().count("\n")
    top.wait_until(lambda: top.output().count("\n") > intervals + 1, "printed the game")
    seen = sum(process["switches"] for line in top.stop().splitlines()
               for process in json.loads(line)["processes"] if process["pid"] == pid)
    if abs(seen - expected) > expected / 50:
        raise top.failure(f"counted {seen} of the game's switches, not {expected}")


def perftop(*options: str, excluded: bool = False) -> float:
    @contextmanager
    def monitor(game: Game) -> Iterator[None]:
        target = os.getpid() if excluded else game.players.pid
        with program(BUILD / "perftop", "--format", "json", "-p", target, *options) as top:
            top.wait_until(lambda: "\n" in top.output(), "printed an interval")
            yield
            check_switches(top, game.players.pid, 0 if excluded else game.switches)

    return added_ns(monitor)


@contextmanager
def populated_cgroups(count: int) -> Iterator[tuple[Game, list[str]]]:
    """The game in the last of them and a sleeper in each other, and the options that name them."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    root = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    if not root:
        raise BenchError("cgroup2 is not mounted")
    groups = [root / f"perftop-bench-{os.getpid()}-{number}" for number in range(count)]
    with ExitStack() as cleanup:
        for group in groups:
            group.mkdir()
            cleanup.callback(group.rmdir)
            member = cleanup.enter_context(
                workload("pingpong", max(os.sched_getaffinity(0)), WINDOW_MS)
                if group == groups[-1] else workload("stepper", 2))
            (group / "cgroup.procs").write_text(str(member.pid))
        yield Game(member), [f"--cgroup={group}" for group in groups]


@contextmanager
def watching_cgroups(count: int) -> Iterator[tuple[Game, Program]]:
    with (populated_cgroups(count) as (game, options),
          program(BUILD / "perftop", "--format", "json", "-e", "page-faults", *options) as top):
        top.wait_until(lambda: "\n" in top.output(), "printed an interval")
        yield game, top


def cgroups_switch_ns(count: int) -> float:
    """The whole time of a switch, while that many cgroups are watched."""
    with watching_cgroups(count) as (game, top):
        switch_ns = game.play()
        check_switches(top, game.players.pid, game.switches)
        return switch_ns


def cgroups_open_events(count: int) -> float:
    with watching_cgroups(count) as (_, top):
        # realpath, unlike readlink, accepts a descriptor that was closed meanwhile.
        return sum(os.path.realpath(fd).endswith("[perf_event]")
                   for fd in Path(f"/proc/{top.pid}/fd").iterdir())


def offcputime() -> float:
    @contextmanager
    def monitor(game: Game) -> Iterator[None]:
        with program(installed("offcputime", "libbpf-tools"), "-p", game.players.pid) as peer:
            peer.wait_until(peer.has_bpf_link, "attached")
            yield
            # A stack, then a line with the thread and a line with its microseconds. One
            # player or the other is always off the CPU.
            stacks = re.findall(r"((?:    .*\n)+?)    - +pingpong \(\d+\)\n +(\d+)\n", peer.stop())
            recorded_ns = 1000 * sum(int(us) for stack, us in stacks if "schedule" in stack)
            if recorded_ns < game.elapsed_ns / 2:
                raise peer.failure(f"has stacks for {recorded_ns} of {game.elapsed_ns} ns")

    return added_ns(monitor)
