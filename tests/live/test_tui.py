# SPDX-License-Identifier: GPL-2.0-or-later
"""The screen of the real binary, in tmux."""

import os
import re

from harness.waiting import wait_until

NOISY = r"""
    printf '\033[31m'; seq -f out-%g 1 500; echo on-stderr >&2; : > printed
    read -r _ < gate; echo last-words
"""


def test_command_cannot_garble_the_screen_and_its_output_is_kept(terminal, directory):
    os.mkfifo(directory / "gate")
    terminal.start("-d", 0.1, "--", "sh", "-c", NOISY)
    wait_until((directory / "printed").exists, "the command's output")
    screen = terminal.wait_for(r"\Aperftop ", "Processes", r"^\W*\d+ +root +sh ")
    assert not re.search(r"out-\d|^on-stderr", screen, re.M)

    (directory / "gate").write_text("\n")
    assert terminal.wait_for_exit() == 0
    lines = terminal.history().splitlines()
    printed = [line for line in lines if re.fullmatch(r"out-\d+|on-stderr|last-words", line)]
    assert printed == [*(f"out-{n}" for n in range(1, 501)), "on-stderr", "last-words"]


def test_total_and_failure_stay_in_sight_after_long_output(terminal):
    terminal.start("--", "sh", "-c", "seq -f out-%g 1 500; exit 3")
    assert terminal.wait_for_exit() == 0
    assert re.search(r"^out-500\nperftop .*RUN%.*^perftop: sh ended with status 3$",
                     terminal.screen(), re.M | re.S)


def test_saving_leaves_out_what_the_filter_has_left_out(perftop, terminal, workload, cgroup,
                                                        directory):
    kept = workload("idler", cgroup=cgroup)
    dropped = workload("idler", cgroup=cgroup)
    terminal.start("-d", 0.1, "-G", cgroup.path)
    terminal.wait_for_rows(kept.pid, dropped.pid)
    terminal.answer("p", kept.pid)
    terminal.wait_for_rows(kept.pid)
    terminal.answer("w", "kept.ptop")
    terminal.wait_for("Saved kept.ptop")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0
    terminal.start("report", directory / "kept.ptop")
    terminal.wait_for_rows(kept.pid)


def test_total_fits_a_narrow_terminal(terminal, workload):
    terminal.start("--total", "--duration", 0.1, "-p", workload("idler").pid, columns=80)
    assert terminal.wait_for_exit() == 0
    waits = [line for line in terminal.history().splitlines() if " pipe   " in line]
    assert waits and max(map(len, waits)) <= 80


def test_filter_keys_widen_as_well_as_narrow(terminal, workload, cgroup):
    first = workload("idler", cgroup=cgroup.child("first"))
    second = workload("idler", cgroup=cgroup.child("second"))
    terminal.start("-d", 0.1, "-G", f"{cgroup.path}/first")
    terminal.wait_for_rows(first.pid)
    terminal.answer("c", cgroup.path)
    terminal.wait_for_rows(first.pid, second.pid)
    terminal.answer("p", second.pid)
    terminal.wait_for_rows(second.pid)
    terminal.answer("p", "")
    terminal.wait_for_rows(first.pid, second.pid)

    # A filter that names nothing is refused, and the one in force stays.
    terminal.answer("c", f"{cgroup.path}/missing")
    terminal.wait_for(f"{cgroup.path}/missing", without="Cgroup filter")
    terminal.wait_for_rows(first.pid, second.pid)
    terminal.press("q")
    assert terminal.wait_for_exit() == 0
