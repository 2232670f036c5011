# SPDX-License-Identifier: GPL-2.0-or-later
"""The flame graph of a real program, live and from its snapshot."""

import pytest


@pytest.mark.parametrize("saved", [False, True], ids=["live", "snapshot"])
def test_search_and_zoom_lead_to_the_sleeping_function(perftop, terminal, workload, saved):
    sleepers = workload("sleepers")
    if saved:
        perftop.run("-b", "-p", sleepers.pid, "-d", 0.1, "-n", 4, "-o", "run.ptop")
        terminal.start("report", "run.ptop")
    else:
        terminal.start("-p", sleepers.pid, "-d", 0.1)
    terminal.wait_for("sleepers")
    terminal.press("f")
    terminal.wait_for("> Flame", "sleep_throughout", "sleep_until_woken")
    # Blocked time alone, since the spinner's queued time depends on its neighbours.
    terminal.press("s")
    terminal.wait_for(r"\n blocked \d")
    terminal.answer("/", "sleep_throughout")
    # Of the three threads that sleep, one is there.
    terminal.wait_for(r"3\d\.\d% match")
    terminal.press("n", "Enter")
    terminal.wait_for(r"100\.0% of the zoom", r"pause.* \[k\]", without="sleep_until_woken")
