#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures perftop beside its peers in interleaved rounds. Needs root and a quiet machine."""

import argparse
import fnmatch
import os
import platform
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import cause_cost
import mapping_cost
import redis_cost
import snapshot_cost
import stack_cost
import switch_cost
from monitor_cost import Trial
from programs import BenchError

# Takes one figure. Lines that hold the same Measure share its figures.
Measure = Callable[[], float]


@dataclass(frozen=True)
class Peer:
    name: str
    unit: str
    measure: Measure


@dataclass(frozen=True)
class Line:
    name: str
    what: str
    measure: Measure
    peer: Peer
    goal: Fraction  # the highest acceptable ratio to the peer


OFFCPUTIME = Peer("offcputime", "ns", switch_cost.offcputime)
OPEN_AN_HOUR = partial(snapshot_cost.open_ms, 1)

# By the monitor and its crowd.
SLEEPERS = {monitor: Trial(monitor, 10_000) for monitor in ("perftop", "htop", "top", "atop")}
WAKERS = {monitor: Trial(monitor, 1_000, hz=10) for monitor in ("perftop", "htop")}
FEW, MANY = Trial("perftop", 2_000), Trial("perftop", 20_000)
JAM = cause_cost.Trial(clients=1_000, sockets=10_000)
CPU = "µs/s"

LINES = (
    Line("switch-counter", "time added to a watched context switch, with -e page-faults",
         partial(switch_cost.perftop, "-e", "page-faults"), OFFCPUTIME, Fraction(1, 5)),
    Line("switch-plain", "time added to a watched context switch, with -e none",
         partial(switch_cost.perftop, "-e", "none"), OFFCPUTIME, Fraction(1, 8)),
    Line("switch-excluded", "time added to a switch that the filter excludes, with -e page-faults",
         partial(switch_cost.perftop, "-e", "page-faults", excluded=True), OFFCPUTIME,
         Fraction(1, 10)),
    Line("redis", "throughput that a watched redis-server loses", redis_cost.perftop,
         Peer("offcputime", "‰", redis_cost.offcputime), Fraction(1, 2)),
    *(Line(f"sleepers-{peer}", "CPU time of the screen with 10,000 sleeping threads",
           SLEEPERS["perftop"].cpu, Peer(peer, CPU, SLEEPERS[peer].cpu), Fraction(1, 25))
      for peer in ("htop", "top", "atop")),
    Line("sleepers-start", "time to the first screen with numbers, with those threads",
         SLEEPERS["perftop"].first_screen, Peer("htop", "ms", SLEEPERS["htop"].first_screen),
         Fraction(1)),
    Line("sleepers-memory", "memory with those threads, BPF maps included",
         SLEEPERS["perftop"].memory, Peer("the limit", "MB", lambda: 64), Fraction(1)),
    Line("wakers", "CPU time of the screen with 1,000 threads that each wake 10 times a second",
         WAKERS["perftop"].cpu, Peer("htop", CPU, WAKERS["htop"].cpu), Fraction(1, 2)),
    Line("growth-start", "time to the first screen with 20,000 sleeping threads",
         MANY.first_screen, Peer("2,000 threads", "ms", FEW.first_screen), Fraction(10)),
    Line("growth-cpu", "CPU time with them", MANY.cpu, Peer("2,000 threads", CPU, FEW.cpu),
         Fraction(10)),
    Line("growth-memory", "memory with them", MANY.memory, Peer("2,000 threads", "MB", FEW.memory),
         Fraction(10)),
    Line("causes-start", "time until the screen names the server of 1,000 stalled clients, among "
         "10,000 sockets", JAM.resolved, Peer("the limit", "ms", lambda: 3000), Fraction(1)),
    Line("causes-cpu", "CPU time of the screen over the next half minute", JAM.cpu,
         Peer("the budget", CPU, lambda: 20_000), Fraction(1)),
    Line("cgroups-switch", "time of a context switch while 200 cgroups are watched",
         partial(switch_cost.cgroups_switch_ns, 200),
         Peer("one cgroup", "ns", partial(switch_cost.cgroups_switch_ns, 1)), Fraction(11, 10)),
    Line("cgroups-events", "perf events that are open while they are watched",
         partial(switch_cost.cgroups_open_events, 200),
         Peer("one cgroup", "events", partial(switch_cost.cgroups_open_events, 1)), Fraction(1)),
    Line("stack-warm", "CPU time to unwind and name a stack of 13 frames, with warm caches",
         stack_cost.perftop, Peer("perf script", "ns", stack_cost.perf_script), Fraction(1, 3)),
    Line("symbols-parallel", "time to load the symbols of seven libraries with two workers",
         partial(stack_cost.load, 2), Peer("one worker", "µs", partial(stack_cost.load, 1)),
         Fraction(10, 17)),
    *(Line(f"mappings-{name}", f"CPU time for 60,000 mappings {what}",
           partial(mapping_cost.perftop, 60_000, *how),
           Peer("7,500 mappings", "ms", partial(mapping_cost.perftop, 7_500, *how)), Fraction(8))
      for name, what, how in (("start", "that are there at the start", ("rising", True)),
                              ("rising", "made in rising order", ("rising",)),
                              ("falling", "made in falling order", ("falling",)),
                              ("random", "made in scattered order", ("random",)),
                              ("fork", "that 50 children inherit", ("rising", True, 50)))),
    Line("snapshot-size", "size of a generated hour of 10,000 threads, 100 of them active",
         partial(snapshot_cost.size_kb, 1), Peer("the limit", "kB", lambda: 30_000), Fraction(1)),
    Line("snapshot-open", "CPU time of perftop report on that hour, its total included",
         OPEN_AN_HOUR, Peer("the limit", "ms", lambda: 1000), Fraction(1)),
    Line("snapshot-long", "the same on ten hours", partial(snapshot_cost.open_ms, 10),
         Peer("one hour", "ms", OPEN_AN_HOUR), Fraction(10)),
    Line("snapshot-memory", "peak memory of perftop report on ten hours",
         partial(snapshot_cost.memory_kb, 10),
         Peer("two hours", "kB", partial(snapshot_cost.memory_kb, 2)), Fraction(11, 10)),
)


def take_figures(lines: list[Line], rounds: int) -> dict[Measure, list[float]]:
    figures: dict[Measure, list[float]] = {
        measure: [] for line in lines for measure in (line.measure, line.peer.measure)}
    order = list(figures)
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        for measure in order:
            figures[measure].append(measure())
        # So that none always comes first.
        order.append(order.pop(0))
    return figures


def summary(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):,.0f} {unit} ({min(values):,.0f} to {max(values):,.0f})"


def row(line: Line, figures: dict[Measure, list[float]]) -> list[str]:
    ours, theirs = figures[line.measure], figures[line.peer.measure]
    ratio = statistics.median(ours) / statistics.median(theirs)
    if statistics.median(ours) <= 0 or min(theirs) <= 0:
        verdict = "lost in noise"
    else:
        verdict = "met" if ratio <= line.goal else "MISSED"
        if min(ours) < line.goal * statistics.median(theirs) < max(ours):
            verdict += ", not in every round"
    return [line.name, summary(ours, line.peer.unit), line.peer.name,
            summary(theirs, line.peer.unit), f"{ratio:.3f}", f"{line.goal} {verdict}"]


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for cells in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(cells, widths)).rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="LINE", help="a name or a glob; default all")
    parser.add_argument("--rounds", type=int, default=7, help="default %(default)s")
    parser.add_argument("--list", action="store_true", help="describe the lines, and run none")
    options = parser.parse_args()

    for name in options.names:
        if not fnmatch.filter((line.name for line in LINES), name):
            parser.error(f"no line is called {name}; see --list")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    lines = [line for line in LINES
             if any(fnmatch.fnmatch(line.name, name) for name in options.names or ["*"])]
    if options.list:
        print_table([[line.name, line.what] for line in lines])
        return 0

    try:
        if os.geteuid() != 0:
            raise BenchError("perftop and its peers need root: run it with sudo")
        figures = take_figures(lines, options.rounds)
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs; "
          f"median (lowest to highest) of {options.rounds} rounds")
    print_table([["line", "perftop", "peer", "", "ratio", "goal"],
                 *(row(line, figures) for line in lines)])
    return 0


if __name__ == "__main__":
    sys.exit(main())
