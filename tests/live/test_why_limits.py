# SPDX-License-Identifier: GPL-2.0-or-later
"""Waits for memory and for storage name their file or mount, and the limit that they met."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cgroups import Cgroup
from harness.machine import margin, require_program, require_root
from harness.modules import load_module
from harness.results import find_thread, main_wait, ns, stacks, taken, threads, time_for
from harness.waiting import wait_for_state, wait_until

MIB = 1 << 20


def python(script, *args):
    return [sys.executable, "-ISc", script, *args]


def run(*argv):
    return subprocess.run(list(map(str, argv)), check=True, stdout=subprocess.PIPE,
                          text=True).stdout.strip()


def kernel_stack(pid):
    return Path(f"/proc/{pid}/stack").read_text()


def blocked(interval, **wanted):
    return [stack for thread in threads(interval) for stack in taken(stacks(thread, "blocked"))
            if wanted.items() <= stack.items()]


def await_detail(perftop, child, detail):
    """The longest wait with that detail, in the first interval that has one."""
    watch = perftop.watch("-p", child.pid, delay=margin(0.2, 0.5))
    interval = watch.until(lambda i: blocked(i, detail=detail))
    watch.stop()
    wait = max(blocked(interval, detail=detail), key=lambda stack: stack["ns"])
    assert wait["verdict"] == "stalled"
    return wait


def limit_of(wait):
    return wait["limit"], wait["limit_setting"]


def group_for(controller):
    require_root()
    group = Cgroup.create_for(controller)
    yield group
    group.remove()


@pytest.fixture
def memory_cgroup():
    yield from group_for("memory")


@pytest.fixture
def io_cgroup():
    yield from group_for("io")


def limit_memory(group, megabytes):
    """Returns the limit as perftop should name it."""
    name = "memory.limit_in_bytes" if group.is_v1 else "memory.max"
    group.set(name, megabytes * MIB)
    return group.path, f"{name} {megabytes}M"


@contextlib.contextmanager
def loop_device(image, megabytes):
    require_root()
    load_module("loop")
    image.touch()
    os.truncate(image, megabytes * MIB)
    device = run(require_program("losetup", "mount"), "--find", "--show", image)
    try:
        yield device
    finally:
        run("losetup", "--detach", device)


def numbers_of(device):
    number = os.stat(device).st_rdev
    return f"{os.major(number)}:{os.minor(number)}"


class Disk:
    """A file system on a loop device, at `point` for the processes that are started here."""

    def __init__(self, spawn, device, point):
        self.numbers, self.point, self._spawn = numbers_of(device), point, spawn
        point.mkdir()
        run(require_program("mke2fs", "e2fsprogs"), "-q", "-b", 4096, device)
        script = 'mount -t ext4 "$0" "$1" && echo {} && read end'
        self._holder = spawn(["unshare", "-m", "sh", "-c", script, device, point])
        self._holder.read()
        self.outside = Path(f"/proc/{self._holder.pid}/root{point}")

    def spawn(self, argv, **options):
        return self._spawn(["nsenter", "-m", "-t", self._holder.pid, *argv], **options)

    @contextlib.contextmanager
    def frozen(self):
        assert os.stat(self.outside).st_dev == os.makedev(*map(int, self.numbers.split(":")))
        run("fsfreeze", "--freeze", self.outside)
        try:
            yield
        finally:
            run("fsfreeze", "--unfreeze", self.outside)


@pytest.fixture
def disk(spawn, directory):
    with loop_device(directory / "image", 128) as device:
        yield Disk(spawn, device, directory / "point")


def write_uncached(path, megabytes):
    with open(path, "wb") as file:
        file.write(b"x" * megabytes * MIB)
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


READER = """import mmap, os, random, sys
file = os.open(sys.argv[1], os.O_RDONLY)
pages = mmap.mmap(file, 0, prot=mmap.PROT_READ)
for offset in range(0, len(pages), 1 << 20):
    os.pread(file, 1 << 20, offset)
pages.madvise(mmap.MADV_RANDOM)
print("{}", flush=True)
while True:
    offset = random.randrange(len(pages))
    pages[offset] if sys.argv[2] == "mmap" else os.pread(file, 1, offset)
"""


@pytest.mark.old_kernel
@pytest.mark.guest
@pytest.mark.parametrize("way, reason", [("read", "disk"), ("mmap", "page-fault")])
def test_file_is_reread_for_want_of_memory(perftop, memory_cgroup, disk, way, reason):
    write_uncached(disk.outside / "index", 64)
    limit = limit_memory(memory_cgroup, 24)
    child = disk.spawn(python(READER, disk.point / "index", way),
                       cgroup=memory_cgroup.child("inner"))
    child.read()
    total = perftop.total("-p", child.pid, "--duration", margin(0.5, 2))
    waits = blocked(total, detail="refault", reason=reason, verdict="stalled",
                    object=str(disk.point / "index"), limit=limit[0], limit_setting=limit[1])
    assert ns(waits) > 0.7 * ns(blocked(total)), blocked(total)
    counts = memory_cgroup.stat("memory.stat")
    assert counts["total_workingset_refault_file" if memory_cgroup.is_v1
                  else "workingset_refault_file"]


FIRST_READER = """import os, sys
file = os.open(sys.argv[1], os.O_RDONLY)
os.posix_fadvise(file, 0, 0, os.POSIX_FADV_RANDOM)
print("{}", flush=True)
input()
while os.read(file, 1 << 14):
    pass
print("{}", flush=True)
input()
"""


def test_first_read_in_a_full_cgroup_is_no_refault(perftop, memory_cgroup, disk):
    write_uncached(disk.outside / "index", 64)
    limit_memory(memory_cgroup, 24)
    child = disk.spawn(python(FIRST_READER, disk.point / "index"), cgroup=memory_cgroup)
    child.read()
    watch = perftop.watch("-p", child.pid)
    child.ask()
    waits = blocked(watch.stop(), reason="disk", object=str(disk.point / "index"))
    assert {(wait["detail"], wait["limit"]) for wait in waits} == {(None, None)}


GROWER = """import os, sys
print("{}", flush=True)
input()
kept = []
while True:
    kept.append(b"x" * (1 << 16))
    os.write(2, b"")
"""


@pytest.mark.guest_only
def test_throttled_by_memory_high(perftop, memory_cgroup, spawn):
    child = spawn(python(GROWER), cgroup=memory_cgroup)
    child.read()
    memory_cgroup.set("memory.high", 16 * MIB)
    child.send()
    wait = await_detail(perftop, child, "high")
    assert (wait["reason"], wait["object"]) == ("memory", memory_cgroup.path)
    assert limit_of(wait) == (memory_cgroup.path, "memory.high 16M")
    assert memory_cgroup.stat("memory.events")["high"]


@pytest.fixture
def swap(directory):
    with loop_device(directory / "swap", 128) as device:
        run("mkswap", "-q", device)
        run("swapon", device)
        yield device
        run("swapoff", device)


SWAPPER = """import mmap
pages = mmap.mmap(-1, 48 << 20, mmap.MAP_PRIVATE)
while True:
    for offset in range(0, len(pages), 4096):
        pages[offset] = 1
"""


@pytest.mark.guest_only
def test_swapping_in(perftop, swap, memory_cgroup, spawn):
    limit = limit_memory(memory_cgroup, 24)
    child = spawn(python(SWAPPER), cgroup=memory_cgroup)
    wait = await_detail(perftop, child, "swap")
    assert (wait["reason"], limit_of(wait)) == ("page-fault", limit)
    assert memory_cgroup.stat("memory.stat")["workingset_refault_anon"]


@pytest.mark.guest_only
def test_reclaim_waits_for_a_slow_swap_device(perftop, swap, memory_cgroup, spawn):
    limit = limit_memory(memory_cgroup, 24)
    Path(f"/sys/dev/block/{numbers_of(swap)}/queue/nr_requests").write_text("4")
    child = spawn(python(SWAPPER), cgroup=memory_cgroup)
    wait = await_detail(perftop, child, "reclaim")
    assert (wait["reason"], limit_of(wait)) == ("memory", limit)
    assert "try_to_free_mem_cgroup_pages" in wait["kernel"]


@contextlib.contextmanager
def changed(path, value):
    before = Path(path).read_text()
    Path(path).write_text(str(value))
    try:
        yield
    finally:
        Path(path).write_text(before)


def available_megabytes():
    return int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) // 1024


HOG = """import mmap, os
print("{}", flush=True)
pages = mmap.mmap(-1, int(input()) << 20, mmap.MAP_PRIVATE)
if os.path.exists("/sys/kernel/mm/transparent_hugepage"):  # PREEMPT_RT has none
    pages.madvise(mmap.MADV_NOHUGEPAGE)
while True:
    for offset in range(0, len(pages), 4096):
        pages[offset] = 1
"""


@pytest.mark.guest_only
def test_direct_reclaim(perftop, spawn, directory):
    # Not on a loop device, which would need memory to free memory.
    file = directory / "swap"
    run("fallocate", "--length", 512 * MIB, file)
    file.chmod(0o600)
    run("mkswap", "-q", file)
    child = spawn(python(HOG))
    child.read()
    watch = perftop.watch("-p", child.pid, delay=0.5)
    with contextlib.ExitStack() as undo:
        run("swapon", file)
        undo.callback(run, "swapoff", file)
        undo.enter_context(changed("/sys/block/vda/queue/nr_requests", 4))
        # Setting memory aside is far quicker than filling it.
        undo.enter_context(changed("/proc/sys/vm/nr_hugepages", (available_megabytes() - 100) // 2))
        child.send(available_megabytes() + 200)
        wait = blocked(watch.until(lambda i: blocked(i, detail="reclaim")), detail="reclaim")[0]
        child.signal(signal.SIGKILL)
    assert (wait["verdict"], wait["reason"], wait["object"], wait["limit"]) == (
        "stalled", "memory", "the machine", None)
    assert re.search(r"^pgscan_direct [1-9]", Path("/proc/vmstat").read_text(), re.M)


WRITER = """import mmap, os, sys
file = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | int(sys.argv[2]))
block = mmap.mmap(-1, int(sys.argv[3]))
print("{}", flush=True)
while True:
    for offset in range(0, 64 << 20, len(block)):
        os.pwrite(file, block, offset)
"""


def limit_writes(group, disk, unit, value):
    """Returns the setting's name."""
    if group.is_v1:
        name = f"blkio.throttle.write_{unit}_device"
        group.set(name, f"{disk.numbers} {value}")
        return name
    group.set("io.max", f"{disk.numbers} w{unit}={value}")
    return f"io.max w{unit}"


@pytest.mark.old_kernel
@pytest.mark.guest
@pytest.mark.parametrize("unit, value, shown, block", [("bps", MIB, "1M", MIB // 2),
                                                       ("iops", 20, "20", 4096)])
def test_io_limit(perftop, io_cgroup, disk, unit, value, shown, block):
    limit_writes(io_cgroup, disk, {"bps": "iops", "iops": "bps"}[unit], 100 * MIB)
    name = limit_writes(io_cgroup, disk, unit, value)
    child = disk.spawn(python(WRITER, disk.point / "log", os.O_DIRECT, block), cgroup=io_cgroup)
    child.read()
    total = perftop.total("-p", child.pid, "--duration", margin(1, 2), "-d", 0.3)
    held = time_for(find_thread(total, tid=child.pid), reason="disk", detail="io-limit",
                    verdict="stalled", object=str(disk.point / "log"), limit=io_cgroup.path,
                    limit_setting=f"{name} {shown}")
    assert held > 0.7 * ns(blocked(total)), blocked(total)


@pytest.mark.guest
def test_io_limit_that_is_not_met(perftop, io_cgroup, disk):
    limit_writes(io_cgroup, disk, "bps", 1 << 40)
    child = disk.spawn(python(WRITER, disk.point / "log", os.O_DIRECT, MIB), cgroup=io_cgroup)
    child.read()
    waits = blocked(perftop.total("-p", child.pid, "--duration", margin(0.4, 1)), reason="disk")
    assert {(wait["detail"], wait["limit"]) for wait in waits} == {(None, None)}


@contextlib.contextmanager
def few_dirty_pages(disk):
    settings = Path("/sys/class/bdi", disk.numbers)
    wanted = {"strict_limit": 1, "max_bytes": 2 * MIB}
    # Before Linux 6.2 a device has only a ratio.
    if not (settings / "max_bytes").exists():
        wanted = {"max_ratio": 1}
    before = {name: (settings / name).read_text() for name in ("strict_limit", "max_ratio")
              if (settings / name).exists()}
    try:
        for name, value in wanted.items():
            (settings / name).write_text(str(value))
        yield
    finally:
        for name, value in before.items():
            (settings / name).write_text(value)


def test_dirty_throttling(perftop, disk):
    with few_dirty_pages(disk):
        child = disk.spawn(python(WRITER, disk.point / "log", 0, 1 << 16))
        wait = await_detail(perftop, child, "dirty")
    assert (wait["reason"], wait["object"]) == ("disk", str(disk.point / "log"))


@pytest.mark.old_kernel
@pytest.mark.guest
def test_frozen_file_system(perftop, disk):
    (disk.outside / "old").touch()
    scripts = ["exec 3>>old; echo {}; read go; echo line >&3",
               *(f"echo {{}}; read go; exec {command}"
                 for command in ("touch new", "mkdir folder", "rm old", "chmod 600 old"))]
    children = [disk.spawn(["sh", "-c", f'cd "$0"; {script}', disk.point]) for script in scripts]
    for child in children:
        child.read()
    with disk.frozen():
        for child in children:
            child.send()
            wait_until(lambda: "percpu_rwsem_wait" in kernel_stack(child.pid), "a write to block")
        total = perftop.total("-p", ",".join(str(child.pid) for child in children), "-n", 1,
                              "-d", 0.2)
    for child in children:
        wait = main_wait(find_thread(total, tid=child.pid))
        assert (wait["verdict"], wait["reason"], wait["detail"], wait["object"]) == (
            "stalled", "disk", "frozen-fs", str(disk.point)), wait


@pytest.mark.guest
def test_frames_of_a_local_file_system(perftop, disk):
    if "-rt-" in os.environ.get("PERFTOP_GUEST_NAME", ""):
        assert Path("/sys/module/ext4/initstate").exists(), "no guest has ext4 as a module"
    child = disk.spawn(python(WRITER, disk.point / "log", os.O_DSYNC, 4096))
    child.read()
    total = perftop.total("-p", child.pid, "--duration", margin(0.4, 1))
    wait = main_wait(find_thread(total, tid=child.pid), through="ext4_sync_file")
    assert (wait["verdict"], wait["reason"], wait["object"]) == (
        "stalled", "disk", str(disk.point / "log"))


@pytest.mark.old_kernel
@pytest.mark.guest
def test_open_of_a_fifo_names_it(perftop, spawn, directory):
    os.mkfifo(directory / "jobs")
    child = spawn(["cat", "jobs"], cwd=directory)
    wait_until(lambda: "fifo_open" in kernel_stack(child.pid), "the open to block")
    total = perftop.total("-p", child.pid, "-n", 1, "-d", 0.2)
    assert main_wait(find_thread(total, tid=child.pid))["object"] == str(directory / "jobs")


NFS_CLIENT = """import ctypes, os, sys
options = (f"vers=3,proto=tcp,mountproto=tcp,addr=127.0.0.1,port={sys.argv[2]},"
           f"mountport={sys.argv[2]},nolock,noacl")
libc = ctypes.CDLL(None, use_errno=True)
assert not libc.mount(b"127.0.0.1:/", sys.argv[1].encode(), b"nfs", 0, options.encode()), \\
    os.strerror(ctypes.get_errno())
print("{}", flush=True)
os.stat(f"{sys.argv[1]}/report")
"""


@pytest.mark.guest_only
def test_hung_nfs_mount(perftop, spawn, directory):
    load_module("nfsv3")
    assert Path("/sys/module/nfs/initstate").exists(), "nfs is not a module"
    port = spawn([sys.executable, "-IS", Path(__file__).parent / "subjects/nfs_server.py"]).read()
    point = directory / "point"
    point.mkdir()
    child = spawn(["unshare", "-m", *python(NFS_CLIENT, point, port)])
    child.read()
    wait_until(lambda: "nfs3_proc_lookup" in kernel_stack(child.pid), "the lookup to block")
    wait_for_state(child.pid, "D")
    wait = main_wait(find_thread(perftop.total("-p", child.pid, "-n", 1, "-d", 0.2), tid=child.pid))
    assert (wait["verdict"], wait["reason"], wait["detail"], wait["object"]) == (
        "stalled", "disk", "nfs", str(point / "report"))
    in_modules = [line.split()[1].split("+")[0].split(".")[0]
                  for line in kernel_stack(child.pid).splitlines() if line.endswith("]")]
    assert in_modules and wait["kernel"][::-1][:len(in_modules)] == in_modules
