# SPDX-License-Identifier: GPL-2.0-or-later
"""Names come from the very file that was mapped, wherever it is and whatever has become of it."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.frames import (CHAIN_MAIN, below, chain_library, chain_program, gcc, glance,
                            in_private_mounts, longest_wait, start_sleeping, tids_of, tool,
                            wait_until_asleep)
from harness.machine import workload_path
from harness.results import find_thread, stacks, user_frames

BUILD_ID = "ab" + "cd" * 19


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Twins have the same code at the same addresses, but f is called `impostor` in one."""
    directory = tmp_path_factory.mktemp("twins")
    for name, flags in (("own", [f"-Wl,--build-id=0x{BUILD_ID}"]), ("twin", ["-Df=impostor"])):
        chain_program(directory / name, *flags)
        chain_library(directory / f"{name}.so", "-Wl,-soname,libchain.so", *flags)
        tool("objcopy", "--only-keep-debug", directory / f"{name}.so", directory / f"{name}.debug")
    gcc(directory / "user", CHAIN_MAIN, directory / "own.so")
    return directory


@pytest.fixture
def library(built, directory):
    return Path(shutil.copy(built / "own.so", directory / "libchain.so"))


@pytest.fixture
def start_user(spawn, built, directory):
    """Starts a program that uses `library`."""
    return lambda under=(): spawn([*under, built / "user"], env={"LD_LIBRARY_PATH": str(directory)})


def inner_frame(total, pid):
    return below(longest_wait(total, pid), "main", 3)[2]


def assert_is_offset_in_f(frame, built):
    start, size = re.search(r"^(\w+) (\w+) t f$", tool("nm", "-S", built / "own.so"), re.M).groups()
    module, _, offset = frame.partition("+")
    assert module == "libchain.so" and 0 <= int(offset, 16) - int(start, 16) < int(size, 16)


@pytest.mark.parametrize("when", ["before", "during"])
def test_program_in_another_mount_namespace(perftop, spawn, built, directory, cgroup, when):
    inside = directory / "inside"
    inside.mkdir()
    program = shutil.copy(built / "twin", inside / "program")
    watch = perftop.watch("-G", cgroup.directory) if when == "during" else None
    script = f"mount -t tmpfs none {inside}; cp {built}/own {program}"
    child = start_sleeping(spawn(in_private_mounts(script, program), cgroup=cgroup))
    if watch:
        watch.fresh()
    assert inner_frame(watch.stop() if watch else glance(perftop, child.pid), child.pid) == "f"


@pytest.mark.matrix
@pytest.mark.parametrize("place, build", [
    ("build-id", "own"), ("build-id", "twin"), ("debuglink", "own"), ("debuglink", "twin"),
    ("debugdata", "own"), ("nowhere", "twin")])
def test_stripped_library(perftop, start_user, built, library, directory, place, build):
    debug = shutil.copy(built / f"{build}.debug", directory / "chain.debug")
    tool("xz", "--keep", debug, package="xz-utils")
    additions = {"debuglink": [f"--add-gnu-debuglink={debug}"],
                 "debugdata": [f"--add-section=.gnu_debugdata={debug}.xz"]}
    tool("objcopy", "--strip-all", *additions.get(place, []), library)
    under = ()
    if place == "build-id":
        under = in_private_mounts(
            "mount -t tmpfs none /usr/lib/debug; "
            f"install -D {debug} /usr/lib/debug/.build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}.debug")
    child = start_sleeping(start_user(under))

    frame = inner_frame(glance(perftop, child.pid), child.pid)
    if build == "own":
        assert frame == "f"
    else:
        assert_is_offset_in_f(frame, built)


@pytest.mark.matrix
@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_file_that_is_gone_keeps_its_names(perftop, start_user, built, library, fate, when):
    child = start_user()
    wait_until_asleep(child.pid)
    watch = perftop.watch("-p", child.pid) if when == "during" else None
    library.unlink()
    if fate == "replaced":
        shutil.copy(built / "twin.so", library)
    start_sleeping(child)
    if watch:
        watch.fresh()
    total = watch.stop() if watch else glance(perftop, child.pid)
    assert stacks(find_thread(total, tid=child.pid), through="f")
    assert not stacks(find_thread(total, tid=child.pid), through="impostor")


def test_file_that_is_touched_keeps_its_names(perftop, start_user, library):
    child = start_user()
    wait_until_asleep(child.pid)
    watch = perftop.watch("-p", child.pid)
    watch.until(lambda interval: stacks(find_thread(interval, tid=child.pid), through="main"))
    library.touch()
    start_sleeping(child)
    watch.fresh()
    assert stacks(find_thread(watch.stop(), tid=child.pid), through="f")


def test_program_that_is_rewritten_between_runs(perftop, spawn, built, directory, cgroup):
    watch = perftop.watch("-G", cgroup.directory, delay=0.05)
    pids = []
    for build in ("own", "twin", "own"):
        child = spawn([shutil.copy(built / build, directory / "program"), 100], cgroup=cgroup)
        child.wait()
        watch.fresh()
        pids.append(child.pid)
    total = watch.stop()
    assert [inner_frame(total, pid) for pid in pids] == ["f", "impostor", "f"]


def test_late_reader_takes_no_names_from_a_rewritten_program(perftop, spawn, built, directory,
                                                             cgroup):
    program = shutil.copy(built / "own", directory / "program")
    watch = perftop.watch("-G", cgroup.directory)
    watch.child.signal(signal.SIGSTOP)
    child = spawn([program, 30], cgroup=cgroup)
    child.wait()
    shutil.copy(built / "twin", program)
    watch.child.signal(signal.SIGCONT)
    stack = longest_wait(watch.stop(), child.pid)
    assert stack["cut"] and re.fullmatch(r"program\+0x\w+", stack["user"][0]), stack
    assert user_frames(stack)[1:] == ["nanosleep", "clock_nanosleep"]


def test_libraries_that_take_turns_at_one_address(perftop, workload, built):
    child = workload("framer", "load", *[built / "own.so", built / "twin.so"] * 2, built / "own.so")
    watch = perftop.watch("-p", child.pid)
    child.send()
    assert len({child.read()["address"] for _ in range(5)}) == 1
    thread = find_thread(watch.stop(), tid=child.pid)
    for name, calls in (("f", 3), ("impostor", 2)):
        (stack,) = stacks(thread, "blocked", through=name)
        assert below(stack, "main", 4) == ["main", "load_libraries", "g", name]
        assert stack["ns"] + thread["queued_ns"] + thread["run_ns"] >= calls * 30_000_000


def test_truncated_library_costs_only_its_own_names(perftop, start_user, built, library):
    # The loader needs nothing from here on.
    table = re.search(r"\.symtab +SYMTAB +\w+ (\w+)", tool("readelf", "-SW", library))[1]
    os.truncate(library, int(table, 16) + 100)
    child = start_sleeping(start_user())
    frames = below(longest_wait(glance(perftop, child.pid), child.pid), "main", 9)
    assert_is_offset_in_f(frames[2], built)
    assert frames[3:] == ["nanosleep", "clock_nanosleep"]


class Jit:
    """A runtime in a container: it has a /tmp of its own, and takes itself for pid 1."""

    def __init__(self, spawn, directory):
        program = shutil.copy(workload_path("framer"), directory)
        self._child = spawn(in_private_mounts("mount -t tmpfs none /tmp", program, "jit",
                                              unshare=["--pid", "--fork"]))
        self._function = self._child.read()
        self.pid = int(tool("pgrep", "-P", self._child.pid, package="procps"))
        self.map = Path(f"/proc/{self.pid}/root/tmp/perf-1.map")
        (self._worker,) = set(tids_of(self.pid)) - {self.pid}

    def line(self, name):
        """For the function that it will call next."""
        return f"{self._function['start']:x} {self._function['size']:x} {name}\n"

    def call(self, watch):
        """Returns the name that perftop gives that function."""
        self._child.ask()
        interval = watch.until(lambda i: stacks(find_thread(i, tid=self._worker), "blocked",
                                                through="wait_here"))
        self._function = self._child.ask()
        _, name, callee = below(longest_wait(interval, self._worker), "generate_code", 3)
        assert callee == "wait_here"
        return name


@pytest.fixture
def jit(perftop, spawn, directory):
    return Jit(spawn, directory)


def test_perf_map_that_grows_and_is_written_anew(perftop, jit):
    watch = perftop.watch("-p", jit.pid, delay=0.05)
    for name in ("JS:*first app.js:1", "second"):
        with jit.map.open("a") as file:
            file.write(jit.line(name))
        assert jit.call(watch) == name
    # As a JVM does when it is asked for its map: the new one is longer, and in another order.
    jit.map.write_text(jit.line("rewritten") + "10 10 filling\n" * 20)
    assert jit.call(watch) == "rewritten"
    jit.map.unlink()
    jit.map.write_text(jit.line("replaced"))
    assert jit.call(watch) == "replaced"


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["fifo", "symlink", "hard link"])
def test_perf_map_that_is_no_plain_file_is_ignored(perftop, jit, kind):
    secret = jit.map.with_name("secret")
    secret.write_text(jit.line("secret"))
    {"fifo": lambda: os.mkfifo(jit.map), "symlink": lambda: jit.map.symlink_to(secret.name),
     "hard link": lambda: os.link(secret, jit.map)}[kind]()
    assert re.fullmatch(r"\[anon\]\+0x\w+", jit.call(perftop.watch("-p", jit.pid, delay=0.05)))
