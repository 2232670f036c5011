# SPDX-License-Identifier: GPL-2.0-or-later
"""A region holds its own thread's time and counts, and leaves its target unharmed."""

import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness.frames import SUBJECTS
from harness.machine import CPUS, MS, require_cpus, require_program, workload_path
from harness.results import one
from harness.waiting import wait_until

PYTHON = "/usr/bin/python3"
COLLECTOR = """
import gc, sys
gc.disable()
print("{}", flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        gc.collect(0)
    print("{}", flush=True)
"""


def regions(*specs):
    return [word for spec in specs for word in ("--region", spec)]


def faults(row):
    return row["counters"]["page-faults"]


def call(passer, function, count):
    """The reports of its two threads."""
    return [passer.ask(f"{function} {count}"), passer.read()]


def measure(perftop, passer, spec, function, count):
    watch = perftop.watch("-e", "page-faults", "-p", passer.pid, *regions(spec))
    reports = call(passer, function, count)
    total = watch.stop()
    region = one(total["regions"], name=spec)
    assert total["hooks_ns"] >= region["probes_ns"]
    for key in ("count", "abandoned", "wall_ns"):
        assert sum(each["regions"][0][key] for each in watch.intervals) == region[key]
    return region, reports


@pytest.fixture
def passer(workload):
    return workload("passer", CPUS[0], CPUS[-1])


def test_a_function_that_sleeps_and_moves_has_its_own_faults(perftop, workload, passer):
    require_cpus(2)
    for cpu in (CPUS[0], CPUS[-1]):
        workload("faulter", cpu, 100_000, 100_000).send()
    region, reports = measure(perftop, passer, "passer:wander", "wander", 50)

    assert (region["count"], region["abandoned"]) == (100, 0)
    assert region["wall_ns"] == region["run_ns"] + region["queued_ns"] + region["blocked_ns"]
    assert 0 < region["probes_ns"] < region["run_ns"]
    for report in reports:
        thread = one(region["threads"], tid=report["tid"])
        assert faults(thread) == approx(100 * 50, rel=0.02)
        assert thread["switches"] >= 50
        assert 50 * MS <= thread["wall_ns"] <= report["wall_ns"]


def test_recursion_is_one_pass_for_each_outer_call(perftop, passer):
    region, reports = measure(perftop, passer, f"{workload_path('passer')}:recurse", "recurse", 6)

    assert (region["count"], region["abandoned"]) == (12, 0)
    assert 12 * 50 * MS <= region["wall_ns"] <= sum(report["wall_ns"] for report in reports)
    assert region["blocked_ns"] > 10 * region["run_ns"]
    assert 50 * MS <= region["p50_ns"] <= region["p99_ns"] <= region["max_ns"]


@pytest.mark.guest
def test_entries_that_longjmp_pair_with_nothing(perftop, passer):
    region, _ = measure(perftop, passer, "passer:leap", "leap", 100)

    assert (region["count"], region["abandoned"]) == (100, 100)
    assert faults(region) == approx(100 * 10, rel=0.02)


def code_of(pid, name):
    """The bytes of a library's code, as a process has them."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if " r-xp " in line and name in line)
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        return memory.read(end - start)


def test_only_the_chosen_user_of_a_library_is_probed(perftop, workload, passer):
    other = workload("passer", CPUS[0], CPUS[-1])
    untouched = code_of(other.pid, "/libc.so")
    watch = perftop.watch("-p", passer.pid, *regions("c:getppid", "libc:getppid..getppid"))
    assert code_of(other.pid, "/libc.so") == untouched != code_of(passer.pid, "/libc.so")
    call(other, "getppid", 70)
    tids = {report["tid"] for report in call(passer, "getppid", 500)}
    calls, gaps = watch.stop()["regions"]

    assert {row["tid"]: row["count"] for row in calls["threads"]} == dict.fromkeys(tids, 500)
    assert gaps["count"] == 2 * 499
    assert code_of(passer.pid, "/libc.so") == untouched
    assert perftop.report(watch.snapshot, "-t", passer.pid)["regions"][0]["count"] == 500
    assert re.search(r"^c:getppid +1000 +0 ",
                     perftop.run("report", watch.snapshot, "--format", "text").stdout, re.M)


def test_a_path_in_another_mount_namespace(perftop, spawn, directory, cgroup):
    inside = directory / "inside"
    inside.mkdir()
    script = (f"mount -t tmpfs none {inside} && cp {workload_path('passer')} {inside}/app && "
              f"exec {inside}/app {CPUS[0]} {CPUS[0]}")
    child = spawn(["unshare", "--mount", "sh", "-c", script], cgroup=cgroup)
    child.read()
    watch = perftop.watch("-G", cgroup.path, *regions(f"{inside}/app:leap"))
    call(child, "leap", 10)
    assert watch.stop()["regions"][0]["count"] == 10


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [["-O2", "-fcf-protection=none"], ["-Os", "-no-pie", "-fno-pie"]])
def test_every_way_out_of_optimised_code(perftop, directory, flags):
    require_program("g++", "g++")
    program, debug = directory / "exits", directory / "exits.debug"
    for command in (["g++", *flags, "-o", program, SUBJECTS / "exits.cc"],
                    ["objcopy", "--only-keep-debug", program, debug],
                    ["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program]):
        subprocess.run(command, check=True)
    expected = dict.fromkeys(["shop::overloaded", "empty", "tail_calls", "tail_calls_libc",
                              "tail_calls_pointer", "goes_cold", "counts_down",
                              "shop::basket::label"], (100, 0))
    expected.update({"shop::throws": (50, 50), "switches": (200, 0),
                     "shop::basket<char>::label": (50, 0)})
    run = perftop.json("--total", *regions(*(f"./exits:{name}" for name in expected)), "--",
                       program)
    found = {row["name"].removeprefix("./exits:"): row for row in run.total["regions"]}

    assert run.reports == [{"caught": 50}]
    assert {name: (row["count"], row["abandoned"]) for name, row in found.items()} == expected
    assert found["tail_calls"]["wall_ns"] >= 100 * MS
    assert any("tail_calls_libc: a tail call" in note for note in run.total["notes"])


def semaphores_of(pid):
    """Python's two for the collector, at the addresses that readelf gives."""
    notes = subprocess.run(["readelf", "-hn", PYTHON], check=True, capture_output=True, text=True)
    first = int(Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
    base = first if re.search(r"Type: +DYN", notes.stdout) else 0
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for address in re.findall(r"Name: gc__\w+\n.*Semaphore: (\w+)", notes.stdout):
            memory.seek(base + int(address, 16))
            yield int.from_bytes(memory.read(2), "little")


def test_usdt_pairs_are_counted_and_semaphores_come_back(perftop, spawn):
    python = spawn([PYTHON, "-ISc", COLLECTOR])
    python.read()
    watch = perftop.watch("-p", python.pid, *regions(f"usdt:{PYTHON}:python:gc__start..gc__done"))
    assert list(semaphores_of(python.pid)) == [1, 1]
    python.ask(300)
    watch.fresh()
    watch.child.signal(signal.SIGKILL)

    assert sum(each["regions"][0]["count"] for each in watch.intervals) == 300
    wait_until(lambda: list(semaphores_of(python.pid)) == [0, 0], lambda: "semaphores of 0")
    assert python.ask(1) == {}


@pytest.mark.parametrize("spec, status, words", [
    ("libc", 2, "write FILE:FUNC"),
    ("usdt:libc:libc:setjmp", 2, "write FILE:FUNC"),
    ("no-such-file:main", 1, "found no file"),
    ("/etc/passwd:main", 1, "not a 64-bit program"),
    ("libc:memcmp", 1, "is an IFUNC"),
    ("libc:getpppid", 1, "did you mean getppid"),
    (f"usdt:{PYTHON}:python:gc_start..gc__done", 1, "did you mean gc__start"),
])
def test_a_refusal_says_why(perftop, spec, status, words):
    run = perftop.run("-b", "-n", 1, *regions(spec), status=status)
    assert words in run.stderr and not run.stdout


def test_a_usdt_note_that_leads_to_other_code_is_refused(perftop, directory):
    notes = subprocess.run(["readelf", "-n", PYTHON], check=True, capture_output=True, text=True)
    place, base = (int(word, 16) for word in re.search(
        r"Name: gc__start\n.*Location: (\w+), Base: (\w+)", notes.stdout).groups())
    moved = directory / "moved"
    moved.write_bytes(Path(PYTHON).read_bytes().replace(struct.pack("QQ", place, base),
                                                        struct.pack("QQ", place - 1, base)))
    run = perftop.run("-b", "-n", 1, *regions(f"usdt:{moved}:python:gc__start..gc__done"), status=1)
    assert "leads to no nop" in run.stderr


def test_a_file_that_no_target_has_loaded_gets_a_note(perftop, passer, directory):
    (directory / "alias").symlink_to(workload_path("passer"))
    watch = perftop.watch("-p", passer.pid,
                          *regions("libm:nan..nan", "c:getppid", f"{directory}/alias:leap"))
    notes = [note for note in watch.stop()["notes"] if "no watched process had loaded" in note]
    assert len(notes) == 1 and notes[0].startswith("region libm:")
    run = perftop.run("stat", "-p", passer.pid, "--duration", 0.1, *regions("libm:nan..nan"))
    assert notes[0] in run.stderr


def test_a_go_program_is_refused(perftop):
    require_program("go", "golang-go")
    run = perftop.run("-b", "-n", 1, *regions(f"{shutil.which('go')}:main.main"), status=1)
    assert "goroutines" in run.stderr


def test_the_view_has_threads_and_follows_a_new_filter(terminal, workload, passer):
    other = workload("passer", CPUS[0], CPUS[-1])
    terminal.start("-d", 0.1, "-p", passer.pid, *regions("passer:leap"))
    terminal.wait_for("Regions")
    terminal.press("T", *["Tab"] * 4)
    terminal.wait_for(r"REGION +COUNT +ABANDONED")
    call(passer, "leap", 10)
    terminal.wait_for(r"passer:leap +10 +10 ", rf"{passer.pid} passer +5 +5 ", "Wall times of")
    terminal.press("p", "C-u")
    terminal.type(str(other.pid))
    terminal.press("Enter")
    terminal.wait_for(rf"pid {other.pid}\b")
    call(other, "leap", 14)
    terminal.wait_for(rf"{other.pid} passer +7 +7 ")


def test_stat_prints_regions(perftop):
    run = perftop.run("stat", *regions("libc:getppid"), "--", PYTHON, "-ISc",
                      "import os; [os.getppid() for _ in range(123)]")
    assert re.search(r"^libc:getppid +123 +0 ", run.stderr, re.M)
    heading, row = (line.split() for line in run.stderr.splitlines()
                    if line.startswith(("REGION", "libc:")))
    assert re.fullmatch(r"[\d.]+[num]s", row[heading.index("task-clock/PASS")])


ORPHAN = """
import ctypes, os, sys, threading
def serve():
    for line in sys.stdin:
        print([os.getppid() for _ in range(int(line))], flush=True)
print("{}", flush=True)
input()
threading.Thread(target=serve).start()
print("{}", flush=True)
ctypes.CDLL(None).pthread_exit(None)
"""


def test_probes_outlast_the_main_thread(perftop, spawn):
    python = spawn([PYTHON, "-ISc", ORPHAN])
    python.read()
    watch = perftop.watch("-p", python.pid, *regions("libc:getppid"))
    python.ask()
    watch.until(lambda interval: any("a main thread exited" in n for n in interval["notes"]))
    python.ask(25)
    assert watch.stop()["regions"][0]["count"] == 25
