# SPDX-License-Identifier: GPL-2.0-or-later
"""Cgroups are labelled, and chosen, by their unit, container or pod."""

import re
import secrets
import uuid

from harness.results import one, pids


def test_groups_are_labelled_and_chosen_by_what_they_stand_for(perftop, terminal, workload, cgroup):
    # Random names, since -G looks through the whole machine.
    unit, pod = secrets.token_hex(4), str(uuid.uuid4())
    docker, crio = secrets.token_hex(32), secrets.token_hex(32)
    pod_slice = cgroup.child(f"kubepods-pod{pod.replace('-', '_')}.slice")
    groups = [
        (cgroup.child(f"a\\x2d{unit}.service"), f"unit a-{unit}.service", f"unit:a-{unit}"),
        (cgroup.child("docker").child(docker), f"docker {docker[:12]}", f"container:{docker[:12]}"),
        (pod_slice.child(f"crio-{crio}.scope"), f"crio {crio[:12]} in pod {pod}",
         f"container:{crio}"),
    ]
    for group, label, spec in groups:
        member = workload("idler", cgroup=group)
        total = perftop.total("-G", spec, "-n", 1, "-d", 0.1)
        assert pids(total) == {member.pid}
        assert one(total["cgroups"], id=group.id)["label"] == label
        assert one(total["cgroups"], id=cgroup.id)["label"] is None

    terminal.start("-d", 0.1, "-G", cgroup.path, columns=300)
    terminal.wait_for("idler")
    terminal.press("Tab")
    terminal.wait_for(*(re.escape(label) for _, label, _ in groups))
