# SPDX-License-Identifier: GPL-2.0-or-later
"""Why a thread that could run does not: a cgroup's limit, or a neighbour."""

import pytest

from harness.machine import CPUS, margin
from harness.results import find_thread, ns, threads, time_for

QUOTA_US, PERIOD_US = 20_000, 100_000


def named(total, comm):
    return [thread for thread in threads(total) if thread["comm"] == comm]


def throttled_ns(group):
    stat = group.cpu_stat()
    return stat["throttled_time"] if "throttled_time" in stat else stat["throttled_usec"] * 1000


@pytest.mark.matrix
@pytest.mark.old_kernel
@pytest.mark.guest
@pytest.mark.parametrize("count, depth", [(1, 0), (1, 1), (5, 0)],
                         ids=["alone", "below_the_limit", "several"])
def test_spinner_is_throttled(perftop, workload, cpu_cgroup, count, depth):
    spinner = workload("spinner", "capped", CPUS[-1], count)
    home = cpu_cgroup
    if depth:
        cpu_cgroup.delegate_cpu()
        home = cpu_cgroup.child("inner")
    home.add(spinner.pid)
    cpu_cgroup.limit(QUOTA_US, PERIOD_US)

    # The kernel's own figure is taken over a slightly longer time, so rates are compared.
    watch = perftop.watch("-p", spinner.pid, delay=margin(0.2, 0.5))
    before = cpu_cgroup.cpu_stat()["nr_periods"], throttled_ns(cpu_cgroup)
    watch.span(margin(1.2e9, 3e9))
    periods = cpu_cgroup.cpu_stat()["nr_periods"] - before[0]
    share = (throttled_ns(cpu_cgroup) - before[1]) / (periods * PERIOD_US * 1000)
    total = watch.stop()
    elapsed = total["elapsed_ns"]

    assert len(named(total, "capped")) == count
    for thread in named(total, "capped"):
        throttled = time_for(thread, reason="throttled", object=cpu_cgroup.path)
        assert throttled == thread["reasons"]["throttled"]
        name = "cpu.cfs_quota_us" if cpu_cgroup.is_v1 else "cpu.max"
        assert throttled == time_for(thread, limit=cpu_cgroup.path,
                                     limit_setting=f"{name} {QUOTA_US / 1000:g}ms/"
                                                   f"{PERIOD_US / 1000:g}ms")
        # A throttled wait also takes in the turns of the others, until its own comes.
        others = sum(t["run_ns"] for t in named(total, "capped")) - thread["run_ns"]
        assert (share - 0.12) * elapsed <= throttled <= (share + 0.12) * elapsed + others


def test_limit_on_the_screen(terminal, workload, cpu_cgroup):
    cpu_cgroup.limit(QUOTA_US, PERIOD_US)
    spinner = workload("spinner", "capped", CPUS[-1], 1, cgroup=cpu_cgroup)
    terminal.start("-d", 0.3, "-p", spinner.pid)
    terminal.wait_for(rf"^\W*{spinner.pid} .* throttled.*{cpu_cgroup.path}")


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_neighbour_is_named_and_a_limit_not_met_is_not_throttled(perftop, workload, cpu_cgroup):
    cpu_cgroup.limit(2 * PERIOD_US, PERIOD_US)
    victim = workload("spinner", "victim", CPUS[-1], 1, cgroup=cpu_cgroup)
    neighbour = workload("spinner", "neighbour", CPUS[-1], 1)
    total = perftop.total("-p", f"{victim.pid},{neighbour.pid}", "--duration", margin(0.8, 3))

    thread = find_thread(total, comm="victim")
    other = find_thread(total, comm="neighbour")
    assert set(thread["reasons"]) == {"preempted"}
    assert thread["reasons"]["preempted"] > 0.9 * thread["queued_ns"]
    # Whenever the neighbour ran, the victim was waiting for that CPU.
    blamed = ns(peer for peer in thread["preemptors"] if peer["tid"] == other["tid"])
    assert blamed == pytest.approx(other["run_ns"], rel=0.2)


def test_neighbour_outside_the_filter_on_the_screen(terminal, workload):
    victim = workload("spinner", "victim", CPUS[-1], 1)
    workload("spinner", "neighbour", CPUS[-1], 1)
    terminal.start("-d", 0.3, "-p", victim.pid)
    terminal.wait_for(rf"^\W*{victim.pid} .* preempted.*neighbour")
