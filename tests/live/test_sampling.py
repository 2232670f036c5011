# SPDX-License-Identifier: GPL-2.0-or-later
"""Samples of running stacks, against the workloads' own clocks and against perf."""

import gzip
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import machine, results
from harness.waiting import wait_until


def burn(perftop, workload, *options, program="burner", rounds=25, sleep_ms=0):
    """The watch, its total, the thread's account of its life, and that of its two functions."""
    burner = workload(program, rounds, sleep_ms)
    watch = perftop.watch("-p", burner.pid, *options, delay=0.2)
    life = burner.ask()
    split = burner.read()
    return watch, watch.stop(), life, split


def shares(total, key):
    """Each function's time, in percent of all run time."""
    run_ns = sum(process["run_ns"] for process in total["processes"])
    return {f["name"]: 100 * f[key] / run_ns for f in total["functions"]}


def sampling_descriptors(pid):
    """The perf_event BPF programs that a process holds, which have type 7."""
    found = 0
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            found += "prog_type:\t7\n" in info.read_text()
        except FileNotFoundError:
            continue
    return found


@pytest.mark.matrix
@pytest.mark.parametrize("program, graph", [("burner", "dwarf"), ("burner_fp", "fp")])
def test_two_functions_read_as_their_clocks_do(perftop, workload, program, graph):
    _, total, life, split = burn(perftop, workload, "-F", 997, "--call-graph", graph,
                                 program=program, rounds=30)
    both_ns = split["heavy_ns"] + split["light_ns"]
    totals, selves = shares(total, "total_ns"), shares(total, "self_ns")
    print([(name, totals[name], selves[name]) for name in ("heavy", "light")], split)
    assert split["heavy_ns"] / both_ns == pytest.approx(0.75, abs=0.01)
    # Like its clock, a function's total includes the interrupts and switches that befell it.
    assert totals["heavy"] == pytest.approx(75, abs=3)
    assert totals["light"] == pytest.approx(25, abs=3)
    assert selves["heavy"] / (selves["heavy"] + selves["light"]) == pytest.approx(0.75, abs=0.03)

    thread = results.find_thread(total, tid=life["tid"])
    assert results.ns(results.stacks(thread, "run")) == thread["run_ns"]
    assert results.one(total["functions"], name="burn")["total_ns"] > 0.97 * thread["run_ns"]
    stack = results.main_wait(thread, "run")
    assert stack["user"][-2:] == ["burn", "heavy"] and stack["estimated"]
    assert stack["cgroup_id"] == thread["cgroup_id"]
    assert graph == "fp" or not stack["cut"]


@pytest.mark.guest
def test_samples_are_unwound(perftop, workload):
    _, total, life, _ = burn(perftop, workload, "-F", 199, rounds=5)
    stack = results.main_wait(results.find_thread(total, tid=life["tid"]), "run", "heavy")
    assert results.in_order(stack["user"], "burn", "heavy") and not stack["cut"]


def test_wall_stacks_add_up_to_a_life_in_every_format(perftop, workload):
    watch, total, life, _ = burn(perftop, workload, "-F", 499, rounds=12, sleep_ms=40)

    def report(name, *args):
        return perftop.run("report", watch.snapshot, "--format", name, *args)

    def folded_ns(kind, through=""):
        lines = report("folded", "--stacks", kind, "-t", life["tid"]).stdout.splitlines()
        return sum(1000 * int(line.split()[-1]) for line in lines
                   if line.startswith("burning;") and through in line)

    thread = results.find_thread(total, tid=life["tid"])
    print(folded_ns("wall"), folded_ns("wall", ";burn;"), life)
    assert folded_ns("wall") == pytest.approx(life["life_ns"], rel=0.02)
    assert folded_ns("wall", ";burn;") == pytest.approx(life["life_ns"], rel=0.02)
    assert folded_ns("run") == pytest.approx(thread["run_ns"], rel=0.001)
    for kind, sleeps in ("run", False), ("wall", True):
        svg = report("svg", "--stacks", kind).stdout
        profile = gzip.decompress(report("pprof", "--stacks", kind).output)
        assert "heavy" in svg and b"heavy" in profile
        assert not sleeps or ("sleep_for" in svg and b"sleep_for" in profile)

    # Run stacks are no waits.
    assert sum(thread["reasons"].values()) <= thread["blocked_ns"] + thread["queued_ns"]
    assert folded_ns("offcpu") == pytest.approx(thread["blocked_ns"] + thread["queued_ns"],
                                                rel=0.001)
    assert re.search(r"SELF%.*\n +[\d.]+ +7\d\.\d .* heavy\n +[\d.]+ +2\d\.\d .* light\n",
                     report("text").stdout)


def test_top_functions_of_a_real_program_are_perfs(perftop, directory):
    """Both sample the same run, so that they differ only by chance."""
    perf = machine.require_program("perf", "linux-perf")
    script = ("import time\n"
              "while time.process_time() < 1.5:\n"
              "    sorted({str(n): n * n for n in range(20000)})")
    watched = perftop.total("-F", 1999, "--lines", "--", perf, "record", "-q", "-N", "-B", "-F",
                            2003, "-o", directory / "perf.data", "--", sys.executable, "-c", script)
    python = max(results.threads(watched), key=lambda thread: thread["run_ns"])
    ours = {}
    for stack in results.taken(results.stacks(python, "run")):
        leaf = results.native_names(stack)[-1]
        ours[leaf] = ours.get(leaf, 0) + 100 * stack["ns"] / python["run_ns"]
    report = subprocess.run(
        [perf, "report", "-i", directory / "perf.data", "--stdio", "--sort", "symbol"],
        check=True, capture_output=True, text=True, env={**os.environ, "DEBUGINFOD_URLS": ""})
    theirs = re.findall(r"^ *([\d.]+)% +\[.\] ([A-Za-z_]\w+)", report.stdout, re.M)[:5]
    print([(name, share, round(ours.get(name, 0), 2)) for share, name in theirs])
    assert len(theirs) == 5
    for share, name in theirs:
        assert ours[name] == pytest.approx(float(share), abs=3)


def test_kernel_frames_stand_on_user_frames(perftop):
    total = perftop.total("-F", 997, "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M",
                          "count=100")
    thread = results.find_thread(total, comm="dd")
    reading = [stack for stack in results.stacks(thread, "run", "vfs_read")
               if stack["user"] and "read" in results.user_frames(stack)[-1] and not stack["cut"]]
    assert results.ns(reading) > 0.8 * thread["run_ns"]
    assert total["functions"][0]["kernel"]


def test_each_stay_in_a_cgroup_has_its_own_samples(perftop, workload, cgroup):
    first, second = cgroup.child("first"), cgroup.child("second")
    spinner = workload("spinner", "spinning", machine.CPUS[0], 1, cgroup=first)
    workload("spinner", "unwatched", machine.CPUS[-1], 1)
    watch = perftop.watch("-G", cgroup.path, "-F", 1999)
    watch.span(200 * machine.MS)
    second.add(spinner.pid)
    watch.span(400 * machine.MS)
    total = watch.stop()
    stacks = results.stacks(results.find_thread(total, comm="spinning"), "run", "spin")
    for group in first, second:
        run_ns = results.one(total["cgroups"], id=group.id)["run_ns"]
        assert results.ns(s for s in stacks if s["cgroup_id"] == group.id) > 0.9 * run_ns > 0
    # A sample that the kernel had let through would have found no thread, and count as lost.
    assert total["lost"]["stacks"] < 20


def test_samples_that_overflow_the_ring_are_counted(perftop, workload):
    spinner = workload("spinner", "spinning", machine.CPUS[0], 1)
    watch = perftop.watch("-p", spinner.pid, "-F", 10000)

    def cpu_ticks():
        return int(Path(f"/proc/{spinner.pid}/stat").read_text().split()[13])

    watch.child.signal(signal.SIGSTOP)
    before = cpu_ticks()
    wait_until(lambda: cpu_ticks() > before + 30, "3,000 samples' worth of spinning")
    watch.child.signal(signal.SIGCONT)
    watch.until(lambda _: sum(interval["lost"]["stacks"] for interval in watch.intervals) > 1000)
    thread = results.find_thread(watch.stop(), comm="spinning")
    assert results.ns(results.stacks(thread, "run")) == thread["run_ns"]


def test_lbr_is_had_or_its_fallback_is_told(perftop):
    run = perftop.json("-F", 99, "--call-graph", "lbr", "-v", "-n", 1, "-d", 0.05)
    has_lbr = re.search(r"^sampling with lbr.*: in use$", run.stderr, re.M)
    told = "with lbr call graphs" if has_lbr else "dwarf call graphs, since this machine offers no"
    assert "sampling with lbr with the hardware index: " in run.stderr
    assert told in run.stderr and any(told in note for note in run.total["notes"])


@pytest.mark.parametrize("args, told", [
    (["-F", 0], "10000"), (["-F", 10001], "10000"), (["--call-graph", "fp"], "add -F"),
    (["--stacks", "run", "-n", 1], "add -F"),
    (["-F", 99, "--call-graph", "stack"], "dwarf, fp or lbr")])
def test_wrong_usage_is_refused(perftop, args, told):
    assert told in perftop.run("-b", *args, status=2).stderr.replace(",000", "000")


def test_key_samples_the_selected_row_and_leaves_nothing_loaded(terminal, workload, cgroup):
    burner = workload("burner", 1000, 0, cgroup=cgroup)
    burner.send()
    workload("spinner", "spinning", machine.CPUS[0], 1, cgroup=cgroup)
    terminal.start("-d", 0.3, "-G", cgroup.path)
    terminal.wait_for("burner", "spinner")
    window = terminal.tmux("list-panes", "-a", "-F", "#{pane_pid}").strip()
    pid = int(Path(f"/proc/{window}/task/{window}/children").read_text())
    assert sampling_descriptors(pid) == 0

    terminal.answer("/", "burner")
    terminal.press("F", "r")
    terminal.wait_for("> Functions", " heavy", " light", f"process {burner.pid}")
    assert sampling_descriptors(pid) == 1
    terminal.press("f", "s", "s", "s", "s")
    terminal.wait_for("wall", "heavy")
    terminal.press("Escape")
    terminal.wait_for("SELF%")
    terminal.press("F")
    terminal.wait_for("No samples in this span")
    wait_until(lambda: sampling_descriptors(pid) == 0, "the filter to be unloaded")


def test_key_on_a_thread_samples_no_other(terminal, workload, cgroup):
    workload("burner", 1000, 0, cgroup=cgroup).send()
    workload("spinner", "spinning", machine.CPUS[0], 1, cgroup=cgroup)
    terminal.start("-d", 0.3, "-H", "-G", cgroup.path)
    terminal.wait_for("burning", "spinning")
    terminal.answer("/", "burning")
    terminal.press("F", "r")
    terminal.wait_for(" heavy$", r"sampling thread \d+")
    terminal.press("Escape")
    terminal.wait_for("burning", without="SELF%")
    terminal.answer("/", "spinning")
    terminal.press("r")
    terminal.wait_for("No samples in this span")


def test_sampling_follows_a_new_filter(terminal, workload):
    burner = workload("burner", 1000, 0)
    burner.send()
    spinner = workload("spinner", "spinning", machine.CPUS[0], 1)
    terminal.start("-d", 0.3, "-F", 499, "-p", spinner.pid)
    terminal.wait_for_rows(spinner.pid)
    terminal.answer("p", burner.pid)
    terminal.wait_for_rows(burner.pid)
    terminal.press("r")
    terminal.wait_for(" heavy$", " light$", without=r"\[no stack\]")


def test_key_on_a_cgroup_samples_all_below_it(terminal, workload, cgroup):
    chosen, other = cgroup.child("chosen"), cgroup.child("other")
    workload("burner", 1000, 0, cgroup=chosen.child("inner")).send()
    workload("spinner", "spinning", machine.CPUS[0], 1, cgroup=other)
    terminal.start("-d", 0.3, "-G", cgroup.path)
    terminal.wait_for("burner", "spinner")
    terminal.press("Tab")
    terminal.wait_for("chosen", "other")
    terminal.answer("/", "chosen")
    terminal.press("End", "F", "r")
    terminal.wait_for(" heavy$", f"sampling cgroup {chosen.path}")
    terminal.press("Escape")
    terminal.wait_for("chosen", without="SELF%")
    terminal.answer("/", "other")
    terminal.press("End", "r")
    terminal.wait_for("No samples in this span")
