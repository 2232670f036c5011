# SPDX-License-Identifier: GPL-2.0-or-later
"""perftop's own estimate of the time in its hooks, beside the kernel's figure."""

import json
import time
from dataclasses import dataclass

from hooks import hooks_ns, timed_by_kernel
from monitor_cost import SETTLE_S
from programs import BUILD, Span, program, workload


@dataclass(frozen=True)
class Figures:
    shown_us_per_s: float
    measured_us_per_s: float


def figures(*load: object) -> Figures:
    with (timed_by_kernel(), workload(*load),
          program(BUILD / "perftop", "--format", "json") as top):
        def after(intervals: int) -> tuple[int, float]:
            for count in range(intervals):
                top.wait_until(lambda: top.output().count("\n") > count, "printed an interval")
            return hooks_ns(top.pid), time.monotonic()

        first_ns, began = after(SETTLE_S)
        last_ns, ended = after(SETTLE_S + Span.seconds)
        shown = [json.loads(line) for line in top.stop().splitlines()[SETTLE_S:][:Span.seconds]]
    return Figures(1e6 * sum(each["hooks_ns"] for each in shown) /
                   sum(each["elapsed_ns"] for each in shown),
                   (last_ns - first_ns) / 1000 / (ended - began))
