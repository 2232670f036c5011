# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to follow a process that has many mappings."""

import json

from programs import BUILD, program, workload


def perftop(count: int, order: str, at_start: bool = False, forks: int = 0) -> float:
    """perftop's CPU time in ms. With forks, that of the intervals in which they happen."""
    with workload("mapper", count, order, forks) as mapper:
        if at_start:
            mapper.step()
        with program(BUILD / "perftop", "--format", "json", "-d", 0.2, "--budget", 100,
                     "--children", "-p", mapper.pid) as top:
            def settle() -> int:
                wanted = top.output().count("\n") + 2
                top.wait_until(lambda: top.output().count("\n") >= wanted, "printed an interval")
                return wanted

            first = settle()
            if forks or not at_start:
                mapper.step()
                settle()
            else:
                first = 0
            lines = top.stop().splitlines()[first:]
    return sum(int(json.loads(line)["self_ns"]) for line in lines) / 1e6
