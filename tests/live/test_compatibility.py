# SPDX-License-Identifier: GPL-2.0-or-later
"""What earlier releases recorded still reads as it did."""

import hashlib
import json
import re
from collections import Counter

import pytest

from harness.hiccup import check_trace_sums
from harness.machine import CHECKOUT

FIXTURES = CHECKOUT / "tests/fixtures"
# Version 0.1.0 recorded shop.ptop, with sampling, a region and a deadlock. Each line of this file
# is the checksum of what that version's `report` printed for it, made comparable, and the options.
REPORTS = [line.split(maxsplit=1) for line in (FIXTURES / "shop.sha256").read_text().splitlines()]
# What later releases have added: keys of JSON, metrics of regions, and the causes before the table
# of a text total. All else keeps its bytes.
ADDED = re.compile(rb',"(verdict|detail|limit|limit_setting|ended|exit|goroutines)":(null|"\w+")'
                   rb'|,"(memory_bytes|memory_limit_bytes|cpu_limit_ns_per_s|tasks|task_limit)'
                   rb'":null'
                   rb'|(# (HELP|TYPE) )?perftop_region_.*\n'
                   rb'|,"name":null|,"waits_for":(null|\{.*?\})|,"causes":\[.*(?=\}$)'
                   rb'|\n\d+ threads in \d+ processes are stalled, for .*\n(.+\n)+\n')
# A stack on one line of text is an abridgement for people, and may be abridged otherwise.
ABRIDGED = re.compile(rb"^(  +[\d.]+% +~?[\d.]+[num]?s  \S+) .*", re.M)


def without_estimate_marks(folded):
    """0.1.0 wrongly made "[estimated]" the leaf of sampled run time. Sums may be rounded anew."""
    weights = Counter()
    for stack, weight in re.findall(rb"^([^[].*?)(?:;\[estimated])? (\d+)$", folded, re.M):
        weights[stack] += int(weight)
    return repr((sorted(weights), sum(weights.values()) // 1000)).encode()


def comparable(output, options):
    output = ABRIDGED.sub(rb"\1", ADDED.sub(b"", output))
    return without_estimate_marks(output) if options.endswith("folded --stacks wall") else output


@pytest.mark.parametrize("checksum, options", REPORTS, ids=[options for _, options in REPORTS])
def test_report_has_the_bytes_of_the_first_release(perftop, checksum, options):
    run = perftop.run("report", "shop.ptop", *options.split(), cwd=FIXTURES,
                      env={"TZ": "UTC", "LC_ALL": "C.UTF-8"})
    assert hashlib.sha256(comparable(run.output, options)).hexdigest() == checksum


def test_every_format_is_compared(perftop):
    usage = perftop.run("report", "--help").stdout
    formats = re.findall(r"\w+", re.search(r"output's format:(.*?)\n +--", usage, re.S)[1])
    assert set(formats) - {"trace"} == {options.split()[1] for _, options in REPORTS}


def test_the_first_releases_recording_has_a_trace_and_no_list_of_stalls(perftop):
    total = perftop.report(FIXTURES / "shop.ptop")
    assert total["stalls"] is None
    trace = perftop.run("report", FIXTURES / "shop.ptop", "--format", "trace").stdout
    check_trace_sums(json.loads(trace)["traceEvents"], total)
