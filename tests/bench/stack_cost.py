# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to unwind and name a stack, and to load symbol tables."""

import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from programs import BUILD, TIMEOUT_S, BenchError, installed

PROGRAM = BUILD / "tests/bench/stack_bench"
FRAMES = 13
# Under /usr/lib. They come with clang and rustc.
LIBRARIES = ("*/librustc_driver-*.so", "*/libLLVM-*.so.1", "*/libclang-cpp.so.*",
             "*/libclang-[0-9]*.so.*", "*/libstd-*.so", "*/libstdc++.so.6", "*/libicuuc.so.*")


def _output(*argv: object) -> str:
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                          timeout=TIMEOUT_S)
    if done.returncode:
        raise BenchError(f"{done.args!r} failed\n{done.stderr}".rstrip())
    return done.stdout


def perftop() -> float:
    return float(_output(PROGRAM, "unwind"))


def _children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def _script(spin_ms: int) -> tuple[int, float]:
    """Records the program, and returns the number of samples and perf script's CPU time."""
    perf = installed("perf", "linux-perf")
    with tempfile.TemporaryDirectory() as directory:
        data = Path(directory, "perf.data")
        _output(perf, "record", "-e", "cpu-clock:u", "-F", 5000, "--call-graph", "dwarf", "-N",
                "-o", data, PROGRAM, "spin", spin_ms)
        before = _children_cpu_ns()
        text = _output(perf, "script", "-i", data, "--no-inline", "-F", "ip,sym")
        spent = _children_cpu_ns() - before
    depths = [len(sample.strip().splitlines()) for sample in text.strip().split("\n\n")]
    if statistics.median(depths) != FRAMES:
        raise BenchError(f"perf script found {statistics.median(depths)} frames, not {FRAMES}")
    return len(depths), spent


def perf_script() -> float:
    """The difference between a long and a short recording leaves out what perf does only once."""
    (few, short_ns), (many, long_ns) = _script(100), _script(2000)
    return (long_ns - short_ns) / (many - few)


def load(workers: int) -> float:
    found = [sorted(Path("/usr/lib").glob(pattern)) for pattern in LIBRARIES]
    if not all(found):
        raise BenchError("large libraries are missing: apt-get install clang rustc")
    times = _output(PROGRAM, "load", workers, *(paths[0] for paths in found))
    return statistics.median(map(float, times.split())) / 1000
