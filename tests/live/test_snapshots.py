# SPDX-License-Identifier: GPL-2.0-or-later
"""Recordings of the real binary: what survives, what is refused, and what they give back."""

import json
import os
import re
import signal
import stat
import struct
import zlib
from pathlib import Path

import pytest

from harness import results
from harness.perftop import finish
from harness.waiting import wait_until

FIXTURE = Path(__file__).parents[1] / "fixtures/contender.ptop"
NOBODY = 65534
INTERVAL_FRAME = 2
END_FRAME = 3


def threads(total):
    return [thread for process in total["processes"] for thread in process["threads"]]


def elapsed(intervals):
    return sum(interval["elapsed_ns"] for interval in intervals)


def frame_header(kind, size, checksum):
    start = struct.pack("<III", kind, size, checksum)
    return start + struct.pack("<I", zlib.crc32(start))


ROTATED = frame_header(END_FRAME, 1, zlib.crc32(b"\1")) + b"\1"


def whole_intervals(path):
    """The start and length of each, read as docs/snapshot-format.md says and not by perftop."""
    data, at, found = path.read_bytes(), 12, []
    while at + 16 <= len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if kind == INTERVAL_FRAME and at + 16 + size <= len(data):
            found.append(struct.unpack_from("<QQ", data, at + 20))
        at += 16 + size
    return found


def length(path, first=0, end=None):
    return sum(ns for _, ns in whole_intervals(path)[first:end])


def assert_refused(run, *words):
    assert not run.output and run.stderr.count("\n") == 1, run.stderr
    assert all(word in run.stderr for word in words), run.stderr


def test_report_equals_the_live_total(perftop, workload, cgroup, directory):
    contender = workload("contender", 5, cgroup=cgroup.child("before"))
    after, path = cgroup.child("after"), directory / "run.ptop"
    child = perftop.start("--total", "--format", "json", "-d", 0.1, "-G", cgroup.path, "-o", path)
    wait_until(lambda: path.exists() and len(whole_intervals(path)) >= 3, "three intervals")
    after.add(contender.pid)
    wanted = len(whole_intervals(path)) + 4
    wait_until(lambda: len(whole_intervals(path)) >= wanted, "intervals after the move")
    child.signal(signal.SIGINT)
    live = finish(child)

    stacks = [stack for thread in threads(live.total) for stack in thread["stacks"]]
    assert any(waker["comm"] == "worker" for t in threads(live.total) for waker in t["wakers"])
    assert any(stack["holder"] for stack in stacks)
    assert all(stack["open"] for stack in stacks if stack["holder"])
    assert after.id in {stack["cgroup_id"] for stack in stacks} > {after.id}
    assert perftop.run("report", path, "--format", "json").output == live.output


def test_every_finished_interval_outlives_sigkill(perftop, workload):
    watch = perftop.watch("-p", workload("idler").pid)
    watch.fresh()
    # Each output has its own thread, so the recording may be a moment behind standard output.
    wait_until(lambda: watch.snapshot.exists()
               and length(watch.snapshot) >= elapsed(watch.intervals), "the recording")
    watch.child.signal(signal.SIGKILL)
    assert watch.child.wait() == -signal.SIGKILL
    run = perftop.run("report", watch.snapshot, "--format", "json")
    assert run.total["elapsed_ns"] == length(watch.snapshot) >= elapsed(watch.intervals)
    assert "interrupted" in run.stderr
    assert any("interrupted" in note for note in run.total["notes"])


def test_full_disk_fails_the_run_and_keeps_its_intervals(perftop, workload, directory):
    (directory / "small").mkdir()
    script = ('mount -t tmpfs -o size=16k none small || exit 99; "$@"; status=$?; '
              'cp small/run.ptop . && exit $status')
    run = perftop.json("-d", 0.01, "-p", workload("contender", 1).pid, "-o", "small/run.ptop",
                       under=["unshare", "--mount", "sh", "-c", script, "sh"], status=1)
    assert "No space left on device; free some space" in run.stderr
    assert len(run.intervals) > 1
    kept = len(whole_intervals(directory / "run.ptop"))
    assert 0 < kept < len(run.intervals)
    assert perftop.report("run.ptop")["elapsed_ns"] == elapsed(run.intervals[:kept])


@pytest.mark.parametrize("args", [["-p", 4194304], ["--", "/nonexistent"], ["-o", "no/b.ptop"]])
def test_failed_start_leaves_the_directory_as_it_was(perftop, directory, args):
    (directory / "a.ptop").write_text("precious")
    assert perftop.run("-b", "--max-size", "4K", "-o", "a.ptop", *args, status=None).status
    assert [(p.name, p.read_text()) for p in directory.iterdir()] == [("a.ptop", "precious")]


def test_links_do_not_lead_into_another_file(perftop, workload, directory):
    other, pid = directory / "other", workload("idler").pid
    other.write_text("precious")
    (directory / "soft.ptop").symlink_to(other)
    os.link(other, directory / "hard.ptop")
    assert "symbolic link" in perftop.run("-b", "-o", "soft.ptop", "-p", pid, status=1).stderr
    perftop.run("-b", "-n", 1, "-d", 0.05, "-o", "hard.ptop", "-p", pid)
    assert len(whole_intervals(directory / "hard.ptop")) == 1
    assert other.read_text() == "precious"


def test_rotated_pieces_are_small_private_and_seamless(perftop, workload, directory):
    other = directory / "other"
    other.write_text("precious")
    (directory / "run.ptop.1").symlink_to(other)
    run = perftop.json("-d", 0.01, "-n", 60, "-p", workload("contender", 1).pid,
                       "-o", "run.ptop", "--max-size", "6k", "--keep", 3,
                       env={"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
    pieces = sorted(directory.glob("run.ptop*"), reverse=True)
    assert [piece.name for piece in pieces] == ["run.ptop.2", "run.ptop.1", "run.ptop"]
    for piece in pieces:
        status = piece.lstat()
        assert (status.st_uid, status.st_mode) == (NOBODY, stat.S_IFREG | 0o600)
        assert status.st_size <= 6 * 1024
        alone = perftop.run("report", piece, "--format", "json", user=NOBODY)
        assert alone.total["elapsed_ns"] == length(piece)
        assert re.fullmatch(f"perftop: {piece} is one of 3 pieces .*\n", alone.stderr)
    kept = [ns for piece in pieces for _, ns in whole_intervals(piece)]
    assert kept == [interval["elapsed_ns"] for interval in run.intervals[-len(kept):]]
    assert other.read_text() == "precious"


@pytest.mark.parametrize("args, status, words", [
    (["--max-size", "1M", "-o", "a.json"], 2, "no snapshot"),
    (["--max-size", "1M", "-o", "-"], 1, "not a plain file"),
    (["--keep", 2, "-o", "a.ptop"], 2, "--max-size"),
])
def test_rotation_needs_a_snapshot_file(perftop, args, status, words):
    assert_refused(perftop.run(*args, status=status), words)


def after_session(data):
    return data[:28 + struct.unpack_from("<I", data, 16)[0]]


@pytest.mark.parametrize("change, words", [
    (lambda data: b"", "empty"),
    (lambda data: b"PERFILE2" + data[8:], "not a perftop snapshot"),
    (lambda data: data[:8] + struct.pack("<I", 2) + data[12:], "newer perftop"),
    (lambda data: data[:30] + bytes([data[30] ^ 1]) + data[31:], "damaged"),
    (lambda data: after_session(data) + frame_header(INTERVAL_FRAME, 2**32 - 1, 0), "limit"),
], ids=["empty", "foreign", "newer", "damaged", "over-limit"])
def test_refusals(perftop, directory, change, words):
    (directory / "bad").write_bytes(change(FIXTURE.read_bytes()))
    assert_refused(perftop.run("report", "bad", status=1), "bad", words)
    assert_refused(perftop.run("diff", FIXTURE, "bad", status=1), "bad", words)


def test_torn_tail_is_told_in_the_files_made_from_it(perftop, directory):
    (directory / "torn").write_bytes(FIXTURE.read_bytes()[:-20])
    perftop.run("report", "torn", "-o", "a.txt", "-o", "a.json", "-o", "a.ptop")
    assert "cut short" in (directory / "a.txt").read_text()
    for total in results.parse((directory / "a.json").read_text()), perftop.report("a.ptop"):
        assert total["elapsed_ns"] == length(FIXTURE, 0, -1)
        assert any("cut short" in note for note in total["notes"])
    assert not any("cut short" in note for note in perftop.report("torn", "--to", 0.2)["notes"])


@pytest.mark.parametrize("args, first, end", [
    (["--from", 0.2], 2, None), (["--to", "200ms"], 0, 2), (["--from", "-0.3s"], -3, None),
    (["--from", "+0.1", "--to", -0.1], 1, -1), (["--from", 0.32, "--to", 0.34], 3, 4),
    (["--from", "2000-01-01", "--to", "1h"], 0, None),
])
def test_range_by_offset(perftop, args, first, end):
    assert perftop.report(FIXTURE, *args)["elapsed_ns"] == length(FIXTURE, first, end)


def test_range_by_the_clock_times_that_perftop_prints(perftop):
    time = perftop.report(FIXTURE, "--to", 0.4)["time"]
    for typed in time, time[11:], time[11:-1]:
        total = perftop.report(FIXTURE, "--from", typed, env={"TZ": "UTC"})
        assert total["elapsed_ns"] == length(FIXTURE, 4)


@pytest.mark.parametrize("args", [["--from", "1h"], ["--to", 0], ["--to", "2000-01-01"],
                                  ["--from", 0.34, "--to", 0.32]])
def test_empty_range_gives_the_span(perftop, args):
    time = perftop.report(FIXTURE)["time"]
    assert_refused(perftop.run("report", FIXTURE, *args, status=1, env={"TZ": "UTC"}),
                   "holds nothing", f"to {time[:10]} {time[11:19]} UTC")


def test_recorded_fixture_keeps_its_values(perftop):
    """Keys may be added to the JSON, but those that it had must keep their values."""
    def assert_holds(actual, pinned):
        if isinstance(pinned, dict):
            for key, value in pinned.items():
                assert_holds(actual[key], value)
        elif isinstance(pinned, list):
            for pair in zip(actual, pinned, strict=True):
                assert_holds(*pair)
        else:
            assert actual == pinned

    assert_holds(perftop.report(FIXTURE), json.loads(FIXTURE.with_suffix(".json").read_text()))


def test_diff_finds_what_changed_between_runs(perftop, workload):
    def record(name, *children):
        pids = ",".join(str(child.pid) for child in children)
        return perftop.total("-n", 3, "-d", 0.1, "-p", pids, "-o", name)

    def diff(*args):
        return json.loads(perftop.run("diff", "old", "new", "--format", "json", *args).stdout)

    first, second, contender = workload("idler"), workload("idler"), workload("contender", 5)
    record("old", first)
    new = record("new", second, contender)
    changes = diff()
    assert [(p["comm"], p["status"]) for p in changes["processes"]] == [
        ("contender", "new"), ("idler", None)]
    locked_ns = sum(thread["reasons"].get("lock", 0) for thread in threads(new))
    assert changes["reasons"][0]["reason"] == "lock"
    assert changes["reasons"][0]["ns_per_s"] == {
        "old": 0, "new": pytest.approx(locked_ns * 1e9 / new["elapsed_ns"], abs=1)}
    assert re.search(r"\+1\d\d\d +new +contender +lock: ", perftop.run("diff", "old", "new").stdout)

    assert [p["count"] for p in diff("-p", f"{first.pid},{second.pid}")["processes"]] == [
        {"old": 1, "new": 1}]
    assert [p["status"] for p in diff("-p", first.pid)["processes"]] == ["gone"]
    assert_refused(perftop.run("diff", "old", "new", "-p", 4194304, status=1), "no process")
    assert perftop.run("diff", "new", "new").stdout.count("no change") == 3


def test_diff_keeps_the_fraction_of_a_count_s_rate(perftop):
    pinned = json.loads(FIXTURE.with_suffix(".json").read_text())
    (process,), seconds = pinned["processes"], pinned["elapsed_ns"] / 1e9
    run = perftop.run("diff", FIXTURE, FIXTURE, "--format", "json")
    (row,) = json.loads(run.stdout)["processes"]
    assert process["switches"] / seconds % 1
    assert row["switches_per_s"]["new"] == pytest.approx(process["switches"] / seconds, rel=1e-9)
    assert {name: pair["old"] for name, pair in row["counters_per_s"].items()} == pytest.approx(
        {name: count / seconds for name, count in process["counters"].items()}, rel=1e-9)


def test_diff_judges_stalls_as_the_report_does(perftop):
    (process,) = (total := perftop.report(FIXTURE))["processes"]
    assert any(stack["kind"] == "blocked" and not stack["reason"]
               for thread in threads(total) for stack in thread["stacks"])
    run = perftop.run("diff", FIXTURE, FIXTURE, "--format", "json")
    assert json.loads(run.stdout)["processes"][0]["stalled_ns_per_s"]["new"] == pytest.approx(
        process["stalled_ns"] * 1e9 / total["elapsed_ns"], abs=1)


def test_timeline_moves_by_keys_and_by_mouse(terminal):
    # The terminal type decides how a click is spelled.
    terminal.start("report", FIXTURE, columns=99, rows=30, env={"TERM": "xterm-256color"})
    terminal.wait_for(r"^runnable \S{80} max ", r"^stalled  \S{80} max 2\.\d", without=r"\^")
    for key, number in ("}", 8), ("(", 7), ("[", 6), ("{", 1), (")", 2):
        terminal.type(key)
        terminal.wait_for(rf"PAUSED\D+{number}\D+8\b", rf"^.{{{10 * number + 3}}}\^")
    terminal.type("\033[<0;55;27M\033[<0;55;27m")
    terminal.wait_for(r"PAUSED\D+5\D+8\b")


def test_growing_file_is_followed(terminal, directory):
    data, path = FIXTURE.read_bytes(), directory / "growing"
    cuts = [len(data) * percent // 100 for percent in (60, 75, 90, 100)]

    def grow():
        with path.open("ab") as file:
            file.write(data[file.tell():cuts.pop(0)])
        return len(whole_intervals(path))

    count = grow()
    terminal.start("report", path)
    terminal.wait_for(rf"\b{count}00ms", "cut short")
    assert (later := grow()) > count
    terminal.wait_for(rf"\Aperftop.*\b{later}00ms")
    terminal.type("}")
    terminal.wait_for(rf"PLAYING\D+{later}\D+{later}\b")
    assert (count := grow()) > later
    terminal.wait_for(rf"PLAYING\D+{count}\D+{count}\b")
    grow()
    terminal.wait_for(r"PAUSED\D+8\D+8\b", without="cut short")


def test_rotation_without_a_next_piece_ends_following(perftop, terminal, workload, directory):
    perftop.json("-d", 0.01, "-n", 60, "-p", workload("contender", 1).pid,
                 "-o", "run.ptop", "--max-size", "6k")
    older, newest = ((directory / name).read_bytes() for name in ("run.ptop.1", "run.ptop"))
    assert newest.endswith(frame_header(END_FRAME, 0, 0))
    assert older.endswith(ROTATED)

    path = directory / "growing"
    path.write_bytes(older.removesuffix(ROTATED))
    terminal.start("report", path)
    terminal.wait_for("still being recorded", without="rotated")
    with path.open("ab") as file:
        file.write(ROTATED)
    terminal.wait_for("was rotated", without="still being recorded")


@pytest.mark.parametrize("tail, loss", [(b"", None), (b"\3", "cut short"), (b"x" * 16, "damaged")])
def test_a_copy_notes_only_what_was_lost(perftop, terminal, directory, tail, loss):
    note = f"the original of this snapshot was {loss}; it ends with its last whole interval"
    added = [note] if loss else []
    (directory / "part").write_bytes(FIXTURE.read_bytes()[:-16] + tail)
    perftop.run("report", "part", "-o", "copied")
    terminal.start("report", "part")
    terminal.wait_for("last whole interval")
    terminal.answer("w", "saved")
    terminal.wait_for("Saved saved")
    whole = perftop.report(FIXTURE)
    for name in "copied", "saved":
        copy = perftop.report(name)
        assert sorted(copy["notes"]) == sorted(whole["notes"] + added)
        assert copy["processes"] == whole["processes"]


def test_saving_spares_the_file_that_is_read(terminal, directory):
    (directory / "only").write_bytes(FIXTURE.read_bytes())
    terminal.start("report", "only", "--to", 0.2)
    terminal.wait_for("cache_mutex")
    terminal.answer("w", "./only")
    terminal.wait_for("is being read")
    assert (directory / "only").read_bytes() == FIXTURE.read_bytes()


def test_saving_spares_the_recording(terminal, workload, directory):
    terminal.start("-d", 0.1, "-p", workload("contender", 5).pid, "-o", "run.ptop")
    terminal.wait_for("cache_mutex")
    terminal.answer("w", "./run.ptop")
    terminal.wait_for("-o is writing")
    wanted = len(whole_intervals(directory / "run.ptop")) + 2
    wait_until(lambda: len(whole_intervals(directory / "run.ptop")) >= wanted, "more intervals")


def test_saving_keeps_to_the_chosen_stacks(perftop, terminal, directory):
    terminal.start("report", FIXTURE, "--stacks", "queued")
    terminal.wait_for("cache_mutex")
    terminal.answer("w", "a.folded")
    terminal.wait_for("Saved a.folded")
    queued, usual = (perftop.run("report", FIXTURE, "--format", "folded", *args).stdout
                     for args in (["--stacks", "queued"], []))
    assert (directory / "a.folded").read_text() == queued != usual


def test_saving_picks_the_format_by_the_ending(perftop, terminal, workload, directory):
    terminal.start("-d", 0.1, "-p", workload("contender", 5).pid)
    terminal.wait_for("cache_mutex")
    for name in "a.txt", "a.svg", "a.json":
        terminal.answer("w", name)
        terminal.wait_for(f"Saved {name}")
        assert "cache_lookup" in (directory / name).read_text()
    assert (directory / "a.txt").read_text().startswith("perftop ")
    assert "<svg" in (directory / "a.svg").read_text()
    terminal.type("{")
    terminal.wait_for(r"PAUSED\D+1\D", "^stalled ")
    terminal.type("}")
    terminal.wait_for("every 100ms", without="^stalled ")
