# SPDX-License-Identifier: GPL-2.0-or-later
"""Troubles for a running child, which last as long as a `with` block."""

import contextlib
import resource
import signal

from .frames import tids_of
from .machine import task_state
from .waiting import wait_until


@contextlib.contextmanager
def stopped(child):
    child.signal(signal.SIGSTOP)
    wait_until(lambda: all(task_state(tid) == "T" for tid in tids_of(child.pid)), "it to stop")
    yield
    child.signal(signal.SIGCONT)


@contextlib.contextmanager
def out_of_descriptors(child):
    limits = resource.prlimit(child.pid, resource.RLIMIT_NOFILE)
    # perftop has all of these in use. A lower limit would also make its poll() fail.
    resource.prlimit(child.pid, resource.RLIMIT_NOFILE, (8, limits[1]))
    yield
    resource.prlimit(child.pid, resource.RLIMIT_NOFILE, limits)
