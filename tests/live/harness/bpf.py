# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's BPF objects, each as (kind, id)."""

import collections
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
MAP_CREATE, PROG_LOAD, PROG_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD = 0, 5, 13, 15
PERF_EVENT_ARRAY, RAW_TRACEPOINT, READ_VALUE = 4, 17, 55
LD, LDX, ST, STX, ALU, ALU64 = 0, 1, 2, 3, 4, 7
ADD_CONSTANT, MOVE, FRAME = 0x07, 0xbf, 10

Instruction = collections.namedtuple("Instruction", "opcode target source offset constant")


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


def _program_info(number, room=None):
    """The start of struct bpf_prog_info. `room` is filled with the program's instructions."""
    program = _create(PROG_GET_FD_BY_ID, struct.pack("3I", number, 0, 0))
    assert program >= 0
    info = ctypes.create_string_buffer(80)
    if room:
        struct.pack_into("=I8xQ", info, 20, len(room), ctypes.addressof(room))
    failed = _create(OBJ_GET_INFO_BY_FD,
                     struct.pack("IIQ", program, len(info), ctypes.addressof(info)))
    os.close(program)
    assert not failed
    return info


def programs_of(pid):
    """{name: instructions}, as the kernel has them. It keeps 15 characters of a name."""
    programs = {}
    for number in (number for kind, number in held_by(pid) if kind == "prog"):
        size, name = struct.unpack("=20xI40x16s", _program_info(number))
        code = ctypes.create_string_buffer(size)
        _program_info(number, code)
        programs[name.rstrip(b"\0").decode()] = [
            Instruction(opcode, registers & 15, registers >> 4, offset, constant)
            for opcode, registers, offset, constant in struct.iter_unpack("BBhi", code)]
    return programs


def largest_frame(instructions):
    """The most stack that one function of a program uses, in bytes."""
    depths = [0]
    pointers = set()
    for step in instructions:
        kind = step.opcode & 7
        if kind in (LDX, ST, STX) and (step.source if kind == LDX else step.target) == FRAME:
            depths.append(-step.offset)
        elif step.opcode == ADD_CONSTANT and step.target in pointers:
            depths.append(-step.constant)
        if kind in (LD, LDX, ALU, ALU64):
            pointers.discard(step.target)
        if step.opcode == MOVE and step.source == FRAME:
            pointers.add(step.target)
    return max(depths)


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
