# SPDX-License-Identifier: GPL-2.0-or-later
"""Every way to take a finished wait's stack gives the same frames; a storm loses none."""

import os
import platform

import pytest

from harness.machine import margin
from harness.results import find_process, main_wait, ns, stacks, threads, time_for

HOOKS = ("sched_exit_tp", "kprobe", "interrupt", "fexit")


@pytest.mark.guest
def test_every_hook_that_the_kernel_offers_gives_the_same_stack(perftop, workload):
    program = workload("crowd", 1, 20)
    found = {}
    for hook in HOOKS:
        # Emulation would spend the usual budget, and leave most waits without a stack.
        run = perftop.json("--total", "-v", "-p", program.pid, "--duration", margin(0.5, 2),
                           "--budget", 100,
                           env={"PERFTOP_TEST_STACK_HOOK": hook}, status=None)
        if f"stack hook {hook}: in use" in run.stderr:
            (sleeper,) = (each for each in threads(run.total) if each["tid"] != program.pid)
            stack = main_wait(sleeper)
            # More than the one wait that was open at either end, which needs no hook.
            assert sleeper["switches"] > 4
            assert time_for(sleeper, reason="sleep") > 0.8 * sleeper["blocked_ns"]
            found[hook] = stack["reason"], stack["user"], stack["kernel"]
    assert found.keys() >= ({"interrupt"} if platform.machine() == "x86_64" else {"kprobe"})
    reason, user, kernel = next(iter(found.values()))
    assert reason == "sleep" and "sleep_for" in user and any("nanosleep" in name for name in kernel)
    assert found == dict.fromkeys(found, (reason, user, kernel))


def test_a_storm_of_switches_keeps_totals_and_stacks(perftop, workload):
    players = workload("pingpong", max(os.sched_getaffinity(0)), 100)
    watch = perftop.watch("-p", players.pid)
    windows = [players.ask() for _ in range(10)]
    watch.fresh()
    process = find_process(watch.stop(), pid=players.pid)
    played = sum(window["switches"] for window in windows)
    assert played <= process["switches"] <= played * 1.01
    (answer,) = (thread for thread in process["threads"] if thread["tid"] != players.pid)
    waits = stacks(answer, "blocked", through="receive_byte")
    assert ns(waits) >= 0.95 * answer["blocked_ns"]
    assert {stack["reason"] for stack in waits} == {"pipe"}
    assert not any("irq_work" in name for stack in waits for name in stack["kernel"])


def test_diagnostics_wait_until_the_screen_closes(terminal, workload):
    idler = workload("idler")
    terminal.start("-v", "-p", idler.pid)
    terminal.wait_for_rows(idler.pid)
    terminal.press("F")
    terminal.wait_for("sampl", without="perf_event_attr")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0
    assert "sample_freq" in terminal.history()
