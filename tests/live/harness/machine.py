# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the build is, and what the machine under test offers."""

import os
import re
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PERFTOP_BUILD", CHECKOUT / "build")).resolve()
GUEST = os.environ.get("PERFTOP_GUEST") == "1"
CI = os.environ.get("CI") == "true"

# Bounds every wait for an event. Only a failing test waits this long.
TIMEOUT_S = 300 if GUEST else 30

NOBODY = 65534
CPUS = sorted(os.sched_getaffinity(0))

MS = 1_000_000
SECOND = 1000 * MS


def margin(native, guest):
    """Emulation stretches every step between a workload's clock and the scheduler's."""
    return guest if GUEST else native


def built(path):
    file = BUILD / path
    if not file.exists():
        pytest.fail(f"{file} is missing: run `make all workloads`, or set PERFTOP_BUILD")
    return file


def workload_path(name):
    return built(f"tests/workloads/{name}")


def require_program(name, package):
    path = shutil.which(name)
    if not path:
        pytest.skip(f"{name} is missing: apt-get install {package}")
    return path


def require_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def require_cpus(count):
    if len(CPUS) < count:
        pytest.skip(f"needs {count} CPUs")


def mounts(kind):
    """The mount points of a kind of file system."""
    points = []
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        mount, source = line.split(" - ", 1)
        if source.split()[0] == kind:
            points.append(Path(mount.split()[4]))
    return points


def steal_ns():
    """How long the hypervisor has withheld CPUs so far. Run includes it; CPU clocks do not."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * SECOND // os.sysconf("SC_CLK_TCK")


def task_status(tid, field):
    """The first word of a field of /proc/TID/status."""
    status = Path(f"/proc/{tid}/status").read_text(errors="replace")
    return re.search(rf"^{field}:\s+(\S+)", status, re.M)[1]


def task_state(tid):
    """The state that ps would print."""
    return task_status(tid, "State")


def descendants(pid, comm):
    """Those of that name, parents first. The process itself counts."""
    try:
        found = [pid] if Path(f"/proc/{pid}/comm").read_text() == f"{comm}\n" else []
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return []
    return found + [below for child in children for below in descendants(int(child), comm)]
