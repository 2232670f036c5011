# SPDX-License-Identifier: GPL-2.0-or-later
"""Single stalls: their list, the screen's view of it, and the trace."""

import collections
import json
import re
from datetime import datetime

import pytest

from harness.hiccup import WORKERS, Hiccup, check_trace_sums
from harness.machine import MS
from harness.results import find_thread, one


@pytest.fixture
def service(spawn, directory):
    return Hiccup(spawn, directory)


def record_both(perftop, service, delay):
    watch = perftop.watch("-p", service.pid, delay=delay)
    truth = {}
    for how in "sleep", "run":
        watch.fresh()
        truth[how] = service.stall(how)
    watch.fresh()
    return watch.snapshot, watch.stop(), truth


def start_ns(stall):
    return round(datetime.fromisoformat(stall["time"].replace("Z", "+00:00")).timestamp() * 1e9)


def lock_stalls(span):
    return [stall
            for stall in span["stalls"] if stall["reason"] == "lock" and stall["ns"] > 50 * MS]


# At the shorter delay each stall spans several intervals.
@pytest.mark.parametrize("delay", [0.03, 0.3])
def test_each_victim_has_its_time_and_the_true_holder(perftop, service, delay):
    _, total, truth = record_both(perftop, service, delay)
    found = lock_stalls(total)
    assert len(found) == 2 * WORKERS and len({stall["event"] for stall in found}) == 2
    assert [stall["ns"] for stall in total["stalls"]] == sorted(
        (stall["ns"] for stall in total["stalls"]), reverse=True)
    for how, waits in truth.items():
        for wait in waits:
            stall = min((stall for stall in found if stall["tid"] == wait["tid"]),
                        key=lambda stall, wait=wait: abs(start_ns(stall) - wait["start_ns"]))
            # The worker's own clock also counts its waits for a CPU.
            slack_ns = 10 * MS + find_thread(total, tid=wait["tid"])["queued_ns"]
            assert abs(start_ns(stall) - wait["start_ns"]) < slack_ns
            assert abs(stall["ns"] - wait["ns"]) < slack_ns
            assert (stall["holder"], stall["object"], stall["at_least"]) == (
                service.pid, "conf_mu", False)
            assert "serve" in stall["user"]
            culprit = stall["culprit"]
            assert (culprit["kind"], culprit["reason"]) == (
                ("blocked", "sleep") if how == "sleep" else ("run", None))
            assert how == "run" or "fetch_config" in culprit["user"]


def test_a_hang_is_listed_once_while_it_grows(perftop, service):
    watch = perftop.watch("-p", service.pid)
    service.child.send("hang")
    watch.until(lambda interval: len(lock_stalls(interval)) == WORKERS)
    watch.fresh()
    found = lock_stalls(watch.stop())
    assert len(found) == WORKERS
    assert all(stall["open"] and stall["at_least"] and stall["ns"] > 300 * MS for stall in found)


def test_a_wait_for_the_cpu_names_who_had_it(perftop, spawn):
    spin = ["taskset", "-c", "0", "sh", "-c", "echo {}; while :; do :; done"]
    victim = spawn(["nice", "-n", "19", *spin])
    victim.read()
    hog = spawn(spin)
    hog.read()
    total = perftop.total("-p", victim.pid, "--duration", 1, "-d", 0.5)
    ended = [stall for stall in total["stalls"] if not stall["at_least"]]
    assert ended[0]["kind"] == "queued" and ended[0]["culprit"]["pid"] == hog.pid
    assert sum(stall["ns"] for stall in ended) <= total["processes"][0]["queued_ns"]


def test_why_and_the_screen_lead_to_the_moment(perftop, terminal, service):
    snapshot, total, _ = record_both(perftop, service, 0.1)
    holder = rf"svc \({service.pid}\) holds the lock conf_mu, and "
    lines = [rf"\d\d:\d\d:\d\d\.\d{{3}} +\d+ms +4 threads of svc \({service.pid}\) "
             "wait for the lock",
             holder + "sleeps, in fetch_config", holder + "is running"]
    text = perftop.run("why", snapshot).stdout.split("The longest single stalls:")[1]
    assert all(re.search(line, text) for line in lines), text
    assert not lock_stalls(perftop.report(snapshot, "--to", 0.1))
    assert {stall["tid"] for stall in perftop.report(
        snapshot, "-t", lock_stalls(total)[0]["tid"])["stalls"]} == {lock_stalls(total)[0]["tid"]}

    terminal.start("report", snapshot)
    terminal.wait_for("svc")
    terminal.press("S")
    terminal.wait_for(*lines)
    terminal.press("s")
    terminal.wait_for(r"At \S+ svc .* waits for the lock conf_mu", "pthread_mutex_lock")
    terminal.press("Escape", "Enter")
    terminal.wait_for("S goes back", r"PAUSED \d+/", r"svc .*lock conf_mu, ")
    terminal.press("S")
    terminal.wait_for(*lines)
    terminal.press("C", "{", "n")
    terminal.wait_for("conf_mu, and sleeps", without="is running")
    terminal.press("n")
    terminal.wait_for("conf_mu, and is running", without="sleeps")
    terminal.press("n")
    terminal.wait_for("no later spike")


def test_trace(perftop, service):
    snapshot, total, truth = record_both(perftop, service, 0.07)
    events = json.loads(perftop.run("report", snapshot, "--format", "trace").stdout)["traceEvents"]
    check_trace_sums(events, total)
    ends = collections.defaultdict(float)
    for event in sorted((event for event in events if event["cat"] in ("blocked", "queued")),
                        key=lambda event: event["ts"]):
        assert event["ts"] >= ends[event["tid"]] - 0.002, "two waits of one thread overlap"
        ends[event["tid"]] = event["ts"] + event["dur"]

    waits = [event for event in events if event["name"] == "lock conf_mu" and event["dur"] > 50_000]
    assert sorted(event["tid"] for event in waits) == sorted(
        wait["tid"] for wait in truth["sleep"] + truth["run"])
    assert all("serve" in event["args"]["stack"] and "holds" in event["args"]["culprit"]
               for event in waits)
    first = min(waits, key=lambda event: event["ts"] + event["dur"])
    (arrow,) = [event for event in events if event["ph"] == "s"
                and abs(event["ts"] - first["ts"] - first["dur"]) < 0.01]
    end = one([event for event in events if event["ph"] == "f"], id=arrow["id"])
    assert (arrow["tid"], end["tid"]) == (service.pid, first["tid"])


def test_a_live_trace_of_a_command_is_whole(perftop, directory):
    run = perftop.run("--format", "trace", "-d", 0.05, "-o", "t.json", "--total", "--",
                      "sh", "-c", "echo noise; sleep 0.1; sleep 0.05")
    events = json.loads(run.stdout)["traceEvents"]
    check_trace_sums(events, json.loads((directory / "t.json").read_text()))
    lives = {event["args"]["command_line"]: event["ts"] - one(
        [other for other in events if other["cat"] == "process"], ph="b", pid=event["pid"])["ts"]
        for event in events if event["cat"] == "process" and event["ph"] == "e"}
    assert lives["sleep 0.1"] > 100_000 and lives["sleep 0.05"] > 50_000
    assert any(event["ph"] == "C" and event["name"] == "page-faults/s" for event in events)
