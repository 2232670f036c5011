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

from programs import BUILD, Program, Span, Workload, cgroup2_mount, installed, program, workload

WINDOW_MS = 3
WINDOWS = 100
# A play goes on until the CPU has been within this much of its best speed for enough windows.
FULL_SPEED = 1.07
# redis follows the CPU's speed less closely than the pipes do, so scaling serves it worse.
PATIENCE_S = {"switches": 1.5, "trips": 8}
# A monitor gets this long to adapt to the game.
SETTLE_S = 1.2


class Speeds:
    """What a unit of one game costs without a monitor, at each speed that the CPU has shown.

    A virtual CPU runs a third slower while a neighbour has its core's other thread.
    """

    def __init__(self) -> None:
        self._seen: list[tuple[int, float]] = []

    def note(self, solo_ns: int, unit_ns: float) -> None:
        bisect.insort(self._seen, (solo_ns, unit_ns))

    def best_solo_ns(self) -> int:
        return self._seen[len(self._seen) // 50][0] if len(self._seen) >= 3 * WINDOWS else 0

    def unit_ns_at(self, solo_ns: int) -> float:
        middle = bisect.bisect(self._seen, (solo_ns, 0.0))
        near = self._seen[max(middle - WINDOWS // 4, 0):middle + WINDOWS // 4]
        return statistics.median(unit_ns for _, unit_ns in near)


SPEEDS = {"switches": Speeds(), "trips": Speeds()}


@dataclass
class Game:
    """The totals are of the latest play."""
    players: Workload
    unit: str = "switches"
    switches: int = 0
    elapsed_ns: int = 0
    full_speed_ns: float = 0

    def _step(self) -> dict[str, int]:
        window: dict[str, int] = self.players.step()
        self.switches += window["switches"]
        self.elapsed_ns += window["elapsed_ns"]
        return window

    def play(self, watched_s: int = 0) -> float:
        """The median time of one unit, with each window scaled to the CPU's full speed.

        Of a watched play all windows count, and of any other the fastest.
        """
        watched = watched_s > 0
        speeds = SPEEDS[self.unit]
        windows: list[tuple[int, float]] = []
        self.switches = self.elapsed_ns = fast = 0
        settled = time.monotonic() + SETTLE_S
        while watched and time.monotonic() < settled:
            self._step()
        deadline = time.monotonic() + (watched_s or PATIENCE_S[self.unit])
        while len(windows) < WINDOWS or (fast < WINDOWS and time.monotonic() < deadline):
            window = self._step()
            windows.append((window["solo_ns"], window["elapsed_ns"] / window[self.unit]))
            if not watched:
                speeds.note(*windows[-1])
                fast += window["solo_ns"] <= FULL_SPEED * speeds.best_solo_ns()
        self.full_speed_ns = self.full_speed_ns or speeds.unit_ns_at(speeds.best_solo_ns())
        return statistics.median(unit_ns * self.full_speed_ns / speeds.unit_ns_at(solo_ns)
                                 for solo_ns, unit_ns
                                 in sorted(windows)[:None if watched else WINDOWS])


def added_ns(monitor: Callable[[Game], AbstractContextManager[None]], seconds: int) -> float:
    """Against the same two threads just before and after, since the machine's speed drifts."""
    cpus = os.sched_getaffinity(0)
    # The neighbour keeps another CPU busy.
    with (program("taskset", "-c", min(cpus), "sh", "-c", "while :; do :; done"),
          workload("pingpong", max(cpus), WINDOW_MS) as players):
        game = Game(players)
        before = game.play()
        with monitor(game):
            watched = game.play(seconds)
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

    return added_ns(monitor, Span.seconds)


@contextmanager
def populated_cgroups(count: int) -> Iterator[tuple[Game, list[str]]]:
    """The game in the last of them and a sleeper in each other, and the options that name them."""
    root = cgroup2_mount()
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
    with workload("pingpong", max(os.sched_getaffinity(0)), WINDOW_MS) as unwatched:
        Game(unwatched).play()
    with watching_cgroups(count) as (game, top):
        switch_ns = game.play(Span.of_peer())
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

    return added_ns(monitor, Span.of_peer())
