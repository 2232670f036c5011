# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's BPF objects, each as (kind, id)."""

import contextlib
import ctypes
import errno
import os
import platform
import re
import struct
from pathlib import Path

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
GET_NEXT_ID = {"prog": 11, "map": 12, "btf": 23, "link": 31}
LIBC = ctypes.CDLL(None, use_errno=True)
MAP_CREATE, PROG_LOAD = 0, 5
PERF_EVENT_ARRAY, RAW_TRACEPOINT, READ_VALUE = 4, 17, 55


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


def _create(command, attributes):
    return LIBC.syscall(SYS_BPF, command, attributes, len(attributes))


def may_read_counter_times():
    """Whether a sound program that calls bpf_perf_event_read_value loads.

    A kernel can have that function, and yet not offer it.
    """
    events = _create(MAP_CREATE, struct.pack("4I", PERF_EVENT_ARRAY, 4, 4, 1))
    assert events >= 0
    # Opcode, source and destination registers, offset and constant.
    steps = [(0x18, 0x11, 0, events), (0, 0, 0, 0),  # r1 = the map
             (0xb7, 2, 0, 0),  # r2 = 0
             (0xbf, 0xa3, 0, 0), (0x07, 3, 0, -24), (0xb7, 4, 0, 24),  # r3, r4 = room on the stack
             (0x85, 0, 0, READ_VALUE), (0x95, 0, 0, 0)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("BBhi", *step) for step in steps))
    licence = ctypes.create_string_buffer(b"GPL")
    program = _create(PROG_LOAD, struct.pack("IIQQ", RAW_TRACEPOINT, len(steps),
                                             ctypes.addressof(code), ctypes.addressof(licence)))
    os.close(events)
    if program >= 0:
        os.close(program)
    return program >= 0
