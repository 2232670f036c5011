# SPDX-License-Identifier: GPL-2.0-or-later
"""Contention that is spread over 100 mutexes, among 700 threads whose waits are seldom sampled."""

import re

from harness.results import threads, time_for

STEP_MS = 5
DELAY_S = 0.5


def named(intervals, comm):
    return [thread for interval in intervals for thread in threads(interval)
            if thread["comm"] == comm]


def test_why_says_lock_and_the_stalled_share_is_unbiased(perftop, workload):
    child = workload("buckets", STEP_MS, 0)
    watch = perftop.watch("-p", child.pid, delay=DELAY_S)
    watch.fresh()
    before = child.ask()
    intervals = [watch.next() for _ in range(8)]
    after = child.ask()
    watch.stop()

    elapsed_ns = sum(interval["elapsed_ns"] for interval in intervals)
    seekers = named(intervals, "seeker")
    in_locks = (after["locked_ns"] - before["locked_ns"]) / (after["now_ns"] - before["now_ns"])
    # The workload's clock also runs while it waits for a CPU after the lock.
    queued = sum(thread["queued_ns"] for thread in seekers) / elapsed_ns
    stalled = sum(thread["stalled_ns"] for thread in seekers) / elapsed_ns
    print(f"in locks {in_locks:.1f}, queued {queued:.1f}, stalled {stalled:.1f}")
    assert 0.88 * (in_locks - queued) < stalled < 1.12 * in_locks

    why = perftop.run("report", watch.snapshot, "--columns", "why", "--format", "csv").stdout
    assert re.search(r'^"?lock buckets\S* and 99 more', why, re.M), why


def test_short_sleeps_under_the_locks_are_stalls_from_the_start(perftop, workload):
    watch = perftop.watch("-p", workload("buckets", STEP_MS, 1).pid, delay=2 * DELAY_S)
    # The first interval shows the contention, and from the second on its holders are looked for.
    holders = named([watch.next(), watch.next()], "holder")
    assert any(time_for(thread, detail="under-lock", verdict="stalled") for thread in holders)
