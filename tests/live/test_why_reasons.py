# SPDX-License-Identifier: GPL-2.0-or-later
"""Each blocked wait's reason and object, from JSON and from the screen."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.causes import wait_in_kernel
from harness.frames import longest_wait
from harness.machine import margin
from harness.results import find_thread, main_wait, ns, stacks, time_for
from harness.waiting import wait_for_state

STALLED, IDLE, UNSURE = "stalled", "idle", "unsure"


def expected_waits(program, directory):
    """By the name of the thread."""
    facts = program.ready
    server = f"127.0.0.1:{facts['port']}"
    return {
        "mutex": ("lock", "held_mutex", STALLED),
        "rwlock": ("lock", "shared_rwlock", STALLED),
        # Too deep below the start routine to be the top of a worker's loop.
        "condvar": ("condition", "never_true", UNSURE),
        "barrier": ("condition", "half_met", UNSURE),
        "join": ("child", f"thread {program.pid}", UNSURE),
        "nanosleep": ("sleep", None, IDLE),
        "epoll": ("poll", None, UNSURE),
        "reader": ("pipe", f"pipe:[{facts['empty_pipe']}]", UNSURE),
        "writer": ("pipe", f"pipe:[{facts['full_pipe']}]", STALLED),
        "accept": ("socket", f"*:{facts['port']}", IDLE),
        "accept-unix": ("socket", "reasons.sock", IDLE),
        "client": ("socket", server, STALLED),
        "client-polls": ("poll", server, STALLED),
        "fdatasync": ("disk", f"{directory}/journal", STALLED),
        "mapped": ("page-fault", f"{directory}/mapped", STALLED),
        "flock": ("file-lock", f"{directory}/lockfile", STALLED),
        "splice": ("socket", None, UNSURE),
        "behind-splice": ("kernel-lock", f"pipe:[{facts['spliced_pipe']}]", STALLED),
        "waitpid": ("child", f"pid {facts['child']}", UNSURE),
        "pause": ("signal", None, IDLE),
        "tty": ("terminal", facts["terminal"], IDLE),
    }


def verdict(stack):
    return stack["reason"], stack["object"], stack["verdict"]


# A wait that is still open is seen from outside the thread, with fewer frames than one that ended.
@pytest.mark.old_kernel
@pytest.mark.guest
@pytest.mark.parametrize("waits", ["open", "ended"])
def test_a_thread_for_each_reason(perftop, workload, directory, waits):
    program = workload("reasons", waits, cwd=directory)
    total = perftop.total("-p", program.pid, "--duration", margin(0.7, 3))
    expected = expected_waits(program, directory)
    # "mapped" also waits while it evicts its pages, which on a slow machine can take longer.
    places = dict.fromkeys(expected, "attend") | {"mapped": "handle_mm_fault"}
    found = {name: verdict(main_wait(find_thread(total, comm=name), through=places[name]))
             for name in expected}
    assert found == expected
    assert (find_thread(total, comm="behind-splice")["switches"] > 5) == (waits == "ended")


def shown(target):
    """The screen leaves out a file's directory, and does not say "pipe" twice."""
    return Path(target or "").name.removeprefix("pipe:")


def test_a_thread_for_each_reason_on_the_screen(terminal, workload, directory):
    program = workload("reasons", "open", cwd=directory)
    terminal.start("-d", 0.2, "-H", "-p", program.pid, columns=240, rows=60)
    words = {IDLE: "idle", UNSURE: "waiting"}
    rows = [rf" {name} .* {reason}\b.*{re.escape(shown(target))}" if kind == STALLED
            else rf" {name} .* {words[kind]} \({reason}\)"
            for name, (reason, target, kind) in expected_waits(program, directory).items()]
    terminal.wait_for(*rows)


def test_redis_waits_for_its_append_only_file(perftop, terminal, redis, directory):
    # On a busy machine, the wait for a CPU would rightly come first.
    os.sched_setscheduler(redis.pid, os.SCHED_FIFO, os.sched_param(1))
    redis.load()
    main = find_thread(perftop.total("-p", redis.pid, "--duration", 0.7), tid=redis.pid)
    (journal,) = directory.glob("appendonlydir/*.incr.aof")
    syncing = ns(stacks(main, "blocked", through="fdatasync"))
    assert time_for(main, reason="disk", object=str(journal), idle=False) >= 0.95 * syncing > 0
    assert {s["object"] for s in main["stacks"] if s["reason"] == "disk"} == {str(journal)}

    terminal.start("-d", 0.3, "-p", redis.pid)
    screen = terminal.wait_for(rf"^\W*{redis.pid} .* disk .*{journal.name}", "fdatasync")
    assert len(re.findall(r"\d thread +disk ", screen)) == 1, screen


def test_stopped_process(perftop, workload):
    idler = workload("idler")
    idler.signal(signal.SIGSTOP)
    wait_for_state(idler.pid, "T")
    total = perftop.total("-p", idler.pid, "--duration", 0.1)
    assert verdict(longest_wait(total, idler.pid)) == ("stopped", None, STALLED)


def test_vfork_parent_waits_for_its_child_and_not_for_a_disk(perftop, workload):
    vforker = workload("vforker")
    vforker.send()
    wait_in_kernel(vforker.pid, "vfork|kernel_clone")
    wait_for_state(vforker.pid, "D")
    total = perftop.total("-p", vforker.pid, "--duration", 0.1)
    assert verdict(longest_wait(total, vforker.pid)) == ("child", "vfork", STALLED)
