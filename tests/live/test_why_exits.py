# SPDX-License-Identifier: GPL-2.0-or-later
"""How a process ended, against what its parent and its cgroup were told."""

import re
import signal
import sys
import time
from datetime import datetime

import pytest

from harness.cgroups import Cgroup
from harness.machine import require_root
from harness.results import find_process, pids

# Each line is a statement for a second thread to run, so that main is not the one that ends it.
OBEYS = """
import ctypes, os, resource, threading
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
print("{}", flush=True)
threading.Thread(target=exec, args=(input(), globals())).start()
threading.Event().wait()
"""
OUTGROW = "kept = b'x' * (256 << 20)"
LIMIT_MIB = 32


@pytest.fixture
def subject(spawn, directory):
    """subject(**options) starts a process named "subject"."""
    (directory / "subject").symlink_to(sys.executable)

    def start(**options):
        child = spawn([directory / "subject", "-ISc", OBEYS], **options)
        child.read()
        return child

    return start


@pytest.fixture
def limited():
    """A group with a memory limit and no swap. `.setting` is how perftop should name the limit."""
    require_root()
    group = Cgroup.create_for("memory")
    name = "memory.limit_in_bytes" if group.is_v1 else "memory.max"
    group.set(name, LIMIT_MIB << 20)
    no_swap = "memory.swappiness" if group.is_v1 else "memory.swap.max"
    if (group.directory / no_swap).exists():
        group.set(no_swap, 0)
    group.setting = f"{name} {LIMIT_MIB}M"
    yield group
    group.remove()


def oom_kills(group):
    return group.stat("memory.oom_control" if group.is_v1 else "memory.events")["oom_kill"]


def outgrow(child):
    child.send(OUTGROW)
    assert child.wait() == -signal.SIGKILL


def ending_of(watch, child):
    """Its `ended` and `exit`, which the live intervals and the snapshot's total must agree on."""
    watch.until(lambda interval: child.pid not in pids(interval))
    recorded = find_process(watch.stop(), pid=child.pid)
    *alive, last = [find_process(interval, pid=child.pid) for interval in watch.intervals
                    if child.pid in pids(interval)]
    assert {(process["ended"], process["exit"]) for process in alive} == {(None, None)}
    assert (recorded["ended"], recorded["exit"]) == (last["ended"], last["exit"])
    return datetime.fromisoformat(last["ended"].replace("Z", "+00:00")).timestamp(), last["exit"]


@pytest.mark.matrix
@pytest.mark.parametrize("statement, status", [
    ("os._exit(0)", 0),
    ("os._exit(137)", 137),
    ("os.execlp('sh', 'sh', '-c', 'exit 3')", 3),
    ("ctypes.string_at(0)", -signal.SIGSEGV),
    ("os.kill(os.getpid(), 15)", -signal.SIGTERM),
    ("os.kill(os.getpid(), 9)", -signal.SIGKILL),
])
def test_code_or_signal_is_what_the_parent_gets(perftop, subject, statement, status):
    child = subject()
    watch = perftop.watch("-p", f"{child.pid},{subject().pid}")
    before = time.time()
    child.send(statement)
    assert child.wait() == status
    after = time.time()
    ended, how = ending_of(watch, child)
    assert how == {"code": status if status >= 0 else None,
                   "signal": -status if status < 0 else None,
                   "oom": False, "limit": None, "limit_setting": None}
    # A thread's last switch comes just after its parent is told.
    assert before - 0.002 <= ended <= after + 0.1


@pytest.mark.old_kernel
@pytest.mark.guest
@pytest.mark.parametrize("nested", [False, True])
def test_oom_kill_names_the_limit(perftop, subject, limited, nested):
    if nested and not limited.is_v1:
        limited.set("cgroup.subtree_control", "+memory")
    group = limited.child("inner") if nested else limited
    child = subject(cgroup=group)
    watch = perftop.watch("-p", f"{child.pid},{subject().pid}")
    outgrow(child)
    assert oom_kills(group) == 1
    assert ending_of(watch, child)[1] == {
        "code": None, "signal": signal.SIGKILL, "oom": True,
        "limit": limited.path, "limit_setting": limited.setting}


def test_repeated_oom_kills_stay_in_sight(perftop, terminal, subject, limited, directory):
    survivor, *victims = everyone = [subject() for _ in range(4)]
    terminal.start("-d", 0.1, "-p", ",".join(str(child.pid) for child in everyone),
                   "-o", directory / "kills.ptop", columns=200)
    terminal.wait_for_rows(*(child.pid for child in everyone))
    for child in victims:
        limited.add(child.pid)
        outgrow(child)
    assert oom_kills(limited) == 3

    line = (r"^subject OOM-killed 3 times, last at \d\d:\d\d:\d\d, "
            + re.escape(f"{limited.setting} of {limited.path}") + "$")
    terminal.wait_for(line)
    terminal.wait_for_rows(survivor.pid)
    assert re.search(line, terminal.screen(), re.M)
    terminal.press("q")
    assert terminal.wait_for_exit() == 0
    assert re.search(line, perftop.run("report", directory / "kills.ptop", "-b").stdout, re.M)
    terminal.start("report", directory / "kills.ptop", columns=200)
    terminal.wait_for(line)


def test_total_of_a_command_counts_its_oom_kills(perftop, limited):
    victim = limited.command([sys.executable, "-ISc", OUTGROW])
    text = perftop.run("--total", "--", "sh", "-c", '"$@"; "$@"; true', "-", *victim).stdout
    assert oom_kills(limited) == 2
    assert re.search(r"^python\S* OOM-killed 2 times, last at \S+ "
                     + re.escape(f"{limited.setting} of {limited.path}") + "$", text, re.M), text
