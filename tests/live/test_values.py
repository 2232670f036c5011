# SPDX-License-Identifier: GPL-2.0-or-later
"""Values as people type them, in options and at prompts."""

import re

import pytest

from harness import results
from harness.machine import CHECKOUT, MS

RECORDING = CHECKOUT / "tests/fixtures/contender.ptop"


@pytest.mark.parametrize("typed, plain", [
    (["--sort", " RUN "], ["--sort", "run"]),
    (["--sort", "QUEUE%"], ["--sort", "queued"]),
    (["--sort=Switch"], ["--sort", "switches"]),
    (["--columns", "TID, Command, BLOCK%,"], ["--columns", "tid,command,blocked"]),
    (["--columns", "tid s run"], ["--columns", "tid,state,run"]),
    (["--format", "CSV\r"], ["--format", "csv"]),
    (["--format", "Folded", "--stacks", " WALL"], ["--format", "folded", "--stacks", "wall"]),
    (["--to", " +0,001 Seconds "], ["--to", "1ms"]),
])
def test_spellings_give_the_same_report(perftop, typed, plain):
    def report(*args):
        return perftop.run("report", RECORDING, "-H", *args).stdout

    assert report(*typed) == report(*plain) != report()


def test_spellings_of_a_filter(perftop, workload, cgroup):
    inside = cgroup.child("inside.service")
    first, second = (workload("idler", cgroup=inside).pid for _ in range(2))
    workload("idler", cgroup=cgroup)
    live = perftop.total("-G", f"{inside.directory}/ ", "-u", " root", "--duration", "50 ms")
    assert results.pids(live) == {first, second}

    perftop.run("-G", f"{cgroup.path}/", "--duration", "0,05", "-o", "run.ptop")
    for args in (["-p", f"{first}, {second}"], ["-p", f" {first}\r\n{second}\r\n"],
                 [f"-p={first};{second},"], ["-t", f"{first} {second} {first}"],
                 ["-G", f"{inside.path}/"], ["-G", f" {inside.path}\n"], ["-G", inside.path[1:]],
                 ["-G", f"{cgroup.path}//inside.service"], ["-G", "inside.service/"],
                 ["-u", "0 ", "-G", "inside"]):
        assert results.pids(perftop.report("run.ptop", *args)) == {first, second}, args


def test_spellings_of_amounts_and_files(perftop, workload, directory):
    (directory / "home").mkdir()
    run = perftop.json("-p", workload("idler").pid, "-d", "0,05 secs", "-n", " 2", "-F", "1 kHz",
                       "--call-graph", "FP ", "--budget", "2,5 %", "--max-threads", "10,000",
                       "--max-size", "1,5 MB", "--keep", "1k", "-e", "Page-Faults, cs",
                       "--output=~/run.ptop", "-o", "RUN.JSON",
                       env={"HOME": str(directory / "home"), "SUDO_UID": "0"})
    total = perftop.report("home/run.ptop")
    assert len(run.intervals) == 2 and total["elapsed_ns"] >= 99 * MS
    assert len(total["events"]) == 2
    assert (directory / "RUN.JSON").read_bytes() == run.output


@pytest.mark.parametrize("option, typed, cause", [
    ("-d", "1,000", "thousands or a fraction"),
    ("--duration", "2,500ms", "thousands or a fraction"),
    ("--duration", "1:30", "hours or minutes"),
    ("--budget", "1,000", "thousands or a fraction"),
    ("--max-size", "1,024K", "thousands or a fraction"),
    ("-n", "1.000", "thousands or a fraction"),
    ("-F", "0,5", "whole number"),
    ("-p", "12-34", "not a pid"),
    ("--sort", "run, queued", "one column"),
])
def test_an_ambiguous_value_is_refused_with_its_cause(perftop, option, typed, cause):
    run = perftop.run(option, typed, status=2)
    assert re.fullmatch(rf"perftop: {option}: .*'{typed}'.*; .*\n", run.stderr)
    assert cause in run.stderr


def test_an_ambiguous_start_names_its_cause(perftop):
    assert "thousands" in perftop.run("report", RECORDING, "--from", "1,000", status=2).stderr


def test_prompts_take_what_options_take(perftop, terminal, workload, cgroup, directory):
    first, second = (workload("idler", cgroup=cgroup.child(name)).pid for name in "ab")
    third = workload("idler", cgroup=cgroup).pid
    (directory / "home").mkdir()
    terminal.start("-G", f"{cgroup.path}/a/", "-d", "1h",
                   env={"HOME": directory / "home", "SUDO_UID": 0})
    terminal.wait_for_rows(first)
    terminal.answer("d", "1,000")
    terminal.wait_for("thousands or a fraction")
    terminal.answer("d", " 0,05 ")
    terminal.answer("c", f" {cgroup.directory}/ ")
    terminal.wait_for_rows(first, second, third)
    terminal.answer("p", f'"{second}, {third}"')
    terminal.wait_for_rows(second, third)
    terminal.answer("w", "~/my run.JSON ")
    terminal.wait_for("Saved")
    saved = results.parse((directory / "home/my run.JSON").read_text())
    assert results.pids(saved) == {second, third}
