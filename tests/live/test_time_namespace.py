# SPDX-License-Identifier: GPL-2.0-or-later
"""In a time namespace, perftop's clocks differ from those that stamp the kernel's records."""

import time
from datetime import datetime

import pytest

from harness.frames import below, glance, longest_wait
from harness.machine import SECOND
from harness.results import bounds_ns, find_process

DAY_S = 86400


def shifted(seconds):
    return ["unshare", "--time", "--fork", "--kill-child", f"--monotonic={seconds}",
            f"--boottime={2 * DAY_S}"]


@pytest.mark.matrix
@pytest.mark.parametrize("direction", ["ahead", "behind"])
def test_times_and_stacks_are_right(perftop, workload, direction):
    born_s = time.time()
    idler = workload("idler")
    before_ns = time.time_ns()
    total = glance(perftop, idler.pid,
                   under=shifted(DAY_S if direction == "ahead" else -int(time.monotonic() - 1)))
    began_ns, ended_ns = bounds_ns(total)
    assert before_ns <= began_ns < ended_ns <= time.time_ns()

    process = find_process(total, pid=idler.pid)
    started = datetime.fromisoformat(process["started"].replace("Z", "+00:00"))
    assert born_s - 1 <= started.timestamp() <= before_ns / SECOND + 1
    assert process["blocked_ns"] == total["elapsed_ns"]
    assert below(longest_wait(total, idler.pid), "main", 2) == ["main", "wait_for_work"]


def test_an_offset_that_proc_does_not_tell_is_refused(perftop):
    hide = 'mount --bind /dev/null /proc/$$/timens_offsets && exec "$@"'
    run = perftop.run("-b", "-n", 1, status=1,
                      under=[*shifted(DAY_S), "--mount", "sh", "-c", hide, "sh"])
    assert run.stdout == ""
    (line,) = run.stderr.splitlines()
    assert "outside the time namespace" in line
