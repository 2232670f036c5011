# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters are opened once per CPU, and must still land on the right thread, CPU and cgroup."""

import re

import pytest
from pytest import approx

from harness.machine import CPUS, MS, require_cpus
from harness.results import find_thread, one


def faults(row):
    return row["counters"]["page-faults"]


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_threads_on_one_cpu_get_their_own_faults(perftop, workload, cgroup):
    cpu, group = CPUS[-1], cgroup.child("faulter")
    faulter = workload("faulter", cpu, 20_000, 5_000, cgroup=group)
    unwatched = workload("faulter", cpu, 10_000, 10_000)
    watch = perftop.watch("-e", "page-faults", "-G", cgroup.path)
    unwatched.send()
    faulter.ask()
    unwatched.read()
    total = watch.stop()

    assert faults(find_thread(total, comm="first")) == approx(20_000, rel=0.02)
    assert faults(find_thread(total, comm="second")) == approx(5_000, rel=0.02)
    both = approx(25_000, rel=0.02)
    assert faults(one(total["cpus"], cpu=cpu)) == both
    assert faults(one(total["cgroups"], id=group.id)) == both
    assert faults(one(total["cgroups"], id=cgroup.id)) == both
    assert all(faults(row) == 0 for row in total["cpus"] if row["cpu"] != cpu)


# The kernel verifies the hooks with the list of events as a constant, so each is another program.
@pytest.mark.raw_hooks
@pytest.mark.guest
@pytest.mark.parametrize("names", [[], ["read-bytes"], [f"faults{n}" for n in range(12)]],
                         ids=["none", "io", "most"])
def test_the_hooks_load_with_any_number_of_events(perftop, names):
    events = [re.sub(r"faults\d+", r"software/config=2,name=\g<0>/", name) for name in names]
    total = perftop.total("-e", ",".join(events) or "none", "--", "sleep", 0.01)
    thread = find_thread(total, comm="sleep")

    assert list(thread["counters"]) == names
    assert thread["blocked_ns"] > 0
    assert all(count > 0 for name, count in thread["counters"].items() if "faults" in name)


def watch_a_thread_that_keeps_its_cpu(perftop, workload, *args, **options):
    """Its row in each of several intervals, all of which it spent faulting."""
    require_cpus(2)
    looper = workload("looper", "fault", CPUS[-1])
    watch = perftop.watch("-e", "page-faults", "-p", looper.pid, *args, delay=0.05, **options)
    looper.ask()
    steady = [watch.fresh(), *watch.span(400 * MS)]
    tid = looper.ask()["tid"]
    rows = [find_thread(interval, tid=tid) for interval in steady]
    assert any(row["switches"] == 0 for row in rows), "it should have kept its CPU"
    return rows


def faults_show_in_every_interval(rows):
    return all(faults(row) for row in rows)


def test_faults_show_without_a_context_switch(perftop, workload):
    rows = watch_a_thread_that_keeps_its_cpu(perftop, workload)
    assert faults_show_in_every_interval(rows), [faults(row) for row in rows]


def test_busy_cpus_read_their_counters_at_a_tick_and_are_not_interrupted(perftop, workload,
                                                                         directory):
    """As where several are busy. perftop stays on a CPU of its own, which needs no interrupt."""
    calls = directory / "calls"
    rows = watch_a_thread_that_keeps_its_cpu(
        perftop, workload,
        env={"PERFTOP_TEST_LACKS": "interrupts", "ASAN_OPTIONS": "detect_leaks=0"},
        under=["taskset", "-c", CPUS[0], "strace", "-D", "-f", "--seccomp-bpf", "-e", "trace=bpf",
               "-o", calls])
    interrupts = re.findall(rf"TEST_RUN_ON_CPU, cpu={CPUS[-1]}\b", calls.read_text())

    assert faults_show_in_every_interval(rows), [faults(row) for row in rows]
    # One may apply the filter, and one may make up for a tick that the hypervisor has delayed.
    assert len(interrupts) <= 2 < len(rows)


def test_that_check_fails_without_the_read_trigger(perftop, workload):
    rows = watch_a_thread_that_keeps_its_cpu(perftop, workload,
                                             env={"PERFTOP_TEST_NO_READ_TRIGGER": "1"})
    assert not faults_show_in_every_interval(rows), [faults(row) for row in rows]


@pytest.mark.parametrize("asked", [False, True])
def test_isolated_cpu_is_interrupted_only_if_asked(perftop, workload, directory, asked):
    (directory / "isolated").write_text(f"{CPUS[-1]}\n")
    script = 'mount --bind isolated /sys/devices/system/cpu/isolated && exec "$@"'
    rows = watch_a_thread_that_keeps_its_cpu(perftop, workload, *["--interrupt-isolated"] * asked,
                                             under=["unshare", "--mount", "sh", "-c", script, "sh"])
    stayed = [row for row in rows if row["switches"] == 0]
    assert all(row["run_ns"] > 0 for row in stayed)
    assert all(faults(row) if asked else faults(row) is None for row in stayed)
