# SPDX-License-Identifier: GPL-2.0-or-later
"""Go's goroutines, and the JavaScript frames of a blocked event loop."""

import os
import time
from pathlib import Path

import pytest

from harness.frames import tool
from harness.results import find_process, find_thread, in_order
from harness.runtimes import SUBJECTS, open_wait, source_frames, started
from harness.waiting import wait_until

BUILDS = {"plain": [], "stripped": ["-ldflags=-s -w"],
          "relocatable": ["-ldflags=-s -w", "-buildmode=pie"]}


@pytest.fixture(scope="session")
def build(go, tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")

    def built(kind, subject="service", cgo=False):
        program = folder / subject / kind
        if not program.exists():
            tool(str(go), "build", *BUILDS[kind], "-o", program, SUBJECTS / f"{subject}.go",
                 package="golang-go",
                 env={"GOCACHE": str(folder / "cache"), "GOPROXY": "off", "CC": "cc",
                      "CGO_ENABLED": str(int(cgo))})
        return program

    return built


def counts(interval, function, **wanted):
    return [group["count"] for group in interval["processes"][0]["goroutines"] or []
            if function in group["user"] and wanted.items() <= group.items()]


@pytest.mark.matrix
@pytest.mark.parametrize("kind", BUILDS)
def test_goroutines_are_counted_by_reason_and_stack(perftop, spawn, build, kind):
    child = started(spawn, build(kind), 100)
    watch = perftop.watch("-p", child.pid)
    interval = watch.until(lambda i: counts(i, "main.awaitJob", estimated=False) == [100])

    assert counts(interval, "main.lookUp", reason="lock", verdict="stalled") == [49]
    assert counts(interval, "main.lookUp", reason="sleep") == [1]
    assert counts(interval, "main.callBackend", verdict="stalled", detail="reply") == [8]
    assert counts(interval, "main.awaitJob", reason="condition", verdict="unsure") == [100]
    assert counts(interval, "net/http.(*conn).serve", verdict="idle") == [1]
    assert not any(group["cut"] for group in interval["processes"][0]["goroutines"])

    recorded = find_process(watch.stop(), pid=child.pid)["goroutines"]
    assert recorded == find_process(watch.intervals[-1], pid=child.pid)["goroutines"]
    assert "49 goroutines wait for a lock, in main.lookUp" in perftop.run(
        "why", watch.snapshot).stdout


def hung(spawn, program):
    """Once none of its threads runs any more."""
    child = started(spawn, program)

    def switches():
        return [path.read_text() for path in Path(f"/proc/{child.pid}/task").glob("*/schedstat")]

    def is_still():
        before = switches()
        time.sleep(0.2)
        return switches() == before

    wait_until(is_still, "its threads to rest")
    return child


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["stripped", "relocatable"])
def test_a_program_with_c_code_that_hangs_altogether(perftop, spawn, build, kind):
    watch = perftop.watch("-p", hung(spawn, build(kind, "hung", cgo=True)).pid)
    interval = watch.until(lambda i: counts(i, "main.lookUp", reason="lock") == [1])
    assert counts(interval, "main.callLibrary") == [1]


def test_a_few_stalled_among_a_great_many(perftop, spawn, build):
    watch = perftop.watch("-p", started(spawn, build("stripped"), 30_000).pid, "--budget", 50)
    interval = watch.until(lambda i: counts(i, "main.lookUp", reason="lock") == [49])
    assert counts(interval, "main.awaitJob", estimated=True) == [pytest.approx(30_000, rel=0.02)]


def test_goroutines_on_the_screen(terminal, spawn, build):
    terminal.start("-d", 0.2, "-p", started(spawn, build("stripped"), 100).pid, columns=160)
    terminal.wait_for(r"stripped .* 49 goroutines wait for a lock, in main.lookUp", "G shows its")
    terminal.press("G")
    terminal.wait_for("These are counts", r"^\W+49 +lock +stalled .*main.lookUp",
                      r"^\W+8 +socket +awaits a reply .*main.callBackend",
                      r"^\W+9 +condition +idle .*\(\*persistConn\).writeLoop > runtime.selectgo$")
    terminal.press("Enter")
    terminal.wait_for("49 goroutines wait for a lock", "user  runtime.gopark")


@pytest.mark.matrix
@pytest.mark.parametrize("plot, reason, call", [("exec", "child", "execSync"),
                                                ("fifo", "pipe", "readFileSync")])
def test_the_function_that_blocks_nodes_loop(perftop, spawn, node, directory, plot, reason, call):
    os.mkfifo(directory / "fifo")
    child = started(spawn, node, SUBJECTS / "service.js", plot, directory / "fifo")

    def wait_of(interval):
        return open_wait(find_thread(interval, tid=child.pid)) or {"user": []}

    wait = wait_of(perftop.watch("-p", child.pid, "--lines").until(
        lambda i: call in wait_of(i)["user"]))
    own = [frame["name"] for frame in source_frames(wait)
           if frame["file"] == str(SUBJECTS / "service.js")]

    assert (wait["reason"], wait["verdict"], wait["detail"]) == (reason, "stalled", "event-loop")
    assert own == ["handleUpload", "makeThumbnail", "<anonymous>", "resize", plot]
    assert in_order(wait["user"], "uv_run", "handleUpload", call)
