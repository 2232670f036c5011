# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's BPF objects, each as (kind, id)."""

import contextlib
import ctypes
import errno
import platform
import re
from pathlib import Path

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
GET_NEXT_ID = {"prog": 11, "map": 12, "btf": 23, "link": 31}
LIBC = ctypes.CDLL(None, use_errno=True)


def held_by(pid):
    held = set()
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            ids = re.findall(r"^(prog|map|btf|link)_id:\s+([1-9]\d*)", descriptor.read_text(), re.M)
            held |= {(kind, int(number)) for kind, number in ids}
    return held


def _exists(kind, number):
    # Asking for the next id takes no reference, which would keep the object alive.
    attributes = (ctypes.c_uint32 * 3)(number - 1)
    if LIBC.syscall(SYS_BPF, GET_NEXT_ID[kind], attributes, ctypes.sizeof(attributes)):
        assert ctypes.get_errno() == errno.ENOENT
    return attributes[1] == number


def existing(objects):
    """Those that the kernel still has. One that is pinned or attached would be among them."""
    return {(kind, number) for kind, number in objects if _exists(kind, number)}
