# SPDX-License-Identifier: GPL-2.0-or-later
"""The throughput that a watched redis-server loses, with one client on its own CPU."""

import os
import tempfile
from collections.abc import Callable

from programs import BUILD, Program, Span, installed, program, workload
from switch_cost import WINDOW_MS, Game


def lost_per_mille(argv: list[object], is_ready: Callable[[Program], bool], sign: str) -> float:
    """The monitor's output must hold `sign`, which shows that it saw the server wait."""
    cpu = max(os.sched_getaffinity(0))
    with (tempfile.TemporaryDirectory() as directory,
          program("taskset", "-c", cpu, installed("redis-server", "redis-server"), "--port", 0,
                  "--unixsocket", f"{directory}/socket", "--dir", directory,
                  "--save", "") as redis):
        redis.wait_until(lambda: "ready to accept" in redis.output().lower(), "started")
        with workload("pingpong", cpu, WINDOW_MS, f"{directory}/socket") as client:
            game = Game(client, "trips")
            before = game.play()
            with program(*argv, "-p", redis.pid) as monitor:
                monitor.wait_until(lambda: is_ready(monitor), "attached")
                watched = game.play(Span.of_peer())
                if sign not in monitor.stop():
                    raise monitor.failure(f"never printed {sign}")
            return 1000 * (1 - (before + game.play()) / 2 / watched)


def perftop() -> float:
    return lost_per_mille([BUILD / "perftop", "--format", "json"],
                          lambda top: "\n" in top.output(), "aeMain")


def offcputime() -> float:
    return lost_per_mille([installed("offcputime", "libbpf-tools")], Program.has_bpf_link,
                          "redis-server")
