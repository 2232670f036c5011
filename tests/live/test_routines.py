# SPDX-License-Identifier: GPL-2.0-or-later
"""A thread's routine waits get few stacks, and nothing that matters is lost by that."""

import pytest

from harness.results import find_process, find_thread, ns, stacks, taken, threads

SECOND = 1_000_000_000
MS = 1_000_000
PLACES = ("await_request", "await_timer", "back_off")


def workers_of(interval):
    return [thread for thread in threads(interval) if thread["comm"] == "worker"]


def waits_in(intervals, function=None):
    return [stack for interval in intervals for thread in workers_of(interval)
            for stack in stacks(thread, "blocked", function)]


def is_thinned(interval):
    waits = waits_in([interval])
    return ns(stack for stack in taken(waits) if stack["estimated"]) > 0.95 * ns(waits) > 0


def watch_until_thinned(perftop, program, *options):
    watch = perftop.watch("-p", program.pid, *options, delay=0.5)
    watch.until(is_thinned)
    return watch


def test_one_stall_among_5000_waits_a_second_has_its_length_stack_and_cause(perftop, workload):
    program = workload("workers", 50, 1, 50)
    watch = watch_until_thinned(perftop, program)
    watch.until(is_thinned)
    for _ in range(2):
        first = len(watch.intervals)
        truth_ns = program.ask()["stall_ns"]
        watch.fresh()
        victim = min(thread["tid"] for thread in workers_of(watch.intervals[-1]))
        rows = [find_thread(interval, tid=victim) for interval in watch.intervals[first:]]
        stall = [stack for row in rows for stack in stacks(row, through="take_lock")
                 if not stack["estimated"]]
        # If a refresh fell into it, the part before that may have had no stack yet.
        unknown_ns = sum(ns(row["stacks"]) - ns(taken(row["stacks"])) for row in rows)
        is_split = any(stack["kind"] == "blocked" and stack["ns"] < 49 * MS for stack in stall)

        assert {stack["reason"] for stack in stall if stack["kind"] == "blocked"} == {"lock"}
        assert truth_ns - MS - is_split * unknown_ns <= ns(stall) <= truth_ns
        if not is_split:
            (root,) = (cause["root"] for interval in watch.intervals[first:]
                       for cause in interval["causes"] if cause["victims"][0]["tid"] == victim
                       and cause["victims"][0]["reason"] == "lock")
            assert root["tid"] == program.pid and "stall" in root["user"]


@pytest.mark.matrix
@pytest.mark.parametrize("count", [10, 50])
def test_shares_by_stack_agree_with_the_workloads_clocks(perftop, workload, count):
    """Two of the functions differ only in a return address."""
    program = workload("workers", count, 1)
    watch = watch_until_thinned(perftop, program)
    before = program.ask()
    intervals = watch.span(3 * SECOND)
    after = program.ask()
    truths = {place: after[place] - before[place] for place in PLACES}

    for place in PLACES:
        share = ns(waits_in(intervals, place)) / ns(waits_in(intervals))
        assert share == pytest.approx(truths[place] / sum(truths.values()), abs=0.05)
    assert {stack["reason"] for stack in taken(waits_in(intervals, "sleep_for"))} == {"sleep"}


def test_a_long_routine_wait_that_is_open_at_a_refresh_keeps_its_stack(perftop, workload):
    program = workload("crowd", 100, 5)
    watch = perftop.watch("-p", program.pid, delay=0.5)

    def sleeps(interval):
        return [stack for thread in threads(interval) if thread["tid"] != program.pid
                for stack in stacks(thread, "blocked")]

    watch.until(lambda interval: ns(stack for stack in taken(sleeps(interval))
                                    if stack["estimated"]) > 0.8 * ns(sleeps(interval)))
    for interval in watch.span(SECOND):
        assert ns(taken(sleeps(interval))) > 0.95 * ns(sleeps(interval))
    for thread in find_process(watch.stop(), pid=program.pid)["threads"]:
        assert ns(taken(stacks(thread, "blocked"))) > 0.98 * thread["blocked_ns"]


def test_a_pool_whose_idle_waits_turn_into_stalls_reads_as_stalled_at_once(perftop, workload):
    """Left to their own captures, a third of the askers would have their verdict by then."""
    program = workload("askers", 80, 40)
    watch = watch_until_thinned(perftop, program)
    watch.span(7 * SECOND)
    assert {stack["verdict"] for stack in taken(waits_in(watch.intervals[-1:]))} == {"idle"}
    program.ask()
    watch.span(2 * SECOND)
    waits = waits_in(watch.span(SECOND))

    stalled_ns = ns(stack for stack in waits if stack["verdict"] == "stalled")
    assert stalled_ns / ns(waits) == pytest.approx(0.5, abs=0.05)
