# SPDX-License-Identifier: GPL-2.0-or-later
"""The table of features by kernel in docs/kernels.md, made of `perftop doctor`'s findings."""

import json
from typing import Any

# These tell of the user or the terminal, and not of the kernel.
LEFT_OUT = {"privileges", "priority", "terminal"}


def cell(feature: dict[str, Any]) -> str:
    verdict = {True: "yes", False: "no", None: "untried"}[feature["works"]]
    return f"{verdict}: {feature['detail']}" if feature["detail"] else verdict


def table(findings: list[str]) -> str:
    """Markdown, with a column for each kernel. Of two JSON texts for one, the later counts."""
    columns = {f"{each['kernel']} {each['architecture']}": each
               for each in map(json.loads, findings)}
    machines = list(columns.values())
    rows = [["feature", *columns], ["---"] * (len(machines) + 1)]
    rows += [[f"`{key}`", *(cell(each["features"][key]) for each in machines)]
             for key in machines[0]["features"] if key not in LEFT_OUT]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
