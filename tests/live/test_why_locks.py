# SPDX-License-Identifier: GPL-2.0-or-later
"""Locks by name, their holders and deadlocks, from JSON and from the screen."""

import re
from pathlib import Path

import pytest

from harness.frames import tids_of, wait_until_asleep
from harness.machine import require_program, task_status, workload_path
from harness.results import (find_process, find_thread, main_wait, stacks, threads, time_for,
                             user_frames)
from harness.waiting import wait_until


def lock_holders(interval):
    return {stack["holder"] for thread in threads(interval) for stack in thread["stacks"]
            if stack["reason"] == "lock"} - {None}


def test_contended_mutex_is_named_with_its_holder(perftop, workload):
    contender = workload("contender", 20)
    watch = perftop.watch("-p", contender.pid)
    intervals = watch.span(1_000_000_000)
    total = watch.stop()

    workers = [thread for thread in threads(total) if thread["comm"] == "worker"]
    pool = [thread for thread in threads(total) if thread["comm"] == "pool"]
    assert (len(workers), len(pool)) == (16, 30)
    # At any moment one of the 16 holds it.
    waited = sum(time_for(t, reason="lock", object="cache_mutex", idle=False) for t in workers)
    assert waited == pytest.approx(15 * total["elapsed_ns"], rel=0.05)
    for thread in pool:
        assert time_for(thread, reason="condition", idle=True) > 0.95 * thread["blocked_ns"]

    holders = [lock_holders(interval) for interval in intervals]
    assert max(map(len, holders)) == 1
    assert 1 < len(set.union(*holders)) and set.union(*holders) <= {t["tid"] for t in workers}
    assert not any(interval["deadlocks"] for interval in intervals)


def holder_is_refreshing(interval):
    return any(stack["open"] for tid in lock_holders(interval)
               for stack in stacks(find_thread(interval, tid=tid), through="refresh"))


def test_holder_of_a_briefly_held_mutex_has_its_stack(perftop, workload):
    contender = workload("contender", 2)
    perftop.watch("-p", contender.pid, delay=0.3).until(holder_is_refreshing)


def test_contended_mutex_on_the_screen(terminal, workload):
    contender = workload("contender", 20)
    bystander = workload("idler")
    wait_until_asleep(bystander.pid)
    terminal.start("-d", 0.2, "-p", f"{bystander.pid},{contender.pid}")
    screen = terminal.wait_for(rf"^\W*{contender.pid} .* lock cache_mutex, holder in sleep_for",
                               r"\b1[456] threads +lock cache_mutex", r"\b30 idle")
    assert re.search(r"PID.*\n\W*(\d+)", screen)[1] == str(contender.pid)
    terminal.press("o")
    terminal.wait_for("holds (the lock )?cache_mutex", r"cache_lookup.*\n.*refresh.*\n.*sleep_for")


def start_ledger(workload, *args):
    ledger = workload("ledger", *args)
    wait_until_asleep(ledger.pid)
    return ledger, ledger.ready["transfer"], ledger.ready["audit"]


def wait_of(interval, tid):
    stack = main_wait(find_thread(interval, tid=tid))
    return stack["reason"], stack["object"], stack["holder"]


def after_some_refreshes(perftop, *args):
    """A deadlock takes two refreshes to be called one."""
    watch = perftop.watch(*args)
    watch.until(lambda interval: any("lock" in thread["reasons"] for thread in threads(interval)))
    return watch.fresh()


@pytest.mark.parametrize("kind", ["plain", "robust"])
def test_deadlock_older_than_perftop(perftop, workload, kind):
    ledger, transfer, audit = start_ledger(workload, "deadlock", kind)
    switches = [task_status(tid, "voluntary_ctxt_switches") for tid in (transfer, audit)]
    interval = after_some_refreshes(perftop, "-p", ledger.pid)

    (deadlock,) = interval["deadlocks"]
    assert dict(zip(deadlock["tids"], deadlock["locks"])) == {transfer: "ledger_mu",
                                                              audit: "accounts_mu"}
    assert wait_of(interval, transfer) == ("lock", "ledger_mu", audit)
    assert wait_of(interval, audit) == ("lock", "accounts_mu", transfer)
    # A stop or a ptrace would have woken them.
    assert switches == [task_status(tid, "voluntary_ctxt_switches") for tid in (transfer, audit)]


def test_deadlock_on_the_screen_with_no_key(terminal, workload):
    stuck, _, _ = start_ledger(workload, "deadlock")
    slow, _, _ = start_ledger(workload, "held")
    terminal.start("-d", 0.2, "-p", f"{slow.pid},{stuck.pid}")
    terminal.wait_for(rf"(?i)^\W*{stuck.pid} .*deadlock(?=.*ledger_mu)(?=.*accounts_mu)",
                      rf"^\W*{slow.pid} .* lock ledger_mu",
                      without=rf"(?i)^\W*{slow.pid} .*deadlock")


def test_thread_that_waits_for_itself_is_a_deadlock(perftop, workload):
    ledger, _, audit = start_ledger(workload, "relock")
    (deadlock,) = after_some_refreshes(perftop, "-p", ledger.pid)["deadlocks"]
    assert (deadlock["tids"], deadlock["locks"]) == ([audit], ["ledger_mu"])


@pytest.mark.matrix
@pytest.mark.parametrize("plot", ["held plain", "held inherit", "timed plain", "timed robust"])
def test_no_deadlock_while_the_holder_will_go_on(perftop, workload, plot):
    ledger, transfer, audit = start_ledger(workload, *plot.split())
    interval = after_some_refreshes(perftop, "-p", ledger.pid)
    assert wait_of(interval, transfer) == ("lock", "ledger_mu", audit)
    assert wait_of(interval, audit) == (("sleep", None, None) if "held" in plot
                                        else ("lock", "accounts_mu", transfer))
    assert interval["deadlocks"] == []


def test_holder_that_has_exited_is_none(perftop, workload):
    ledger = workload("ledger", "exit")
    wait_until(lambda: ledger.ready["audit"] not in tids_of(ledger.pid), "the holder to exit")
    interval = after_some_refreshes(perftop, "-p", ledger.pid)
    assert wait_of(interval, ledger.ready["transfer"]) == ("lock", "ledger_mu", None)
    assert interval["deadlocks"] == []


def test_holder_inside_a_pid_namespace(perftop, spawn):
    outer = spawn([require_program("unshare", "util-linux"), "--pid", "--fork",
                   workload_path("ledger"), "deadlock"])
    inner = outer.read()
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    wait_until_asleep(pid)
    interval = after_some_refreshes(perftop, "-p", pid)

    transfer, audit = (find_thread(interval, comm=name)["tid"] for name in ("transfer", "audit"))
    assert audit != inner["audit"]
    assert wait_of(interval, transfer) == ("lock", "ledger_mu", audit)
    assert [set(deadlock["tids"]) for deadlock in interval["deadlocks"]] == [{transfer, audit}]


FIGHT_FOR_THE_GIL = """if True:
    import sys, threading
    def count():
        while True:
            pass
    fighters = [threading.Thread(target=count, daemon=True) for _ in range(4)]
    idler = threading.Thread(target=threading.Event().wait, daemon=True)
    for thread in (idler, *fighters):
        thread.start()
    print([thread.native_id for thread in (idler, *fighters)], flush=True)
    sys.stdin.read()"""


def test_python_threads_fight_for_the_gil(perftop, terminal, spawn):
    python = spawn(["/usr/bin/python3", "-c", FIGHT_FOR_THE_GIL])
    idler, *fighters = python.read()
    total = perftop.total("-p", python.pid, "--duration", 0.7)
    for tid in fighters:
        thread = find_thread(total, tid=tid)
        assert thread["blocked_ns"] > 0
        assert time_for(thread, reason="lock", object="Python GIL") > 0.9 * thread["blocked_ns"]
    assert wait_of(total, idler) == ("condition", None, None)

    terminal.start("-d", 0.2, "-p", python.pid)
    terminal.wait_for(rf"^\W*{python.pid} .*GIL")


def test_postgres_row_lock_stands_apart_from_idle_backends(perftop, terminal, postgres):
    holder, idle, *waiters = (postgres.connect() for _ in range(4))
    holder.run("create table stock (count int); insert into stock values (1)")
    holder.run("begin; update stock set count = 2")
    # The first waits for the transaction, and the second for its place in the row's queue.
    for waiter in waiters:
        waiter.begin("update stock set count = 3")
    postgres.wait_for_title("UPDATE waiting", len(waiters))

    sessions = ",".join(str(session.pid) for session in (holder, idle, *waiters))
    total = perftop.total("-p", sessions, "--duration", 0.2)
    for session in (holder, idle, *waiters):
        stack = main_wait(find_thread(total, tid=session.pid))
        assert user_frames(stack)[-1] == "epoll_wait"
        assert (stack["reason"], stack["object"], stack["idle"]) == (
            ("lock", "PostgreSQL row lock", False) if session in waiters else ("poll", None, True))
    assert find_process(total, pid=holder.pid)["command_line"].endswith("idle in transaction")

    terminal.start("-d", 0.2, "-p", sessions)
    screen = terminal.wait_for(*(rf"^\W*{waiter.pid} .*row lock" for waiter in waiters),
                               "holds up 2", without=rf"^\W*({idle.pid}|{holder.pid}) .*lock")
    root, *victims = map(int, re.search(r"PID" + r".*\n\W*(\d+)" * 3, screen).groups())
    assert root == holder.pid and set(victims) == {waiter.pid for waiter in waiters}
