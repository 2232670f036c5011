# SPDX-License-Identifier: GPL-2.0-or-later
"""What an ordinary user gets from /proc alone."""

import os

import pytest
from pytest import approx

from harness.machine import CPUS, MS, NOBODY, descendants, steal_ns
from harness.results import find_process, find_thread, in_order, main_wait, one, pids
from harness.waiting import wait_for_state, wait_until

# For each line of input: spins and sleeps by turns, and says what its own clocks make of that.
TURNS = """
import json, os, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
print({}, flush=True)
for line in sys.stdin:
    began, used = time.monotonic_ns(), time.thread_time_ns()
    for turn in range(1, 31):
        while time.thread_time_ns() < used + turn * 20_000_000:
            pass
        time.sleep(0.01)
    run = time.thread_time_ns() - used
    print(json.dumps({"run": run, "queued": time.monotonic_ns() - began - run - 300_000_000}),
          flush=True)
"""


# Stalled on a full pipe for 70% of every second, in step with the clock.
PERIODIC = """
import os, time
reader, writer = os.pipe()
if not os.fork():
    while True:
        time.sleep(1 - (time.monotonic() - 0.7) % 1)
        os.read(reader, 1 << 20)
print({}, flush=True)
while True:
    os.write(writer, bytes(65537))
    os.read(reader, 1)
    time.sleep(1 - time.monotonic() % 1)
"""
SHORT_THREADS = """
import threading
while True:
    thread = threading.Thread(target=sum, args=[range(100000)])
    thread.start()
    thread.join()
"""
HIDDEN = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print({}, flush=True); input()"


def watch(perftop, *args, **options):
    return perftop.watch("--no-bpf", *args, user=NOBODY, **options)


def python(spawn, source, *args):
    return spawn(["/usr/bin/python3", "-IS", "-c", source, *args], user=NOBODY)


def child_called(parent, comm):
    return wait_until(lambda: descendants(parent.pid, comm), comm)[0]


def test_run_and_queued_agree_with_the_threads_own_clocks(perftop, spawn, workload):
    workload("spinner", "rival", CPUS[-1], 2)
    turns = python(spawn, TURNS, CPUS[-1])
    turns.read()
    wait_for_state(turns.pid, "S")
    watching = watch(perftop, "-p", turns.pid)
    stolen = -steal_ns()
    own = turns.ask()
    stolen += steal_ns()
    watching.fresh()
    thread = find_thread(watching.stop(), tid=turns.pid)
    for kind in ("run", "queued"):
        assert thread[f"{kind}_ns"] == approx(own[kind], abs=own[kind] * 0.05 + stolen), kind


def test_the_screen_falls_back_and_names_a_pipelines_slow_stage(terminal, spawn):
    shell = spawn(["sh", "-c", "yes | cat | gzip -9 > /dev/null"], user=NOBODY)
    gzip = child_called(shell, "gzip")
    terminal.start("-p", shell.pid, "--children", "-d", 0.2, user=NOBODY)
    terminal.wait_for(rf"gzip \({gzip}\) is behind in reading pipe:", "sudo adds")
    terminal.press("F")
    terminal.wait_for("sampling needs BPF")


@pytest.mark.old_kernel
def test_a_hung_thread_has_its_stack_and_the_unknown_is_null(perftop, workload, cgroup):
    idler = workload("idler", user=NOBODY)
    cgroup.child("inner").add(idler.pid)
    wait_for_state(idler.pid, "S")
    watching = watch(perftop, "-G", cgroup.path)
    watching.span(200 * MS)
    total = watching.stop()
    thread = find_thread(total, tid=idler.pid)
    wait = main_wait(thread)
    assert wait["ns"] == total["elapsed_ns"] and not wait["estimated"]
    assert in_order(wait["user"], "main", "wait_for_work") and wait["kernel"]
    assert [thread["latency"], thread["wakers"], thread["preemptors"], total["stalls"],
            total["cpus"][0]["run_ns"]] == [None] * 5
    assert one(total["cgroups"], id=thread["cgroup_id"])["path"] == f"{cgroup.path}/inner"
    assert thread["cgroup_id"] == (cgroup.directory / "inner").stat().st_ino


def test_the_holder_of_a_mutex_and_of_a_file_lock(perftop, spawn, workload, directory):
    holder = spawn(["flock", directory / "lock", "cat"], user=NOBODY)
    child_called(holder, "cat")
    waiter = spawn(["flock", directory / "lock", "true"], user=NOBODY)
    contender = workload("contender", 20, user=NOBODY)
    watching = watch(perftop, "-p", f"{waiter.pid},{contender.pid}")

    def chains(interval):
        return {(cause["chain"][0]["reason"], cause["chain"][0]["object"], cause["chain"][1]["pid"])
                for cause in interval["causes"] if len(cause["chain"]) > 1}

    watching.until(lambda interval: chains(interval) == {
        ("file-lock", str(directory / "lock"), holder.pid), ("lock", "cache_mutex", contender.pid)})


def test_samples_do_not_keep_step_with_a_periodic_load(perftop, spawn):
    child = python(spawn, PERIODIC)
    child.read()
    watch(perftop, "-p", child.pid, delay=1).until(lambda interval: {"pipe", "sleep"} <= set(
        find_thread(interval, tid=child.pid)["reasons"]))


def test_what_may_hide_a_stall_is_said(perftop, spawn, workload):
    def why(child):
        text = perftop.run("why", "--no-bpf", "--duration", 0.5, "-p", child.pid,
                           user=NOBODY).stdout
        child.close()
        assert "nothing is stalled" not in text
        return text

    hidden = python(spawn, HIDDEN)
    hidden.read()
    wait_for_state(hidden.pid, "S")
    assert "some threads may not be inspected" in why(hidden)
    assert "is queued for a CPU" in why(workload("spinner", "rival", CPUS[-1], 3, user=NOBODY))
    churner = python(spawn, SHORT_THREADS)
    assert f"process {churner.pid} ran more than is shown" in why(churner)


def test_a_process_that_calls_exec_has_the_new_programs_frames(perftop, spawn, workload):
    idler = workload("idler", user=NOBODY)
    shell = spawn(["sh", "-c", f"read line; exec {os.readlink(f'/proc/{idler.pid}/exe')}"],
                  user=NOBODY)
    watching = watch(perftop, "-p", shell.pid)
    watching.fresh()
    shell.send()
    interval = watching.until(lambda interval: any(
        "wait_for_work" in stack["user"]
        for stack in find_thread(interval, tid=shell.pid)["stacks"]))
    assert find_process(interval, pid=shell.pid)["command_line"].endswith("idler")


@pytest.mark.old_kernel
def test_only_ones_own_processes_are_listed(perftop, workload):
    own, roots = workload("idler", user=NOBODY), workload("idler")
    once = ["--no-bpf", "-n", 1, "-d", 0.01]
    assert pids(perftop.total(*once, user=NOBODY)) & {own.pid, roots.pid} == {own.pid}
    assert pids(perftop.total(*once)) >= {own.pid, roots.pid}
    for args in (["-p", roots.pid], ["-u", "root"]):
        assert "another user's" in perftop.run(*once, *args, user=NOBODY, status=1).stderr


@pytest.mark.parametrize("args, words", [
    (["-F", 99], "samples"), (["-e", "page-faults"], "counters"), (["--", "true"], "a command's"),
    (["--region", "/bin/sh:main"], "regions"), (["--format", "trace"], "single stalls")])
def test_what_proc_lacks_is_refused_by_name(perftop, args, words):
    assert f"/proc does not show {words}" in perftop.run("--no-bpf", *args, status=2).stderr
