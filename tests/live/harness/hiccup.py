# SPDX-License-Identifier: GPL-2.0-or-later
"""A service that stalls on request, and what its trace must agree with."""

import collections

from . import results
from .frames import SUBJECTS, gcc

WORKERS = 4


class Hiccup:
    def __init__(self, spawn, directory):
        program = gcc(directory / "svc", "-pthread", "-D_GNU_SOURCE", SUBJECTS / "hiccup.c")
        self.child = spawn([program])
        self.child.read()
        self.pid = self.child.pid

    def stall(self, how):
        """Returns the workers' own records of their waits."""
        self.child.send(how)
        return [self.child.read() for _ in range(WORKERS)]


def check_trace_sums(events, total):
    """The waits that are drawn and the time that is summed add up to each thread's."""
    sums = collections.defaultdict(collections.Counter)
    for event in events:
        if event["cat"] in ("blocked", "queued"):
            sums[event["tid"]][event["cat"] + "_ns"] += round(event["dur"] * 1000)
        elif event["cat"] == "summed" and event["ph"] == "b":
            sums[event["tid"]].update({key: event["args"][key] for key in results.TIMES})
    assert set(sums) == results.tids(total)
    for thread in results.threads(total):
        assert [sums[thread["tid"]][key] for key in results.TIMES] == [
            thread[key] for key in results.TIMES], thread["comm"]
