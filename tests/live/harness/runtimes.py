# SPDX-License-Identifier: GPL-2.0-or-later
"""The language runtimes to test on: Debian's, and those that scripts/install-runtimes has put into
the folder PERFTOP_RUNTIMES."""

import os
from pathlib import Path

import pytest

from .frames import tool
from .machine import CHECKOUT, require_program
from .results import stacks, taken, threads

SUBJECTS = CHECKOUT / "tests/live/subjects"
POOL_JAR = Path("/usr/share/java/commons-pool2.jar")
TOMCAT = Path("/usr/share/tomcat10")
HANDLER = "request-handler-number-"


def versions(family, program, debians):
    """A fixture that gives the path of each version in turn."""
    folder = os.environ.get("PERFTOP_RUNTIMES")
    others = sorted(Path(folder).glob(f"{family}-*/bin/{program}")) if folder else []

    @pytest.fixture(scope="session", params=[None, *others],
                    ids=["debian", *(path.parts[-3] for path in others)])
    def each(request):
        return request.param or require_program(*debians)

    return each


python = versions("python", "python", ("/usr/bin/python3", "python3"))
java = versions("openjdk", "java", ("java", "default-jdk-headless"))
go = versions("go", "go", ("go", "golang-go"))
node = versions("nodejs", "node", ("node", "nodejs"))


@pytest.fixture(scope="session")
def class_path(tmp_path_factory):
    """With the Java subjects, compiled for the oldest version."""
    for needed, package in (POOL_JAR, "libcommons-pool2-java"), (TOMCAT, "tomcat10-common"):
        if not needed.exists():
            pytest.skip(f"{needed} is missing: apt-get install {package}")
    classes = tmp_path_factory.mktemp("classes")
    path = f"{classes}:{POOL_JAR}:{TOMCAT}/lib/*:{TOMCAT}/bin/tomcat-juli.jar"
    tool("javac", "--release", 11, "-nowarn", "-d", classes, "-cp", path, SUBJECTS / "Service.java",
         SUBJECTS / "Storefront.java", package="default-jdk-headless")
    return path


def started(spawn, *argv, **options):
    child = spawn(argv, **options)
    child.ready = child.read()
    return child


def named(interval, prefix):
    return [thread for thread in threads(interval) if (thread["name"] or "").startswith(prefix)]


def open_wait(thread):
    return next((wait for wait in taken(stacks(thread, "blocked")) if wait["open"]), None)


def open_waits(interval, prefix, **wanted):
    """Those with these values, of the threads whose whole name begins so."""
    waits = filter(None, map(open_wait, named(interval, prefix)))
    return [wait for wait in waits if wanted.items() <= wait.items()]


def source_frames(stack):
    """Needs --lines."""
    return [frame for frame in stack["frames"]
            if frame["language"] in ("python", "java", "javascript")]


def line_of(subject, text):
    lines = (SUBJECTS / subject).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def share_under_right_function(perftop, child, frame_of):
    """For the plot "naps": how much of the time that it measured perftop has where it belongs."""
    watch = perftop.watch("-p", child.pid, delay=0.5)
    watch.next()
    before = child.ask()
    intervals = watch.span(3_000_000_000)
    own = {name: ns - before[name] for name, ns in child.ask().items()}
    waits = [wait for interval in intervals for thread in named(interval, HANDLER)
             for wait in stacks(thread, "blocked")]
    all_ns = sum(wait["ns"] for wait in waits)
    assert all_ns == pytest.approx(sum(own.values()), rel=0.25)
    return sum(min(ns / sum(own.values()),
                   sum(wait["ns"] for wait in waits if frame_of(name) in wait["user"]) / all_ns)
               for name, ns in own.items())


def assert_deadlock(inquiry, pid, function):
    """Between "debit" and "credit". Returns the locks."""
    cause = inquiry.causes("-p", pid)[0]
    pair = named(inquiry.total, "debit") + named(inquiry.total, "credit")
    [deadlock] = inquiry.total["deadlocks"]
    assert cause["summary"].startswith("DEADLOCK")
    assert set(deadlock["tids"]) == {thread["tid"] for thread in pair} and len(pair) == 2
    for thread, other in pair, pair[::-1]:
        wait = open_wait(thread)
        assert (wait["reason"], wait["verdict"]) == ("lock", "stalled")
        assert function in wait["user"] and wait["holder"] == other["tid"]
    return deadlock["locks"]


def assert_exhausted_pool(perftop, pid, borrower, is_well_known):
    def settled(interval):
        return (len(open_waits(interval, HANDLER, detail="reply")) == 2 and
                len(open_waits(interval, HANDLER, reason="condition")) == 10)

    interval = perftop.watch("-p", pid).until(settled)
    assert all(borrower in wait["user"] for wait in open_waits(interval, HANDLER))
    assert {(wait["verdict"], wait["detail"])
            for wait in open_waits(interval, HANDLER, reason="condition")} == {
        ("stalled", "exhausted-pool") if is_well_known else ("unsure", None)}
