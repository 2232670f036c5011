# SPDX-License-Identifier: GPL-2.0-or-later
"""An output that takes no data holds up no other; and running out of memory is an orderly end."""

import contextlib
import os
import re
import resource
import signal
import sys
from pathlib import Path

import pytest

from harness import bpf, results
from harness.perftop import finish
from harness.terminal import sanitizer_settings
from harness.waiting import wait_until
from test_snapshots import whole_intervals

CTRL_S, CTRL_Q = "\023", "\021"
MERGED = "some intervals are merged"
FAST = ("-d", 0.01)
# More than the 256 that a queue can hold.
OVERFLOW = 300


def recorded(directory):
    path = directory / "run.ptop"
    return whole_intervals(path) if path.exists() else []


def wait_for_more(directory, count):
    wanted = len(recorded(directory)) + count
    wait_until(lambda: len(recorded(directory)) >= wanted, f"{count} more intervals")


def assert_whole(perftop, directory):
    """Returns the recording's length."""
    run = perftop.run("report", "run.ptop", "--format", "json")
    assert run.stderr == "" and not any(MERGED in note for note in run.total["notes"])
    starts, lengths = zip(*recorded(directory))
    assert [start + length for start, length in zip(starts, lengths)][:-1] == list(starts[1:])
    return sum(lengths)


def memory_kb(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


class FullPipe:
    """A FIFO that has a reader, and no room until read() is called."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path = path
        self._end = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")
        with open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as writer:
            while writer.write(bytes(4096)):
                pass

    def read(self):
        """All that comes, until its writers have closed it."""
        os.set_blocking(self._end.fileno(), True)
        return self._end.read().lstrip(b"\0")

    def close(self):
        self._end.close()


@pytest.fixture
def pipe(directory):
    with contextlib.closing(FullPipe(directory / "pipe")) as full:
        yield full


def redirecting(descriptor):
    return ["sh", "-c", f'exec "$@" {descriptor}>pipe', "sh"]


def test_an_unread_pipe_costs_no_memory_and_loses_no_time(perftop, workload, directory, pipe):
    crowd = workload("crowd", 50, 20)
    # ASan would keep what is freed.
    child = perftop.start("-p", crowd.pid, *FAST, "--format", "json", "-o", "run.ptop",
                          under=redirecting(1),
                          env=sanitizer_settings(directory, "quarantine_size_mb=0"))
    wait_for_more(directory, OVERFLOW)
    before = memory_kb(child.pid)
    wait_for_more(directory, 150)
    assert memory_kb(child.pid) - before < 1024

    child.signal(signal.SIGINT)
    intervals = [results.parse(line) for line in pipe.read().splitlines()]
    count = re.search(r"standard output fell behind, so (\d+) of", finish(child).stderr)[1]
    assert sum(each["elapsed_ns"] for each in intervals) == assert_whole(perftop, directory)
    merged, = (each for each in intervals if any(MERGED in note for note in each["notes"]))
    assert len(intervals) - 1 + int(count) == len(recorded(directory))
    assert results.life_ns(results.find_thread(merged, tid=crowd.pid)) == merged["elapsed_ns"]


def test_a_snapshot_that_falls_behind_is_valid_and_says_so(perftop, workload, directory, pipe):
    child = perftop.start("-p", workload("contender", 2).pid, *FAST, "-n", OVERFLOW, "-o", "pipe",
                          "-o", "run.ptop")
    wait_for_more(directory, OVERFLOW - len(recorded(directory)))
    (directory / "late.ptop").write_bytes(pipe.read())
    assert "pipe fell behind" in finish(child).stderr
    late, whole = perftop.report("late.ptop"), perftop.report("run.ptop")
    assert any(MERGED in note for note in late["notes"])
    for key in "run_ns", "queued_ns", "blocked_ns", "switches":
        assert late["processes"][0][key] == whole["processes"][0][key]


@pytest.mark.parametrize("descriptor, args, tail", [
    (1, ["--total"], b"idler"), (2, ["-v"], b"stack hook")], ids=["stdout", "stderr"])
def test_a_late_reader_gets_its_tail_after_the_rest_has_ended(perftop, workload, directory, pipe,
                                                              descriptor, args, tail):
    child = perftop.start("-p", workload("idler").pid, "--duration", 0.1, "--format", "text", *args,
                          "-o", "run.ptop", "-o", "total.svg", under=redirecting(descriptor))
    wait_until((directory / "total.svg").exists, "the total")
    wait_until(lambda: not bpf.held_by(child.pid), "the hooks to go")
    wait_until(lambda: not perftop.run("report", "run.ptop", status=None).stderr, "the file's end")
    assert child.running() and tail in pipe.read()
    finish(child)


def test_one_signal_completes_the_others_and_gives_up_the_stalled(perftop, workload, directory,
                                                                  pipe):
    child = perftop.start("-p", workload("idler").pid, "-d", 0.05, "--format", "json",
                          "-o", "run.ptop", "-o", "total.folded", under=redirecting(1))
    wait_for_more(directory, 2)
    child.signal(signal.SIGTERM)
    assert "standard output takes no data" in finish(child, -signal.SIGTERM).stderr
    assert_whole(perftop, directory)
    assert "idler" in (directory / "total.folded").read_text()


def test_ctrl_s_stops_only_the_screen(perftop, pseudo, workload, directory):
    screen = pseudo(perftop.path, "-p", workload("idler").pid, *FAST, "-o", "run.ptop")
    screen.wait_for(b"idler")
    screen.send(CTRL_S)
    wait_for_more(directory, OVERFLOW + 50)
    screen.send(CTRL_Q + "wsaved.json\r")
    screen.wait_for(b"Saved")
    saved = results.parse((directory / "saved.json").read_text())
    assert any(MERGED in note for note in saved["notes"])

    screen.send(CTRL_S)
    wait_for_more(directory, 5)
    screen.signal(signal.SIGTERM)
    assert screen.wait() == 0 and screen.is_restored()
    assert b"the screen fell behind" in screen.output()
    assert_whole(perftop, directory)


def test_a_stalled_save_leaves_the_screen_working(perftop, terminal, workload, directory, pipe):
    terminal.start("-d", 0.05, "-p", workload("idler").pid)
    terminal.wait_for("idler")
    terminal.answer("w", "pipe")
    terminal.wait_for("That file exists")
    terminal.press("Enter")
    tasks = Path(f"/proc/{terminal.pid()}/task")
    wait_until(lambda: any("pipe_write" in each.read_text() for each in tasks.glob("*/wchan")),
               "the save to block")
    terminal.answer("w", "other.ptop")
    terminal.wait_for("Saved other.ptop")
    (directory / "late.ptop").write_bytes(pipe.read())
    terminal.wait_for("Saved pipe")
    assert results.pids(perftop.report("late.ptop")) == results.pids(perftop.report("other.ptop"))


def test_running_out_of_memory_restores_the_terminal(perftop, pseudo, workload, cgroup, directory):
    workload("idler", cgroup=cgroup)
    # Neither malloc may have address space in reserve, and ASan's has to fail as any other does.
    env = {"MALLOC_ARENA_MAX": "1",
           **sanitizer_settings(directory, "allocator_may_return_null=1")}
    screen = pseudo(perftop.path, "-G", cgroup.path, "-d", 0.05, "-o", "run.ptop", env=env)
    screen.wait_for(b"idler")
    wait_for_more(directory, 2)
    count = len(recorded(directory))
    resource.prlimit(screen.pid, resource.RLIMIT_AS, (0, 0))
    workload("crowd", 2000, 0, cgroup=cgroup)
    assert screen.wait() == 1 and screen.is_restored()
    assert re.search(rb"\033\[\?1049l[^\n]*perftop: out of memory; [^\n]*\n\Z", screen.output())
    assert perftop.report("run.ptop")["elapsed_ns"] >= sum(
        length for _, length in recorded(directory)[:count])


def test_a_full_pipe_that_does_not_block_is_waited_for(perftop, workload, directory, pipe):
    """A parent that shares the pipe, as Node.js does, can have set O_NONBLOCK."""
    unblock = ("import os, sys; os.dup2(os.open('pipe', os.O_WRONLY | os.O_NONBLOCK), 1); "
               "os.execv(sys.argv[1], sys.argv[1:])")
    child = perftop.start("--format", "json", "-d", 0.02, "-n", 20, "-p", workload("idler").pid,
                          "-o", "run.ptop", under=[sys.executable, "-ISc", unblock])
    wait_until(lambda: len(recorded(directory)) == 20 or not child.running(), "the recording")
    late = [results.parse(line) for line in pipe.read().splitlines()]
    assert child.wait() == 0
    assert sum(each["elapsed_ns"] for each in late) == perftop.report("run.ptop")["elapsed_ns"]
