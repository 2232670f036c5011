# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to find the root of a large hang that began before perftop did."""

import time

from monitor_cost import command, screen
from programs import workload

MEASURE_S = 30


class Trial:
    """One run gives both figures, so the lines that ask for them in a round share it."""

    def __init__(self, clients: int, sockets: int) -> None:
        self._clients = clients
        self._sockets = sockets
        self._unread: dict[str, float] = {}

    def _run(self) -> dict[str, float]:
        argv, first_numbers = command("perftop")
        cause = rf"jam-server \(\d+\) owes a reply[^\r\n]* {self._clients} threads wait".encode()
        with workload("jam", self._clients, self._sockets):
            began = time.monotonic()
            with screen(argv) as shown:
                shown.await_text(first_numbers)
                shown.await_redrawn(cause)
                resolved_ms = 1000 * (time.monotonic() - began)
                before_ns = shown.cpu_ns()
                shown.drain(MEASURE_S)
                cpu_us_per_s = (shown.cpu_ns() - before_ns) / 1000 / MEASURE_S
                # It would be cheap to have lost the cause meanwhile.
                shown.await_redrawn(cause)
        return {"resolved": resolved_ms, "cpu": cpu_us_per_s}

    def _take(self, name: str) -> float:
        if name not in self._unread:
            self._unread = self._run()
        return self._unread.pop(name)

    def resolved(self) -> float:
        return self._take("resolved")

    def cpu(self) -> float:
        return self._take("cpu")
