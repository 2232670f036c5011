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
import hooks_shown
import mapping_cost
import redis_cost
import runtime_cost
import snapshot_cost
import stack_cost
import switch_cost
from monitor_cost import Trial, costs, offcputime_us_per_s, recorder_us_per_s
from programs import BenchError, Span

# Takes one figure.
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
    goal: Fraction | None  # the highest acceptable ratio to the peer
    least: Fraction = Fraction(0)  # and the lowest


def beside(monitor: str, *load: object) -> Trial:
    return Trial(partial(costs, monitor, load))


CPU = "µs/s"
OFFCPUTIME = Peer("offcputime", "ns", switch_cost.offcputime)
OPEN_AN_HOUR = partial(snapshot_cost.open_ms, 1)
SLEEPERS = {monitor: beside(monitor, "crowd", 10_000, 0)
            for monitor in ("perftop", "htop", "top", "atop")}
FEW, MANY = beside("perftop", "crowd", 2_000, 0), beside("perftop", "crowd", 20_000, 0)
JAM = Trial(partial(cause_cost.costs, clients=1_000, sockets=10_000))


def everyday(name: str, threads: int, is_mixed: bool, goal: Fraction | None) -> Line:
    load = "workers", threads, int(is_mixed)
    return Line(name, f"whole cost at {100 * threads:,} waits a second" +
                is_mixed * ", in three functions",
                beside("perftop", *load).figure("whole_us_per_s"),
                Peer("offcputime", CPU, partial(offcputime_us_per_s, *load)), goal)


def hooks(name: str, *load: object) -> Line:
    trial = Trial(partial(hooks_shown.figures, *load))
    return Line(f"hooks-{name}", "the time in hooks that perftop shows, to within 25%",
                trial.figure("shown_us_per_s"),
                Peer("the kernel", CPU, trial.figure("measured_us_per_s")), Fraction(5, 4),
                Fraction(3, 4))


def sleepers(peer: str, goal: Fraction) -> Line:
    return Line(f"sleepers-{peer}", "CPU time with 10,000 sleeping threads",
                SLEEPERS["perftop"].figure("cpu_us_per_s"),
                Peer(peer, CPU, SLEEPERS[peer].figure("cpu_us_per_s")), goal)


DEFAULT_LINES = (
    everyday("everyday-1000", 10, False, Fraction(1, 2)),
    everyday("everyday-5000", 50, False, Fraction(1, 2)),
    everyday("everyday-30000", 300, False, Fraction(1, 3)),
    Line("redis", "throughput that a watched redis-server loses", redis_cost.perftop,
         Peer("offcputime", "‰", redis_cost.offcputime), Fraction(1, 2)),
    Line("switch-counter", "time added to a watched context switch, with -e page-faults",
         partial(switch_cost.perftop, "-e", "page-faults"), OFFCPUTIME, Fraction(1, 6)),
    sleepers("htop", Fraction(1, 50)),
    Line("sleepers-memory", "memory with those threads, BPF maps included",
         SLEEPERS["perftop"].figure("memory_mb"), Peer("the limit", "MB", lambda: 48), Fraction(1)),
    Line("sleepers-start", "time to the first screen with numbers, with those threads",
         SLEEPERS["perftop"].figure("first_screen_ms"),
         Peer("htop", "ms", SLEEPERS["htop"].figure("first_screen_ms")), Fraction(1)),
    Line("quiet", "whole cost on a quiet machine", beside("perftop").figure("whole_us_per_s"),
         Peer("htop", CPU, beside("htop").figure("whole_us_per_s")), Fraction(1)),
)
LINES = (
    *DEFAULT_LINES,
    everyday("everyday-mixed", 10, True, None),
    *(Line(f"runtime-{name}", f"whole cost beside {name} workers with 1,000 waits a second",
           Trial(run).figure("whole_us_per_s"),
           Peer("C workers", CPU, beside("perftop", "workers", 10, 0).figure("whole_us_per_s")),
           Fraction(2))
      for name, run in (("python", runtime_cost.python), ("java", runtime_cost.java))),
    Line("runtime-go", "whole cost beside 100,000 goroutines",
         Trial(runtime_cost.go).figure("whole_us_per_s"), Peer("the budget", CPU, lambda: 20_000),
         Fraction(1)),
    Line("recorder", "whole cost with --when-stalled, at 5,000 waits a second",
         partial(recorder_us_per_s, "workers", 50, 0),
         Peer("the screen", CPU, beside("perftop", "workers", 50, 0).figure("whole_us_per_s")),
         Fraction(11, 10)),
    hooks("quiet", "workers", 1, 0),
    hooks("1000", "workers", 10, 0),
    hooks("30000", "workers", 300, 0),
    Line("switch-plain", "time added to a watched context switch, with -e none",
         partial(switch_cost.perftop, "-e", "none"), OFFCPUTIME, Fraction(1, 8)),
    Line("switch-excluded", "time added to a switch that the filter excludes, with -e page-faults",
         partial(switch_cost.perftop, "-e", "page-faults", excluded=True), OFFCPUTIME,
         Fraction(1, 10)),
    sleepers("top", Fraction(1, 25)),
    sleepers("atop", Fraction(1, 25)),
    Line("wakers", "CPU time with 1,000 threads that each wake 10 times a second",
         beside("perftop", "crowd", 1_000, 10).figure("cpu_us_per_s"),
         Peer("htop", CPU, beside("htop", "crowd", 1_000, 10).figure("cpu_us_per_s")),
         Fraction(1, 2)),
    *(Line(f"no-bpf-{name}", f"CPU time with --no-bpf and 1,000 threads that {what}",
           beside("perftop --no-bpf", "crowd", 1_000, rate).figure("cpu_us_per_s"),
           Peer("htop", CPU, beside("htop", "crowd", 1_000, rate).figure("cpu_us_per_s")),
           Fraction(1))
      for name, what, rate in (("sleepers", "sleep", 0), ("wakers", "wake 10 times a second", 10))),
    *(Line(f"growth-{name}", f"{what} with 20,000 sleeping threads", MANY.figure(figure),
           Peer("2,000 threads", unit, FEW.figure(figure)), None)
      for name, what, figure, unit in (
          ("start", "time to the first screen", "first_screen_ms", "ms"),
          ("cpu", "CPU time", "cpu_us_per_s", CPU), ("memory", "memory", "memory_mb", "MB"))),
    Line("causes-start", "time until the screen names the server of 1,000 stalled clients, among "
         "10,000 sockets", JAM.figure("resolved_ms"), Peer("the limit", "ms", lambda: 3000),
         Fraction(1)),
    Line("causes-cpu", "whole cost over the next half minute", JAM.figure("whole_us_per_s"),
         Peer("the budget", CPU, lambda: 20_000), Fraction(1)),
    Line("cgroups-switch", "time of a context switch while 200 cgroups are watched",
         partial(switch_cost.cgroups_switch_ns, 200),
         Peer("one cgroup", "ns", partial(switch_cost.cgroups_switch_ns, 1)), Fraction(11, 10)),
    Line("cgroups-events", "perf events that are open while they are watched",
         partial(switch_cost.cgroups_open_events, 200),
         Peer("one cgroup", "events", partial(switch_cost.cgroups_open_events, 1)), Fraction(1)),
    Line("stack-warm", "CPU time to unwind and name a stack of 13 frames, with warm caches",
         stack_cost.perftop, Peer("perf script", "ns", stack_cost.perf_script), Fraction(1, 3)),
    Line("lines", "time to find the lines and inlined calls of 1,000 frames of libjvm",
         stack_cost.lines_ms, Peer("addr2line", "ms", stack_cost.addr2line_ms), Fraction(1)),
    Line("symbols-parallel", "time to load the symbols of seven libraries with two workers",
         partial(stack_cost.load, 2), Peer("one worker", "µs", partial(stack_cost.load, 1)),
         Fraction(10, 17)),
    *(Line(f"mappings-{name}", f"CPU time for 60,000 mappings {what}",
           partial(mapping_cost.perftop, 60_000, *how),
           Peer("7,500 mappings", "ms", partial(mapping_cost.perftop, 7_500, *how)), None)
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
         Peer("one hour", "ms", OPEN_AN_HOUR), None),
    Line("snapshot-memory", "peak memory of perftop report on ten hours",
         partial(snapshot_cost.memory_kb, 10),
         Peer("two hours", "kB", partial(snapshot_cost.memory_kb, 2)), Fraction(11, 10)),
)


def take_figures(line: Line, rounds: int) -> tuple[list[float], list[float]]:
    ours: list[float] = []
    theirs: list[float] = []
    order = [(ours, line.measure), (theirs, line.peer.measure)]
    for _ in range(rounds):
        for figures, measure in order:
            figures.append(measure())
        # So that neither always comes first.
        order.reverse()
    return ours, theirs


def summary(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):,.0f} {unit} ({min(values):,.0f} to {max(values):,.0f})"


def verdict(line: Line, ours: list[float], theirs: list[float]) -> str:
    if statistics.median(ours) <= 0 or min(theirs) <= 0:
        return "lost in noise"
    if line.goal is None:
        return "none"
    most = line.goal * statistics.median(theirs)
    is_met = line.least * statistics.median(theirs) <= statistics.median(ours) <= most
    return (f"{line.goal} {'met' if is_met else 'missed'}" +
            ", not in every round" * (min(ours) < most < max(ours)))


def print_row(*cells: str) -> None:
    print("  ".join(cell.ljust(width) for cell, width in zip(cells, (16, 32, 13, 34, 5, 0))),
          flush=True)


def run_line(line: Line, rounds: int) -> None:
    ours, theirs = take_figures(line, rounds)
    print_row(line.name, summary(ours, line.peer.unit), line.peer.name,
              summary(theirs, line.peer.unit),
              f"{statistics.median(ours) / statistics.median(theirs):.3f}",
              verdict(line, ours, theirs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="LINE",
                        help="a name or a glob; default those that --list marks with *")
    parser.add_argument("--rounds", type=int, default=3, help="default %(default)s")
    parser.add_argument("--seconds", type=int, default=Span.seconds,
                        help="for which a settled monitor is measured; default %(default)s")
    parser.add_argument("--list", action="store_true", help="describe the lines, and run none")
    options = parser.parse_args()

    for name in options.names:
        if not fnmatch.filter((line.name for line in LINES), name):
            parser.error(f"no line is called {name}; see --list")
    if options.rounds < 1 or options.seconds < 1:
        parser.error("--rounds and --seconds must be at least 1")
    Span.seconds = options.seconds
    named = [line for line in LINES
             if any(fnmatch.fnmatch(line.name, name) for name in options.names)]
    if options.list:
        for line in named or LINES:
            print(f"{'*' if line in DEFAULT_LINES else ' '} {line.name:16}  {line.what}")
        return 0

    try:
        if os.geteuid() != 0:
            raise BenchError("perftop and its peers need root: run it with sudo")
        print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs; "
              f"median (lowest to highest) of {options.rounds} rounds of {Span.seconds} s")
        print_row("line", "perftop", "peer", "", "ratio", "goal")
        for line in named or DEFAULT_LINES:
            run_line(line, options.rounds)
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
