# SPDX-License-Identifier: GPL-2.0-or-later
"""Threads and processes that start, stop, exec and exit while they are watched."""

import collections
import contextlib
import signal
import sys
from pathlib import Path

import pytest
from pytest import approx

from harness.causes import wait_in_kernel
from harness.machine import (MS, margin, require_program, steal_ns, task_state, task_status,
                             workload_path)
from harness.results import (find_process, find_thread, life_ns, ns, pids, stacks, taken, threads,
                             tids)
from harness.waiting import wait_for_state


@pytest.mark.guest
@pytest.mark.parametrize("named", ["process", "worker"])
def test_pid_filter_follows_all_threads_of_a_process(perftop, workload, named):
    pool = workload("pool")
    workers = [pool.read()["tid"] for _ in range(4)]
    watch = perftop.watch("-p", pool.pid if named == "process" else workers[0])
    assert tids(watch.intervals[0]) == {pool.pid, *workers}
    fifth = pool.ask()["tid"]
    watch.fresh()
    notes = watch.child.stderr
    total = watch.stop()

    assert pids(total) == {pool.pid}
    assert tids(total) == {pool.pid, *workers, fifth}
    assert life_ns(find_thread(total, tid=pool.pid)) == total["elapsed_ns"]
    later_ns = total["elapsed_ns"] - watch.intervals[0]["elapsed_ns"]
    assert 0 < life_ns(find_thread(total, tid=fifth)) < later_ns
    if named == "worker":
        assert str(workers[0]) in notes and str(pool.pid) in notes


@pytest.mark.guest
@pytest.mark.parametrize("when", ["before", "during"])
def test_states_of_a_vfork_parent_and_a_stopped_process(perftop, workload, when):
    parent, stopped = workload("vforker"), workload("idler")
    states = {parent.pid: "D", stopped.pid: "T"}

    def enter_states():
        parent.send()
        stopped.signal(signal.SIGSTOP)
        # A page fault on the way there is in state D too.
        wait_in_kernel(parent.pid, "vfork|kernel_clone")
        for pid, state in states.items():
            wait_for_state(pid, state)

    if when == "before":
        enter_states()
    watch = perftop.watch("-p", f"{parent.pid},{stopped.pid}")
    if when == "during":
        enter_states()
    interval = watch.fresh()

    for pid, state in states.items():
        thread = find_thread(interval, tid=pid)
        assert (thread["state"], thread["blocked_ns"]) == (state, interval["elapsed_ns"])


def idle_kworkers():
    """Each with its count of sleeps, which tells later whether it has stirred."""
    found = {}
    for comm in Path("/proc").glob("[0-9]*/comm"):
        pid = int(comm.parent.name)
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if comm.read_bytes().startswith(b"kworker/") and task_state(pid) == "I":
                found[pid] = task_status(pid, "voluntary_ctxt_switches")
    return set(found.items())


@pytest.mark.guest
def test_state_of_an_idle_kworker(perftop):
    before = idle_kworkers()
    if not before:
        pytest.skip("kernel threads are not visible in this pid namespace")
    total = perftop.total("-n", 1, "-d", 0.1)
    undisturbed = before & idle_kworkers()
    assert undisturbed
    for pid, _ in undisturbed:
        thread = find_thread(total, tid=pid)
        assert (thread["state"], thread["blocked_ns"]) == ("I", total["elapsed_ns"])
        assert (thread["reasons"], thread["stalled_ns"]) == ({"idle": total["elapsed_ns"]}, 0)


def test_every_short_process_of_a_build_has_its_time(perftop, directory, cgroup):
    require_program("gcc", "gcc")
    objects = [f"f{number}.o" for number in range(150)]
    for number in range(len(objects)):
        (directory / f"f{number}.c").write_text(f"int f{number}(void) {{ return 0; }}\n")
    make = [require_program("make", "make"), "-s", "-j2", "CC=gcc", "CFLAGS=", *objects]
    steal_before = steal_ns()
    run = perftop.json("--", *cgroup.command(make), env={"MAKEFLAGS": ""})
    stolen = steal_ns() - steal_before

    run_ns, names = collections.Counter(), {}
    for interval in run.intervals:
        for process in interval["processes"]:
            identity = (process["pid"], process["started"])
            run_ns[identity] += process["run_ns"]
            names[identity] = process["comm"]
    assert collections.Counter(names.values()) == {"make": 1, "gcc": 150, "cc1": 150, "as": 150}
    assert min(run_ns.values()) > 0
    used_ns = int((cgroup.directory / "cpu.stat").read_text().split()[1]) * 1000
    assert 0.9 * used_ns <= run_ns.total() <= 1.1 * used_ns + stolen


@pytest.mark.guest
@pytest.mark.parametrize("delay", [10, 0.05], ids=["within an interval", "across intervals"])
def test_pid_that_is_used_again_starts_a_new_row(perftop, delay):
    run = perftop.json("--total", "-d", delay, "--", workload_path("reuser"))
    first, second = run.reports
    assert first["tid"] == second["tid"]
    for comm, own in (("first", first), ("second", second)):
        process = find_process(run.total, pid=own["tid"], comm=comm)
        assert process["exited"]
        # Its own clock misses the exit itself, which a second life's 100 ms would far exceed.
        assert life_ns(process) == approx(own["life_ns"], abs=margin(20, 60) * MS)


@pytest.mark.matrix
@pytest.mark.raw_hooks
@pytest.mark.guest
@pytest.mark.parametrize("caller", ["main", "thread"])
def test_exec_brings_the_new_name_and_frames(perftop, workload, caller):
    execer = workload("execer", caller, workload_path("idler"))
    watch = perftop.watch("-p", execer.pid)
    assert find_process(watch.fresh(), pid=execer.pid)["comm"] == "execer"
    execer.ask()
    wait_for_state(execer.pid, "S")
    watch.fresh()
    after = watch.until(lambda interval: taken(stacks(find_thread(interval, tid=execer.pid))))
    total = watch.stop()

    assert find_process(after, pid=execer.pid)["comm"] == "idler"
    thread = find_thread(after, tid=execer.pid)
    assert thread["comm"] == "idler"
    assert ns(stacks(thread, "blocked", through="wait_for_work")) == after["elapsed_ns"]
    assert any(stacks(old, "blocked", through="wait_to_exec") for old in threads(total))


def test_hundreds_of_threads_keep_their_stacks(perftop):
    perf = require_program("perf", "linux-perf")
    total = perftop.total("--", perf, "bench", "sched", "messaging", "-t")
    (process,) = total["processes"]
    workers = [thread for thread in process["threads"] if thread["tid"] != process["pid"]]
    assert len({worker["tid"] for worker in workers}) == len(workers) == 400
    off_cpu_ns = sum(worker["blocked_ns"] + worker["queued_ns"] for worker in workers)
    assert sum(ns(taken(worker["stacks"])) for worker in workers) / off_cpu_ns >= 0.95


@pytest.mark.guest
def test_pid_namespace_shows_only_its_own_tasks_by_their_own_ids(perftop, spawn):
    busy = spawn(["sh", "-c", "while :; do :; done"])
    # Inside, a sleeper gets the very number that the busy process has outside.
    script = f'''echo {busy.pid - 1} > /proc/sys/kernel/ns_last_pid
                 sleep 1000 &
                 until read -r _ name state _ < /proc/$!/stat && [ "$name$state" = "(sleep)S" ]
                 do :; done
                 exec "$@"'''
    unshare = [require_program("unshare", "util-linux"), "--pid", "--fork", "--mount-proc"]
    run = perftop.json("-n", 3, "-d", 0.1, under=[*unshare, "sh", "-ec", script, "sh"])

    for interval in run.intervals:
        helper = find_process(interval, comm="perftop-files", ppid=1)["pid"]
        assert {p["pid"]: p["comm"] for p in interval["processes"]} == {
            1: "perftop", helper: "perftop-files", busy.pid: "sleep"}
        assert find_process(interval, pid=busy.pid)["ppid"] == 1
    last = run.intervals[-1]
    assert find_thread(last, tid=busy.pid)["blocked_ns"] == last["elapsed_ns"]


def test_flood_of_exits_ends_a_long_interval_early_and_loses_none(perftop):
    count = 25_000
    script = (f"import threading\nfor _ in range({count}):\n"
              "    thread = threading.Thread(); thread.start(); thread.join()")
    intervals = perftop.json("-d", 600, "--", sys.executable, "-c", script).intervals
    assert len(intervals) == 2
    assert sum(t["exited"] for interval in intervals for t in threads(interval)) == count + 1


def test_full_table_is_counted_and_said_and_its_slots_are_used_again(perftop, workload, cgroup):
    running = int(Path("/proc/loadavg").read_text().split()[3].split("/")[1])
    watch = perftop.watch("--max-threads", running + 300, "-G", cgroup.path)
    crowd = workload("crowd", 1000, 0, cgroup=cgroup)
    full = watch.fresh()
    lost = sum(interval["lost"]["threads"] for interval in watch.intervals)
    assert 0 < len(tids(full)) < 1001 <= len(tids(full)) + lost
    assert any("--max-threads" in note for note in full["notes"])

    crowd.close()
    watch.until(lambda interval: not tids(interval))
    few = workload("crowd", 100, 0, cgroup=cgroup)
    assert len(find_process(watch.fresh(), pid=few.pid)["threads"]) == 101
