# SPDX-License-Identifier: GPL-2.0-or-later
"""A recording for the tests of the output formats, and a reader of Prometheus's text."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from . import results

# As a process takes them, and as the formats must show them.
NAMES = {
    b"=1+1,\"a\";b\\": "=1+1,\"a\";b\\",
    b"</svg><script>": "</svg><script>",
    b"]]>&amp;'\n\x1b": "]]>&amp;'??",
    "日本".encode() + b"\xff": "日本?",
    b"plain": "plain",
}
KINDS = {"offcpu": ("blocked", "queued"), "blocked": ("blocked",), "queued": ("queued",),
         "run": ("run",), "wall": ("blocked", "queued", "run")}


@dataclass
class Recording:
    snapshot: Path
    total: dict
    pids: dict  # by the name as shown

    def ns(self, kind, name=None):
        rows = self.total["processes"]
        if name:
            rows = [results.one(rows, pid=self.pids[name])]
        return sum(row[f"{state}_ns"] for row in rows for state in KINDS[kind])


def record(perftop, workload, spawn, cgroup, *args):
    """Idlers with awkward names, and a shell that runs and sleeps by turns."""
    pids = {shown: workload("idler", os.fsdecode(name), cgroup=cgroup).pid
            for name, shown in NAMES.items()}
    spawn(["bash", "-c", "echo; while :; do read -t 0.01; done"], cgroup=cgroup).read_line()
    watch = perftop.watch("-G", cgroup.path, *args)
    watch.fresh()
    return Recording(watch.snapshot, watch.stop(), pids)


def read_metrics(text):
    """{(metric, label's value, ...): number}. Seconds become nanoseconds."""
    assert text.endswith("\n")
    samples = {}
    for line in text.split("\n")[:-1]:
        if not line.startswith("#"):
            metric, labels, value = re.fullmatch(r"(\w+)({.*})? ([\d.]+)", line).groups()
            values = re.findall(r'\w+="((?:[^"\\]|\\["\\])*)"[,}]', labels or "")
            key = (metric, *(re.sub(r"\\(.)", r"\1", value) for value in values))
            assert key not in samples
            samples[key] = int(value.replace(".", ""))
    return samples
