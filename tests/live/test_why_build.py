# SPDX-License-Identifier: GPL-2.0-or-later
"""A build of short-lived processes, grouped by command."""

import collections
import re

from harness.machine import require_program, steal_ns

FILES = 40
COUNTS = {"make": 1, "gcc": FILES, "cc1": FILES, "as": FILES}


def command_rows(text):
    """Each command's count of exited processes, and its RUN%."""
    rows = re.findall(r"^\W*(\w+) \((\d+) exited\) +([\d.]+)", text, re.M)
    return {name: int(count) for name, count, _ in rows}, sum(float(run) for _, _, run in rows)


def test_rows_by_command_add_up_to_the_cgroup_s_cpu_time(perftop, terminal, directory, cgroup):
    require_program("gcc", "gcc")
    for number in range(FILES):
        (directory / f"f{number}.c").write_text(f"int f{number}(void) {{ return 0; }}\n")
    make = [require_program("make", "make"), "-s", "-j2", "CC=gcc", "CFLAGS=",
            *(f"f{number}.o" for number in range(FILES))]
    steal_before = steal_ns()
    total = perftop.total("-o", "build.ptop", "--", *cgroup.command(make), env={"MAKEFLAGS": ""})
    stolen = steal_ns() - steal_before
    used_ns = cgroup.cpu_stat()["usage_usec"] * 1000

    def check(counts, run_percent):
        assert counts == COUNTS
        assert 0.9 * used_ns <= run_percent / 100 * total["elapsed_ns"] <= 1.1 * used_ns + stolen

    check(collections.Counter(process["comm"] for process in total["processes"]),
          100 * sum(process["run_ns"] for process in total["processes"]) / total["elapsed_ns"])
    columns = "--columns", "command,run"
    check(*command_rows(perftop.run("report", "build.ptop", "--group", *columns).stdout))

    terminal.start("report", "build.ptop", *columns)
    terminal.wait_for("COMMAND", r"\bcc1\b")
    terminal.press("g")
    check(*command_rows(terminal.wait_for(*(rf"{name} \(\d+ exited" for name in COUNTS))))
