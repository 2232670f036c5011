# SPDX-License-Identifier: GPL-2.0-or-later
"""However a run ends or pauses, it leaves nothing in the kernel and the terminal usable."""

import ctypes
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import bpf, results
from harness.machine import CPUS, require_program, task_state
from harness.terminal import sanitizer_settings
from harness.waiting import wait_for_state, wait_until

REGION = ("--region", "passer:wander")
FULL_SCREEN = {"alternate screen", "cursor", "cursor keys", "mouse", "mouse encoding"}
CTRL_Z = "\032"


@pytest.fixture
def passer(workload):
    return workload("passer", CPUS[0], CPUS[-1])


def code_of(pid):
    """Its program's instructions, where a probe is a breakpoint."""
    start, end = (int(address, 16) for address in re.search(
        r"^(\w+)-(\w+) r-xp", Path(f"/proc/{pid}/maps").read_text(), re.M).groups())
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        return os.pread(memory.fileno(), end - start, start)


def held_by(pid):
    held = bpf.existing(bpf.held_by(pid))
    assert {"prog", "map", "link"} <= {kind for kind, _ in held}
    return held


def wait_until_released(held):
    wait_until(lambda: not bpf.existing(held), lambda: f"the end of {bpf.existing(held)}")


def signal_thread(pid, name, number):
    tid, = (int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()
            if (task / "comm").read_text() == f"{name}\n")
    assert ctypes.CDLL(None).tgkill(pid, tid, number) == 0


def by_signal(number, status=None):
    return pytest.param(lambda screen: screen.signal(number),
                        -number if status is None else status, id=number.name)


@pytest.mark.matrix
@pytest.mark.parametrize("end, status", [
    pytest.param(lambda screen: screen.send("\003"), 0, id="Ctrl-C"),
    pytest.param(lambda screen: screen.send("\034"), -signal.SIGQUIT, id="Ctrl-backslash"),
    by_signal(signal.SIGTERM, 0),
    by_signal(signal.SIGHUP, 0),
    by_signal(signal.SIGABRT),
    by_signal(signal.SIGRTMIN),
    by_signal(signal.SIGKILL),
    pytest.param(lambda screen: signal_thread(screen.pid, "perftop-stacks", signal.SIGSEGV),
                 -signal.SIGSEGV, id="SIGSEGV-in-a-thread"),
    pytest.param(lambda screen: screen.hang_up(), 0, id="hang-up"),
])
def test_nothing_is_left(perftop, pseudo, passer, directory, end, status):
    code = code_of(passer.pid)
    screen = pseudo("prlimit", "--core=0", perftop.path, "-p", passer.pid, "-F", 99, *REGION,
                    "-o", "run.ptop", env=sanitizer_settings(directory, "handle_segv=0"))
    screen.wait_for(b"passer")
    wait_until((directory / "run.ptop").exists, "the first interval")
    held = held_by(screen.pid)
    assert code_of(passer.pid) != code
    assert screen.changed_modes() == FULL_SCREEN and not screen.has_usual_settings()

    end(screen)
    assert screen.wait() == status
    if status != -signal.SIGKILL and not screen.is_hung_up():
        assert screen.is_restored()
    wait_until_released(held)
    wait_until(lambda: code_of(passer.pid) == code, "the probes to go")
    assert passer.ask("wander 1")["wall_ns"]
    assert results.pids(perftop.report("run.ptop")) == {passer.pid}


def test_a_command_that_outlives_sigkill_holds_nothing(perftop, pseudo, cgroup):
    screen = pseudo(*cgroup.command([perftop.path, "--", "nohup", "sleep", 600]))
    screen.wait_for(b"RUN%.*sleep")
    held = held_by(screen.pid)
    screen.signal(signal.SIGKILL)
    wait_until_released(held)
    assert "sleep\n" in {Path(f"/proc/{pid}/comm").read_text()
                         for pid in (cgroup.directory / "cgroup.procs").read_text().split()}


def test_a_second_signal_ends_a_stuck_screen_and_restores_it(perftop, pseudo, directory):
    os.mkfifo(directory / "unread.json")
    with open(os.open(directory / "unread.json", os.O_RDWR | os.O_NONBLOCK), "wb", 0) as full:
        while full.write(bytes(4096)):
            pass
        screen = pseudo(perftop.path, "-p", os.getpid(), "-o", "unread.json")
        screen.wait_for(b"perftop")
        wait_until(lambda: any("pipe_write" in path.read_text()
                               for path in Path(f"/proc/{screen.pid}/task").glob("*/wchan")),
                   "a write")
        wait_until(lambda: screen.signal(signal.SIGTERM) or not screen.running(), "its end")
    assert screen.wait() == -signal.SIGTERM and screen.is_restored()


class Job:
    """perftop's screen, started at the prompt of an interactive shell."""

    def __init__(self, perftop, pseudo, shell, *args):
        self.shell = pseudo(*shell, env={"PS1": "ready> ", "HISTFILE": "", "ENV": None})
        self.shell.wait_for(b"ready> ")
        self.enter(shlex.join(map(str, [perftop.path, "-d", 0.05, "-o", "run.ptop", *args])))
        self.shell.wait_for(b"RUN%")
        self.pid = self.shell.foreground()
        self.held = held_by(self.pid)

    def enter(self, line):
        self.shell.forget()
        self.shell.send(f"{line}\n")

    def suspend(self):
        self.shell.send(CTRL_Z)
        self.shell.wait_for(b"Stopped.*ready> ")
        assert task_state(self.pid) == "T" and not self.shell.changed_modes()

    def resume(self):
        self.enter("fg")
        self.shell.wait_for(b"RUN%")
        wait_until(lambda: self.shell.changed_modes() == FULL_SCREEN, "the screen's modes")
        assert not self.shell.has_usual_settings()

    def finish(self):
        self.shell.wait_for(b"ready> ")
        self.enter("echo status=$?")
        assert self.shell.wait_for(rb"status=(\d+)")[1] == b"0"


def stay_stopped():
    """For several intervals' time. Returns how long that was."""
    began = time.monotonic_ns()
    time.sleep(0.3)
    return time.monotonic_ns() - began


BASH = ("bash", "--norc", "-i")
# Unlike bash, it leaves the terminal's settings as a job has left them.
DASH = ("dash", "-i")


def test_ctrl_z_and_fg_keep_the_totals(perftop, pseudo, passer):
    job = Job(perftop, pseudo, DASH, "-p", passer.pid, *REGION)
    job.suspend()
    assert job.shell.has_usual_settings()
    reports = [passer.ask("wander 20"), passer.read()]
    stopped_ns = stay_stopped()
    job.shell.resize(90, 50)
    job.resume()
    job.shell.wait_for(rb"\033\[50[;d]")
    job.shell.send("q")
    job.finish()
    assert job.shell.is_restored()

    total = perftop.report("run.ptop")
    assert total["elapsed_ns"] > stopped_ns + max(report["wall_ns"] for report in reports)
    assert results.life_ns(results.find_thread(total, tid=passer.pid)) == total["elapsed_ns"]
    assert total["regions"][0]["count"] == 40


def test_ctrl_z_stops_the_command_too(perftop, pseudo, directory):
    os.mkfifo(directory / "gate")
    (directory / "pid").touch()
    began = time.monotonic_ns()
    job = Job(perftop, pseudo, BASH, "--", "sh", "-c", "echo $$ > pid; read -r _ < gate; echo late")
    command = int(wait_until(lambda: (directory / "pid").read_text(), "the command's pid"))
    job.suspend()
    wait_for_state(command, "T")
    stopped_ns = stay_stopped()
    job.resume()
    (directory / "gate").write_text("\n")
    job.shell.wait_for(b"late\r\n")
    job.finish()

    thread = results.find_thread(perftop.report("run.ptop"), tid=command)
    assert thread["exited"]
    assert stopped_ns <= thread["reasons"]["stopped"]
    assert results.life_ns(thread) < time.monotonic_ns() - began


def test_a_stopped_job_stays_off_the_terminal_and_can_be_killed(perftop, pseudo, passer):
    job = Job(perftop, pseudo, BASH, "-p", passer.pid)
    os.kill(job.pid, signal.SIGSTOP)
    job.shell.wait_for(b"Stopped.*ready> ")
    job.resume()
    job.suspend()
    job.enter("set -b; bg")
    job.shell.wait_for(b"Stopped")
    job.enter("kill %1")
    job.shell.wait_for(b"Done")
    assert b"RUN%" not in job.shell.output() and not job.shell.changed_modes()
    wait_until_released(job.held)
    assert "unfinished" not in perftop.run("report", "run.ptop").stderr


def test_several_at_once_beside_perf(perftop, spawn, passer, directory):
    perf = require_program("perf", "linux-perf")
    faults = ("-e", "page-faults")
    calls, faults_per_call = 100, 100
    first, second, killed = (perftop.watch(*faults, "-p", passer.pid, "-F", 99, *REGION)
                             for _ in range(3))
    peers = [spawn([perf, *args, *faults, "-p", passer.pid, "-D", -1, "--control", "fd:0,1"],
                   cwd=directory)
             for args in (["stat", "-x,", "-o", "stat.csv"],
                          ["record", "-NBq", "--no-bpf-event", "-c", 10, "-o", "perf.data"])]
    for peer in peers:
        peer.send("enable")
        assert peer.read_line() == "ack\n"

    passer.ask(f"wander {calls // 4}")
    passer.read()
    killed.child.signal(signal.SIGKILL)
    killed.child.wait()
    passer.ask(f"wander {calls // 4}")
    passer.read()
    for peer in peers:
        peer.signal(signal.SIGINT)
        peer.wait()
    counted = int(re.search(r"^\d+", (directory / "stat.csv").read_text(), re.M)[0])
    samples = subprocess.run([perf, "script", "-i", "perf.data", "-F", "tid"], cwd=directory,
                             check=True, stdout=subprocess.PIPE).stdout.split()
    assert counted == approx(calls * faults_per_call, rel=0.02)
    assert len(samples) * 10 == approx(counted, rel=0.02)
    for watch in (first, second):
        total = watch.stop()
        assert total["regions"][0]["count"] == calls
        assert results.find_process(total, pid=passer.pid)["counters"]["page-faults"] == counted
