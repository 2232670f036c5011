# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks are whole and rightly named, however a program was built and wherever it waits."""

import itertools
import re

import pytest

from harness.frames import (CHAIN, CHAIN_MAIN, SUBJECTS, below, chain_library, chain_program, gcc,
                            glance, in_private_mounts, longest_wait, start_sleeping, tool)
from harness.machine import CPUS, MS, require_program, workload_path
from harness.results import find_thread, in_order, ns, stacks, taken, threads, user_frames

OPTIMISATIONS = {"O0": ["-O0"], "O2": ["-fomit-frame-pointer"], "fp": ["-fno-omit-frame-pointer"]}
LINKERS = {"bfd": "binutils", "gold": "binutils", "lld": "lld", "mold": "mold"}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    directory = tmp_path_factory.mktemp("objects")
    return {name: [gcc(directory / f"{name}-{source.stem}.o", "-c", "-fPIC", *flags, source)
                   for source in (CHAIN_MAIN, CHAIN)]
            for name, flags in OPTIMISATIONS.items()}


def link(output, kind, linker, main, chain):
    if kind == "shared":
        chain = gcc(output.with_suffix(".so"), f"-fuse-ld={linker}", "-shared", chain)
    return gcc(output, f"-fuse-ld={linker}", "-pie" if kind == "shared" else f"-{kind}", main,
               chain)


@pytest.mark.matrix
@pytest.mark.parametrize("linker", LINKERS)
def test_every_build_has_the_same_frames(perftop, spawn, directory, objects, linker):
    require_program(f"ld.{linker}", LINKERS[linker])
    children = {}
    for name, kind in itertools.product(objects, ("pie", "no-pie", "static", "shared")):
        program = link(directory / f"{name}-{kind}", kind, linker, *objects[name])
        children[program.name] = start_sleeping(spawn([program]))
    total = glance(perftop, *(child.pid for child in children.values()))

    for name, child in children.items():
        stack = longest_wait(total, child.pid)
        assert stack["user"][0] == "_start", name
        assert below(stack, "main", 9) == ["main", "g", "f", "nanosleep", "clock_nanosleep"], name


def test_programs_that_live_30_ms_are_named(perftop, directory):
    program = chain_program(directory / "brief")
    total = perftop.total("--", "sh", "-c", f"for _ in $(seq 100); do {program} 30; done")
    sleepers = [thread for thread in threads(total) if thread["comm"] == "brief"]
    assert len(sleepers) == 100
    for thread in sleepers:
        stack = longest_wait(total, thread["tid"])
        assert below(stack, "main", 4) == ["main", "g", "f", "nanosleep"]
        # The timer is set just before the switch, and the thread may be preempted between them.
        assert stack["ns"] + thread["queued_ns"] + thread["run_ns"] >= 30 * MS
    assert sum(ns(stacks(thread, "blocked", through="f")) for thread in sleepers) > 2900 * MS


def test_child_of_a_fork_has_its_parents_names(perftop, workload):
    parent = workload("framer", "fork")
    watch = perftop.watch("-p", parent.pid, "--children")
    child = parent.ask()["pid"]
    assert below(longest_wait(watch.stop(), child), "main", 3) == ["main", "fork_child",
                                                                   "sleep_for"]


def test_stack_that_begins_in_the_dynamic_loader_is_whole(perftop, directory):
    library = chain_library(directory / "slow.so", "-DCONSTRUCTOR_MS=100")
    total = perftop.total("--", gcc(directory / "program", CHAIN_MAIN, library), 0)
    stack = longest_wait(total, total["processes"][0]["pid"])
    assert below(stack, "construct", 3) == ["construct", "f", "nanosleep"]


def test_long_and_malformed_names(perftop, spawn, directory):
    long = "x" * 4096
    names = {long: long, f"_ZN4shop4096{long}Ev": f"shop::{long}", "_ZN4shop9popE": "_ZN4shop9popE"}
    children = [start_sleeping(spawn([chain_program(directory / f"p{i}", f'-DSYMBOL="{symbol}"')]))
                for i, symbol in enumerate(names)]
    total = glance(perftop, *(child.pid for child in children))
    for child, name in zip(children, names.values()):
        assert below(longest_wait(total, child.pid), "g", 2) == ["g", name]


def test_stripped_go_is_named_from_its_own_table(perftop, spawn, directory):
    tool("go", "build", "-ldflags=-s -w", "-o", directory / "reader", SUBJECTS / "reader.go",
         package="golang-go", env={"GOCACHE": str(directory / "cache"), "GOPROXY": "off"})
    child = spawn([directory / "reader"])
    child.read()
    stack = longest_wait(glance(perftop, child.pid), child.pid)
    assert not stack["cut"]
    assert in_order(stack["user"], "runtime.goexit", "runtime.main", "main.main", "main.await",
                    "syscall.read")


@pytest.mark.guest
def test_callers_of_a_thread_that_is_preempted_in_the_vdso(perftop):
    total = perftop.total("--", workload_path("framer"), "vdso", CPUS[-1])
    queued = [stack for thread in threads(total) for stack in taken(stacks(thread, "queued"))]
    in_vdso = [stack for stack in queued if "clock_gettime" in stack["user"][:-1]
               or any(frame.startswith(("[vdso]", "__kernel_")) for frame in stack["user"])]
    assert in_vdso, queued
    for stack in in_vdso:
        # Either thread can be preempted in its first reading, before the loop.
        caller = "read_clock" if "read_clock" in stack["user"] else "compete"
        assert below(stack, caller, 3) == [caller, "now_ns", "clock_gettime"]


@pytest.mark.old_kernel
@pytest.mark.guest
def test_callers_of_a_signal_handler(perftop, workload):
    child = workload("framer", "signal")
    frames = below(longest_wait(glance(perftop, child.pid), child.pid), "main", 99)
    assert frames[:3] == ["main", "take_signal", "kill"]
    assert frames[4:] == ["handle_signal", "wait_here", "await_line", "read"]


@pytest.mark.guest
@pytest.mark.parametrize("depth, frame_bytes, is_cut",
                         [(100, 16, False), (1000, 16, True), (200, 1000, False)])
def test_deep_recursion_keeps_its_inner_frames(perftop, workload, depth, frame_bytes, is_cut):
    child = workload("framer", "recurse", depth, frame_bytes)
    stack = longest_wait(glance(perftop, child.pid), child.pid)
    *outer, wait, line, read = user_frames(stack)
    assert [wait, line, read] == ["wait_here", "await_line", "read"]
    assert stack["cut"] == is_cut
    if is_cut:
        assert set(outer) == {"descend"} and 14 <= len(outer) < depth
    else:
        assert below(stack, "recurse", 999)[1:-3] == ["descend"] * depth


def test_hidden_kallsyms_costs_only_the_kernel_names(perftop, workload, directory):
    zeros = directory / "kallsyms"
    with open("/proc/kallsyms") as real:
        zeros.write_text("".join("0" * 16 + line[16:] for line in itertools.islice(real, 5000)))
    child = workload("framer", "signal")
    usual = longest_wait(glance(perftop, child.pid), child.pid)
    run = perftop.json("--total", "-p", child.pid, "-n", 3, "-d", 0.05,
                       under=in_private_mounts(f"mount --bind {zeros} /proc/kallsyms"))

    stack = longest_wait(run.total, child.pid)
    assert set(stack["kernel"]) == {"[kernel]"} and "[kernel]" not in usual["kernel"]
    assert (stack["user"], stack["cut"]) == (usual["user"], False)
    assert find_thread(run.total, tid=child.pid)["blocked_ns"] == run.total["elapsed_ns"]
    assert len(re.findall("kptr_restrict", run.stderr)) == 1, run.stderr
