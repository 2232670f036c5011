# SPDX-License-Identifier: GPL-2.0-or-later
"""The flight recorder, --when-stalled."""

import re
import signal

import pytest

from harness.hiccup import Hiccup
from harness.machine import MS
from harness.perftop import finish
from harness.results import parse
from harness.waiting import wait_until


class Recorder:
    """Its JSON shows when it is armed, and how much time has passed."""

    def __init__(self, perftop, spawn, directory, *options):
        self.service = Hiccup(spawn, directory)
        self._directory = directory
        self.child = perftop.start("-p", self.service.pid, "-d", 0.05, "--when-stalled", "150ms",
                                   "-o", "s.ptop", "--format", "json", *options)
        self.pass_time(1)

    def pass_time(self, ns):
        while self.child.has_output():
            self.child.read_line()
        while ns > 0:
            ns -= parse(self.child.read_line())["elapsed_ns"]

    def lines(self, count):
        def printed():
            found = re.findall(r"perftop: (s-\S+\.ptop)  (.*)", self.child.stderr)
            return len(found) >= count and found
        return wait_until(printed, f"{count} lines")

    def files(self):
        return sorted(path.name for path in self._directory.glob("s*.ptop"))

    def stop(self):
        self.child.signal(signal.SIGTERM)
        finish(self.child)
        return self.files()


def test_each_stall_gets_a_file_with_its_surroundings(perftop, spawn, directory):
    recorder = Recorder(perftop, spawn, directory, "--before", "300ms", "--after", "200ms")
    for count, how in enumerate(("sleep", "run")):
        recorder.pass_time(800 * MS)
        assert len(recorder.files()) == count
        recorder.service.stall(how)
        recorder.lines(count + 1)
    assert recorder.stop() == sorted(name for name, _ in recorder.lines(2))
    for (name, line), doing, other in zip(recorder.lines(2), ("sleeps", "is running"),
                                          ("is running", "sleeps")):
        assert re.fullmatch(r"s-\d{8}-\d{6}(-2)?\.ptop", name)
        run = perftop.run("why", name)
        for words in line, run.stdout:
            assert f"holds the lock conf_mu, and {doing}" in words and other not in words
        assert not run.stderr
        assert 650 * MS < perftop.report(name)["elapsed_ns"] < 1200 * MS


def test_triggers_that_overlap_share_a_file(perftop, spawn, directory):
    recorder = Recorder(perftop, spawn, directory, "--after", "1m")
    recorder.service.stall("sleep")
    recorder.service.stall("run")
    recorder.pass_time(200 * MS)
    assert len(recorder.stop()) == 1 and "(and 1 more)" in recorder.lines(1)[0][1]


def test_a_hang_fires_while_it_is_open_and_again_at_its_end(perftop, spawn, directory):
    recorder = Recorder(perftop, spawn, directory, "--after", "100ms")
    recorder.service.child.send("hang")
    assert re.search(r"ms\+ .* conf_mu", recorder.lines(1)[0][1])
    recorder.pass_time(500 * MS)
    assert len(recorder.files()) == 1
    recorder.service.stall("release")
    assert not re.search(r"s\+ ", recorder.lines(2)[1][1])


def test_a_deadlock_fires_however_brief(perftop, spawn, directory):
    recorder = Recorder(perftop, spawn, directory, "--when-stalled", "1h", "--after", 0)
    recorder.service.child.send("deadlock")
    ((name, line),) = recorder.lines(1)
    recorder.pass_time(200 * MS)
    assert "deadlock" in line.lower() and perftop.report(name)["deadlocks"]
    assert recorder.stop() == [name]


def test_sigusr1_fires_and_only_its_own_oldest_files_go(perftop, spawn, directory):
    others = ["s-notes.ptop", "s.ptop", "s2-20200101-000000.ptop"]
    for name in *others, "s-20200101-000000.ptop":
        (directory / name).write_text("earlier")
    recorder = Recorder(perftop, spawn, directory, "--after", 0, "--keep", 2)
    for count in 1, 2, 3:
        recorder.child.signal(signal.SIGUSR1)
        assert "SIGUSR1" in recorder.lines(count)[-1][1]
    assert recorder.stop() == sorted(others + [name for name, _ in recorder.lines(3)[1:]])
    assert (directory / "s.ptop").read_text() == "earlier"


def test_the_line_is_on_standard_output(perftop, directory):
    run = perftop.run("--when-stalled", "100ms", "-o", "s.ptop", "--", "sh", "-c",
                      "head -c 200000 /dev/zero | sleep 0.3")
    assert (directory / run.stdout.split()[0]).exists() and "cannot write to pipe" in run.stdout


@pytest.mark.parametrize("options, status, words", [
    ("--when-stalled 1", 2, "-o FILE.ptop"),
    ("--when-stalled 1 -o a.ptop -o b.ptop", 2, "give one"),
    ("--when-stalled 0 -o a.ptop", 2, "1ms"),
    ("--before 1 -o a.ptop", 2, "--when-stalled"),
    ("--when-stalled 1 --after 2h -o a.ptop", 2, "1h"),
    ("--when-stalled 1 -o /dev/null", 1, "plain"),
    ("--when-stalled 1 -o absent/a.ptop", 1, "does not exist"),
])
def test_refusals(perftop, options, status, words):
    assert words in perftop.run(*options.split(), status=status).stderr
