# SPDX-License-Identifier: GPL-2.0-or-later
"""The nanoseconds that a monitor adds to each context switch of a pinned pipe ping-pong.

Each monitor must show afterwards that it recorded the game: one that is not attached is cheap.
"""

import json
import os
import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from programs import BUILD, Workload, installed, program, workload

WINDOW_MS = 50
WINDOWS = 9


@dataclass
class Game:
    """The totals are of the latest play."""
    players: Workload
    switches: int = 0
    elapsed_ns: int = 0

    def play(self) -> float:
        """The time of one switch. A median of short windows leaves out the machine's hiccups."""
        windows = [self.players.step() for _ in range(WINDOWS)]
        self.switches = sum(window["switches"] for window in windows)
        self.elapsed_ns = sum(window["elapsed_ns"] for window in windows)
        return statistics.median(float(each["elapsed_ns"] / each["switches"]) for each in windows)


def added_ns(monitor: Callable[[Game], AbstractContextManager[None]]) -> float:
    """Against the same two threads just before and after, since the machine's speed drifts."""
    with workload("pingpong", max(os.sched_getaffinity(0)), WINDOW_MS) as players:
        game = Game(players)
        before = game.play()
        with monitor(game):
            watched = game.play()
        return watched - (before + game.play()) / 2


def perftop(*options: str, excluded: bool = False) -> float:
    @contextmanager
    def monitor(game: Game) -> Iterator[None]:
        target = os.getpid() if excluded else game.players.pid
        with program(BUILD / "perftop", "--format", "json", "-p", target, *options) as top:
            top.wait_until(lambda: "\n" in top.output(), "printed an interval")
            yield
            intervals = top.output().count("\n")
            top.wait_until(lambda: top.output().count("\n") > intervals + 1, "printed the game")
            seen = sum(process["switches"] for line in top.stop().splitlines()
                       for process in json.loads(line)["processes"]
                       if process["pid"] == game.players.pid)
            expected = 0 if excluded else game.switches
            if abs(seen - expected) > expected / 50:
                raise top.failure(f"counted {seen} of the game's switches, not {expected}")

    return added_ns(monitor)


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
