# SPDX-License-Identifier: GPL-2.0-or-later
"""The split of a thread's time into run, queued and blocked, against its own clocks."""

import os
import re
import signal
import time

import pytest
from pytest import approx

from harness.machine import (CPUS, MS, SECOND, margin, require_cpus, steal_ns, task_status,
                             workload_path)
from harness.results import (bounds_ns, find_thread, life_ns, ns, one, pids, stacks,
                             threads)
from harness.waiting import wait_for_state


def stop_looper(looper, count):
    """What each of its threads measured."""
    looper.send()
    return [looper.read() for _ in range(count)]


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_split_agrees_with_the_threads_own_clocks(perftop, workload):
    turns = workload("turns", CPUS[-1], 25)
    watch = perftop.watch("-p", turns.pid, delay=0.25)
    steal_before = steal_ns()
    own = turns.ask() | turns.read()
    stolen = steal_ns() - steal_before
    turns.wait()
    player = find_thread(watch.stop(), tid=own["tid"])

    close = margin(0.03, 0.10)
    assert life_ns(player) == approx(own["life_ns"], rel=margin(0.01, 0.03))
    assert own["cpu_ns"] * (1 - close) <= player["run_ns"] <= own["cpu_ns"] * (1 + close) + stolen
    assert player["blocked_ns"] == approx(own["slept_ns"], rel=close)
    assert player["queued_ns"] > own["cpu_ns"] / 10, "the rival should have held it up"


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_waits_that_are_open_at_either_end_of_the_watch(perftop, workload):
    sleepers = workload("sleepers")
    for report in (sleepers.ready, sleepers.read()):
        wait_for_state(report["tid"], "S")
    watch = perftop.watch("-p", sleepers.pid, delay=0.25)
    watch.span(700 * MS)
    fell_asleep = sleepers.ask()["realtime_ns"]
    watch.span(900 * MS)
    woken = sleepers.ask()["realtime_ns"]
    watch.span(1900 * MS)
    total = watch.stop()

    start, end = bounds_ns(total)
    for comm, function, expected in (("always", "sleep_throughout", end - start),
                                     ("late", "fall_asleep", end - fell_asleep),
                                     ("early", "sleep_until_woken", woken - start)):
        thread = find_thread(total, comm=comm)
        assert life_ns(thread) == total["elapsed_ns"], comm
        length = approx(expected, rel=margin(0.01, 0.05))
        assert thread["blocked_ns"] == length, comm
        assert ns(stacks(thread, "blocked", through=function)) == length, comm
    for interval in watch.intervals:
        assert find_thread(interval, comm="always")["blocked_ns"] == interval["elapsed_ns"]


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_thread_that_hung_before_a_short_watch_has_its_stack(perftop, workload):
    idler = workload("idler")
    wait_for_state(idler.pid, "S")
    total = perftop.total("-p", idler.pid, "-n", 1, "-d", 0.1)
    stack = one(stacks(find_thread(total, tid=idler.pid)), kind="blocked")
    assert stack["ns"] == total["elapsed_ns"]
    assert "wait_for_work" in stack["user"]
    assert any("pipe_read" in frame for frame in stack["kernel"])


@pytest.mark.parametrize("kind, count", [("spin", 1), ("share", 2)])
def test_spinners_divide_their_cpu_steadily(perftop, workload, kind, count):
    require_cpus(2)
    looper = workload("looper", kind, *[CPUS[-1]] * count)
    watch = perftop.watch("-p", looper.pid)
    looper.ask()
    steady = [watch.fresh(), *watch.span(300 * MS)]
    reports = stop_looper(looper, count)

    # The kernel lends even a real-time thread's CPU to others now and then.
    lent_ns = max(0, max(r["life_ns"] for r in reports) - sum(r["cpu_ns"] for r in reports))
    for interval in steady:
        elapsed = interval["elapsed_ns"]
        for report in reports:
            thread = find_thread(interval, tid=report["tid"])
            assert (thread["state"], thread["blocked_ns"]) == ("R", 0)
            assert thread["run_ns"] + thread["queued_ns"] == elapsed
            assert thread["run_ns"] == approx(elapsed / count, abs=0.01 * elapsed + lent_ns)


@pytest.mark.guest
def test_short_naps_on_every_cpu_give_the_idle_task_no_row(perftop, workload):
    looper = workload("looper", "nap", *CPUS)
    watch = perftop.watch(delay=margin(0.2, 1))
    looper.ask()
    steady = [watch.fresh(), watch.next()]
    reports = stop_looper(looper, len(CPUS))

    for interval in steady:
        assert 0 not in pids(interval)
        assert not [t for t in threads(interval) if t["comm"].startswith("swapper")]
        for report in reports:
            assert life_ns(find_thread(interval, tid=report["tid"])) == interval["elapsed_ns"]


@pytest.mark.parametrize("delay", [10, 0.1], ids=["within an interval", "across intervals"])
def test_long_wait_among_short_ones_keeps_its_length(perftop, delay):
    run = perftop.json("--total", "-d", delay, "--", workload_path("outlier"))
    thread = find_thread(run.total, comm="outlier")
    long_waits = stacks(thread, "blocked", through="long_wait")
    # The timer starts just before the thread leaves its CPU.
    assert 499.5 * MS <= ns(long_waits) <= run.reports[0]["long_ns"]
    assert not any(stack["estimated"] for stack in long_waits)
    assert stacks(thread, "blocked", through="short_waits")


def test_totals_stay_exact_while_perftop_is_stopped_in_a_storm(perftop, workload):
    count = 16
    looper = workload("looper", "nap", *(CPUS * count)[:count])
    # ASan would otherwise hold on to all that is freed.
    env = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=4"}
    watch = perftop.watch("-p", looper.pid, env=env)
    peak_before_kb = int(task_status(watch.child.pid, "VmHWM"))

    watch.child.signal(signal.SIGSTOP)
    wait_for_state(watch.child.pid, "T")
    looper.ask()
    time.sleep(2)  # the length of the outage, not a wait for anything
    watch.child.signal(signal.SIGCONT)
    reports = stop_looper(looper, count)
    watch.fresh()
    peak_kb = int(task_status(watch.child.pid, "VmHWM"))
    total = watch.stop()

    assert max(interval["elapsed_ns"] for interval in watch.intervals) >= 2 * SECOND
    for report in reports:
        thread = find_thread(total, tid=report["tid"])
        assert life_ns(thread) == approx(report["life_ns"], rel=0.01)
        assert thread["switches"] == approx(report["switches"], rel=0.01)
    assert total["lost"]["stacks"] > 0
    assert total["lost"]["stacks"] == sum(i["lost"]["stacks"] for i in watch.intervals)
    assert total["lost"]["threads"] == 0
    assert peak_kb - peak_before_kb < 64 * 1024
    text = perftop.run("report", watch.snapshot, "--format", "text").stdout
    assert re.search(r"lost\D{0,10}[1-9]", text), text
