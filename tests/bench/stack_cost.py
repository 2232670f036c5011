# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to unwind and name a stack, to load symbol tables, and to find lines."""

import functools
import random
import re
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from programs import BUILD, TIMEOUT_S, BenchError, installed

PROGRAM = BUILD / "tests/bench/stack_bench"
FRAMES = 13
LINES = 1000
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


@functools.cache
def _frames() -> tuple[Path, str, list[str]]:
    """The JVM's debug file, its build id, and the middles of functions from all over it."""
    for library in Path("/usr/lib/jvm").glob("java-17-openjdk-*/lib/server/libjvm.so"):
        (build_id,) = re.findall(r"Build ID: (\w+)", _output("readelf", "-n", library))
        debug = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
        if debug.exists():
            functions = re.findall(r"^(\w+) (\w+) [tT] ", _output("nm", "-S", debug), re.M)
            middles = sorted({int(start, 16) + int(size, 16) // 2 for start, size in functions})
            return debug, build_id, [hex(at) for at in random.Random(1).sample(middles, LINES)]
    raise BenchError("a large debug file is missing: apt-get install openjdk-17-dbg")


def lines_ms() -> float:
    debug, build_id, offsets = _frames()
    start = time.monotonic()
    found = int(_output(PROGRAM, "lines", debug, build_id, *offsets))
    if found < 0.98 * LINES:
        raise BenchError(f"only {found} of {LINES} frames got a line")
    return (time.monotonic() - start) * 1000


def addr2line_ms() -> float:
    debug, _, offsets = _frames()
    start = time.monotonic()
    _output(installed("addr2line", "binutils"), "-i", "-f", "-C", "-e", debug, *offsets)
    return (time.monotonic() - start) * 1000
