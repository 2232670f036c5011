# SPDX-License-Identifier: GPL-2.0-or-later
"""No recording is lost or misread: second writers, syncing, pieces, pipes and bad copies."""

import base64
import bz2
import contextlib
import fcntl
import gzip
import io
import lzma
import os
import re
import signal
import tarfile
import zipfile

import pytest

from harness.machine import NOBODY, require_program
from harness.perftop import finish
from harness.waiting import wait_until
from test_snapshots import (FIXTURE, ROTATED, after_session, assert_refused, length,
                            whole_intervals)

ONCE = ("-b", "-n", 1, "-d", 0.01)
BUSY = "perftop is writing it already"
OTHER_FIXTURE = FIXTURE.with_name("v1.ptop")


@pytest.fixture
def idler(workload):
    return "-p", workload("idler").pid


def shell(script):
    """For `under`: the script runs perftop as "$@"."""
    return ["bash", "-c", script, "bash"]


def test_second_writer_is_refused_under_any_spelling(perftop, terminal, idler, directory):
    (directory / "link").symlink_to(".")
    first = perftop.watch(*idler)
    name = first.snapshot.name
    for spelling in name, f"link/{name}", f"../{directory.name}//{name}":
        assert_refused(perftop.run(*ONCE, *idler, "-o", spelling, status=1), spelling, BUSY)
    assert_refused(perftop.run("report", FIXTURE, "-o", name, status=1), BUSY)
    terminal.start("report", FIXTURE)
    terminal.wait_for("cache_mutex")
    terminal.answer("w", name)
    terminal.wait_for("That file exists")
    terminal.press("Enter")
    terminal.wait_for(BUSY)
    assert first.stop()["elapsed_ns"] == sum(one["elapsed_ns"] for one in first.intervals)
    assert not list(directory.glob(".*"))


def test_name_is_held_before_the_file_exists_and_until_a_kill(perftop, idler, directory):
    first = perftop.watch(*idler, "-o", "a.svg")
    assert not (directory / "a.svg").exists()
    assert_refused(perftop.run("report", FIXTURE, "-o", "a.svg", status=1), BUSY)
    first.child.signal(signal.SIGKILL)
    first.child.wait()
    perftop.run("report", FIXTURE, "-o", "a.svg", "-o", first.snapshot)
    assert not list(directory.glob(".*"))


def test_pieces_are_held_through_rotation(perftop, workload, directory):
    first = perftop.start("--format", "json", "-d", 0.01, "-p", workload("contender", 1).pid,
                          "-o", "a.ptop", "--max-size", "4K", "--keep", 900)
    wait_until((directory / "a.ptop.2").exists, "two rotations")
    for name in "a.ptop", "a.ptop.1", "a.ptop.899", "a.ptop":
        assert_refused(perftop.run("report", FIXTURE, "-o", name, status=1), BUSY)
    # A refused writer that took a piece's lock even for a moment could fail a rotation. It would
    # remove this file as it let go.
    stale = directory / ".a.ptop.898.perftop-lock"
    stale.touch(0o600)
    assert_refused(perftop.run("report", FIXTURE, "-o", "a.ptop.898", status=1), BUSY)
    assert stale.exists()
    stale.unlink()
    perftop.run("report", FIXTURE, "-o", "a.ptop.900")
    (directory / "a.ptop.900").unlink()
    first.signal(signal.SIGINT)
    printed = [interval["elapsed_ns"] for interval in finish(first).intervals]
    kept = sorted(one for piece in directory.glob("a.ptop*") for one in whole_intervals(piece))
    assert [ns for _, ns in kept] == printed


def test_pieces_are_held_from_the_start(perftop, idler):
    rotating = perftop.watch(*idler, "--max-size", "1G").snapshot
    assert_refused(perftop.run("report", FIXTURE, "-o", f"{rotating}.1", status=1), BUSY)
    perftop.watch(*idler, "-o", "b.ptop.2")
    assert_refused(perftop.run(*ONCE, "-o", "b.ptop", "--max-size", "1G", status=1), "b.ptop.2")


def test_command_of_a_killed_screen_does_not_hold_the_name(perftop, terminal, directory):
    os.mkfifo(directory / "gate")
    with open(directory / "gate", "r+b", 0):
        terminal.start("-d", 0.05, "-o", "a.ptop", "--", "cat", "gate")
        wait_until((directory / "a.ptop").exists, "the recording")
        os.kill(terminal.pid(), signal.SIGKILL)
        terminal.wait_for("exit status 137")
        perftop.run("report", FIXTURE, "-o", "a.ptop")


def test_writer_of_another_user_is_refused(perftop, idler, directory):
    as_nobody = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    first = perftop.watch(*idler, env=as_nobody)
    assert_refused(perftop.run("report", FIXTURE, "-o", first.snapshot, status=1), BUSY)


@pytest.mark.parametrize("planted", ["file", "fifo", "link"])
def test_neither_a_reader_nor_a_stranger_stops_a_writer(perftop, idler, directory, planted):
    path, lock = directory / "a.ptop", directory / ".a.ptop.perftop-lock"
    path.write_bytes(FIXTURE.read_bytes())
    {"file": lock.touch, "fifo": lambda: os.mkfifo(lock),
     "link": lambda: lock.symlink_to("absent")}[planted]()
    os.lchown(lock, NOBODY, NOBODY)
    with contextlib.ExitStack() as files:
        reader = files.enter_context(path.open("rb"))
        fcntl.flock(reader, fcntl.LOCK_EX)
        fcntl.lockf(reader, fcntl.LOCK_SH)
        if planted == "file":
            fcntl.lockf(files.enter_context(lock.open("r+b")), fcntl.LOCK_EX)
        perftop.run(*ONCE, *idler, "-o", path)
    assert len(whole_intervals(path)) == 1
    assert sorted(directory.iterdir()) == [lock, path]


class Trace:
    """The writes, syncs and renames in a directory, as strace saw them."""

    def __init__(self, directory):
        self._directory, self._log = directory, directory / "trace"
        self.options = {
            "under": [require_program("strace", "strace"), "-f", "--seccomp-bpf", "-ttt", "-y",
                      "-o", self._log, "-e", "trace=write,fsync,fdatasync,/^rename"],
            # The leak check needs ptrace for itself.
            "env": {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}}

    def calls(self):
        """Each as its time and a letter: write, sync, rename, or sync of the directory."""
        log = self._log.read_text() if self._log.exists() else ""
        found = re.findall(rf"^\d+ +([\d.]+) (\w)\w+\(\d+<{self._directory}(/?)", log, re.M)
        return [(float(time), letter if letter != "f" else "s" if below else "d")
                for time, letter, below in found]

    def letters(self):
        return "".join(letter for _, letter in self.calls())


def test_recording_is_synced_every_two_seconds(perftop, idler, directory):
    trace = Trace(directory)
    perftop.run("-b", "-d", 0.02, "--duration", 4.5, *idler, "-o", "a.ptop", **trace.options)
    assert re.fullmatch("w+srd(w+s){3,5}s?", trace.letters())
    syncs = [time for time, letter in trace.calls() if letter == "s"]
    assert max(later - earlier for earlier, later in zip(syncs, syncs[1:])) < 3


def test_each_piece_and_its_name_are_synced(perftop, workload, directory):
    trace = Trace(directory)
    perftop.run("-b", "-d", 0.01, "-n", 40, "-p", workload("contender", 1).pid,
                "-o", "a.ptop", "--max-size", "4K", "--keep", 2, **trace.options)
    assert re.fullmatch("w+srd[ws]*s(w+rsrd[ws]*s)+", trace.letters())


@pytest.mark.parametrize("name", ["a.ptop", "a.json"])
def test_copy_is_synced_once(perftop, directory, name):
    trace = Trace(directory)
    perftop.run("report", FIXTURE, "-o", name, **trace.options)
    assert re.fullmatch("w+srd", trace.letters())


def test_joined_pieces_are_read_whole_in_any_order(perftop, workload, directory):
    live = perftop.json("--total", "-d", 0.01, "-n", 90, "-p", workload("contender", 1).pid,
                        "-o", "a b", "--max-size", "8K", "--keep", 99)
    count = len(list(directory.glob("a b*")))
    assert count >= 3
    hint = perftop.run("report", "a b.1").stderr
    assert f"a b.1 is one of {count} pieces" in hint
    oldest_first = " ".join(f"'a b.{age}'" for age in range(count - 1, 0, -1))
    for script in (hint.split("use: ")[1].strip().replace("perftop report -", '"$@"'),
                   f"cat {oldest_first} 'a b' | \"$@\""):
        joined = perftop.run("report", "-", "--format", "json", under=shell(script))
        assert (joined.output, joined.stderr) == (live.output, "")

    holed = perftop.run("report", "-", "--format", "json", under=shell('cat "a b"{,.2} | "$@"'))
    assert holed.total["elapsed_ns"] == length(directory / "a b") + length(directory / "a b.2")
    assert "between its pieces" in holed.stderr
    assert "a piece of the recording is missing" in holed.total["notes"]

    # As after a crash: the newest piece, which comes first, ends within a block.
    (directory / "a b").write_bytes((directory / "a b.1").read_bytes()[:-40])
    torn = perftop.run("report", "-", "--format", "json", under=shell('cat "a b"{,.2} | "$@"'))
    assert torn.total["elapsed_ns"] == length(directory / "a b") + length(directory / "a b.2")
    assert "interrupted" in torn.stderr


@pytest.mark.parametrize("end", [None, -16], ids=["finished", "interrupted"])
def test_another_recording_after_the_first_is_named(perftop, directory, end):
    (directory / "both").write_bytes(FIXTURE.read_bytes()[:end] + OTHER_FIXTURE.read_bytes())
    run = perftop.run("report", "both", "--format", "json")
    assert run.total["elapsed_ns"] == length(FIXTURE)
    assert "both is followed by another recording" in run.stderr
    assert any("another recording" in note for note in run.total["notes"])
    assert follow_remedy(perftop, run, "both") == perftop.report(OTHER_FIXTURE)


@pytest.mark.parametrize("tail, words", [(FIXTURE.read_bytes(), "overlap"),
                                         (b"logout\n", "other data")], ids=["itself", "text"])
def test_what_else_follows_the_end_is_left_out_with_a_warning(perftop, directory, tail, words):
    (directory / "both").write_bytes(FIXTURE.read_bytes() + tail)
    run = perftop.run("report", "both", "--format", "json")
    assert run.total["processes"] == perftop.report(FIXTURE)["processes"]
    assert re.fullmatch(f"perftop: both .*{words}.*\n", run.stderr)


@pytest.mark.parametrize("script", ['"$@" - < {}', 'cat {} | "$@" -', '"$@" <(cat {})'])
def test_standard_input_and_pipes(perftop, script):
    under = shell(script.format(FIXTURE))
    assert perftop.run("report", under=under).output == perftop.run("report", FIXTURE).output
    assert perftop.run("diff", FIXTURE, under=under).stdout.count("no change") == 3


def test_standard_input_that_holds_no_snapshot(perftop, terminal):
    assert_refused(perftop.run("report", "-", status=1), "standard input is empty")
    assert_refused(perftop.run("report", "-", under=shell('yes 2>&- | "$@"'), status=1),
                   "standard input is not a perftop snapshot")
    assert_refused(perftop.run("diff", "-", "-", status=2), "only one")
    terminal.start("report", "-")
    terminal.wait_for("standard input is a terminal", r"exit status 1")


def test_screen_takes_keys_beside_a_pipe(perftop, terminal, directory):
    script = directory / "piped"
    script.write_text(f'#!/bin/bash\nexec {perftop.path} "$@" < <(cat {FIXTURE})\n')
    script.chmod(0o755)
    perftop.path = script
    terminal.start("report", "-")
    terminal.wait_for("cache_mutex", "standard input")
    terminal.type("}")
    terminal.wait_for(r"PAUSED\D+8\D+8\b")


def test_screen_follows_from_piece_to_piece(perftop, terminal, workload, directory):
    path = directory / "a.ptop"
    recorder = perftop.start("-b", "-d", 0.02, "-p", workload("contender", 1).pid,
                             "-o", path, "--max-size", "4K", "--keep", 900)

    def stop_within_a_piece():
        recorder.signal(signal.SIGCONT)
        recorder.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        return path.exists() and not path.read_bytes().endswith(ROTATED)

    wait_until(path.exists, path)
    wait_until(stop_within_a_piece, "an unfinished piece")
    first = whole_intervals(path)[0]
    terminal.start("report", path)
    terminal.wait_for("still being recorded")
    later = directory / f"a.ptop.{len(list(directory.glob('a.ptop*'))) + 3}"
    recorder.signal(signal.SIGCONT)
    wait_until(later.exists, "four more pieces")
    recorder.signal(signal.SIGINT)
    finish(recorder)
    terminal.wait_for(r"\Aperftop", without="still being recorded|rotated")
    terminal.answer("w", "seen")
    terminal.wait_for("Saved seen")
    recorded = sorted(one for piece in directory.glob("a.ptop*") for one in whole_intervals(piece))
    assert whole_intervals(directory / "seen") == recorded[recorded.index(first):]


def zipped(data):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("a.ptop", data)
    return out.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        archive.add(FIXTURE, "a.ptop")
    return out.getvalue()


SPOILED = {
    "gzip": gzip.compress,
    "zstd": lambda data: after_session(data)[28:],
    "xz": lzma.compress,
    "bzip2": bz2.compress,
    "zip archive": zipped,
    "tar archive": tarred,
    "base64": base64.encodebytes,
    "line endings converted, as by ssh -t": lambda data: data.replace(b"\n", b"\r\n"),
    "line endings converted, as": lambda data: data.replace(b"\r\n", b"\n"),
    "converted to CRLF": lambda data: re.sub(b"(?<!\r)\n", b"\r\n", data),
    "read as UTF-8": lambda data: data.decode(errors="replace").encode(),
    "Latin-1": lambda data: data.decode("latin-1").encode(),
    "another text encoding": lambda data: data.decode("cp437").encode(),
    "UTF-16": lambda data: data.decode("cp437").encode("utf-16"),
    "7-bit": lambda data: bytes(byte & 127 for byte in data),
    "banner": lambda data: b"Welcome\n" + data,
    "within its header": lambda data: data[:10],
    "perf report": lambda data: b"PERFILE2" + data[8:],
}


def follow_remedy(perftop, run, name):
    script = run.stderr.split("use: ")[1].replace("FILE", name).replace("perftop report -", '"$@"')
    return perftop.report("-", under=shell(script))


@pytest.mark.parametrize("cause", SPOILED)
def test_spoiled_copy_gets_its_cause(perftop, directory, cause):
    (directory / "bad").write_bytes(SPOILED[cause](FIXTURE.read_bytes()))
    run = perftop.run("report", "bad", status=1)
    assert_refused(run, "bad", cause, "; ")
    if cause in ("gzip", "xz", "base64", "Latin-1", "banner"):
        assert follow_remedy(perftop, run, "bad") == perftop.report(FIXTURE)


@pytest.mark.parametrize("name, cause", [("a.json", "JSON output"), ("a.txt", "text output")])
def test_own_output_is_told_from_a_snapshot(perftop, name, cause):
    perftop.run("report", FIXTURE, "-o", name)
    assert_refused(perftop.run("report", name, status=1), cause, "-o FILE.ptop")
