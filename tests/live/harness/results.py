# SPDX-License-Identifier: GPL-2.0-or-later
"""perftop's JSON: what must hold for all of it, and ways to look things up."""

import json
from datetime import datetime

TIMES = ("run_ns", "queued_ns", "blocked_ns")


def parse(line):
    """One line of JSON output. Intervals and totals are checked."""
    result = json.loads(line)
    if "processes" in result:
        check(result)
    return result


def check(interval):
    for process in interval["processes"]:
        _check_process(process)
        for thread in process["threads"]:
            _check_thread(thread, interval["elapsed_ns"])
    for cpu in interval["cpus"]:
        assert (cpu["run_ns"] or 0) <= interval["elapsed_ns"], f"more time than elapsed: {cpu}"


def _check_process(process):
    members = process["threads"]
    who = f"process {process['pid']} ({process['comm']})"
    for key in (*TIMES, "switches", "stalled_ns"):
        assert process[key] == sum(t[key] for t in members), f"{key} of {who}"
    for event, count in process["counters"].items():
        counts = [t["counters"][event] for t in members]
        # A scaled count is an estimate from the row's own run time, and estimates do not add up.
        if count is not None and None not in counts and event not in process["scaled"]:
            assert count == sum(counts), f"{event} of {who}"


def _check_thread(thread, elapsed_ns):
    who = f"thread {thread['tid']} ({thread['comm']})"
    assert min(thread[key] for key in TIMES) >= 0, who
    assert life_ns(thread) <= elapsed_ns, f"{who} has more time than the interval"
    for kind in ("blocked", "queued"):
        assert ns(stacks(thread, kind)) == thread[f"{kind}_ns"], f"{kind} stacks of {who}"


def life_ns(row):
    return sum(row[key] for key in TIMES)


def bounds_ns(interval):
    """When it began and ended on the real-time clock, up to a millisecond early."""
    end = datetime.fromisoformat(interval["time"].replace("Z", "+00:00"))
    end_ns = round(end.timestamp() * 1000) * 1_000_000
    return end_ns - interval["elapsed_ns"], end_ns


def ns(entries):
    return sum(entry["ns"] for entry in entries)


def one(rows, **wanted):
    """The only row that has these values."""
    found = [row for row in rows if all(row[key] == value for key, value in wanted.items())]
    seen = [{key: row[key] for key in wanted} for row in rows[:50]]
    assert len(found) == 1, f"{len(found)} rows have {wanted}, among {seen}"
    return found[0]


def threads(interval):
    return [thread for process in interval["processes"] for thread in process["threads"]]


def pids(interval):
    return {process["pid"] for process in interval["processes"]}


def tids(interval):
    return {thread["tid"] for thread in threads(interval)}


def find_process(interval, **wanted):
    return one(interval["processes"], **wanted)


def find_thread(interval, **wanted):
    return one(threads(interval), **wanted)


def stacks(thread, kind=None, through=None):
    """A thread's stacks of one kind, with the function `through` among their frames."""
    return [stack for stack in thread["stacks"]
            if kind in (None, stack["kind"])
            and (through is None or through in stack["user"] + stack["kernel"])]


def taken(entries):
    """The stacks that have frames, unlike time that was lost or never sampled."""
    return [stack for stack in entries if stack["user"] or stack["kernel"]]


def user_frames(stack):
    """Without those in which glibc 2.41 and later make a call that can be cancelled."""
    return [name for name in stack["user"] if "syscall_cancel" not in name]


def in_order(frames, *names):
    remaining = iter(frames)
    return all(name in remaining for name in names)


def main_wait(thread, kind="blocked", through=None):
    """The longest stack of that kind that has frames."""
    found = taken(stacks(thread, kind, through))
    assert found, f"no {kind} stack through {through} in {thread}"
    return max(found, key=lambda stack: stack["ns"])


def time_for(thread, **wanted):
    """The time in a thread's stacks that have these values."""
    return ns(stack for stack in thread["stacks"] if wanted.items() <= stack.items())


def native_names(stack):
    """Of a run with --lines: the frames that a native unwinder sees too, user and then kernel."""
    return [frame["name"] for frame in stack["frames"]
            if frame["language"] == "native" and not frame["inlined"]]
