# SPDX-License-Identifier: GPL-2.0-or-later
"""A spent budget, busy neighbours and a hung name service take nothing from what is watched."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from harness.confinement import assert_one_line, in_own_mounts
from harness.perftop import finish
from harness.results import find_process, pids
from harness.waiting import wait_until

CHURN = """import _thread, sys
for _ in range(int(sys.argv[1])):
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(done.release, ())
    done.acquire()
"""


def has_note(interval, words):
    return any(words in note for note in interval["notes"])


def threads_on_machine():
    return int(re.search(r"/(\d+)", Path("/proc/loadavg").read_text())[1])


def test_deadlock_is_found_with_the_budget_spent(perftop, workload, cgroup):
    workload("crowd", 300, 0, cgroup=cgroup)
    workload("crowd", 50, 100, cgroup=cgroup)
    watch = perftop.watch("-G", cgroup.path, "--budget", 0.1)
    watch.until(lambda interval: has_note(interval, "over the CPU budget"))
    # By then the quantum has risen past any wait of this test.
    watch.span(2_000_000_000)
    ledger = workload("ledger", "deadlock", cgroup=cgroup)
    last = watch.span(3_000_000_000)[-1]
    assert has_note(last, "over the CPU budget")
    assert [deadlock["pid"] for deadlock in last["deadlocks"]] == [ledger.pid]


def test_unwatched_exits_do_not_end_an_interval(perftop, spawn):
    child = perftop.start("--format", "json", "-d", 600, "--", "sh", "-c", "echo ready; cat")
    wait_until(lambda: "ready" in child.stderr, "the command to start")
    assert spawn([sys.executable, "-ISc", CHURN, 25_000]).wait() == 0
    (interval,) = finish(child).intervals
    assert interval["lost"]["threads"] == 0


def test_child_that_found_the_table_full_is_watched_once_there_is_room(perftop, workload):
    parent = workload("idler")
    watch = perftop.watch("--max-threads", threads_on_machine() + 300, "-p", parent.pid,
                          "--children")
    neighbour = workload("crowd", 1000, 0)
    child = parent.ask()["child"]
    full = watch.fresh()
    assert child not in pids(full) and has_note(full, "--max-threads")
    neighbour.close()
    watch.fresh()
    # A thread is enrolled when it next runs.
    os.kill(child, signal.SIGSTOP)
    watch.until(lambda interval: child in pids(interval))


def test_process_without_a_place_is_not_called_missing(perftop, workload):
    workload("crowd", 100, 0)
    idler = workload("idler")
    run = perftop.run("-b", "-n", 1, "--max-threads", 16, "-p", idler.pid, status=1)
    assert_one_line(run, "thread table", "--max-threads")


def hanging_passwd(directory):
    """Opening a FIFO waits for its writer, as a lookup waits for a dead directory server."""
    os.mkfifo(directory / "passwd")
    (directory / "nsswitch.conf").write_text("passwd: files\n")
    return in_own_mounts(f"mount --bind {directory}/nsswitch.conf /etc/nsswitch.conf && "
                         f"mount --bind {directory}/passwd /etc/passwd")


def test_hung_name_service_holds_up_neither_the_numbers_nor_the_exit(perftop, workload, directory):
    idler = workload("idler")
    run = perftop.json("-d", 0.1, "-n", 3, "-p", idler.pid, "-u", 0,
                       under=hanging_passwd(directory))
    assert len(run.intervals) == 3
    for interval in run.intervals:
        assert find_process(interval, pid=idler.pid)["user"] == "0"
        assert has_note(interval, "name service does not answer")


def test_names_come_once_the_name_service_answers(perftop, workload, directory):
    idler = workload("idler")
    watch = perftop.watch("-p", idler.pid, under=hanging_passwd(directory))
    assert has_note(watch.fresh(), "name service does not answer")
    subprocess.run(["nsenter", "-t", str(watch.child.pid), "-m", "umount", "-l", "/etc/passwd"],
                   check=True)
    os.close(os.open(directory / "passwd", os.O_RDWR))
    named = watch.until(lambda interval: find_process(interval, pid=idler.pid)["user"] == "root")
    assert not has_note(named, "name service")
