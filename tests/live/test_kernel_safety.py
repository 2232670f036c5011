# SPDX-License-Identifier: GPL-2.0-or-later
"""The conditions for known kernel faults are absent, losses are counted, and errors pass.

No fault is provoked. In a guest, the kernel's own tracer shows what perftop makes the kernel do.
"""

import contextlib
import platform
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import bpf
from harness.frames import tids_of, wait_until_asleep
from harness.interference import out_of_descriptors, stopped
from harness.machine import CPUS, task_status
from harness.results import find_thread, stacks, taken, threads
from harness.waiting import wait_until

# The kernel rounds a frame up to 16 bytes, and from 64 on keeps it in one buffer for each CPU.
SAFE_FRAME_BYTES = 48
# Threads, and sleeps a second. Each is long enough to be kept, with a second record for its waker.
KEPT_SLEEPS = 200, 25
# The ring has 4 MiB, and each of the two records more than 2 KiB.
SLEEPS_TO_FILL_THE_RING = 1100
FIRST_ARGUMENT = {"x86_64": "%di", "aarch64": "%x0"}[platform.machine()]
TRACE_LINE = re.compile(r"^ *(?P<comm>.+)-(?P<tid>\d+) +\[(?P<cpu>\d+)\] (?P<flags>\S+) .*?: "
                        r"(?P<function>\w+): .* first=(?P<first>\w+)$", re.M)


@pytest.fixture
def trace(directory):
    """trace(*functions) probes the kernel, and returns a function that lists the calls so far."""
    root = directory / "tracing"
    root.mkdir()
    subprocess.run(["mount", "-t", "tracefs", "tracefs", root], check=True)

    def clear():
        with contextlib.suppress(FileNotFoundError):
            (root / "events/safety/enable").write_text("0")
        (root / "kprobe_events").write_text("")

    def start(*functions):
        clear()
        (root / "kprobe_events").write_text(
            "".join(f"p:safety/{name} {name} first={FIRST_ARGUMENT}\n" for name in functions))
        (root / "trace").write_text("")
        (root / "events/safety/enable").write_text("1")
        (root / "tracing_on").write_text("1")
        return stop

    def stop():
        (root / "tracing_on").write_text("0")
        return list(TRACE_LINE.finditer((root / "trace").read_text()))

    yield start
    clear()
    subprocess.run(["umount", root], check=True)


@pytest.mark.guest
def test_no_frame_of_a_uprobe_is_shared_between_threads(perftop, workload):
    """Any other program is skipped by the kernel while it is under way on that CPU."""
    passer = workload("passer", CPUS[0], CPUS[-1])
    watch = perftop.watch("-e", "page-faults,cpu-clock", "-p", passer.pid, "--region",
                          "passer:leap")
    programs = bpf.programs_of(watch.child.pid)
    assert 0 < bpf.largest_frame(programs["on_region_probe"]) <= SAFE_FRAME_BYTES
    # The same measure does find a large frame, in a program that cannot be preempted.
    assert bpf.largest_frame(programs["bperf_on_sched_"]) > SAFE_FRAME_BYTES


def vmalloc_areas():
    ranges = re.findall(r"^(0x\w+)-(0x\w+)", Path("/proc/vmallocinfo").read_text(), re.M)
    return [range(int(start, 16), int(end, 16)) for start, end in ranges]


@pytest.mark.guest_only
def test_user_memory_is_not_copied_to_vmalloc_memory_or_for_an_interrupt(perftop, workload, trace):
    # The sleeper's timers land on a thread that has a user stack.
    bystander = workload("spinner", "bystander", CPUS[-1], 1)
    relay = workload("relay", CPUS[-1])
    watch = perftop.watch("-p", relay.ready["slow"], "--budget", 100, delay=0.3,
                          env={"PERFTOP_TEST_STACK_HOOK": "kprobe"})
    # Without this the kernel hides its addresses.
    Path("/proc/sys/kernel/kptr_restrict").write_text("1")
    calls = trace("copy_from_user_nofault")
    watch.fresh()
    copies, areas = calls(), vmalloc_areas()
    wakers = [waker for thread in threads(watch.stop()) for waker in thread["wakers"]]

    assert copies and any(area.start >> 63 for area in areas)
    for address in {int(copy["first"], 16) for copy in copies}:
        assert not any(address in area for area in areas), hex(address)
    assert any(waker["interrupt"] for waker in wakers)
    assert not [copy[0] for copy in copies if int(copy["tid"]) in tids_of(bystander.pid)]


@pytest.mark.guest_only
@pytest.mark.parametrize("graph", ["dwarf", "fp"])
def test_the_kernel_never_walks_a_user_stack(perftop, workload, trace, graph):
    spinner = workload("spinner", "sampled", CPUS[-1], 1)
    watch = perftop.watch("-p", spinner.pid, "-F", 49, "--call-graph", graph, delay=0.3)
    calls = trace("perf_callchain_user", "perf_output_sample")
    watch.until(lambda interval: taken(stacks(find_thread(interval, comm="sampled"), "run")))
    assert {call["function"] for call in calls()} == {"perf_output_sample"}


@pytest.mark.guest_only
def test_a_refresh_interrupts_a_busy_cpu_but_not_an_idle_one(perftop, workload, trace):
    watch = perftop.watch("-p", workload("idler").pid, under=["taskset", "-c", CPUS[0]])

    def interrupted():
        calls = trace("__bpf_prog_test_run_raw_tp")
        watch.fresh()
        for _ in range(7):
            watch.next()
        return [call["comm"] for call in calls() if int(call["cpu"]) == CPUS[-1]]

    # It can fall idle between the look and the interrupt.
    assert interrupted().count("<idle>") <= 2
    workload("spinner", "busy", CPUS[-1], 1)
    assert interrupted().count("busy") >= 5


def sleeps_of(crowd):
    return sum(int(task_status(tid, "voluntary_ctxt_switches")) for tid in tids_of(crowd.pid))


def wait_for_sleeps(crowd, count):
    goal = sleeps_of(crowd) + count
    wait_until(lambda: sleeps_of(crowd) >= goal, "more sleeps")


def test_wakers_that_find_the_ring_full_are_counted(perftop, workload):
    crowd = workload("crowd", *KEPT_SLEEPS)
    at_start = sleeps_of(crowd)
    watch = perftop.watch("-p", crowd.pid, "--budget", 100)
    with stopped(watch.child):
        wait_for_sleeps(crowd, SLEEPS_TO_FILL_THE_RING)
        when_full = sleeps_of(crowd)
        wait_for_sleeps(crowd, 3000)
        dropped = sleeps_of(crowd) - when_full
    lost = watch.stop()["lost"]["stacks"]
    assert 1.9 * dropped <= lost <= 2 * (sleeps_of(crowd) - at_start)


def test_commands_that_find_the_ring_full_are_counted(perftop, workload, spawn, cgroup):
    crowd = workload("crowd", *KEPT_SLEEPS, cgroup=cgroup)
    watch = perftop.watch("-G", cgroup.path, "--budget", 100)
    with stopped(watch.child):
        wait_for_sleeps(crowd, SLEEPS_TO_FILL_THE_RING)
        crowd.signal(signal.SIGSTOP)
        execs = spawn(["/usr/bin/env"] * 2000 + ["true"], cgroup=cgroup, env={"LC_ALL": "C"})
        assert execs.wait() == 0
    assert watch.stop()["lost"]["stacks"] >= 2000


def test_stacks_of_open_waits_resume_once_there_are_descriptors(perftop, workload, cgroup):
    watch = perftop.watch("-G", cgroup.path)
    with out_of_descriptors(watch.child):
        idler = workload("idler", cgroup=cgroup)
        wait_until_asleep(idler.pid)
        starved = watch.until(lambda interval: interval["lost"]["stacks"])
        assert not taken(stacks(find_thread(starved, tid=idler.pid), "blocked"))
    watch.until(lambda interval: taken(stacks(find_thread(interval, tid=idler.pid), "blocked")))
    watch.stop()
