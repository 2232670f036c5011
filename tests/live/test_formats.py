# SPDX-License-Identifier: GPL-2.0-or-later
"""CSV, folded stacks, SVG, pprof and Prometheus hold what the JSON of the same run holds."""

import csv
import gzip
import os
import signal
import stat
from xml.etree import ElementTree

import pytest

from harness import formats, results
from harness.perftop import finish
from harness.waiting import wait_until

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def record(perftop, workload, spawn, cgroup):
    return lambda *args: formats.record(perftop, workload, spawn, cgroup, *args)


def read_folded(text):
    lines = (line.rpartition(" ") for line in text.splitlines())
    return {tuple(frames.split(";")): int(us) for frames, _, us in lines}


def test_a_snapshot_gives_the_files_that_the_run_wrote(perftop, record, directory):
    endings = {"folded": "folded", "svg": "svg", "pprof": "pb.gz"}
    recording = record(*(f"--output=live.{ending}" for ending in endings.values()))
    for name, ending in endings.items():
        live = directory / f"live.{ending}"
        assert perftop.run("report", recording.snapshot, "--format", name).output == \
            live.read_bytes()
        assert stat.S_IMODE(live.stat().st_mode) == 0o600
    assert b"wait_for_work" in gzip.decompress((directory / "live.pb.gz").read_bytes())


def test_csv_has_one_heading_and_exact_numbers(record, directory):
    recording = record("-H", "--columns", "tid,command,run,blocked", "--sort", "tid", "-o", "t.csv")
    with open(directory / "t.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert list(rows[0])[:4] == ["tid", "command", "run_ns", "blocked_ns"]
    assert rows[-1]["time"] == recording.total["time"]
    tids = sorted(results.tids(recording.total))
    assert [int(row["tid"]) for row in rows[:len(tids)]] == tids
    for thread in results.threads(recording.total):
        for key in ("run_ns", "blocked_ns"):
            assert sum(int(row[key]) for row in rows
                       if int(row["tid"]) == thread["tid"]) == thread[key]
    assert {row["command"] for row in rows} == \
        {"bash", *(name.replace("=", "'=") for name in recording.pids)}


def test_each_kind_of_stacks_adds_up(perftop, record):
    recording = record()
    assert recording.ns("run") > 0
    for kind in formats.KINDS:
        report = ("report", recording.snapshot, "--stacks", kind, "--format")
        lines = read_folded(perftop.run(*report, "folded").stdout)
        assert abs(sum(lines.values()) * 1000 - recording.ns(kind)) <= 500
        picture = ElementTree.fromstring(perftop.run(*report, "svg").output)
        assert int(picture.find("*[@id='frames']")[0].get("data-ns")) == recording.ns(kind)

    assert {frames[0] for frames in lines if "wait_for_work" in frames} == \
        {name.replace(";", ":") for name in recording.pids}
    assert set(recording.pids) <= {text.text for text in picture.iter(f"{SVG}text")}
    assert len(list(picture.iter(f"{SVG}script"))) == 1


def test_metrics_equal_the_total(record, directory, cgroup):
    recording = record("-e", "page-faults", "-o", "t.prom")
    metrics = formats.read_metrics((directory / "t.prom").read_text("utf-8"))
    group = results.one(recording.total["cgroups"], path=cgroup.path)
    shell = results.find_process(recording.total, comm="bash")
    for state in formats.KINDS["wall"]:
        assert metrics["perftop_cgroup_time_seconds_total", cgroup.path, state] == \
            group[f"{state}_ns"]
        assert metrics["perftop_command_time_seconds_total", "bash", state] == shell[f"{state}_ns"]
    assert metrics["perftop_command_switches_total", "bash"] == shell["switches"] > 0
    assert metrics["perftop_command_events_total", "bash", "page-faults"] == \
        shell["counters"]["page-faults"]
    for name in recording.pids:
        assert metrics["perftop_command_wait_seconds_total", name, "pipe", "blocked"] == \
            results.find_thread(recording.total, tid=recording.pids[name])["reasons"]["pipe"]


def test_the_metrics_file_is_always_whole_and_never_falls(perftop, spawn, cgroup, directory):
    spawn(["sh", "-c", "while :; do sleep 0.02; done"], cgroup=cgroup)
    path = directory / "collected" / "t.prom"
    path.parent.mkdir()
    child = perftop.start("-G", cgroup.path, "-d", 0.02, "-o", path,
                          under=["sh", "-c", 'umask 077; exec "$@"', "sh"])
    wait_until(path.exists, path)
    versions = [{}]

    def has_seen_enough():
        with open(path) as file:
            assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o644
            metrics = formats.read_metrics(file.read())
        assert list(path.parent.glob("*.prom")) == [path]
        assert all(metrics[key] >= value for key, value in versions[-1].items())
        if metrics != versions[-1]:
            versions.append(metrics)
        return len(versions) > 20

    wait_until(has_seen_enough, "twenty versions")
    child.signal(signal.SIGTERM)
    assert finish(child).output == b""
    assert os.listdir(path.parent) == [path.name]
    assert versions[-1]["perftop_command_time_seconds_total", "sleep", "blocked"] > 0


def test_pprof_is_not_written_to_a_terminal(perftop):
    window, terminal = os.openpty()
    with open(window), open(terminal):
        run = perftop.run("--format", "pprof", "-n", 1, status=None,
                          under=["sh", "-c", f'exec "$@" >{os.ttyname(terminal)}', "sh"])
    assert run.status != 0 and "use -o FILE.pb.gz" in run.stderr
