# SPDX-License-Identifier: GPL-2.0-or-later
"""Time is charged to the cgroup in which it was spent."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cgroups import Cgroup
from harness.machine import MS, margin, mounts, require_program, require_root
from harness.results import bounds_ns, find_process, find_thread, ns, one, pids, stacks, taken
from harness.waiting import wait_for_state


def identity(group):
    return {"id": group.id, "path": group.path}


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_filter_covers_the_subtree_and_groups_made_later(perftop, workload, cgroup):
    p, sibling = cgroup.child("p"), cgroup.child("p2")
    a = p.child("a")
    in_a = workload("idler", cgroup=a)
    workload("idler", cgroup=sibling)
    watch = perftop.watch("-G", p.path)
    c = p.child("b").child("c")
    in_c = workload("idler", cgroup=c)
    workload("idler", cgroup=sibling)
    interval = watch.fresh()

    assert pids(watch.stop()) == {in_a.pid, in_c.pid}
    assert find_process(interval, pid=in_a.pid)["cgroup"] == identity(a)
    assert find_process(interval, pid=in_c.pid)["cgroup"] == identity(c)
    rows = interval["cgroups"]
    assert sibling.path not in {row["path"] for row in rows}
    for key in ("run_ns", "queued_ns", "blocked_ns"):
        below = one(rows, **identity(a))[key] + one(rows, **identity(c))[key]
        assert one(rows, **identity(p))[key] == below


def test_short_lived_groups_keep_their_own_inode_and_path(perftop, spawn, cgroup):
    def use_again_and_again(name):
        used = {}
        for _ in range(50):
            group = cgroup.child(name)
            sleeper = spawn(["sleep", 0.05], cgroup=group)
            sleeper.read_rest()
            assert sleeper.wait() == 0
            group.remove()
            used[sleeper.pid] = group
        return used

    watch = perftop.watch("-G", cgroup.path, delay=0.5)
    with ThreadPoolExecutor(4) as lanes:
        groups = {pid: group for used in lanes.map(use_again_and_again, "abcd")
                  for pid, group in used.items()}
    total = watch.stop()

    assert len({group.id for group in groups.values()}) == 200
    waits = {pid: [] for pid in groups}
    for interval in watch.intervals:
        for process in interval["processes"]:
            group = groups[process["pid"]]
            assert process["cgroup"] == identity(group)
            assert one(interval["cgroups"], id=group.id)["path"] == group.path
            waits[process["pid"]] += stacks(process["threads"][0])
    stackless = {pid: found for pid, found in waits.items() if not taken(found)}
    assert not stackless, f"{len(stackless)} have no stack; lost: {total['lost']}"
    for pid, group in groups.items():
        assert {stack["cgroup_id"] for stack in taken(waits[pid])} == {group.id}
        assert ns(waits[pid]) >= 49 * MS


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_sleeping_process_that_is_moved_has_its_time_split(perftop, workload, cgroup):
    source, target = cgroup.child("source"), cgroup.child("target")
    idler = workload("idler", cgroup=source)
    wait_for_state(idler.pid, "S")
    # The move falls early in a long interval, so a split at either refresh would be far off.
    watch = perftop.watch("-G", cgroup.path, delay=0.6)
    time.sleep(0.2)
    before = time.time_ns()
    target.add(idler.pid)
    after = time.time_ns()
    watch.next()
    total = watch.stop()

    thread = find_thread(total, tid=idler.pid)
    assert thread["switches"] == 0
    in_source = one(total["cgroups"], id=source.id)["blocked_ns"]
    in_target = one(total["cgroups"], id=target.id)["blocked_ns"]
    start, _ = bounds_ns(total)
    slack = margin(3, 30) * MS
    assert before - slack <= start + in_source <= after + slack
    assert in_source + in_target == total["elapsed_ns"]
    waits = stacks(thread, through="wait_for_work")
    for group, expected in ((source, in_source), (target, in_target)):
        assert ns(s for s in waits if s["cgroup_id"] == group.id) == expected
    assert find_process(total, pid=idler.pid)["cgroup"] == identity(target)


@pytest.fixture
def v1_cgroup():
    require_root()
    # Joining a group in one of these changes nothing for a process.
    harmless = [mount for mount in mounts("cgroup") if mount.name in ("systemd", "cpuacct")]
    if not harmless:
        pytest.skip("no cgroup v1 hierarchy is mounted")
    group = Cgroup.create(harmless[0])
    yield group
    group.remove()


def test_v1_path_works_or_is_refused_with_the_reason(perftop, workload, v1_cgroup):
    inside = workload("idler", cgroup=v1_cgroup)
    run = perftop.json("-G", v1_cgroup.directory, "-n", 1, "-d", 0.1, status=None)
    if run.status == 0:
        assert pids(run.total) == {inside.pid}
    else:
        assert (run.status, run.stdout) == (1, "")
        (message,) = run.stderr.splitlines()
        assert "v1" in message


def test_file_system_mounted_inside_the_tree_has_no_effect(perftop, workload, cgroup):
    groups = [cgroup.child("covered"), cgroup.child("plain")]
    expected = {workload("idler", cgroup=group).pid: identity(group) for group in groups}
    script = 'mount -t tmpfs none "$0" && mkdir -p "$0/not/a/group" && exec "$@"'
    private = [require_program("unshare", "util-linux"), "--mount", "sh", "-c", script]
    total = perftop.total("-G", cgroup.path, "-n", 1, "-d", 0.1,
                          under=[*private, groups[0].directory])

    assert {process["pid"]: process["cgroup"] for process in total["processes"]} == expected
    below = {row["path"] for row in total["cgroups"] if row["path"].startswith(f"{cgroup.path}/")}
    assert below == {group.path for group in groups}


def test_process_that_joins_a_watched_group_has_exact_counts(perftop, cgroup):
    total = perftop.total("-e", "page-faults", "-G", cgroup.path, "--", *cgroup.command(["true"]))
    [process] = total["processes"]
    assert process["counters"]["page-faults"] > 0
    assert process["scaled"] == []


def in_container(group, script):
    """With the host's pids, and a cgroup namespace whose root is that group."""
    unshare = require_program("unshare", "util-linux")
    return group.command([unshare, "--cgroup", "--mount", "sh", "-ec", f'{script}; exec "$@"',
                          mounts("cgroup2")[0]])


def replace_mount(keep_in=None):
    """As a runtime does: the usual place shows only the container's own groups."""
    return (f'mount --bind "$0" {keep_in}; ' if keep_in else "") + \
        'umount -l "$0"; mount -t cgroup2 none "$0"'


@pytest.mark.parametrize("mode", [[], ["--no-bpf"]], ids=["hooks", "no-bpf"])
@pytest.mark.parametrize("reach", ["own-mount",
                                   pytest.param("init", marks=pytest.mark.guest_only)])
def test_container_with_the_hosts_pids_has_the_hosts_paths(perftop, workload, cgroup, directory,
                                                           mode, reach):
    container, service = cgroup.child("pod").child("container"), cgroup.child("service")
    expected = {workload("idler", cgroup=group).pid: identity(group)
                for group in (service, container.child("inner"))}
    under = in_container(container, replace_mount(directory if reach == "own-mount" else None))

    def groups_of(*chosen):
        total = perftop.total(*mode, *chosen, "-n", 1, "-d", 0.1, under=under)
        return {process["pid"]: process["cgroup"] for process in total["processes"]}

    assert groups_of("-p", ",".join(map(str, expected))) == expected
    outside = {pid: group for pid, group in expected.items() if group == identity(service)}
    assert groups_of("-G", service.path) == outside
    assert groups_of("-G", "/../../service") == outside
