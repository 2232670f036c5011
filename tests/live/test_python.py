# SPDX-License-Identifier: GPL-2.0-or-later
"""CPython's frames, names and locks, with no help from the program."""

import os
import re
import shutil
import signal
import socket
from collections import Counter

import pytest

from harness.frames import tool
from harness.machine import descendants, margin
from harness.results import find_process, in_order, ns, one, stacks, taken, threads
from harness.runtimes import (
    HANDLER, SUBJECTS, assert_deadlock, assert_exhausted_pool, line_of, named, open_wait,
    open_waits, share_under_right_function, source_frames, started)
from harness.waiting import wait_until


def own_names(stack):
    """Without their classes, which versions before 3.11 do not record."""
    return [frame["name"].split(".")[-1] for frame in source_frames(stack)]


@pytest.fixture
def service(spawn, python):
    return lambda *plot, under=(): started(spawn, *under, python, SUBJECTS / "service.py", *plot)


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["Lock", "RLock"])
def test_a_lock_that_is_held_across_a_slow_call(inquiry, service, kind):
    cause = inquiry.causes("-p", service("lock", kind).pid, "--lines")[0]
    waits = [wait for thread in named(inquiry.total, HANDLER) for wait in stacks(thread, "blocked")]
    locked = [wait for wait in waits if re.fullmatch(f"{kind}@0x[0-9a-f]+", wait["object"] or "")]

    assert ns(locked) > 0.7 * ns(waits)
    assert {(wait["reason"], wait["verdict"], own_names(wait)[-1]) for wait in locked} == {
        ("lock", "stalled", "look_up")}
    line = line_of("service.py", "    time.sleep(seconds)")
    assert f"holds {locked[0]['object']}, and sleeps, in refresh_cache (service.py:{line})" in (
        cause["summary"])


@pytest.mark.matrix
@pytest.mark.guest
@pytest.mark.parametrize("kind", ["Lock", "RLock"])
def test_the_holder_of_a_lock_that_was_taken_before_perftop_started(perftop, service, kind):
    def has_holders(interval):
        return sum(bool(wait["holder"]) for wait in open_waits(interval, HANDLER)) == 2

    interval = perftop.watch("-p", service("held", kind).pid).until(has_holders)
    holder = one([{**thread, **open_wait(thread)} for thread in named(interval, HANDLER)],
                 reason="sleep", verdict="stalled", detail="under-lock")
    assert {wait["holder"] for wait in open_waits(interval, HANDLER, reason="lock")} == {
        holder["tid"]}


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["Lock", "RLock"])
def test_two_locks_deadlock(inquiry, service, kind):
    locks = assert_deadlock(inquiry, service("deadlock", kind).pid, "transfer")
    assert len(set(locks)) == 2


def test_a_deadlock_in_a_container(inquiry, service):
    child = service("deadlock", "Lock", under=("unshare", "--pid", "--mount-proc", "--kill-child"))
    inner = int(open(f"/proc/{child.pid}/task/{child.pid}/children").read())
    assert_deadlock(inquiry, inner, "transfer")


def test_a_condition_is_no_lock_and_its_waiter_no_holder(perftop, service):
    watch = perftop.watch("-p", service("released").pid)
    interval = watch.until(lambda i: open_waits(i, "victim", reason="lock"))
    assert open_waits(interval, "subscriber", reason="condition", verdict="unsure")
    assert [wait["holder"] for wait in open_waits(watch.fresh(), "victim")] == [None]


def test_a_notified_thread_waits_for_its_notifier_and_not_for_itself(perftop, service):
    watch = perftop.watch("-p", service("notified").pid)
    watch.until(lambda i: open_waits(i, "subscriber", reason="lock"))
    interval = watch.fresh()
    assert not interval["deadlocks"]
    assert [wait["holder"] for wait in open_waits(interval, "subscriber")] == [
        thread["tid"] for thread in named(interval, "publisher")]


def test_the_owner_of_a_lock_after_a_fork(perftop, service):
    pid = service("fork").ready["child"]
    perftop.watch("-p", pid).until(lambda i: open_waits(i, "victim", holder=pid))


def test_threads_that_take_turns_at_the_gil(inquiry, service):
    cause = inquiry.causes("-p", service("gil").pid)[0]
    assert re.search(r"holds the Python GIL, and is running, in \S*(render_report|<genexpr>)",
                     cause["summary"])


def test_native_code_that_sleeps_with_the_gil(perftop, inquiry, service):
    child = service("hog")
    perftop.watch("-p", child.pid).until(lambda i: open_waits(i, "uploader", verdict="stalled"))
    cause = inquiry.causes("-p", child.pid)[0]
    assert cause["root"]["tid"] == named(inquiry.total, "uploader")[0]["tid"]
    assert "holds the Python GIL, and sleeps, in compress_upload" in cause["summary"]


@pytest.mark.guest
def test_a_blocked_asyncio_loop(perftop, service):
    watch = perftop.watch("-p", service("asyncio").pid)
    waits = [wait for interval in watch.span(1_000_000_000) for thread in named(interval, "loop")
             for wait in taken(stacks(thread, "blocked"))]
    stalls = [wait for wait in waits if wait["verdict"] == "stalled" and wait["reason"] != "lock"]

    assert ns(stalls) > 0.8 * ns(waits) > 0
    assert {(wait["reason"], wait["detail"], "handle_request" in wait["user"])
            for wait in stalls} == {("sleep", "event-loop", True)}


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["sqlalchemy", "queue"])
def test_two_connections_for_twelve_threads(perftop, service, kind):
    assert_exhausted_pool(perftop, service("pool", kind).pid, "borrow_and_query", kind != "queue")


def test_code_in_a_heap_at_a_low_address_keeps_its_file(perftop, service):
    """Debian's interpreter is not a PIE, so without ASLR its heap begins below 16 MB."""
    low = service("pool", "sqlalchemy", under=["setarch", "-R"])
    assert_exhausted_pool(perftop, low.pid, "borrow_and_query", True)


def test_an_idle_service_has_no_stall(perftop, service):
    def at_rest(interval):
        return (len(open_waits(interval, "pool_", verdict="idle")) == 4 and
                open_waits(interval, "reader", reason="condition") and open_waits(interval, "loop"))

    watch = perftop.watch("-p", service("idle").pid)
    watch.until(at_rest)
    assert watch.fresh()["processes"][0]["stalled_ns"] == 0


def test_short_waits_are_under_the_right_function(perftop, service):
    share = share_under_right_function(perftop, service("naps"), lambda name: name)
    print(f"short waits: {share:.1%}")
    assert share >= 0.95


@pytest.mark.guest
def test_samples(perftop, service):
    total = perftop.total("-p", service("burn").pid, "-F", margin(499, 99),
                          "--duration", margin(1, 8), "--lines")
    samples = [stack for thread in threads(total) for stack in taken(stacks(thread, "run"))]
    inside = [stack for stack in samples
              if in_order(own_names(stack), "_bootstrap", "run", "loop", "render_report")]

    assert ns(inside) > 0.95 * ns(samples) > 0
    assert {frame["line"] for stack in inside for frame in source_frames(stack)
            if frame["name"] == "render_report"} <= {line_of("service.py", "sum(i * i"),
                                                     line_of("service.py", "def render_report")}


@pytest.mark.guest
@pytest.mark.parametrize("depth", [3, 100])
def test_frames_are_in_call_order_among_the_native_ones(perftop, service, depth):
    watch = perftop.watch("-p", service("deep", depth).pid, "--lines")
    [wait] = open_waits(watch.until(lambda i: open_waits(i, "deep", reason="sleep")), "deep")

    assert own_names(wait) == ["_bootstrap", "_bootstrap_inner", "run"] + ["__call__"] * (depth + 1)
    assert source_frames(wait)[-1]["file"] == str(SUBJECTS / "service.py")
    assert source_frames(wait)[-1]["line"] == line_of("service.py", "if depth else")
    # Each call of an instance passes through the interpreter's own code.
    kinds = "".join(frame["language"][0] for frame in wait["frames"][:len(wait["user"])])
    assert re.search(r"(pn+){4}$", kinds)


def test_a_function_is_never_named_after_an_earlier_one_at_its_address(perftop, service):
    intervals = perftop.watch("-p", service("churn").pid, "--lines", delay=0.2).span(2_000_000_000)
    seen = 0
    for interval in intervals:
        for wait in stacks(named(interval, HANDLER)[0], "blocked"):
            step = (source_frames(wait) or [{"name": ""}])[-1]
            if step["name"].startswith("step_") and not wait["estimated"]:
                seen += 1
                assert step["file"] in (step["name"], None)
                assert wait["ns"] < int(step["name"][5:]) * 1_000_000 + 5_000_000
    assert seen


def test_names_stay_text(perftop, terminal, service):
    child = service("names")
    watch = perftop.watch("-p", child.pid, "--lines")
    interval = watch.until(lambda i: open_waits(i, "na\x1b", reason="sleep"))
    [thread] = named(interval, "na\x1b")
    frame = source_frames(open_wait(thread))[-1]

    assert thread["name"] == 'na\x1b[2Jme "\U0001f600'
    assert (frame["name"], frame["file"]) == ("größe_測定", '/srv/\x1b[31m"é\U0001f600.py')
    watch.stop()
    assert "\x1b" not in perftop.run("report", watch.snapshot, "-H", "--total").stdout


def test_a_script_that_perftop_starts(perftop, python):
    script = "import time\ndef settle():\n  time.sleep(0.02)\nfor _ in range(25): settle()"
    waits = stacks(threads(perftop.total("--", python, "-Ic", script))[0], "blocked")
    assert ns(wait for wait in waits if "settle" in wait["user"]) > 0.8 * 25 * 20_000_000


def test_gunicorn_and_flask_agree_with_faulthandler(perftop, spawn, python, directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
    dump = directory / "dump"
    master = spawn([python, "-B", "-m", "gunicorn", "--threads", 8, "-b", "%s:%d" % address,
                    "--chdir", directory, "--pythonpath", SUBJECTS, "storefront:app"],
                   env={"DUMP": str(dump)})
    wait_until(dump.exists, lambda: f"a worker: {master.stderr}")
    clients = [socket.create_connection(address) for _ in range(6)]
    for client, page in zip(clients, ["reserve", "price", "report"] * 2):
        client.sendall(f"GET /{page} HTTP/1.0\r\n\r\n".encode())
    worker = descendants(master.pid, open(f"/proc/{master.pid}/comm").read().strip())[1]

    def hanging(interval):
        waits = [wait for wait in map(open_wait, threads(interval)) if wait]
        return len(waits) == len(threads(interval)) and Counter(
            wait["reason"] for wait in waits if "wsgi_app" in own_names(wait)) == {
                "sleep": 1, "lock": 1, "socket": 2, "condition": 2}

    interval = perftop.watch("-p", worker, "--lines").until(hanging)
    ours = Counter((depth, frame["file"], frame["line"], frame["name"].split(".")[-1])
                   for thread in threads(interval)
                   for depth, frame in enumerate(source_frames(open_wait(thread))))
    os.kill(worker, signal.SIGRTMIN)
    wait_until(lambda: "Current thread" in dump.read_text() and "<module>" in dump.read_text(),
               "the dump")
    theirs = Counter((depth, file, int(line), name) for block in dump.read_text().split("\n\n")
                     for depth, (file, line, name) in enumerate(
                         reversed(re.findall(r'File "(.*)", line (\d+) in (.*)', block))))

    print(f"faulthandler: {(ours & theirs).total()} of {theirs.total()} frames")
    assert not ours - theirs
    assert (ours & theirs).total() >= 0.98 * theirs.total() > 50


def test_an_unknown_version_gets_native_frames_and_a_note(perftop, spawn, directory):
    future = directory / "python3.99"
    shutil.copy("/usr/bin/python3", future)
    address = int(re.search(r"(\w+) R Py_Version", tool("nm", "-D", future))[1], 16)
    offset = next(int(offset, 16) + address - int(start, 16) for offset, start, size in re.findall(
        r"LOAD +(\S+) (\S+) \S+ (\S+)", tool("readelf", "-lW", future))
        if 0 <= address - int(start, 16) < int(size, 16))
    with future.open("r+b") as file:
        file.seek(offset + 2)
        file.write(bytes([99]))
    child = started(spawn, future, SUBJECTS / "service.py", "deep", 1, env={"PYTHONHOME": "/usr"})
    interval = perftop.watch("-p", child.pid, "--lines").until(
        lambda i: any("has only native frames" in note for note in i["notes"]))

    waits = [open_wait(thread) for thread in threads(interval)]
    assert any("_PyEval_EvalFrameDefault" in wait["user"] for wait in waits)
    assert not any(map(source_frames, waits))
    assert find_process(interval, pid=child.pid)["goroutines"] is None


def test_the_screen_folds_the_interpreter(terminal, spawn):
    child = started(spawn, "/usr/bin/python3", SUBJECTS / "service.py", "held", "Lock")
    terminal.start("-d", 0.2, "-p", child.pid, columns=160)
    terminal.wait_for(r"lock Lock@0x\w+, holder in refresh_cache", "> look_up",
                      without="_PyEval")
    terminal.press("Enter")
    terminal.wait_for(f"{HANDLER}2")
    terminal.press("Enter")
    terminal.wait_for("WAIT, and its stack")
    terminal.press("Enter")
    terminal.wait_for(r"user  look_up \(.*service.py:\d+\)", "u unfolds", without="_PyEval")
    terminal.press("U")
    terminal.wait_for("user  _PyEval_EvalFrameDefault")
