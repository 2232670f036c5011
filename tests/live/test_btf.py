# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that stand in for the kernel's BTF. The tests marked raw_hooks run with a right one."""

import struct
from pathlib import Path

import pytest

from harness.machine import workload_path

OWN = Path("/sys/kernel/btf/vmlinux")


def with_other_functions(btf):
    return btf.replace(b"\0tcp_", b"\0TCP_").replace(b"\0__", b"\0_X")


def with_other_layout(btf):
    """The pid that comes before a tgid is 8 bytes earlier."""
    header, _, types, strings = struct.unpack_from("4I", btf, 4)
    start = header + strings
    pid, tgid = (btf.index(b"\0%s\0" % name, start) + 1 - start for name in (b"pid", b"tgid"))
    words = memoryview(bytearray(btf))[:header + types].cast("I")
    for at in range(len(words) - 6):
        if words[at + 3] == tgid and words[at] == pid and words[at + 2] >= 1024:
            words[at + 2] -= 64
    return words.obj


@pytest.mark.parametrize("change, words", [
    (with_other_functions, "does not match the running kernel: that lacks"),
    (with_other_layout, "does not match the running kernel: a task is laid out otherwise"),
    (lambda btf: btf[:100000], "cut short"),
    (lambda btf: Path(workload_path("idler")).read_bytes(), "pahole --btf_encode_detached")],
    ids=["functions", "layout", "cut", "dwarf"])
def test_a_wrong_file_is_refused(perftop, directory, change, words):
    (directory / "types").write_bytes(change(OWN.read_bytes()))
    assert words in perftop.run("--btf", "types", "-b", "-n", 1, status=1).stderr


@pytest.mark.parametrize("args, words", [(["-F", 99], "sampling needs"),
                                         (["--region", "/bin/bash:xmalloc"], "regions need")])
def test_what_raw_hooks_lack_is_refused_by_name(perftop, args, words):
    assert words in perftop.run("--btf", OWN, "-b", "-n", 1, *args, status=1).stderr
