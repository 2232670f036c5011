# SPDX-License-Identifier: GPL-2.0-or-later
"""Waiting for events that no descriptor announces."""

import time

from .machine import TIMEOUT_S, task_state


def wait_until(condition, what):
    """Returns the first true value of condition(). `what` is a text, or a function to get one."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {TIMEOUT_S} s for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value


def wait_for_state(tid, state):
    wait_until(lambda: task_state(tid) == state, f"thread {tid} to reach state {state}")
