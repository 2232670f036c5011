# SPDX-License-Identifier: GPL-2.0-or-later
"""The stacks of real programs, beside those that eu-stack gets with ptrace. -s shows the counts."""

import functools
import re
from collections import defaultdict, namedtuple
from pathlib import Path

import pytest

from harness.frames import cxx_program, longest_wait, rust_program, tool, wait_until_asleep
from harness.results import native_names
from harness.waiting import wait_until

Frame = namedtuple("Frame", "symbol path build_id base offset")
FRAME = re.compile(r"^#\d+ +0x\w+ (?:(\S+) )? *- (.+)\n +\[(\w+)\]@0x(\w+)\+0x(\w+)$", re.M)


def eu_stack(pid):
    """Each thread's frames, outermost first."""
    text = tool("eu-stack", "--raw", "--module", "--build-id", "-p", pid, package="elfutils")
    _, *parts = re.split(r"^TID (\d+):$", text, flags=re.M)
    assert len(FRAME.findall(text)) == text.count("\n#"), text
    return {int(tid): [Frame(*fields) for fields in reversed(FRAME.findall(frames))]
            for tid, frames in zip(parts[::2], parts[1::2])}


def resting_stacks(pid):
    """A server wakes now and then, so a single look may find it at work."""
    return wait_until(lambda: (first := eu_stack(pid)) == eu_stack(pid) and first, "it to rest")


@functools.cache
def aliases(path, build_id):
    """For each symbol of a file, all that have its address."""
    debug = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    listing = tool("nm", "--defined-only", "--dynamic", path)
    listing += tool("nm", "--defined-only", debug if debug.exists() else path)
    at_address, result = defaultdict(set), defaultdict(set)
    for address, name in re.findall(r"^(\w+) \w ([^@\n]+)", listing, re.M):
        at_address[address].add(name)
    for names in at_address.values():
        for name in names:
            result[name] |= names
    return result


@functools.cache
def right_names(frame):
    if not frame.symbol:
        # The base is part of an ELF address only if the program is not position-independent.
        return {f"{Path(frame.path).name}+{base + int(frame.offset, 16):#x}"
                for base in (0, int(frame.base, 16))}
    symbols = aliases(frame.path, frame.build_id)[frame.symbol.partition("@")[0]]
    return set(tool("c++filt", "--no-params", "--no-verbose", *symbols).splitlines())


def compare(perftop, label, *pids):
    """Returns all the names that perftop gave."""
    for pid in pids:
        wait_until_asleep(pid)
    theirs = {tid: frames for pid in pids for tid, frames in resting_stacks(pid).items()}
    total = perftop.total("-p", ",".join(map(str, pids)), "-n", 1, "-d", 0.1, "--lines")
    waits = {tid: longest_wait(total, tid) for tid in theirs}
    ours = {tid: native_names(wait)[:-len(wait["kernel"])] for tid, wait in waits.items()}
    for tid, frames in theirs.items():
        assert len(ours[tid]) <= len(frames), (ours[tid], frames)
        for name, frame in zip(reversed(ours[tid]), reversed(frames)):
            assert name in right_names(frame), (ours[tid], frame)
    found, wanted = (sum(map(len, side.values())) for side in (ours, theirs))
    print(f"\n{label}: {found} of {wanted} frames, in {len(theirs)} threads")
    assert found >= 0.98 * wanted
    return {name for names in ours.values() for name in names}


def test_redis(perftop, redis):
    assert "aeMain" in compare(perftop, "redis-server", redis.pid)


def test_python(perftop, spawn):
    script = """if True:
        import asyncio, queue, sys, threading, time
        for wait in (lambda: time.sleep(600), queue.Queue().get,
                     lambda: asyncio.run(asyncio.sleep(600)),
                     lambda: sorted([600], key=lambda s: list(map(time.sleep, [s])))):
            threading.Thread(target=wait).start()
        print("{}", flush=True)
        sys.stdin.read()"""
    child = spawn(["/usr/bin/python3", "-c", script])
    child.read()
    assert "_PyEval_EvalFrameDefault" in compare(perftop, "python3", child.pid)


def test_postgres(perftop, postgres):
    postgres.connect().begin("select pg_sleep(600)")
    postgres.wait_for_title("SELECT")
    assert {"pg_sleep", "CheckpointerMain"} <= compare(perftop, "postgres", postgres.pid,
                                                       *postgres.children())


def test_cxx(perftop, spawn, directory):
    child = spawn([cxx_program(directory)])
    child.read()
    assert {"shop::Queue<long, 4>::pop", "std::thread::join"} <= compare(perftop, "C++", child.pid)


@pytest.mark.matrix
@pytest.mark.parametrize("flags, name", [
    ([], "waiters::Queue<T>::pop"),
    (["-Csymbol-mangling-version=v0"], "<waiters::Queue<u64>>::pop")], ids=["legacy", "v0"])
def test_rust(perftop, spawn, directory, flags, name):
    child = spawn([rust_program(directory, *flags)])
    child.read()
    assert name in compare(perftop, "Rust", child.pid)
