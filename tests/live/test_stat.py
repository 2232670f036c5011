# SPDX-License-Identifier: GPL-2.0-or-later
"""perftop stat, and the events that -e names, against perf and the workloads' own knowledge."""

import csv
import json
import re
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from harness.machine import CPUS, MS, TIMEOUT_S, require_program, workload_path
from harness.perftop import finish
from harness.results import one
from harness.waiting import wait_until

# Faults, sleeps and runs, each often enough for a percent to mean something.
MIXED = """
import mmap, time
for _ in range(400):
    with mmap.mmap(-1, 50 * mmap.PAGESIZE) as pages:
        pages[::mmap.PAGESIZE] = bytes(50)
    end = time.thread_time() + 0.001
    while time.thread_time() < end:
        pass
    time.sleep(0.0002)
"""


def stat(perftop, *args, **options):
    return json.loads(perftop.run("stat", "--format", "json", *args, **options).stdout)


def separated(text):
    """The fields of each line, by its event."""
    return {row[2]: row for row in csv.reader(text.splitlines()) if len(row) > 5}


def test_it_agrees_with_perf_stat_on_one_execution(perftop, cgroup, directory):
    perf = [require_program("perf", "linux-perf"), "stat", "-x,", "-o", directory / "perf.csv",
            "-e", "page-faults,context-switches,task-clock", "--"]
    # Of perf and its child, only the child joins the group.
    ours = stat(perftop, "-G", cgroup.path, "--", *perf,
                *cgroup.command([sys.executable, "-ISc", MIXED]))
    theirs = separated((directory / "perf.csv").read_text())
    for event in ("page-faults", "context-switches"):
        assert ours["counters"][event] == approx(int(theirs[event][0]), rel=0.02)
    assert ours["run_ns"] == approx(float(theirs["task-clock"][0]) * MS, rel=0.03)


def test_a_command_is_counted_from_its_exec(perftop):
    # Where its pages lie decides how many faults it takes.
    same_layout = [require_program("setarch", "util-linux"), "-R"]
    perf = subprocess.run([*same_layout, require_program("perf", "linux-perf"), "stat", "-x,",
                           "-r3", "-e", "page-faults", "true"],
                          capture_output=True, text=True, check=True, timeout=TIMEOUT_S)
    ours = stat(perftop, "--", "true", under=same_layout)
    theirs = int(separated(perf.stderr)["page-faults"][0])
    assert ours["counters"]["page-faults"] == approx(theirs, abs=4)


@pytest.mark.guest
def test_the_text_has_events_times_and_reasons(perftop):
    run = perftop.run("stat", "--", "sh", "-c", "echo own; exec sleep 0.2")
    assert run.stdout == "own\n"
    assert "Performance counter stats for 'sh -c echo own; exec sleep 0.2':" in run.stderr
    assert re.search(r"[\d.]+ msec task-clock +# +[\d.]+ CPUs utilized$", run.stderr, re.M)
    assert "wait:socket" not in run.stderr, "that is its wait for perftop, before the exec"
    slept_ms = float(re.search(r"([\d.]+) msec wait:sleep", run.stderr)[1])
    elapsed_s = float(re.search(r"([\d.]+) seconds time elapsed", run.stderr)[1])
    assert 190 < slept_ms < 1000 * elapsed_s


def test_repeats_give_mean_and_spread_and_start_alike(perftop, directory):
    script = ("echo >> runs; grep -h 'SigIgn\\|open files' /proc/$$/status /proc/$$/limits >> seen;"
              "for _ in $(seq $(($(wc -l < runs) * 10))); do cd /; done")
    result = stat(perftop, "-r", 3, "-e", "syscalls:sys_enter_chdir", "--", "sh", "-c", script,
                  under=["prlimit", "--nofile=500:"])
    assert result["runs"] == 3
    assert result["counters"] == {"syscalls:sys_enter_chdir": 20}
    assert result["stddev"]["counters"] == {
        "syscalls:sys_enter_chdir": statistics.stdev([10, 20, 30])}
    seen = (directory / "seen").read_text().splitlines()
    assert seen == seen[:2] * 3


def test_each_cgroup_has_a_row(perftop, cgroup):
    groups = {cgroup.child("a"): 3000, cgroup.child("b,c"): 9000}
    script = 'for job; do (echo 0 > "${job%:*}/cgroup.procs"; echo | "$0" %d "${job#*:}" 50); done'
    run = perftop.run(
        "stat", "-x,", "-e", "page-faults", *(f"-G{group.path}" for group in [*groups, cgroup]),
        "--", "sh", "-c", script.replace("%d", str(CPUS[0])), workload_path("faulter"),
        *(f"{group.directory}:{pages}" for group, pages in groups.items()))
    faults = {row[3]: int(row[0]) for row in csv.reader(run.stderr.splitlines())
              if row[2:3] == ["page-faults"]}
    for group, pages in groups.items():
        assert pages < faults[group.path] < pages + 500
    assert faults[cgroup.path] == sum(faults[group.path] for group in groups)


def test_a_pid_is_counted_until_ctrl_c(perftop, workload):
    sleeper = workload("stepper", 2)
    child = perftop.start("stat", "--format", "json", "-e", "none", "-p", sleeper.pid)
    wait_until(lambda: any(file.read_text() == "perftop-totals\n"
                           for file in Path(f"/proc/{child.pid}/task").glob("*/comm")), "a start")
    child.signal(signal.SIGINT)
    result = json.loads(finish(child).stdout)
    assert result["blocked_ns"] == approx(result["elapsed_ns"], rel=0.01)
    assert result["stddev"]["run_ns"] is None


@pytest.mark.guest
def test_tracepoints_and_modes_count_what_they_name(perftop):
    mounts = Path("/proc/self/mountinfo").read_text().count("tracefs")
    script = "import os\nfor _ in range(1000): os.getpgid(0)"
    counters = stat(perftop, "-e", "SYSCALLS:Sys_Enter_Getpgid,faults,Faults:U,faults:k", "--",
                    sys.executable, "-ISc", script)["counters"]
    assert counters["syscalls:sys_enter_getpgid"] == 1000
    assert counters["page-faults:u"] > counters["page-faults:k"] > 0
    assert counters["page-faults:u"] + counters["page-faults:k"] == counters["page-faults"]
    assert Path("/proc/self/mountinfo").read_text().count("tracefs") == mounts


def test_terms_reach_the_kernel_and_verbose_shows_them(perftop):
    # x86 has the time stamp counter even in a VM; elsewhere the software PMU stands in.
    has_tsc = Path("/sys/bus/event_source/devices/msr/events/tsc").exists()
    pmu, named, spelled = (("msr", "MSR/tsc/", "event=0x0") if has_tsc
                           else ("software", "faults", "config=2"))
    run = perftop.run("stat", "-v", "-x,", "-e", f"{named},{pmu}/{spelled},name=mine/", "--",
                      sys.executable, "-ISc", "sum(range(3_000_000))")
    counts = separated(run.stderr)
    assert int(counts["mine"][0]) > 0
    assert int(counts["mine"][0]) == approx(
        int(counts["msr/tsc/" if has_tsc else "page-faults"][0]), rel=0.02)
    number = int(Path(f"/sys/bus/event_source/devices/{pmu}/type").read_text())
    assert re.search(rf"perf_event_attr of mine, opened on CPU 0:\n  type +{number}\b", run.stderr)
    assert re.search(r"opened on each CPU:\n(  .*\n)*  mmap2 +1\n", run.stderr)


def test_an_event_sorts_the_table(perftop, workload, cgroup):
    faulters = [workload("faulter", CPUS[0], pages, 50, cgroup=cgroup)
                for pages in (500, 5000, 2000)]
    watch = perftop.watch("-e", "faults:u", "-G", cgroup.path)
    for faulter in faulters:
        faulter.ask()
    assert one(watch.stop()["processes"], pid=faulters[1].pid)["counters"]["page-faults:u"] >= 5000
    table = perftop.run("report", watch.snapshot, "--sort", "Page-Faults:u", "--columns", "pid")
    assert re.findall(r"^ *(\d+)$", table.stdout, re.M) == [str(faulters[i].pid) for i in (1, 2, 0)]


def test_regions_are_summed_over_the_runs_in_every_layout(perftop):
    stepper = workload_path("stepper")
    name = f"{stepper}:known_loop"
    args = ["-r", 2, "--region", name, "--", "sh", "-c", 'printf "\\n\\n\\n" | "$0" 1000', stepper]
    assert one(stat(perftop, *args)["regions"], name=name)["count"] == 6
    assert separated(perftop.run("stat", "-x,", *args).stderr)["passes"][:4:3] == ["6", name]
    assert re.search(r"\b6\b.*known_loop|known_loop.*\b6\b", perftop.run("stat", *args).stderr)


@pytest.mark.parametrize("args, status, says", [
    (["--", "sh", "-c", "exit 7"], 7, "seconds time elapsed"),
    (["--", "sh", "-c", "kill -9 $$"], 137, "seconds time elapsed"),
    (["--", "/no/such"], 127, "cannot run"),
    (["-G", "/no/such", "--", "true"], 125, "/no/such"),
    (["-e", "sched:sched_wakup"], 2, "did you mean sched:sched_wakeup?"),
    (["-r", "2"], 2, "nothing to repeat"),
    (["--format", "svg"], 2, "text or json"),
    (["--timeout", "300", "true"], 2, "never ends a command"),
])
def test_exit_statuses(perftop, args, status, says):
    run = perftop.run("stat", *args, status=status)
    assert says in run.stderr and not run.stdout
