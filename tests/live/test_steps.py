# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the wall time of a command went."""

import re

import pytest

from harness.results import ns

# It prints how long it has lived, by the clock of whoever started it.
TIMED = 'from=$(date +%s%N); {}; echo "{{\\"ns\\": $(($(date +%s%N) - from))}}" >&2'
SPIN = "/usr/bin/python3 -c 'sum(i * i for i in range(8000000))'"
MAKEFILE = f"""all: 1.o 2.o 3.o 4.o 5.o 6.o
%.o: gen.h
\t@gcc -x c -c -o $@ gen.h
gen.h:
\t@{TIMED.format(SPIN).replace("$", "$$")}; touch gen.h
"""


def test_a_serial_step_leads_a_parallel_build(perftop, terminal, directory):
    (directory / "Makefile").write_text(MAKEFILE)
    run = perftop.json("--total", "-o", "b.ptop", "-d", 0.2, "--", "make", "-rj6",
                       env={"MAKEFLAGS": ""})
    path = run.total["critical_path"]
    assert "sum(i * i" in path[0]["command_line"] and path[0]["comm"] == "python3"
    assert abs(path[0]["ns"] - run.reports[0]["ns"]) < 0.05 * ns(path)
    assert 0.95 < ns(path) / run.total["elapsed_ns"] <= 1

    text = perftop.run("report", "b.ptop", "-b").stdout
    assert len(text.splitlines()) <= 24
    assert re.search(r"\n\nThe critical path: .*\n"
                     r" +[\d.]+% +\S+ +running +\d+ +/usr/bin/python3 -c", text)
    assert re.search(r"\| *#{8,} *\| +\S+  /usr/bin/python3", text)
    assert perftop.run("report", "b.ptop", "-b", "--sort", "run").stdout.count(" cc1 ") >= 6

    terminal.start("report", "b.ptop")
    terminal.wait_for("Steps")
    terminal.press("BTab")
    terminal.wait_for("PATH%", r"\d\d\.\d +\S+ +█{8,} +/usr/bin/python3 -c", "make -rj6")


@pytest.mark.matrix
@pytest.mark.parametrize("script, first", [
    ("head -c 15000000 /dev/urandom | gzip | wc -c", "gzip"),
    ("sleep 0.1 & sleep 0.4 & wait", "sleep 0.4"),
    ("sleep 0.3; sleep 0.05; :", "sleep 0.3"),
    ("{ sleep 0.05; sleep 0.4; :; } | cat", "sleep 0.4"),
    ("sleep 5 & sleep 0.3; kill $!; wait", "sleep 0.3"),
    ("flock L sleep 0.5 & sleep 0.05; flock L sleep 0.02; wait", "sleep 0.5"),
    ("for i in 1 2 3 4 5 6; do sleep 0.05; done; sleep 0.08; :", "sleep 0.05"),
    ("sleep 0.3 & exec /usr/bin/python3 -c 'import time; time.sleep(0.4)'", "/usr/bin/python3"),
    # It outlives the command, and the next one is not waited for.
    ("sleep 0.6 >&- 2>&- & sleep 0.3; :", "sleep 0.3"),
    ("sleep 0.25 & i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done", "sh -c"),
])
def test_what_a_script_waited_for(perftop, script, first):
    path = perftop.total("--", "sh", "-c", script)["critical_path"]
    assert path[0]["command_line"].startswith(first) and path[0]["ns"] > 0.6 * ns(path), path


def test_only_a_command_has_one(perftop, spawn):
    assert perftop.total("-p", spawn(["cat"]).pid, "-n", 1, "-d", 0.01)["critical_path"] is None
