# SPDX-License-Identifier: GPL-2.0-or-later
"""Hardware counters, on the PMU that QEMU emulates for arm64."""

import json
import os
import re

import pytest
from pytest import approx

from harness.machine import CPUS, workload_path
from harness.perftop import finish
from harness.results import find_thread, one

pytestmark = [pytest.mark.guest_only, pytest.mark.emulated_pmu]

LOOP = 400_000_000
COUNTERS = 6
# One event under ten names.
TOO_MANY = [f"r{8:0{digits}}" for digits in range(1, 11)]


@pytest.fixture(autouse=True)
def neighbour(workload):
    """QEMU has one instruction count for all CPUs, so the test and all it starts share one."""
    os.sched_setaffinity(0, {CPUS[-1]})
    workload("stepper", 10**15).send()
    yield
    os.sched_setaffinity(0, CPUS)


def one_loop(perftop, *args):
    child = perftop.start(*args, "--", workload_path("stepper"), LOOP)
    child.send()
    return finish(child)


def test_a_thread_gets_its_own_instructions(perftop, workload):
    stepper = workload("stepper", LOOP)
    watch = perftop.watch("-p", stepper.pid)
    stepper.ask()
    thread = find_thread(watch.stop(), tid=stepper.pid)
    assert thread["queued_ns"] > thread["run_ns"] / 2, "the neighbour should have been busy"
    assert thread["counters"]["instructions"] == approx(LOOP, rel=0.02)


def test_stat_gives_the_instructions_of_a_loop(perftop):
    text = one_loop(perftop, "stat").stderr
    count, ipc = re.search(r"([\d,]+) +instructions +# +([\d.]+) insn per cycle", text).groups()
    assert int(count.replace(",", "")) == approx(LOOP, rel=0.02)
    # The emulated core takes a cycle and a nanosecond for each.
    assert float(ipc) == approx(1, rel=0.02)
    assert float(re.search(r" cycles +# +([\d.]+) GHz", text)[1]) == approx(1, rel=0.02)


def test_a_region_gets_its_own_instructions(perftop):
    name = f"{workload_path('stepper')}:known_loop"
    stat = json.loads(one_loop(perftop, "stat", "--format", "json", "--region", name).stdout)
    region = one(stat["regions"], name=name)
    assert region["count"] == 1
    assert region["counters"]["instructions"] == approx(LOOP, rel=0.02)


def test_the_screen_shows_ipc(terminal, workload):
    stepper = workload("stepper", 10**15)
    stepper.send()
    terminal.start("-p", stepper.pid, "-d", 0.2, "--columns", "pid,ipc,command")
    terminal.wait_for(r"PID\W+IPC", rf"{stepper.pid} +(0\.99|1\.0[01]) +stepper")
    terminal.press("q")
    terminal.start("-p", stepper.pid, "-d", 0.2)
    terminal.wait_for(r"PID .* IPC")


def test_more_events_than_counters_are_scaled_and_marked(perftop):
    text = one_loop(perftop, "stat", "-e", ",".join(TOO_MANY)).stderr
    for name in TOO_MANY:
        count, share = re.search(rf"([\d,]+) +{name} .*\(([\d.]+)%\)$", text, re.M).groups()
        assert int(count.replace(",", "")) == approx(LOOP, rel=0.02), text
        assert 20 < float(share) < 95, text

    table = one_loop(perftop, "--total", "-e", ",".join(TOO_MANY), "--columns", "r8,command").stdout
    assert int(re.search(r"~(\d+) +stepper", table)[1]) == approx(LOOP, rel=0.02)


def test_without_running_times_what_the_pmu_cannot_hold_is_not_counted(perftop, workload):
    stepper = workload("stepper", LOOP)
    watch = perftop.watch("-e", ",".join(TOO_MANY), "-p", stepper.pid,
                          env={"PERFTOP_TEST_LACKS": "read-value"})
    stepper.ask()
    total = watch.stop()
    counts = list(find_thread(total, tid=stepper.pid)["counters"].values())
    assert counts == [approx(LOOP, rel=0.02)] * COUNTERS + [None] * (len(TOO_MANY) - COUNTERS)
    assert any("bpf_perf_event_read_value" in note for note in total["notes"])


def test_an_event_that_never_gets_a_counter_reads_as_not_counted(perftop, workload):
    # Its events are pinned, and so leave no turn to any other.
    perftop.watch("-e", ",".join(TOO_MANY[:COUNTERS]), "-p", workload("idler").pid, delay=1,
                  env={"PERFTOP_TEST_LACKS": "read-value"})
    text = one_loop(perftop, "stat", "-e", "instructions").stderr
    assert re.search(r"<not counted> +instructions", text), text
