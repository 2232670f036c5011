# SPDX-License-Identifier: GPL-2.0-or-later
"""Capabilities in place of root: what each gives, and that none passes to the user."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import results
from harness.confinement import LEAST_CAPABILITIES, assert_one_line, in_own_mounts, nobody_with
from harness.machine import CHECKOUT, GUEST, NOBODY, margin, require_program, workload_path

ONCE = ("-n", 1, "-d", margin(0.05, 1))
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
OVER_FILES = ("dac_override", "dac_read_search", "fowner", "chown", "sys_ptrace", "sys_admin")
BOTH_WAYS = pytest.mark.parametrize("way", ["file", "ambient"])


@pytest.fixture
def usual_paranoia():
    before = PARANOIA.read_text()
    if int(before) > 2 and not GUEST:
        pytest.skip("needs sysctl kernel.perf_event_paranoid=2")
    if GUEST:
        PARANOIA.write_text("2")
    yield
    if GUEST:
        PARANOIA.write_text(before)


@pytest.fixture
def grant(perftop, directory, usual_paranoia):
    """grant(way, *capabilities) returns the options that start perftop as nobody with them."""
    perftop.path = perftop.public_path()
    # No one else on the machine is to run a copy that has capabilities.
    os.chown(directory, 0, NOBODY)
    directory.chmod(0o1770)

    def options(way, *capabilities):
        if way == "ambient":
            return {"under": nobody_with(*capabilities)}
        names = ",".join(f"cap_{name}" for name in capabilities)
        subprocess.run([require_program("setcap", "libcap2-bin"), f"{names}=ep", perftop.path],
                       check=True)
        return {"under": nobody_with()}

    return options


def wait_of(total, pid):
    return results.main_wait(results.find_thread(total, tid=pid))


@pytest.mark.parametrize("way", ["file", pytest.param("ambient", marks=pytest.mark.guest)])
def test_least_set_watches_and_says_what_is_missing(perftop, grant, workload, way):
    pid = workload("idler", user=NOBODY).pid
    run = perftop.json("--total", "-p", pid, *ONCE, **grant(way, *LEAST_CAPABILITIES))
    wait = wait_of(run.total, pid)
    assert wait["ns"] == run.total["elapsed_ns"]
    assert "wait_for_work" in wait["user"] and wait["kernel"] == ["[kernel]"]
    for name in ("CAP_SYSLOG", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_SYS_NICE"):
        assert run.stderr.count(f"grant {name}") == 1
        assert any(f"grant {name}" in note for note in run.total["notes"])


@BOTH_WAYS
@pytest.mark.parametrize("kept, missing", [("bpf", "CAP_PERFMON"), ("perfmon", "CAP_BPF")])
def test_each_of_the_least_set_is_needed(perftop, grant, way, kept, missing):
    assert_one_line(perftop.run(*ONCE, status=1, **grant(way, kept)), f"needs {missing} too")


@pytest.mark.guest_only
def test_debians_paranoia_is_named(perftop, grant):
    PARANOIA.write_text("3")
    run = perftop.run(*ONCE, status=1, **grant("ambient", *LEAST_CAPABILITIES))
    assert_one_line(run, "kernel.perf_event_paranoid to 2")


def test_doctor_names_each_further_capability(perftop, grant, spawn):
    adds = {"syslog": "kernel_symbols", "sys_ptrace": "container_symbols",
            "dac_read_search": "private_symbols", "sys_nice": "priority", "sys_admin": "regions"}

    def examine(*further):
        run = perftop.run("doctor", "--format", "json",
                          **grant("ambient", *LEAST_CAPABILITIES, *further))
        return json.loads(run.stdout)["features"]

    features = examine()
    for capability, key in adds.items():
        assert f"CAP_{capability.upper()}" in features[key]["remedy"]
    assert features["sampling"]["works"] and features["software_counters"]["works"]
    # Newer kernels show another user's mappings to CAP_PERFMON.
    maps = spawn([*nobody_with(*LEAST_CAPABILITIES), "cat", f"/proc/{os.getpid()}/maps"])
    assert features["other_users_symbols"]["works"] == (maps.wait() == 0)
    features = examine("syslog", "dac_read_search")
    assert [key for key in adds.values() if features[key]["works"]] == [
        "kernel_symbols", "private_symbols"]


def test_further_capabilities_name_frames(perftop, grant, spawn, directory):
    """Root's two programs: one that only root can read, and one in mounts of its own."""
    private = shutil.copy(workload_path("idler"), directory / "private")
    private.chmod(0o700)
    inside = directory / "inside"
    inside.mkdir()
    script = f"mount -t tmpfs none {inside} && cp {workload_path('idler')} {inside}"
    pids = {"private": spawn([private]).read()["pid"],
            "contained": spawn([*in_own_mounts(script), inside / "idler"]).read()["pid"]}

    def watch(*further):
        run = perftop.json("--total", "-p", ",".join(map(str, pids.values())), *ONCE,
                           **grant("file", *LEAST_CAPABILITIES, *further))
        waits = {name: wait_of(run.total, pid) for name, pid in pids.items()}
        for wait in waits.values():
            assert wait["cut"] != ("wait_for_work" in wait["user"])
        return run, waits

    _, waits = watch()
    assert waits["private"]["cut"] and waits["contained"]["cut"]
    run, waits = watch("sys_ptrace")
    assert waits["private"]["cut"] and not waits["contained"]["cut"]
    assert "CAP_SYS_PTRACE" not in run.stderr
    run, waits = watch("sys_ptrace", "dac_read_search", "syslog", "sys_nice")
    assert not waits["private"]["cut"] and "CAP_" not in run.stderr
    assert any("read" in name for name in waits["private"]["kernel"])


def test_sampling_without_locked_memory(perftop, grant, workload):
    def sample(*further, status):
        under = grant("ambient", *LEAST_CAPABILITIES, *further)["under"]
        return perftop.run("-p", workload("idler").pid, *ONCE, "-F", 999, status=status,
                           under=["prlimit", "--memlock=0", *under])

    assert_one_line(sample(status=1), "CAP_IPC_LOCK")
    assert "idler" in sample("ipc_lock", status=0).stdout


@BOTH_WAYS
@pytest.mark.parametrize("args, runs", [(["-o", "out.ptop"], 1), (["stat", "-r", 2], 2)])
def test_command_has_no_capability(perftop, grant, way, args, runs):
    script = 'grep -E "^(Uid|Cap(Inh|Prm|Eff|Amb))" /proc/$$/status; echo "$KEPT"'
    run = perftop.run(*args, "--", "sh", "-c", script, env={"KEPT": "as-given"},
                      **grant(way, *LEAST_CAPABILITIES, *OVER_FILES))
    expected = ["Uid:", *[str(NOBODY)] * 4]
    for name in ("Inh", "Prm", "Eff", "Amb"):
        expected += [f"Cap{name}:", "0" * 16]
    assert run.stdout.split() == [*expected, "as-given"] * runs


def test_file_capabilities_open_no_file_to_the_user(perftop, grant, workload, directory):
    """Every file here is the test's own, and closed to nobody."""
    shutil.copy(CHECKOUT / "tests/fixtures/v1.ptop", directory / "open.ptop")
    shutil.copy(directory / "open.ptop", directory / "closed.ptop")
    (directory / "open.ptop").chmod(0o644)
    (directory / "closed.ptop").chmod(0o600)
    (directory / "closed").mkdir(0o700)
    shutil.copy(shutil.which("true"), directory / "closed")
    through_proc = f"/proc/{workload('idler', cwd=directory).pid}/cwd"
    options = grant("file", *LEAST_CAPABILITIES, *OVER_FILES)
    for args in (["report", "closed.ptop"], ["diff", "open.ptop", "closed.ptop"],
                 ["report", f"{through_proc}/open.ptop"],
                 ["report", "open.ptop", "-o", "closed/new.txt"],
                 [*ONCE, "-o", "closed/new.txt"], [*ONCE, "-o", "closed.ptop"],
                 [*ONCE, "-o", f"{through_proc}/new.txt"]):
        assert_one_line(perftop.run(*args, status=1, **options), "Permission denied")
    assert "Permission denied" in perftop.run("--", "closed/true", status=126, **options).stderr
    assert os.listdir(directory / "closed") == ["true"]
    assert (directory / "closed.ptop").read_bytes() == (directory / "open.ptop").read_bytes()
    assert perftop.run("report", "open.ptop", **options).stdout


def test_screen_with_file_capabilities_saves_as_the_user(terminal, grant, workload, directory):
    (directory / "closed").mkdir(0o700)
    grant("file", *LEAST_CAPABILITIES, *OVER_FILES)
    terminal.start("-p", workload("idler").pid, user=NOBODY)
    terminal.wait_for("idler")
    terminal.answer("w", "closed/new.ptop")
    terminal.wait_for("Permission denied")
    assert not os.listdir(directory / "closed")


def test_screen_holds_file_capabilities_only_to_sample(terminal, grant):
    def held(pid, kind):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(re.search(rf"Cap{kind}:\s*(\w+)", status)[1], 16)

    grant("file", *LEAST_CAPABILITIES, *OVER_FILES)
    terminal.start("--", "tail", "-f", "/dev/null", user=NOBODY)
    terminal.wait_for(" tail ")
    pid = terminal.pid()
    relay, command = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    try:
        terminal.press("F")
        terminal.wait_for("Sampling is on")
        assert held(pid, "Prm") and not held(pid, "Eff")
        assert not held(relay, "Prm") and not held(command, "Prm")
    finally:
        os.kill(int(command), signal.SIGKILL)


@pytest.mark.parametrize("way, obeyed", [("file", False), ("ambient", True)])
def test_environment_does_not_steer_file_capabilities(perftop, grant, workload, way, obeyed):
    run = perftop.run("-v", "-p", workload("idler").pid, *ONCE,
                      env={"PERFTOP_TEST_STACK_HOOK": "none"}, **grant(way, *LEAST_CAPABILITIES))
    assert (re.search(r"stack hook (\w+): in use", run.stderr)[1] == "none") == obeyed


@pytest.mark.parametrize("mode", [0o4755, 0o2755])
def test_set_id_copy_is_refused(perftop, grant, mode):
    os.chown(perftop.path, 0, 0)
    os.chmod(perftop.path, mode)
    assert_one_line(perftop.run("--version", status=1, **grant("ambient")), "setuid", "setcap")
