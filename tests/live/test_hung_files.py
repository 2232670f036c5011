# SPDX-License-Identifier: GPL-2.0-or-later
"""What a target can block costs only its own names, and only while it is blocked."""

import contextlib
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from harness.frames import (below, chain_program, glance, in_private_mounts, longest_wait,
                            start_sleeping, tids_of, tool)
from harness.machine import task_state, workload_path
from harness.perftop import finish
from harness.results import find_thread, main_wait, stacks, taken
from harness.waiting import wait_for_state, wait_until

CHAIN = ["main", "g", "f"]


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return chain_program(tmp_path_factory.mktemp("chain") / "chain")


def helpers_of(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()]


def has_ended(pid):
    """Whoever adopts an orphan may leave it a zombie."""
    try:
        return tids_of(pid) == [pid] and task_state(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def pids_of(*children):
    return ",".join(str(child.pid) for child in children)


def await_chain(watch, child):
    interval = watch.until(lambda i: stacks(find_thread(i, tid=child.pid), through="g"))
    assert below(main_wait(find_thread(interval, tid=child.pid), through="g"), "main", 3) == CHAIN
    return interval


def await_stack(watch, child):
    return watch.until(lambda i: taken(stacks(find_thread(i, tid=child.pid), "blocked")))


def test_run_ends_on_time_and_leaves_nothing(perftop, spawn, mount, chain):
    # Neither many files nor many processes on the mount may use up the helper.
    stuck = [mount.start(chain, f"stuck{i}") for i in range(70)]
    healthy = start_sleeping(spawn([chain]))
    with mount.hung():
        child = perftop.start("--format", "json", "-d", 0.5, "-n", 2,
                              "-p", pids_of(*stuck, healthy))
        child.read()
        began = time.monotonic()
        (helper,) = helpers_of(child.pid)
        run = finish(child)
        assert time.monotonic() - began < 2.5
        assert below(longest_wait(run.total, healthy.pid), "main", 3) == CHAIN
        assert mount.is_named_in(run.total)
        for process in stuck:
            stack = longest_wait(run.total, process.pid)
            assert stack["cut"] and re.fullmatch(r"stuck\d+\+0x\w+", stack["user"][0]), stack
        assert not has_ended(helper)
    wait_until(lambda: has_ended(helper), "the helper to end")


@pytest.mark.matrix
@pytest.mark.parametrize("begins", ["before", "during"])
def test_names_come_back(perftop, spawn, mount, chain, begins):
    stuck, healthy = mount.start(chain), spawn([chain])
    with contextlib.ExitStack() as hang:
        if begins == "before":
            hang.enter_context(mount.hung())
        watch = perftop.watch("-p", pids_of(stuck, healthy))
        if begins == "during":
            watch.until(lambda i: stacks(find_thread(i, tid=stuck.pid), through="main"))
            hang.enter_context(mount.hung())
        stuck.ask()
        interval = watch.until(lambda i: stacks(find_thread(i, tid=stuck.pid), through="nanosleep"))
        assert longest_wait(interval, stuck.pid)["cut"]
        start_sleeping(healthy)
        assert mount.is_named_in(await_chain(watch, healthy))
    watch.until(lambda interval: not mount.is_named_in(interval))
    await_chain(watch, stuck)


@pytest.mark.matrix
@pytest.mark.parametrize("layers", ["disk", "tmpfs"])
def test_files_of_an_overlay_are_told_apart(perftop, spawn, chain, directory, layers):
    """Those from tmpfs stay in the helper, as a server's do. Both programs have one path."""
    twin = chain_program(directory / "twin", "-Df=impostor")
    children = []
    for program in (chain, twin):
        source = f"--bind {tempfile.mkdtemp(dir=directory)}" if layers == "disk" else "-t tmpfs a"
        script = (f"mount {source} /mnt; cd /mnt; mkdir a b top; cp {program} a/program; "
                  "mount -t overlay none -o lowerdir=a:b top")
        children.append(start_sleeping(spawn(in_private_mounts(script, "/mnt/top/program"))))
    total = glance(perftop, *(child.pid for child in children))
    names = [below(longest_wait(total, child.pid), "g", 2)[1] for child in children]
    assert names == ["f", "impostor"]


def test_overlay_whose_layer_hangs(perftop, spawn, mount, chain, directory):
    shutil.copy(chain, mount.files / "stuck")
    for name in ("empty", "top"):
        (directory / name).mkdir()
    script = f"mount -t overlay none -o lowerdir={mount.point}:{directory}/empty {directory}/top"
    stuck = mount.spawn(*in_private_mounts(script, directory / "top/stuck"))
    healthy = spawn([chain])
    stuck.read()
    watch = perftop.watch("-p", pids_of(stuck, healthy))
    watch.until(lambda i: stacks(find_thread(i, tid=stuck.pid), through="main"))
    with mount.hung():
        stuck.ask()
        watch.until(lambda i: stacks(find_thread(i, tid=stuck.pid), through="nanosleep"))
        start_sleeping(healthy)
        assert any("no answer from" in note for note in await_chain(watch, healthy)["notes"])
        watch.stop()


def test_closing_a_file_does_not_hold_up_the_exit(perftop, mount, chain):
    stuck = mount.start(chain)
    stuck.ask()
    watch = perftop.watch("-p", stuck.pid)
    await_chain(watch, stuck)
    with mount.hung():
        began = time.monotonic()
        watch.child.signal(signal.SIGINT)
        finish(watch.child)
        assert time.monotonic() - began < 2.5


def test_debug_file_on_a_hung_mount(perftop, spawn, mount, chain, directory):
    program = shutil.copy(chain, directory / "stripped")
    tool("objcopy", "--only-keep-debug", program, mount.files / "chain.debug")
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={mount.files}/chain.debug", program)
    (directory / ".debug").symlink_to(mount.point)
    stripped, healthy = start_sleeping(mount.spawn(program)), spawn([chain])
    with mount.hung():
        watch = perftop.watch("-p", pids_of(stripped, healthy))
        stack = longest_wait(await_stack(watch, stripped), stripped.pid)
        assert not stack["cut"] and "f" not in stack["user"], stack
        start_sleeping(healthy)
        assert any("no answer from" in note for note in await_chain(watch, healthy)["notes"])
    await_chain(watch, stripped)


def test_process_whose_memory_map_is_locked(perftop, spawn, mount, chain, directory):
    (mount.files / "data").write_text("data")
    locked = mount.spawn(workload_path("mapper"), "lock", mount.point / "data",
                         shutil.copy(chain, directory))
    locked.read()
    healthy = spawn([chain])
    watch = perftop.watch("-p", pids_of(locked, healthy))
    await_stack(watch, locked)
    # So that it comes to the new mapping only once the lock is held.
    watch.child.signal(signal.SIGSTOP)
    wait_for_state(watch.child.pid, "T")
    with mount.hung():
        locked.send()
        wait_until(lambda: "fuse_file_mmap" in Path(f"/proc/{locked.pid}/stack").read_text(),
                   "mmap to block")
        watch.child.signal(signal.SIGCONT)
        start_sleeping(healthy)
        notes = await_chain(watch, healthy)["notes"]
        assert any(f"the memory map of process {locked.pid}," in note for note in notes)
        watch.stop()


def test_slow_symbols_delay_only_their_own_stacks(perftop, spawn, chain, directory):
    """Without a build id, each candidate for a debug file is read whole for its checksum."""
    slow = chain_program(directory / "slow", "-Wl,--build-id=none")
    shutil.copy(chain, directory / "slow.debug")
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={directory}/slow.debug", slow)
    os.truncate(directory / "slow.debug", 1 << 30)
    (directory / ".debug").symlink_to(directory)
    copies = [shutil.copy(slow, directory / f"slow{i}") for i in range(4)]
    children = [start_sleeping(spawn([copy])) for copy in copies]
    healthy = start_sleeping(spawn([chain]))
    watch = perftop.watch("-p", pids_of(*children, healthy))
    interval = await_chain(watch, healthy)
    assert not any(taken(stacks(find_thread(interval, tid=child.pid))) for child in children)
    began = time.monotonic()
    watch.stop()
    assert time.monotonic() - began < 6


def test_only_collection_has_raised_priority(perftop, spawn, chain):
    child = start_sleeping(spawn([chain]))
    watch = perftop.watch("-p", child.pid)
    await_chain(watch, child)
    (helper,) = helpers_of(watch.child.pid)
    nice = {}
    for tid in tids_of(watch.child.pid) + tids_of(helper):
        name = Path(f"/proc/{tid}/comm").read_text().strip()
        nice.setdefault(name, set()).add(os.getpriority(os.PRIO_PROCESS, tid))
    assert nice.pop("perftop-totals") == nice.pop("perftop-stacks") == {-20}
    assert {"perftop-symbols", "perftop-files"} <= nice.keys()
    assert set().union(*nice.values()) == {os.nice(0)}, nice


def test_helper_holds_nothing_of_perftop(perftop):
    watch = perftop.watch("-p", os.getpid())
    (helper,) = helpers_of(watch.child.pid)

    def opened(pid):
        links = set()
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.add(os.readlink(link))
        return links

    watch.fresh()
    assert not opened(helper) & opened(watch.child.pid)
    assert "bpf" not in Path(f"/proc/{helper}/maps").read_text().replace("libbpf", "")
    watch.child.signal(signal.SIGKILL)
    wait_until(lambda: has_ended(helper), "the helper to end")


def test_helper_that_is_killed_is_replaced(perftop, mount, chain):
    child = mount.start(chain)
    watch = perftop.watch("-p", child.pid)
    watch.until(lambda i: stacks(find_thread(i, tid=child.pid), through="main"))
    (helper,) = helpers_of(watch.child.pid)
    os.kill(helper, signal.SIGKILL)
    child.ask()
    await_chain(watch, child)
    assert helpers_of(watch.child.pid) != [helper]


def test_running_out_of_descriptors_passes(perftop, spawn, chain, cgroup):
    watch = perftop.watch("-G", cgroup.directory)
    (helper,) = helpers_of(watch.child.pid)
    limits = resource.prlimit(helper, resource.RLIMIT_NOFILE)
    resource.prlimit(helper, resource.RLIMIT_NOFILE, (0, limits[1]))
    child = spawn([chain], cgroup=cgroup)
    child.read()
    assert longest_wait(await_stack(watch, child), child.pid)["cut"]
    assert any(interval["lost"]["events"] for interval in watch.intervals)
    resource.prlimit(helper, resource.RLIMIT_NOFILE, limits)
    child.ask()
    await_chain(watch, child)


POLL_ON_AN_EVICTED_PAGE = """import ctypes, os, sys, threading, time
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
file = os.open(sys.argv[1], os.O_RDONLY)
page = ctypes.c_void_p(libc.mmap(None, 4096, 1, 2, file, ctypes.c_long(0)))
poller = threading.Thread(target=libc.poll, args=(page, 1, -1))
poller.start()
while "poll" not in open(f"/proc/self/task/{poller.native_id}/wchan").read():
    time.sleep(0.01)
libc.madvise(page, 4096, 4)
os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
print(poller.native_id, flush=True)
"""


def test_a_wait_on_memory_of_a_hung_mount_is_not_faulted_in(perftop, mount):
    (mount.files / "array").write_bytes(b"\xff" * 4096)
    child = mount.spawn(sys.executable, "-ISc", POLL_ON_AN_EVICTED_PAGE, mount.point / "array")
    poller = child.read()
    mount.server.ask()
    try:
        total = perftop.total("-p", child.pid, "-n", 1, "-d", 0.2)
    finally:
        held = mount.server.ask()["held"]
    assert not held
    assert main_wait(find_thread(total, tid=poller))["reason"] == "poll"


def test_saving_onto_a_hung_mount_leaves_the_screen_working(terminal, workload, mount):
    terminal.start("-d", 0.1, "-p", workload("idler").pid)
    terminal.wait_for("idler")
    with mount.hung():
        terminal.answer("w", f"/proc/{mount.server.pid}/root{mount.point}/now.ptop")
        terminal.wait_for("the file system of")
        terminal.answer("w", "other.ptop")
        terminal.wait_for("Saved other.ptop")


def test_a_region_on_a_mount_that_hangs_later_does_not_hold_up_the_exit(perftop, mount, chain):
    child = mount.start(chain)
    watch = perftop.watch("-p", child.pid, "--region", f"{mount.point}/stuck:g")
    await_stack(watch, child)
    mount.server.ask()
    try:
        assert watch.stop()["regions"]
    finally:
        mount.server.ask()


CLIENTS = """import ctypes, mmap, os, sys, threading
libc = ctypes.CDLL(None)
point = sys.argv[1]
os.chdir(os.path.dirname(point))
read, mapped, status = (os.open(f"{point}/{name}", os.O_RDONLY) for name in sys.argv[2:])
pages = mmap.mmap(mapped, 0, mmap.MAP_PRIVATE)
address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(pages)))
calls = {"read": lambda: os.read(read, 1), "mapped": lambda: libc.strlen(address),
         "status": lambda: os.fstat(status), "opened": lambda: open(f"{point}/opened"),
         "relative": lambda: os.stat("./point/relative"), "": lambda: os.statvfs(point)}
print("{}", flush=True)
input()
threads = {name: threading.Thread(target=call) for name, call in calls.items()}
for thread in threads.values():
    thread.start()
print(str({name: t.native_id for name, t in threads.items()}).replace("'", '"'), flush=True)
input()
"""


@pytest.mark.guest
def test_clients_of_a_hung_mount_are_stalled_on_their_files(perftop, mount):
    names = ["read", "mapped", "status"]
    for name in names:
        (mount.files / name).write_text("due")
    client = mount.spawn(sys.executable, "-ISc", CLIENTS, mount.point, *names)
    client.read()
    with mount.hung():
        tids = client.ask()
        wait_until(lambda: all(re.search("fuse|filemap", Path(f"/proc/{tid}/stack").read_text())
                               for tid in tids.values()), "the clients to block")
        total = perftop.total("-p", client.pid, "-n", 1, "-d", 0.2)
    for name, tid in tids.items():
        wait = main_wait(find_thread(total, tid=tid))
        assert (wait["verdict"], wait["reason"], wait["detail"], wait["object"]) == (
            "stalled", "disk", "fuse", str(mount.point / name)), wait
    # In a guest these are a module's.
    frames = main_wait(find_thread(total, tid=tids["status"]))["kernel"]
    assert any(frame.startswith("fuse_") for frame in frames), frames
