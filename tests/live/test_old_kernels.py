# SPDX-License-Identifier: GPL-2.0-or-later
"""The fallbacks for what Linux 5.15 and some builds of 6.12 lack, forced on the kernel at hand."""

import platform
import re
from pathlib import Path

import pytest
from pytest import approx

from harness.frames import wait_until_asleep
from harness.machine import CPUS
from harness.results import find_process, main_wait, one, threads

OLDEST = {"PERFTOP_TEST_LACKS":
          "read-value,sleepable-iterator,tid-iterator,atomics,lost-count,symbol-lookup"}


@pytest.mark.guest
def test_probes_agree_with_the_version_and_each_lack_is_told(perftop, workload):
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    since = {"sleepable iterators": (5, 18), "iterators over one thread": (6, 1),
             "BPF atomics": (5, 18)}
    glance = "--total", "-v", "-e", "none", "-n", 1, "-d", 0.05, "-p", workload("idler").pid
    plain, old = perftop.json(*glance), perftop.json(*glance, env=OLDEST)
    for feature, first in since.items():
        assert version < first or f"{feature}: in use" in plain.stderr
        assert f"{feature}: missing" in old.stderr
    assert "bpf_perf_event_read_value: missing" in old.stderr
    assert "addresses of interrupt entries: missing" in old.stderr
    assert "side-band records without PERF_FORMAT_LOST" in old.stderr
    assert len([note for note in old.total["notes"] if "this kernel lacks" in note]) == len(since)


def open_waits(perftop, program, **options):
    total = perftop.total("-p", program.pid, "--duration", 0.1, **options)
    assert find_process(total, pid=program.pid)["command_line"].endswith("reasons open")
    return {thread["comm"]: {key: main_wait(thread)[key]
                             for key in ("reason", "object", "idle", "user", "kernel", "cut")}
            for thread in threads(total) if not thread["switches"] and thread["blocked_ns"]}


def test_open_waits_are_explained_alike(perftop, workload, directory):
    program = workload("reasons", "open", cwd=directory)
    new, old = open_waits(perftop, program), open_waits(perftop, program, env=OLDEST)
    assert new["client-polls"]["object"] == f"127.0.0.1:{program.ready['port']}"
    # These two work without a pause.
    for waits in (new, old):
        waits.pop("fdatasync", None)
        waits.pop("mapped", None)
    assert old == new
    assert (old["rwlock"]["reason"], old["rwlock"]["object"]) == ("lock", "shared_rwlock")
    assert "attend" in old["nanosleep"]["user"]


def test_a_deadlock_is_found(perftop, workload):
    ledger = workload("ledger", "deadlock", "plain")
    wait_until_asleep(ledger.pid)
    watch = perftop.watch("-p", ledger.pid, env=OLDEST)
    (deadlock,) = watch.until(lambda interval: interval["deadlocks"])["deadlocks"]
    assert set(deadlock["tids"]) == {ledger.ready["transfer"], ledger.ready["audit"]}


@pytest.mark.guest
def test_counters_and_regions(perftop, workload):
    passer = workload("passer", CPUS[0], CPUS[-1])
    watch = perftop.watch("-e", "page-faults", "-p", passer.pid, "--region",
                          "passer:leap", env=OLDEST)
    passer.ask("leap 100")
    passer.read()
    total = watch.stop()
    region = one(total["regions"], name="passer:leap")
    assert (region["count"], region["abandoned"]) == (100, 100)
    assert region["counters"]["page-faults"] == approx(100 * 10, rel=0.02)


# A software event is read without any helper. On arm64, test_pmu.py has the events that need one.
if platform.machine() == "x86_64":
    @pytest.mark.guest
    def test_the_older_helper_reads_the_time_stamp_counter(perftop, workload):
        ghz = float(re.search(r"bogomips\s*: (\S+)", Path("/proc/cpuinfo").read_text())[1]) / 2000
        stepper = workload("stepper", 10**15)
        stepper.send()
        total = perftop.total("-e", "msr/tsc/", "-p", stepper.pid, "--duration", 0.3, env=OLDEST)
        process = find_process(total, pid=stepper.pid)
        assert process["counters"]["msr/tsc/"] == approx(process["run_ns"] * ghz, rel=0.05)
