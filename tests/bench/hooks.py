# SPDX-License-Identifier: GPL-2.0-or-later
"""The time that a process's BPF programs take, as the kernel measures it."""

import contextlib
import ctypes
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

from programs import BenchError

SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32


@contextlib.contextmanager
def timed_by_kernel() -> Iterator[None]:
    """The kernel times every program for as long as this descriptor is open."""
    run_time = ctypes.c_uint32(0)
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(
        SYS_BPF[platform.machine()], BPF_ENABLE_STATS, ctypes.byref(run_time), 4)
    if descriptor < 0:
        raise BenchError(f"the kernel does not time BPF: {os.strerror(ctypes.get_errno())}")
    try:
        yield
    finally:
        os.close(descriptor)


def hooks_ns(pid: int) -> int:
    """Of the programs that hang on a hook. The others run as the process, and on its clock."""
    run_ns = {}
    hooked = set()
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        # A descriptor may be closed while they are listed.
        with contextlib.suppress(OSError):
            fields = dict(re.findall(r"^(\w+):\s+(\S+)", file.read_text(), re.MULTILINE))
            if "run_time_ns" in fields:
                run_ns[fields["prog_id"]] = int(fields["run_time_ns"])
            elif fields.get("link_type", "iter") != "iter":
                hooked.add(fields["prog_id"])
    return sum(run_ns.get(program, 0) for program in hooked)
