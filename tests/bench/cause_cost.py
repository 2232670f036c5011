# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to find the root of a large hang that began before perftop did."""

import time
from dataclasses import dataclass

from hooks import hooks_ns, timed_by_kernel
from monitor_cost import command, screen
from programs import workload

MEASURE_S = 30


@dataclass(frozen=True)
class Costs:
    resolved_ms: float
    whole_us_per_s: float


def costs(clients: int, sockets: int) -> Costs:
    argv, first_numbers = command("perftop")
    cause = rf"jam-server \(\d+\) owes a reply[^\r\n]* {clients} threads wait".encode()
    with timed_by_kernel(), workload("jam", clients, sockets):
        began = time.monotonic()
        with screen(argv) as shown:
            shown.await_text(first_numbers)
            shown.await_redrawn(cause)
            resolved_ms = 1000 * (time.monotonic() - began)
            before_ns = shown.cpu_ns() + hooks_ns(shown.pid)
            shown.drain(MEASURE_S)
            spent_ns = shown.cpu_ns() + hooks_ns(shown.pid) - before_ns
            # It would be cheap to have lost the cause meanwhile.
            shown.await_redrawn(cause)
    return Costs(resolved_ms, spent_ns / 1000 / MEASURE_S)
