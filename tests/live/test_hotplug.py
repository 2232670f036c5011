# SPDX-License-Identifier: GPL-2.0-or-later
"""CPUs that are absent, offline, or go and return while perftop watches."""

import contextlib
import os
import platform
from pathlib import Path

import pytest
from pytest import approx

from harness.interference import out_of_descriptors, stopped
from harness.machine import workload_path
from harness.results import find_thread, ns, one, stacks, taken

pytestmark = pytest.mark.guest_only

SYSFS = Path("/sys/devices/system/cpu")
# A guest boots with CPUs 0 and 1. This leaves a hole at 2.
MOVER = 3
ON_X86 = platform.machine() == "x86_64"


def plug(cpu, online):
    (SYSFS / f"cpu{cpu}/online").write_text(str(int(online)))


@pytest.fixture(autouse=True)
def machine_with_a_hole():
    assert (SYSFS / "possible").read_text() == ("0-15\n" if ON_X86 else "0-7\n")
    plug(MOVER, True)
    assert (SYSFS / "online").read_text() == "0-1,3\n"
    yield
    plug(MOVER, False)


@contextlib.contextmanager
def between_refreshes(watch):
    with stopped(watch.child):
        yield
    watch.fresh()


def bounce(watch):
    with between_refreshes(watch):
        plug(MOVER, False)
        plug(MOVER, True)


def numbers(interval):
    return [row["cpu"] for row in interval["cpus"]]


def faults(row):
    return row["counters"]["page-faults"]


def test_cpus_keep_their_numbers_and_counts_resume(perftop, workload, cgroup):
    watch = perftop.watch("-e", "page-faults", "-G", cgroup.path)

    def count_on_the_mover():
        faulter = workload("faulter", MOVER, 4000, 1000, cgroup=cgroup)
        watch.fresh()
        first = len(watch.intervals)
        faulter.ask()
        assert numbers(watch.fresh()) == [0, 1, MOVER]
        rows = [one(interval["cpus"], cpu=MOVER) for interval in watch.intervals[first:]]
        assert sum(map(faults, rows)) == approx(5000, rel=0.02)

    count_on_the_mover()
    bounce(watch)
    count_on_the_mover()
    plug(MOVER, False)
    assert numbers(watch.fresh()) == [0, 1]
    plug(MOVER, True)
    count_on_the_mover()
    watch.stop()
    steps = [faults(row) or 0 for interval in watch.intervals for row in interval["cpus"]]
    assert 0 <= min(steps) and max(steps) < 5000 * 1.02


# The first is read from the kernel's memory, and the second through a helper.
@pytest.mark.parametrize("event", ["page-faults", "msr/tsc/"] if ON_X86 else ["page-faults"])
def test_what_a_dead_counter_missed_is_not_shown_as_zero(perftop, workload, event):
    faulter = workload("faulter", MOVER, 4000, 1000)
    watch = perftop.watch("-e", event, "-p", faulter.pid)
    with between_refreshes(watch):
        plug(MOVER, False)
        plug(MOVER, True)
        # Going offline has widened its affinity.
        os.sched_setaffinity(faulter.pid, {MOVER})
        faulter.ask()
    assert find_thread(watch.stop(), comm="first")["counters"][event] is None


def test_stacks_and_samples_resume(perftop, spawn, cgroup):
    hook = "interrupt" if ON_X86 else "kprobe"
    watch = perftop.watch("-e", "none", "-F", 99, "-G", cgroup.path, "--budget", 100, delay=0.3,
                          env={"PERFTOP_TEST_STACK_HOOK": hook})
    bounce(watch)
    # Its exec and its mappings are announced on that CPU alone.
    burner = spawn(["taskset", "-c", MOVER, workload_path("burner"), 20, 10], cgroup=cgroup)
    burner.read()
    tid = burner.ask()["tid"]
    burner.wait()
    thread = find_thread(watch.stop(), tid=tid)
    # Its sleeps are too short to be fetched while they last.
    assert ns(stacks(thread, "blocked", through="burn")) > 0.8 * thread["blocked_ns"]
    assert ns(stacks(thread, "run", through="heavy")) > 0.5 * thread["run_ns"]


def test_a_cpu_that_returns_while_descriptors_are_short_is_opened_later(perftop, workload, cgroup):
    watch = perftop.watch("-e", "page-faults", "-F", 49, "-G", cgroup.path, delay=0.3)
    with out_of_descriptors(watch.child):
        bounce(watch)
    workload("spinner", "late", MOVER, 1, cgroup=cgroup)
    watch.until(lambda interval: taken(stacks(find_thread(interval, comm="late"), "run")))
    assert faults(find_thread(watch.fresh(), comm="late")) is not None
