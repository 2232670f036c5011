# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that stand in for the kernel's BTF. The tests marked raw_hooks run with a right one."""

import json
import platform
import shutil
import struct
from pathlib import Path

import pytest

from harness.machine import workload_path

OWN = Path("/sys/kernel/btf/vmlinux")
MISPLACED = "does not match the running kernel: a task is laid out otherwise"


def with_other_functions(btf):
    return btf.replace(b"\0tcp_", b"\0TCP_").replace(b"\0__", b"\0_X")


def with_other_layout(member, successor=None):
    """Each member of that name, if the successor follows it, is 8 bytes earlier."""
    def change(btf):
        header, _, types, strings = struct.unpack_from("4I", btf, 4)
        start = header + strings
        name, after = (btf.index(b"\0%s\0" % name, start) + 1 - start
                       for name in (member, successor or member))
        words = memoryview(bytearray(btf))[:header + types].cast("I")
        for at in range(len(words) - 6):
            is_it = words[at] == name and (not successor or words[at + 3] == after)
            if is_it and words[at + 2] >= 64:
                words[at + 2] -= 64
        return words.obj
    return change


def without_own_btf(directory):
    """A prefix for a command, under which the directory stands for /boot."""
    return ["unshare", "--mount", "sh", "-ec",
            'mount -t tmpfs none /sys/kernel/btf; mount --bind "$0" /boot; exec "$@"', directory]


@pytest.mark.parametrize("change, words", [
    (with_other_functions, "functions are missing"),
    (with_other_layout(b"pid", b"tgid"), MISPLACED),
    (with_other_layout(b"real_cred", b"cred"), MISPLACED),
    (with_other_layout(b"f_inode"), MISPLACED),
    (lambda btf: btf[:100000], "cut short"),
    (lambda btf: Path(workload_path("idler")).read_bytes(), "pahole --btf_encode_detached")],
    ids=["functions", "ids", "user", "files", "cut", "dwarf"])
def test_a_wrong_file_is_refused(perftop, directory, change, words):
    (directory / "types").write_bytes(change(OWN.read_bytes()))
    assert words in perftop.run("--btf", "types", "-b", "-n", 1, status=1).stderr


@pytest.mark.parametrize("args, words", [(["-F", 99], "sampling needs"),
                                         (["--region", "/bin/bash:xmalloc"], "regions need")])
def test_what_raw_hooks_lack_is_refused_by_name(perftop, args, words):
    said = perftop.run("--btf", OWN, "-b", "-n", 1, *args, status=1).stderr
    assert words in said and "leave out --btf" in said


def test_doctor_blames_a_file_of_another_layout(perftop, directory):
    (directory / "types").write_bytes(with_other_layout(b"pid", b"tgid")(OWN.read_bytes()))
    found = json.loads(perftop.run("doctor", "--btf", "types", "--format", "json", status=1).stdout)
    assert MISPLACED in found["features"]["btf"]["cause"]


def test_the_search_takes_only_a_file_of_root(perftop, terminal, directory):
    name = f"vmlinux-{platform.release()}"
    under = without_own_btf(directory)
    file = Path(shutil.copy(OWN, directory / f"{name}.btf"))
    glance = "-b", "-v", "-n", 1, "-d", 0.01
    assert f"types: /boot/{name}.btf" in perftop.run(*glance, under=under).stderr

    file.chmod(0o666)
    assert "others than root can write" in perftop.run(*glance, under=under, status=1).stderr
    terminal.start(under=under)
    terminal.wait_for("from /proc alone, as BPF cannot run; perftop doctor")

    shutil.copy(workload_path("idler"), directory / name)
    assert f".btf /boot/{name}" in perftop.run(*glance, under=under, status=1).stderr
