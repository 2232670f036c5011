# SPDX-License-Identifier: GPL-2.0-or-later
"""What a long recording of a generated machine costs: its size, and opening it with its total."""

import functools
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from programs import BUILD, BenchError

PROGRAM = BUILD / "tests/bench/snapshot_bench"
INTERVALS_AN_HOUR = 3600


@functools.cache
def _directory() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="perftop-bench-")


@functools.cache
def _recording(hours: int) -> Path:
    path = Path(_directory().name, f"{hours}h.ptop")
    if subprocess.run([PROGRAM, path, str(hours * INTERVALS_AN_HOUR)]).returncode:
        raise BenchError(f"{PROGRAM} failed")
    return path


def size_kb(hours: int) -> float:
    return _recording(hours).stat().st_size / 1000


def _report(hours: int) -> tuple[float, float]:
    """The CPU time in ms and the peak memory in kB of `perftop report`, which prints the total."""
    argv = [str(BUILD / "perftop"), "report", str(_recording(hours))]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(argv[0], argv, os.environ, file_actions=quiet), 0)
    if status:
        raise BenchError(f"{argv!r} failed")
    return (usage.ru_utime + usage.ru_stime) * 1000, usage.ru_maxrss * 1.024


def open_ms(hours: int) -> float:
    """The mean over ten hours' worth, so that each length meets as much of the machine's noise."""
    return statistics.mean(_report(hours)[0] for _ in range(10 // hours))


def memory_kb(hours: int) -> float:
    return _report(hours)[1]
