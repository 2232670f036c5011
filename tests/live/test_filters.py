# SPDX-License-Identifier: GPL-2.0-or-later
"""Each filter selects exactly its threads, live and on a snapshot."""

import pwd
import sys
import types

import pytest

from harness.machine import NOBODY, workload_path
from harness.perftop import finish
from harness.results import find_process, pids, threads, tids

pytestmark = pytest.mark.guest


@pytest.fixture
def scene(workload, cgroup):
    """Two groups: `a` has a pool and a parent with its child; each has a process of nobody's."""
    a, b = cgroup.child("a"), cgroup.child("b")
    pool, parent = workload("pool", cgroup=a), workload("idler", cgroup=a)
    return types.SimpleNamespace(
        top=cgroup, a=a, b=b, pool=pool.pid, workers=[pool.read()["tid"] for _ in range(4)],
        parent=parent.pid, child=parent.ask()["child"],
        nobody_a=workload("idler", cgroup=a, user=NOBODY).pid,
        nobody_b=workload("idler", cgroup=b, user=NOBODY).pid)


def all_of_a(s):
    return {s.pool, *s.workers, s.parent, s.child, s.nobody_a}


# Each gives the options, and the tids that they select.
FILTERS = {
    "pid": lambda s: (["-p", s.parent], {s.parent}),
    "pids": lambda s: (["-p", f"{s.pool},{s.child}"], {s.pool, *s.workers, s.child}),
    "children": lambda s: (["-p", s.parent, "--children"], {s.parent, s.child}),
    "tids": lambda s: (["-t", f"{s.workers[1]},{s.parent}"], {s.workers[1], s.parent}),
    "main tid": lambda s: (["-t", s.pool], {s.pool}),
    "cgroup path": lambda s: (["-G", s.a.path], all_of_a(s)),
    "cgroup directory": lambda s: (["-G", s.b.directory], {s.nobody_b}),
    "cgroup id": lambda s: (["-G", f"id:{s.b.id}"], {s.nobody_b}),
    "cgroups": lambda s: (["-G", s.a.path, "-G", s.b.path], all_of_a(s) | {s.nobody_b}),
    "user and cgroup": lambda s: (["-u", NOBODY, "-G", s.a.path], {s.nobody_a}),
    "user and pids": lambda s: (["-u", NOBODY, "-p", f"{s.parent},{s.nobody_b}"], {s.nobody_b}),
    "pids and cgroup": lambda s: (["-p", f"{s.parent},{s.nobody_b}", "-G", s.a.path], {s.parent}),
    "pid and tids": lambda s: (["-p", s.pool, "-t", f"{s.workers[0]},{s.parent}"], {s.workers[0]}),
}


@pytest.mark.matrix
@pytest.mark.parametrize("name", FILTERS)
def test_live_filter(perftop, scene, name):
    options, expected = FILTERS[name](scene)
    assert tids(perftop.total(*options, "-n", 1, "-d", 0.05)) == expected


def test_filters_on_a_snapshot(perftop, scene):
    perftop.run("-b", "-G", scene.top.path, "-n", 1, "-d", 0.05, "-o", "all.ptop")
    for name, case in FILTERS.items():
        options, expected = case(scene)
        if name != "cgroup directory":  # a snapshot does not depend on this machine's mounts
            assert tids(perftop.report("all.ptop", *options)) == expected, name


def test_user_filter_follows_later_processes(perftop, workload):
    earlier, other = workload("idler", user=NOBODY), workload("idler")
    watch = perftop.watch("-u", pwd.getpwuid(NOBODY).pw_name)
    # It starts as root, and changes its user.
    later, later_other = workload("idler", user=NOBODY), workload("idler")
    child = earlier.ask()["child"]
    seen = pids(watch.fresh())
    assert {earlier.pid, later.pid, child} <= seen
    assert not {other.pid, later_other.pid} & seen


@pytest.mark.parametrize("children", [False, True])
def test_later_child_is_watched_only_on_request(perftop, workload, children):
    parent, stranger = workload("idler"), workload("idler")
    watch = perftop.watch("-p", parent.pid, *["--children"] * children)
    child = parent.ask()["child"]
    stranger.ask()
    assert pids(watch.fresh()) == ({parent.pid, child} if children else {parent.pid})


def test_command_is_watched_with_its_descendants_and_nothing_else(perftop, workload):
    workload("pool")
    script = 'echo "{\\"pid\\": $$}"; ("$0" grandchild < /dev/null; :); sleep 0.2; exit 7'
    run = perftop.json("--total", "--", "sh", "-c", script, workload_path("idler"), status=7)
    shell, grandchild = (report["pid"] for report in run.reports)

    names = sorted(process["comm"] for process in run.total["processes"])
    assert names == ["grandchild", "sh", "sh", "sleep"]
    subshell = find_process(run.total, pid=grandchild)["ppid"]
    assert find_process(run.total, pid=subshell)["ppid"] == shell
    assert all(thread["exited"] and thread["run_ns"] > 0 for thread in threads(run.total))


def test_command_intersects_with_a_cgroup(perftop, workload, cgroup):
    workload("idler", cgroup=cgroup)
    inside = cgroup.command([workload_path("idler"), "inside"])
    total = perftop.total("-G", cgroup.path, "--", "sh", "-c", '"$@"; sleep 0.01', "sh", *inside)
    assert [process["comm"] for process in total["processes"]] == ["inside"]


def test_user_filter_sees_a_change_of_user_without_exec(perftop, spawn, cgroup):
    script = (f"import os, time; input(); os.setuid({NOBODY}); time.sleep(0.01)\n"
              "while time.process_time() < 0.2: pass")
    changer = spawn([sys.executable, "-c", script], cgroup=cgroup)
    watch = perftop.watch("-u", NOBODY, "-G", cgroup.path, delay=2)
    changer.send()
    changer.wait()
    assert find_process(watch.stop(), pid=changer.pid)["run_ns"] > 0


def test_cgroup_filter_follows_a_group_that_is_made_anew(perftop, workload, cgroup):
    first = cgroup.child("service")
    by_path, by_id = perftop.watch("-G", first.path), perftop.watch("-G", f"id:{first.id}")
    first.remove()
    restarted = workload("idler", cgroup=cgroup.child("service"))
    assert pids(by_path.fresh()) == {restarted.pid}
    assert pids(by_id.fresh()) == set()


def test_batch_run_ends_when_its_pids_have_exited(perftop, workload):
    idler = workload("idler")
    watch = perftop.watch("-p", idler.pid)
    idler.close_input()
    last = finish(watch.child).intervals[-1]
    assert find_process(last, pid=idler.pid)["exited"]
    assert any("exited" in note for note in last["notes"])


@pytest.mark.old_kernel
def test_command_is_not_charged_for_the_time_before_its_exec(perftop):
    total = perftop.total("--", "sleep", "0.05")
    frames = {frame for stack in threads(total)[0]["stacks"] for frame in stack["user"]}
    assert any("nanosleep" in frame for frame in frames)
    assert "command_create" not in frames
