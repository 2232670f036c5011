# SPDX-License-Identifier: GPL-2.0-or-later
"""perftop doctor, on machines whose faults the tests have made."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import bpf, machine
from harness.confinement import assert_one_line, has_pmu, hiding, in_own_mounts, shell

# Scripts use these names.
KEYS = ["privileges", "btf", "time_split", "finished_wait_stacks", "open_wait_stacks",
        "kernel_symbols", "other_users_symbols", "container_symbols", "private_symbols",
        "software_counters", "hardware_counters", "multiplexing", "cgroup_v2", "sampling",
        "regions", "priority", "terminal"]


def examine(perftop, status=0, term="xterm", env=None, **options):
    run = perftop.run("doctor", "--format", "json", status=status,
                      env={"TERM": term, **(env or {})}, **options)
    answer = json.loads(run.stdout)
    assert run.stderr == ""
    assert (answer["kernel"], answer["can_watch"]) == (os.uname().release, status == 0)
    assert list(answer["features"]) == KEYS
    for feature in answer["features"].values():
        assert bool(feature["cause"]) == bool(feature["remedy"]) == (feature["works"] is False)
    return answer["features"]


def faults(features):
    """What does not work, apart from what hardware and kernels are known to differ in."""
    assert features["hardware_counters"]["works"] == has_pmu()
    return {key for key, feature in features.items()
            if not feature["works"]} - {"hardware_counters", "multiplexing"}


@pytest.mark.guest
def test_root_has_every_feature(perftop, directory):
    if not machine.GUEST:
        perftop.path = perftop.public_path()
        subprocess.run([machine.require_program("strip", "binutils"), perftop.path], check=True)
    features = examine(perftop)
    assert faults(features) == set()
    btf = Path("/sys/kernel/btf/vmlinux").read_bytes()
    assert features["finished_wait_stacks"]["detail"] in (
        ["sched_exit_tp"] if b"btf_trace_sched_exit_tp\0" in btf else ["kprobe", "interrupt"])
    assert features["multiplexing"]["works"] == bpf.may_read_counter_times()


def test_faults_that_leave_watching_possible(perftop):
    script = ("umount -a -l -t cgroup2 && mount --bind /dev/null /proc/kallsyms && "
              "mount -t tmpfs none /sys/bus/event_source/devices/uprobe")
    features = examine(perftop, term="dumb", under=in_own_mounts(script),
                       env={"PERFTOP_TEST_STACK_HOOK": "none"})
    remedies = {"cgroup_v2": "mount -t cgroup2", "kernel_symbols": "kptr_restrict",
                "regions": "CONFIG_UPROBE_EVENTS", "terminal": "TERM=xterm",
                "finished_wait_stacks": "CONFIG_KPROBE_EVENTS"}
    assert faults(features) == remedies.keys()
    for key, words in remedies.items():
        assert words in features[key]["remedy"]


@pytest.mark.parametrize("under, blamed, words", [
    (hiding("/sys/kernel/btf"), ["btf"], "no BTF"),
    (["unshare", "-Ur"], ["privileges"], "user namespace"),
    (["prlimit", "--nofile=16"], [], "16 open files"),
], ids=["no BTF", "user namespace", "16 descriptors"])
def test_faults_that_prevent_watching(perftop, under, blamed, words):
    features = examine(perftop, status=1, under=under)
    assert [key for key in ("privileges", "btf") if not features[key]["works"]] == blamed
    for key in ("time_split", *blamed):
        assert words in features[key]["cause"]
    assert features["sampling"]["works"] is None and features["cgroup_v2"]["works"]


def test_text_without_root(perftop):
    text = perftop.run("doctor", user=machine.NOBODY, env={"TERM": "xterm"}, status=1).stdout
    for row in (r"privileges +NO +.*needs root\n +remedy: .*sudo", r"BTF +yes", r"terminal +yes",
                r"cgroup v2 +yes", r"regions +untried", r"perftop cannot watch"):
        assert re.search(f"^{row}", text, re.M), text


def test_wrong_usage_and_a_full_disk(perftop):
    assert_one_line(perftop.run("doctor", "--format", "csv", status=2), "text or json")
    assert_one_line(perftop.run("doctor", "now", status=2), "too many")
    assert_one_line(perftop.run("doctor", user=machine.NOBODY, status=1,
                                under=shell('exec "$@" >/dev/full')), "No space left")


def test_manual_lists_the_keys():
    manual = (machine.CHECKOUT / "docs/privileges.md").read_text()
    assert re.findall(r"^\| `([a-z_0-9]+)` \|", manual, re.M) == KEYS
