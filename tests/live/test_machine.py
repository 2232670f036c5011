# SPDX-License-Identifier: GPL-2.0-or-later
"""Memory, load, I/O and limits, against free, /proc and the cgroups' own files."""

import os
import re
from pathlib import Path

import pytest

from harness.cgroups import Cgroup
from harness.frames import in_private_mounts, tool
from harness.results import find_process, one
from harness.waiting import wait_until

MB = 1 << 20
# Reads and writes past the page cache, and prints the kernel's own account of that.
STORAGE = """
import json, mmap, os, sys
def account():
    return dict(line.split(": ") for line in open("/proc/self/io").read().splitlines())
block = mmap.mmap(-1, 1 << 20)
fd = os.open("data", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
print("{}", flush=True)
for line in sys.stdin:
    before = account()
    for at in range(8):
        os.pwrite(fd, block, at << 20)
    for at in range(3):
        os.preadv(fd, [block], at << 20)
    print(json.dumps({key: int(value) - int(before[key]) for key, value in account().items()}),
          flush=True)
"""


def disk_bytes():
    rows = [[int(word) for word in (disk / "stat").read_text().split()]
            for disk in Path("/sys/block").iterdir() if (disk / "device").exists()]
    return [512 * sum(row[column] for row in rows) for column in (2, 6)]


def pressure_us():
    return int(re.search(r"total=(\d+)", Path("/proc/pressure/cpu").read_text())[1])


def test_memory_and_load_agree_with_free_and_proc(perftop):
    loads = [os.getloadavg()]
    machine = perftop.total("-n", 1, "-d", 0.05, "-p", os.getpid())["machine"]
    loads.append(os.getloadavg())
    memory, swap = ([int(word) for word in line.split()[1:]]
                    for line in tool("free", "-b", package="procps").splitlines()[1:3])
    assert (machine["memory_bytes"], machine["swap_bytes"]) == (memory[0], swap[0])
    for key, truth in (("memory_used_bytes", memory[1]), ("memory_available_bytes", memory[5]),
                       ("swap_used_bytes", swap[1])):
        assert abs(machine[key] - truth) < memory[0] / 50, key
    for shown, truths in zip(machine["load"], zip(*loads)):
        assert min(truths) - 0.011 < shown < max(truths) + 0.011


def test_storage_io_of_a_process_its_cgroup_and_the_machine(perftop, spawn, directory, cgroup):
    child = spawn(["/usr/bin/python3", "-c", STORAGE], cgroup=cgroup, cwd=directory)
    child.read()
    before = disk_bytes()
    watch = perftop.watch("-p", child.pid, "--sort", "write")
    truth = child.ask()
    watch.fresh()
    total = watch.stop()
    assert truth["write_bytes"] >= 8 * MB
    for row in find_process(total, pid=child.pid), one(total["cgroups"], id=cgroup.id):
        assert [row["counters"][event] for event in ("read-bytes", "write-bytes")] == [
            truth["read_bytes"], truth["write_bytes"]]
    for way, least, start, end in zip(("read", "write"), (3 * MB, 8 * MB), before, disk_bytes()):
        seen = total["machine"][f"disk_{way}_bytes_per_s"] * total["elapsed_ns"] / 1e9
        assert least - 9 < seen < end - start + 9
    assert "read-bytes" not in find_process(perftop.total("-p", child.pid, "-n", 1, "-d", 0.01),
                                            pid=child.pid)["counters"]


def test_pressure(perftop, spawn):
    if not Path("/proc/pressure/cpu").exists():
        pytest.skip("this kernel keeps no pressure")
    for _ in range(3):
        spawn(["taskset", "-c", "0", "sh", "-c", "echo {}; while :; do :; done"]).read()
    before_us = pressure_us()
    total = perftop.total("--duration", 0.5, "-p", os.getpid())
    seen_us = total["machine"]["pressure"]["cpu"] * total["elapsed_ns"] / 1000
    assert 500_000 / (2 * os.cpu_count()) < seen_us <= pressure_us() - before_us + 1


def test_network_rates_count_a_card_and_not_loopback(perftop):
    script = ("ip link add eth0 type veth peer name far; ip link set lo up; ip link set far up; "
              "ip link set eth0 up; ip address add 192.0.2.1/24 dev eth0; "
              'ip neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev eth0; exec "$@"')
    sender = ("import socket\ns = socket.socket(type=socket.SOCK_DGRAM)\nfor _ in range(1000):\n"
              "    s.sendto(bytes(958), ('192.0.2.2', 9)), s.sendto(bytes(958), ('127.0.0.1', 9))")
    total = perftop.total("--", "/usr/bin/python3", "-c", sender,
                          under=["unshare", "--net", "sh", "-ec", script, "sh"])
    sent = total["machine"]["network_send_bytes_per_s"] * total["elapsed_ns"] / 1e9
    assert 999_900 < sent < 1_010_000


@pytest.fixture
def limited():
    """A group with a limit on memory, on whichever version of cgroups has that controller."""
    group = Cgroup.create_for("memory")
    group.set("memory.limit_in_bytes" if group.is_v1 else "memory.max", 96 * MB)
    yield group
    group.remove()


@pytest.mark.guest
def test_a_cgroup_shows_its_use_against_its_limits(limited, perftop, terminal, spawn):
    folder, v1_name = limited.directory, limited.is_v1 and f"memory:{limited.path}"
    if not v1_name:
        (folder.parent / "cgroup.subtree_control").write_text("+cpu +pids")
        limited.set("cpu.max", "75000 50000")
        limited.set("pids.max", 7)
    join = ["sh", "-c", f'echo $$ > {folder}/cgroup.procs; exec "$@"', "sh"]
    child = spawn([*join, "python3", "-c", "x = b'x' * (40 << 20); print({}, flush=True); input()"])
    child.read()
    watch = perftop.watch("-G", folder)
    interval = watch.fresh()
    assert [process["pid"] for process in interval["processes"]] == [child.pid]
    group = (one(interval["cgroups_v1"], path=v1_name) if v1_name
             else one(interval["cgroups"], path=limited.path))
    used = int((folder / ("memory.usage_in_bytes" if v1_name else "memory.current")).read_text())
    assert group["memory_limit_bytes"] == 96 * MB and abs(group["memory_bytes"] - used) < MB
    assert v1_name or (group["cpu_limit_ns_per_s"], group["tasks"], group["task_limit"]) == (
        1_500_000_000, 1, 7)
    later = spawn([*join, "cat"])
    watch.until(lambda interval: later.pid in [process["pid"] for process in interval["processes"]])
    watch.stop()

    terminal.start("report", watch.snapshot)
    terminal.wait_for("Cgroups")
    terminal.press("Tab")
    terminal.wait_for(r"perftop-test\S* .* [45]\d\.\dM/96\.0M")


def test_a_group_has_the_time_of_its_exited_processes(limited, perftop, spawn):
    spawn(["sh", "-c", f"echo $$ > {limited.directory}/cgroup.procs; "
           "while :; do head -c 30M /dev/zero > /dev/null; done"])
    wait_until(lambda: (limited.directory / "cgroup.procs").read_text(), "its move")
    watch = perftop.watch("-G", limited.directory)
    interval = watch.until(lambda interval: any(each["exited"] for each in interval["processes"]))
    watch.stop()
    if limited.is_v1:
        exited = {each["pid"] for each in interval["processes"] if each["exited"]}
        assert exited <= set(one(interval["cgroups_v1"], path=f"memory:{limited.path}")["pids"])
    else:
        assert one(interval["cgroups"], path=limited.path)["run_ns"] == sum(
            each["run_ns"] for each in interval["processes"])


def test_containers_and_pods_go_by_name(perftop, spawn, cgroup):
    pod, ids = "0f8fad5b-d9cb-469f-a165-70867728950e", [digit * 64 for digit in "abc"]
    files = in_private_mounts(f"""mount -t tmpfs none /var/lib; mount -t tmpfs none /var/log
        mkdir -p /var/lib/docker/containers/{ids[0]} /var/log/containers
        mkdir -p /var/log/pods/prod_cart_{pod}
        mkdir -p /var/lib/containers/storage/overlay-containers
        echo '{{"Config":{{"Labels":{{"Name":"/no"}}}},"Name":"/shop-db","Driver":"overlay2"}}' \
            > /var/lib/docker/containers/{ids[0]}/config.v2.json
        echo '[{{"id":"{ids[1]}","names":["cache"]}}]' \
            > /var/lib/containers/storage/overlay-containers/containers.json
        touch /var/log/containers/cart_prod_app-{ids[2]}.log""")
    groups = [cgroup.child(f"docker-{ids[0]}.scope"), cgroup.child(f"libpod-{ids[1]}.scope"),
              cgroup.child(f"pod{pod}").child(f"crio-{ids[2]}.scope")]
    children = [spawn(["sh", "-c", "echo {}; read x"], cgroup=group) for group in groups]
    for child in children:
        child.read()
    total = perftop.total("-G", cgroup.path, "-n", 1, "-d", 0.05, under=files)
    assert {group["name"] for group in total["cgroups"]} == {
        None, "shop-db", "cache", "prod/cart", "prod/cart/app"}
    total = perftop.total("-G", "container:shop-db", "-n", 1, "-d", 0.05, under=files)
    assert [process["pid"] for process in total["processes"]] == [children[0].pid]


@pytest.mark.parametrize("size", [300, 20_000, 100_000])
def test_a_long_command_line_is_whole_or_keeps_both_ends(perftop, spawn, size):
    argv = ["sh", "-c", "echo {}; read x", "p" * size, "shop.BillingServer"]
    child = spawn(argv)
    child.read()
    line = find_process(perftop.total("-p", child.pid, "-n", 2, "-d", 0.05),
                        pid=child.pid)["command_line"]
    assert line == " ".join(argv) or (size > 32768 and "p...p" in line and line.endswith(argv[-1]))
