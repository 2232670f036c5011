# SPDX-License-Identifier: GPL-2.0-or-later
"""Asks perftop for the causes of an incident in every way that a user can."""

import re
from pathlib import Path

from .machine import margin
from .waiting import wait_until


def pids_of(members):
    return [member["pid"] for member in members]


def wait_in_kernel(pid, functions):
    """Until a thread of the process sleeps in a function that this regular expression finds."""
    def is_there():
        return any(re.search(functions, (task / "stack").read_text())
                   for task in Path(f"/proc/{pid}/task").iterdir())

    wait_until(is_there, f"{pid} to wait in {functions}")


class Inquiry:
    def __init__(self, perftop, terminal, directory):
        self._perftop = perftop
        self._terminal = terminal
        self._directory = directory
        self.snapshot = None
        self.total = None
        self.text = None

    def causes(self, *args):
        """Those that `perftop why` finds, which its snapshot must give alike."""
        self.snapshot = self._directory / f"why-{len(list(self._directory.glob('why-*')))}.ptop"
        self.total = self._perftop.run("why", "--duration", margin(1.2, 6), "--format", "json",
                                       "-o", self.snapshot, *args).total
        replayed = self._perftop.run("why", self.snapshot, "--format", "json").total
        self.text = self._perftop.run("why", self.snapshot).stdout

        assert replayed["causes"] == self.total["causes"]
        for number, cause in enumerate(self.total["causes"][:5], 1):
            assert f"{number}. {cause['summary']}\n" in self.text
            assert cause["chain"][-1]["tid"] == cause["root"]["tid"]
            assert cause["stalled_ns"] == sum(victim["stalled_ns"] for victim in cause["victims"])
        return self.total["causes"]

    def on_screen(self, words, *args):
        """The live screen, once the line above the tabs begins so. No key is pressed."""
        self._terminal.start("-d", margin(0.3, 1), *args, columns=170)
        return self._terminal.wait_for(rf"^{words}.* C: \d+ causes?\n Processes ")
