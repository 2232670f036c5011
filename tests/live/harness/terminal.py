# SPDX-License-Identifier: GPL-2.0-or-later
"""perftop's TUI in a tmux server of the test's own."""

import contextlib
import os
import re
import select
import shlex
import signal
import subprocess
from pathlib import Path

from .child import as_user
from .machine import TIMEOUT_S, require_program
from .perftop import check_sanitizers
from .waiting import wait_until

EXITED = r"\[exit status (\d+)\]"


def sanitizer_settings(directory, *more):
    """An environment in which reports go to files, since the screen would not keep them."""
    return {name: ":".join([os.environ.get(name, ""), f"log_path={directory}/sanitizer", *more])
            for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")}


def check_sanitizer_logs(directory):
    for report in directory.glob("sanitizer.*"):
        check_sanitizers(report.read_text(errors="replace"))


def _end(pid):
    """Lets it finish, so that the leak check runs and nothing outlives the test."""
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb", 0) as process:
        signal.pidfd_send_signal(process.fileno(), signal.SIGTERM)
        if not select.select([process], [], [], TIMEOUT_S)[0]:
            signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            raise TimeoutError(f"process {pid} did not end at SIGTERM")


class Terminal:
    def __init__(self, perftop, directory):
        self._tmux = [require_program("tmux", "tmux"), "-u", "-f", os.devnull,
                      "-S", str(directory / "tmux")]
        self._perftop = perftop
        self._directory = directory
        self._sessions = 0

    def tmux(self, *args):
        return subprocess.run(
            [*self._tmux, *map(str, args)], check=True, stdout=subprocess.PIPE, text=True,
            timeout=TIMEOUT_S, env={**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}).stdout

    def _on_pane(self, command, *args):
        return self.tmux(command, "-t", f"run{self._sessions}:", *args)

    def start(self, *args, user=None, env=None, under=(), columns=140, rows=40):
        """Runs perftop in a new window, which later calls act on and which outlives it."""
        if user is None:
            argv = [self._perftop.path, *args]
        else:
            argv = as_user(user, [self._perftop.public_path(), *args])
        settings = {"XDG_CONFIG_HOME": self._directory / f"config-{self._sessions}",
                    **sanitizer_settings(self._directory), **(env or {})}
        command = shlex.join(["env", *(f"{k}={v}" for k, v in settings.items()),
                              *map(str, [*under, *argv])])
        self._sessions += 1
        self.tmux("new-session", "-d", "-s", f"run{self._sessions}", "-x", columns, "-y", rows,
                  "-c", self._directory,
                  f'trap : INT; {command}; echo "[exit status $?]"; read -r _')

    def screen(self):
        return self._on_pane("capture-pane", "-p")

    def history(self):
        """The screen, after all that has scrolled off it."""
        return self._on_pane("capture-pane", "-p", "-J", "-S", "-")

    def press(self, *keys):
        """Keys by tmux's names: Enter, Escape, Down, C-u, q."""
        self._on_pane("send-keys", *keys)

    def type(self, text):
        self._on_pane("send-keys", "-l", "--", str(text))

    def answer(self, key, text):
        """Presses a key that opens a prompt, and replaces what that offers."""
        self.press(key, "C-u")
        self.type(text)
        self.press("Enter")

    def resize(self, columns, rows):
        self._on_pane("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, *patterns, without=None):
        """The first screen that matches all these regular expressions, and not `without`."""
        def matching_screen():
            screen = self.screen()
            if without and re.search(without, screen, re.M):
                return None
            return all(re.search(pattern, screen, re.M) for pattern in patterns) and screen

        return wait_until(matching_screen,
                          lambda: f"{patterns} without {without!r} on:\n{self.screen()}")

    def wait_for_rows(self, *pids):
        """Until these are the only processes of root's in the table."""
        def shown():
            return {int(pid) for pid in re.findall(r"^\W*(\d+) +root ", self.screen(), re.M)}

        wait_until(lambda: shown() == set(pids), lambda: f"only {pids} on:\n{self.screen()}")

    def wait_for_exit(self):
        return int(re.search(EXITED, self.wait_for(EXITED))[1])

    def _children(self, *panes):
        shells = self.tmux("list-panes", *panes, "-F", "#{pane_pid}").split()
        return [int(child) for shell in shells
                for child in Path(f"/proc/{shell}/task/{shell}/children").read_text().split()]

    def pid(self):
        """Of the latest perftop, which is running."""
        return wait_until(lambda: self._children("-t", f"run{self._sessions}:"), "its start")[0]

    def close(self):
        if not self._sessions:
            return
        try:
            for pid in self._children("-a"):
                _end(pid)
            check_sanitizers(self.history())
        finally:
            self.tmux("kill-server")
        check_sanitizer_logs(self._directory)
