# SPDX-License-Identifier: GPL-2.0-or-later
"""Who ends a thread's waits, how long they were, and what the process calls itself."""

import math
import os

import pytest

from harness.machine import CPUS, MS
from harness.results import find_process, find_thread, in_order, ns, one, threads


def test_wakers_outside_the_filter_are_weighted_by_time(perftop, workload):
    relay = workload("relay", CPUS[-1])
    consumer = find_thread(perftop.total("-p", relay.pid, "--duration", 1), tid=relay.pid)

    slow, quick = (one(consumer["wakers"], tid=relay.ready[name], comm=name)
                   for name in ("slow", "quick"))
    # One wakes it five times as often, but the other ends three times as much waiting.
    assert consumer["wakers"] == [slow, quick]
    assert ns([slow, quick]) > 0.85 * consumer["blocked_ns"]
    for waker in (slow, quick):
        assert in_order(waker["user"], "main", "hand_over", "write"), waker
        assert any("pipe_write" in frame for frame in waker["kernel"]), waker


def test_a_wait_older_than_perftop_has_its_waker(perftop, workload):
    idler = workload("idler")
    watch = perftop.watch("-p", idler.pid)
    idler.ask()
    watch.fresh()
    waker = find_thread(watch.stop(), tid=idler.pid)["wakers"][0]
    assert waker["pid"] == os.getpid() and any("pipe_write" in name for name in waker["kernel"])


def test_key_goes_to_a_waker_outside_the_filter(terminal, workload):
    relay = workload("relay", CPUS[-1])
    terminal.start("-d", 0.3, "-t", relay.pid)
    terminal.wait_for(rf"^\W*{relay.pid} .*\bpipe", "woken by slow")
    terminal.press("o")
    terminal.wait_for(rf"slow \({relay.ready['slow']}\)", "hand_over", "pipe_write")


def test_timer_is_not_blamed_on_the_spinner_that_it_lands_on(perftop, workload):
    workload("spinner", "bystander", CPUS[-1], 1)
    relay = workload("relay", CPUS[-1])
    total = perftop.total("-p", relay.ready["slow"], "--duration", 0.6)
    sleeper = find_thread(total, comm="slow")

    assert {waker["comm"] for waker in sleeper["wakers"]} == {"timer interrupt", "consumer"}
    timer = one(sleeper["wakers"], interrupt=True)
    assert (timer["pid"], timer["tid"], timer["user"]) == (None, None, [])
    assert timer["ns"] > 0.85 * sleeper["reasons"]["sleep"]


def test_latency_agrees_with_the_sleeper_s_own_clock(perftop, workload, cgroup):
    napper = workload("napper", cgroup=cgroup)
    watch = perftop.watch("-p", napper.pid)
    napper.send()
    own = sorted(napper.read()["ns"] for _ in range(200))
    total = watch.stop()

    latency = find_thread(total, comm="naps")["latency"]
    blocked = latency["blocked"]
    assert blocked["count"] == sum(bucket["count"] for bucket in blocked["histogram"])
    # Starting and exiting can block a thread too. A sleep's own length includes its queueing.
    assert blocked["count"] == pytest.approx(len(own), abs=2)
    assert latency["queued"]["count"] >= blocked["count"]
    slack = latency["queued"]["max_ns"] + MS
    assert own[-1] - slack <= blocked["max_ns"] <= own[-1]
    for key, fraction, asked in (("p50_ns", 0.5, MS), ("p99_ns", 0.99, 10 * MS)):
        # A bucket ends at most half above its start.
        assert asked / 1.5 <= blocked[key] <= own[math.ceil(fraction * len(own)) - 1] * 1.5
    long_ones = sum(b["count"] for b in blocked["histogram"] if b["from_ns"] >= 8 * MS)
    assert 20 <= long_ones <= sum(length >= 8 * MS for length in own)

    process = find_process(total, pid=napper.pid)
    count = sum(thread["latency"]["blocked"]["count"] for thread in process["threads"])
    assert process["latency"]["blocked"]["count"] == count
    assert one(total["cgroups"], id=cgroup.id)["latency"]["blocked"]["count"] == count


def test_more_waits_of_one_length_in_an_interval_than_16_bits_hold(perftop, workload):
    players = workload("pingpong", CPUS[-1], 200)
    watch = perftop.watch("-p", players.pid, delay=3)
    switches = 0
    while switches < 600_000:
        switches += players.ask()["switches"]
    queued = find_process(watch.stop(), pid=players.pid)["latency"]["queued"]
    assert queued["count"] == pytest.approx(switches, rel=0.01)
    assert max(bucket["count"] for interval in watch.intervals for thread in threads(interval)
               for bucket in thread["latency"]["queued"]["histogram"]) > 1 << 16


def test_command_line_follows_a_changed_title(perftop, terminal, workload):
    napper = workload("napper", "--first-title")
    watch = perftop.watch("-p", napper.pid)
    terminal.start("-d", 0.2, "-p", napper.pid, columns=240)

    def title(interval):
        return find_process(interval, pid=napper.pid)["command_line"]

    assert title(watch.until(title)) == " ".join(napper.argv)
    napper.send("\n")
    watch.until(lambda interval: title(interval) == "napper: rested")
    terminal.wait_for("napper: rested")
