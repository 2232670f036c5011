# SPDX-License-Identifier: GPL-2.0-or-later
"""Stalled and idle both need evidence, in any language; the rest is unsure."""

import os
import sys

import pytest

from harness.causes import wait_in_kernel
from harness.cgroups import Cgroup
from harness.confinement import assert_one_line
from harness.frames import gcc, tool, wait_until_asleep
from harness.machine import CHECKOUT, NOBODY, mounts, require_program
from harness.results import find_process, find_thread, main_wait, ns, stacks, taken, threads

SUBJECTS = CHECKOUT / "tests/live/subjects"


def open_waits(interval, comm=None):
    return [stack for thread in threads(interval) if comm in (None, thread["comm"])
            for stack in taken(stacks(thread, "blocked")) if stack["open"]]


def seen(perftop, child, count, comm=None, **wanted):
    """The open waits of that name, once `count` of them have these values."""
    def matching(interval):
        return sum(wanted.items() <= wait.items() for wait in open_waits(interval, comm)) >= count
    return open_waits(perftop.watch("-p", child.pid).until(matching), comm)


def start(spawn, *argv, **options):
    child = spawn(argv, **options)
    child.read()
    return child


def test_a_sleep_under_a_contended_lock_is_a_stall(perftop, workload):
    watch = perftop.watch("-p", workload("contender", 20).pid)
    watch.until(lambda i: any(wait["detail"] == "under-lock" for wait in open_waits(i)))
    workers = [thread for interval in watch.span(1_000_000_000) for thread in threads(interval)
               if thread["comm"] == "worker"]
    held = [stack for thread in workers for stack in stacks(thread, "blocked", "refresh")]
    free = [stack for thread in workers for stack in stacks(thread, "blocked", "sleep_for")
            if stack not in held]
    assert ns(stack for stack in held if stack["verdict"] == "stalled") > 0.95 * ns(held) > 0
    assert {stack["verdict"] for stack in free} <= {"idle"}
    assert {wait["verdict"] for wait in open_waits(watch.next(), "pool")} == {"idle"}


def test_a_sleep_under_a_contended_lock_is_on_the_screen(terminal, workload):
    terminal.start("-d", 0.2, "-p", workload("contender", 20).pid, columns=180)
    terminal.wait_for("lock cache_mutex, holder in sleep_for")
    terminal.press("Tab")
    terminal.wait_for(r"sleep.* under a lock")


def test_the_holder_is_not_stalled_once_nobody_waits(perftop, spawn):
    script = """import ctypes, os, sys, threading, time
libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
def wait():
    libc.pthread_mutex_timedlock(mutex, (ctypes.c_long * 2)(int(time.time()) + 3, 0))
libc.pthread_mutex_lock(mutex)
threading.Thread(target=wait).start()
print("{}", flush=True)
time.sleep(600)"""
    child = start(spawn, sys.executable, "-ISc", script)
    watch = perftop.watch("-p", child.pid)
    for verdict in "stalled", "unsure":
        watch.until(lambda i: any((wait["reason"], wait["verdict"]) == ("sleep", verdict)
                                  for wait in open_waits(i)))


def test_an_intervals_stalled_time_is_unbiased_when_samples_are_rare(perftop, spawn, directory):
    gcc(directory / "tables", "-pthread", SUBJECTS / "tables.c")
    child = start(spawn, directory / "tables")
    watch = perftop.watch("-p", child.pid, delay=0.1)
    # Once the first burst of stacks is spent, most threads have only estimates in an interval.
    watch.until(lambda i: sum(any(not wait["estimated"] for wait in taken(stacks(t, "blocked")))
                              for t in threads(i)) < 150)
    before = child.ask()
    intervals = watch.span(1_500_000_000)
    after = child.ask()
    truth = (after["stalled_ns"] - before["stalled_ns"]) / (after["now_ns"] - before["now_ns"])
    rows = [find_process(interval, pid=child.pid) for interval in intervals]
    rate = sum(row["stalled_ns"] for row in rows) / sum(i["elapsed_ns"] for i in intervals)
    assert rate == pytest.approx(truth, rel=0.15)


@pytest.mark.matrix
@pytest.mark.parametrize("plot, reason", [("monitor", "lock"), ("collect", "gc")])
def test_java(perftop, spawn, plot, reason):
    child = start(spawn, require_program("java", "default-jdk-headless"), "-XX:-UsePerfData",
                  SUBJECTS / "Shop.java", plot)
    seen(perftop, child, 1, "customer", reason=reason, verdict="stalled")


def test_node_with_its_loop_blocked(perftop, spawn):
    child = start(spawn, require_program("node", "nodejs"), "-e",
                  "console.log('{}'); require('child_process').execSync('sleep 600')")
    seen(perftop, child, 1, detail="event-loop", verdict="stalled")


def test_node_with_its_workers_stuck(perftop, spawn, directory):
    os.mkfifo(directory / "fifo")
    child = start(spawn, require_program("node", "nodejs"), "-e",
                  "for (const i of [1, 2, 3, 4]) require('fs').open(process.argv[1], () => {});"
                  "console.log('{}')", directory / "fifo")
    seen(perftop, child, 4, reason="pipe", verdict="stalled", object=str(directory / "fifo"))


def test_a_ruby_mutex_is_not_idle(perftop, spawn):
    child = start(spawn, require_program("ruby", "ruby"), "-e",
                  "m = Mutex.new; m.lock; t = Thread.new { m.lock }; t.name = 'waiter';"
                  "Thread.pass until t.stop?; puts '{}'; $stdout.flush; sleep")
    (wait,) = seen(perftop, child, 1, "waiter")
    assert wait["verdict"] != "idle"


@pytest.mark.parametrize("argv", [["timeout", 600, "sleep", 600], ["sh", "-c", "sleep 600 & wait"]],
                         ids=["timeout", "shell"])
def test_a_wait_for_a_child_by_signal_is_not_idle(perftop, spawn, argv):
    parent = spawn(argv)
    wait_until_asleep(parent.pid)
    (wait,) = seen(perftop, parent, 1)
    assert wait["verdict"] == "unsure"


@pytest.fixture(scope="module")
def queues(tmp_path_factory):
    path = tmp_path_factory.mktemp("rust") / "queues"
    tool("rustc", "-O", "-o", path, SUBJECTS / "queues.rs", package="rustc")
    tool("strip", "-o", f"{path}-stripped", path)
    return path


@pytest.mark.matrix
@pytest.mark.parametrize("suffix", ["", "-stripped"])
@pytest.mark.parametrize("plot, wrong", [("mutex", "idle"), ("full", "idle"), ("pool", "stalled")])
def test_rust(perftop, spawn, queues, suffix, plot, wrong):
    child = start(spawn, f"{queues}{suffix}", plot)
    wait_until_asleep(child.pid)
    verdicts = [wait["verdict"] for wait in seen(perftop, child, 3, "worker")]
    assert wrong not in verdicts
    assert (plot, suffix) != ("mutex", "") or verdicts == ["stalled"] * 3


def settings_in(directory, text, owner=0):
    (directory / "perftop").mkdir(exist_ok=True)
    (directory / "perftop/config").write_text(text)
    os.chown(directory / "perftop/config", owner, -1)
    return {"XDG_CONFIG_HOME": str(directory)}


@pytest.mark.matrix
@pytest.mark.parametrize("text, verdict", [
    ("", "idle"), ("stall = wait_for_work\n", "stalled"), ("stall = wait_for\n", "idle"),
    ("stall = main\nidle = wait_for_*\n", "idle"), ("idle = main\nstall = *pipe_read", "stalled"),
    ("stall = *pipe_read [k]", "stalled"),
])
def test_the_users_own_rules(perftop, workload, directory, text, verdict):
    idler = workload("idler")
    wait_until_asleep(idler.pid)
    total = perftop.total("-p", idler.pid, "-n", 1, "-d", 0.1, env=settings_in(directory, text))
    assert main_wait(find_thread(total, tid=idler.pid))["verdict"] == verdict


def test_a_mistake_in_the_settings_names_its_line(perftop, directory):
    env = settings_in(directory, "# mine\nstall = a\nstal = b\n")
    assert_one_line(perftop.run("-b", "-n", 1, env=env, status=1), "config, line 3", "stal = b")


def test_under_sudo_only_the_users_own_file_is_read(perftop, directory):
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    run = perftop.run("-b", "-n", 1, env=settings_in(directory, "secret\n") | sudo, status=1)
    assert_one_line(run, "of your own")
    assert "secret" not in run.stderr
    run = perftop.run("-b", "-n", 1, env=settings_in(directory, "typo\n", NOBODY) | sudo, status=1)
    assert_one_line(run, "line 1")


def test_a_sleep_that_the_old_freezer_has_taken_over_is_a_stall(perftop, spawn):
    points = [point for point in mounts("cgroup") if "freezer" in point.name]
    group = Cgroup.create(points[0]) if points else Cgroup.create()
    name = "freezer.state" if points else "cgroup.freeze"
    frozen, thawed = ("FROZEN", "THAWED") if points else (1, 0)
    try:
        sleeper = spawn(["sh", "-c", "echo; exec sleep 600"], cgroup=group)
        wait_in_kernel(sleeper.pid, "nanosleep")
        group.set(name, frozen)
        watch = perftop.watch("-p", sleeper.pid)

        def reads(*wanted):
            return lambda interval: {(wait["reason"], wait["object"], wait["verdict"])
                                     for wait in threads(interval)[0]["stacks"]} == {wanted}

        watch.until(reads("stopped", "frozen", "stalled"))
        group.set(name, thawed)
        watch.until(reads("sleep", None, "idle"))
    finally:
        group.set(name, thawed)
        group.remove()
