# SPDX-License-Identifier: GPL-2.0-or-later
"""HotSpot's frames, names and locks, with no agent and no attach."""

import re
import shutil
import socket
from collections import Counter
from pathlib import Path

import pytest

from harness.frames import tool
from harness.results import in_order, ns, stacks, taken, threads
from harness.runtimes import (
    HANDLER, assert_deadlock, assert_exhausted_pool, line_of, named, open_wait, open_waits,
    share_under_right_function, source_frames, started)

SERVICE = "com.shop.Service"
CLASSES = {"monitor": rf"{SERVICE}\$Ledger", "reentrant": "ReentrantLock"}
# The flags that get each kind of frame, and for how many calls to warm up.
TIERS = {
    "interpreted": (["-Xint"], 0),
    "compiled": (["-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-Inline"], 10_000),
    "inlined": (["-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet",
                 f"-XX:CompileCommand=inline,{SERVICE}::holding"], 10_000),
    # This compiler leaves out contention, which the warm-up lacks, but for a monitor's.
    "optimized": (["-Xbatch", "-XX:-TieredCompilation"], 40_000),
}


@pytest.fixture
def service(spawn, java, class_path):
    return lambda *plot, flags=(), under=(): started(
        spawn, *under, java, "-XX:-UsePerfData", *flags, "-cp", class_path, SERVICE, *plot)


@pytest.mark.matrix
@pytest.mark.parametrize("kind, tier", [(kind, tier) for kind in CLASSES for tier in TIERS
                                        if (kind, tier) != ("reentrant", "optimized")])
def test_a_lock_that_is_held_across_a_slow_call(inquiry, service, kind, tier):
    flags, calls = TIERS[tier]
    cause = inquiry.causes("-p", service("lock", kind, calls, flags=flags).pid, "--lines")[0]
    waits = [wait for thread in named(inquiry.total, HANDLER) for wait in stacks(thread, "blocked")]
    locked = [wait for wait in waits if re.match(f"{CLASSES[kind]}@0x", wait["object"] or "")]

    assert ns(locked) > 0.7 * ns(waits)
    for wait in locked:
        assert (wait["reason"], wait["verdict"], wait["cut"]) == ("lock", "stalled", False)
        assert in_order(wait["user"], "start_thread", "java.lang.Thread.run", f"{SERVICE}.lookUp",
                        f"{SERVICE}.holding")
    longest = source_frames(max(locked, key=lambda wait: wait["ns"]))
    assert any(frame["inlined"] for frame in longest) == (tier in ("inlined", "optimized"))
    assert {frame["file"] for frame in longest if frame["name"].startswith(f"{SERVICE}.")} == {
        "Service.java"}
    line = line_of("Service.java", "Thread.sleep(millis)")
    assert re.search(rf"holds .*{CLASSES[kind]}@0x\w+, and sleeps, in Service.refreshCache "
                     rf"\(Service.java:{line}\)", cause["summary"])


@pytest.mark.matrix
@pytest.mark.parametrize("first, second", [("monitor", "monitor"), ("reentrant", "reentrant"),
                                           ("monitor", "reentrant")])
def test_a_deadlock(inquiry, service, first, second):
    locks = assert_deadlock(inquiry, service("deadlock", first, second).pid, f"{SERVICE}.transfer")
    assert sum(lock.startswith("ReentrantLock@") for lock in locks) == [first, second].count(
        "reentrant")


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [["-XX:-UseCompressedOops", "-XX:+UseParallelGC"],
                                   ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseSerialGC",
                                    "-XX:+UseCompactObjectHeaders", "-Xmx8g"]],
                         ids=["wide", "compact"])
def test_a_deadlock_in_a_container_with_another_heap(inquiry, service, flags):
    child = service("deadlock", "monitor", "reentrant", flags=flags,
                    under=("unshare", "--pid", "--mount-proc", "--kill-child"))
    inner = int(Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text())
    assert_deadlock(inquiry, inner, f"{SERVICE}.transfer")


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["commons", "queue"])
def test_two_connections_for_twelve_threads(perftop, service, kind):
    assert_exhausted_pool(perftop, service("pool", kind).pid, f"{SERVICE}.borrowAndQuery",
                          kind != "queue")


def test_http_client_with_a_silent_backend(perftop, service):
    perftop.watch("-p", service("http").pid).until(
        lambda i: open_waits(i, "client", verdict="stalled", detail="reply"))


def test_idle_pools(perftop, service):
    def at_rest(interval):
        return all(len(open_waits(interval, name, verdict="idle")) == count for name, count in
                   {"pool-": 5, "timer": 1, "ForkJoinPool": 1, "Finalizer": 1}.items())

    perftop.watch("-p", service("idle").pid).until(at_rest)


def test_a_threads_name_is_whole(perftop, service):
    perftop.watch("-p", service("names").pid).until(
        lambda i: open_waits(i, 'na\x1b[2Jme "\U0001f600', reason="sleep"))


def test_short_waits_are_under_the_right_function_while_it_compiles_and_collects(perftop, service):
    child = service("naps", flags=["-XX:CompileThresholdScaling=0.1"])
    share = share_under_right_function(perftop, child, lambda name: f"{SERVICE}.{name}")
    print(f"short waits: {share:.1%}")
    assert share >= 0.95


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["-Xint"]], ids=["compiled", "interpreted"])
def test_samples(perftop, service, flags):
    watch = perftop.watch("-p", service("burn", flags=flags).pid, "-F", 499, delay=0.25)
    busiest = [max(threads(interval), key=lambda thread: thread["run_ns"])
               for interval in watch.span(1_500_000_000)[2:]]
    samples = [stack for thread in busiest for stack in taken(stacks(thread, "run"))]
    inside = [stack for stack in samples
              if in_order(stack["user"], "java.lang.Thread.run", f"{SERVICE}.renderReport")]
    print(f"samples: {ns(inside) / ns(samples):.1%}")
    assert ns(inside) > 0.9 * ns(samples)


def frames_of_jstack(dump):
    """By thread and depth. A line is None in a native or generated method."""
    frames = Counter()
    for name, body in re.findall(r'^"(.*?)" .*\n((?:[ \t].*\n)+)', dump, re.M):
        for depth, (method, line) in enumerate(reversed(
                re.findall(r"\tat (.*?)\(.*?(?::(\d+))?\)$", body, re.M))):
            frames[name, depth, re.sub(r"/0x\w+", "", method), int(line) if line else None] += 1
    return frames


def test_tomcat_agrees_with_jstack(perftop, spawn, java, class_path, directory):
    tomcat = started(spawn, java, "-cp", class_path, "Storefront", cwd=directory)
    clients = [socket.create_connection(("127.0.0.1", tomcat.ready["port"])) for _ in range(6)]
    for client, page in zip(clients, ["reserve", "count", "price"] * 2):
        client.sendall(f"GET /{page} HTTP/1.0\r\n\r\n".encode())

    def hanging(interval):
        waits = [wait for wait in open_waits(interval, "http-nio") if "Storefront.doGet" in
                 wait["user"]]
        return (Counter(wait["reason"] for wait in waits) ==
                {"sleep": 1, "lock": 2, "socket": 2, "condition": 1} and
                all(map(open_wait, named(interval, ""))))

    def ask_jstack():
        return frames_of_jstack(tool(str(Path(shutil.which(java)).resolve().with_name("jstack")),
                                     tomcat.pid, package="default-jdk-headless"))

    # Tomcat's timers come, go and change places, so jstack must say the same before and after.
    watch = perftop.watch("-p", tomcat.pid, "--lines", delay=0.3)
    theirs = ask_jstack()
    for _ in range(10):
        before, interval, theirs = theirs, watch.until(hanging), ask_jstack()
        if before == theirs:
            break
    ours = Counter((thread["name"], depth, frame["name"], frame["line"])
                   for thread in named(interval, "")
                   for depth, frame in enumerate(source_frames(open_wait(thread))))

    print(f"jstack: {(ours & theirs).total()} of {theirs.total()} frames")
    assert not ours - theirs
    assert (ours & theirs).total() >= 0.98 * theirs.total() > 200
    assert len(open_waits(interval, "http-nio", verdict="idle")) >= 4
