# SPDX-License-Identifier: GPL-2.0-or-later
"""A real server under load, from batch output and from the screen."""

import os

from harness.machine import NOBODY
from harness.results import find_thread, in_order, ns, pids, stacks
from harness.waiting import wait_until


def assert_waits_in_fdatasync(total, redis):
    syncs = stacks(find_thread(total, tid=redis.pid), "blocked", through="fdatasync")
    assert ns(syncs) > 0
    for stack in syncs:
        assert in_order(stack["user"], "main", "aeMain", "flushAppendOnlyFile", "fdatasync"), stack
        assert any("sync" in frame for frame in stack["kernel"]), stack


def test_main_thread_waits_in_fdatasync(perftop, redis):
    redis.load()
    total = perftop.total("-p", redis.pid, "--duration", "1.5s")
    assert pids(total) == {redis.pid}
    assert_waits_in_fdatasync(total, redis)


def open_process_then_thread(terminal, redis):
    """Finds redis's row, follows it down to its main thread's stacks, and comes back."""
    terminal.answer("/", redis.cgroup.path)  # its name may not be the only one on the machine
    terminal.wait_for_rows(redis.pid)
    terminal.press("Enter")
    terminal.wait_for(r"\bTID\b", rf"^\W*{redis.pid} +redis-server", "bio_aof")
    terminal.answer("/", "redis-server")
    terminal.press("Enter")
    terminal.wait_for("Stacks", "flushAppendOnlyFile.*fdatasync", without=r"\bTID\b")
    # Each search takes one step back of its own.
    terminal.press(*["BSpace"] * 4)
    terminal.wait_for(r"\bPID\b")


def test_find_open_filter_save_and_report(perftop, terminal, redis, workload, cgroup, directory):
    bystander = workload("pool", cgroup=cgroup.child("other"))
    redis.load()
    terminal.start("-d", 0.2)
    terminal.wait_for("Processes", r"\bPID\b")
    open_process_then_thread(terminal, redis)

    terminal.answer("p", f"{redis.pid},{bystander.pid}")
    terminal.wait_for_rows(redis.pid, bystander.pid)
    terminal.answer("c", redis.cgroup.path)
    terminal.wait_for_rows(redis.pid)

    terminal.press("w")
    terminal.wait_for(r"perftop-[\d-]+\.ptop")
    terminal.press("Enter")
    (snapshot,) = wait_until(lambda: list(directory.glob("perftop-*.ptop")), "the snapshot")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0

    os.chown(snapshot, NOBODY, NOBODY)
    assert_waits_in_fdatasync(perftop.report(snapshot, user=NOBODY), redis)
    terminal.start("report", snapshot, user=NOBODY)
    terminal.wait_for("Processes", r"\bPID\b")
    open_process_then_thread(terminal, redis)
    terminal.press("q")
    assert terminal.wait_for_exit() == 0
