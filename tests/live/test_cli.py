# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line: its errors, exit statuses, signals and output files."""

import json
import os
import re
import signal
import stat
import sys
from pathlib import Path

import pytest

from harness import results
from harness.confinement import assert_one_line, has_pmu, hiding, shell
from harness.machine import CHECKOUT, NOBODY, task_state
from harness.perftop import finish
from harness.waiting import wait_until

ONCE = ("-n", 1, "-d", 0.05)
NO_SUCH_PID = 4194304  # the kernel's ids stay below this


@pytest.fixture
def idler(workload):
    """The arguments that watch one idle process."""
    return ("-p", workload("idler").pid)


@pytest.mark.parametrize("args, words", [
    (["--duraton", "5"], "did you mean --duration?"),
    (["-output", "x"], "did you mean --output?"),
    (["-Z"], "--help"),
    (["--\033[2J"], "unknown option --?[2J"),
    (["reprot", "x.ptop"], "did you mean report?"),
    (["record", "--", "true"], "perftop -b -o FILE"),
    (["ls", "-l"], "put -- before it"),
    (["-p", "12", "34"], "-p 12,34"),
    (["-b", "--region-rows"], "is for CSV"),
    (["-p"], "-p needs a value"),
    (["-o", "-b"], "-o needs a value"),
    (["--total=yes"], "takes no value"),
    (["-d", "0"], "10ms to 1h"),
    (["-d", "1,000"], "thousands"),
    (["-n", "0"], "from 1 to"),
    (["--duration", "soon"], "not a time"),
    (["-e", "page-fualts"], "page-faults"),
    (["--sort", "rnu"], "run"),
    (["--columns", "pid,nothing"], "nothing"),
    (["--format", "xml"], "text, json"),
    (["--stacks", "cpu"], "use one of offcpu, blocked"),
    (["--children"], "add -p"),
    (["--"], "name a command"),
    (["-p", "1", "--", "true"], "--duration"),
    (["report"], "perftop report FILE"),
    (["report", "x.ptop", "-d", "1"], "-d does not apply"),
])
def test_wrong_usage(perftop, args, words):
    assert_one_line(perftop.run(*args, status=2), words)


@pytest.mark.parametrize("args, words", [
    (["-p", NO_SUCH_PID], str(NO_SUCH_PID)),
    (["-t", NO_SUCH_PID], str(NO_SUCH_PID)),
    (["-G", "/no-such-group"], "no-such-group"),
    (["-u", "no-such-user"], "no-such-user"),
    (["-o", "missing/out.json"], "missing/out.json"),
    (["-o", "."], "directory"),
    (["-o", "out.txt", "-o", "./out.txt"], "twice"),
])
def test_failed_start_keeps_an_existing_file(perftop, directory, args, words):
    (directory / "old.json").write_text("kept")
    assert_one_line(perftop.run(*ONCE, "-o", "old.json", *args, status=1), words)
    assert {file.name: file.read_text() for file in directory.iterdir()} == {"old.json": "kept"}


def test_not_root(perftop, directory):
    assert_one_line(perftop.run(*ONCE, user=NOBODY, status=1), "sudo")
    assert_one_line(perftop.run("--", "touch", "ran", user=NOBODY, status=125), "sudo")
    assert not (directory / "ran").exists()


def test_unwritable_output(perftop, directory):
    (directory / "closed").mkdir(0o755)
    run = perftop.run(*ONCE, "-o", "closed/out.ptop", user=NOBODY, status=1)
    assert_one_line(run, "closed/out.ptop", "Permission denied")


def test_help_lists_what_the_manual_does(perftop):
    text = perftop.run("--help", user=NOBODY).stdout
    manual = (CHECKOUT / "docs/usage.md").read_text()
    assert max(map(len, text.splitlines())) <= 80
    assert set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M)) == set(
        re.findall(r"^\| `(?:-\w, )?(--[a-z-]+)", manual, re.M))
    assert "--delay" not in perftop.run("report", "-h").stdout
    assert re.fullmatch(r"perftop \d+\.\d+\.\d+\n", perftop.run("--version").stdout)


def test_values_as_people_type_them(perftop, workload):
    pids = [workload("idler").pid for _ in range(2)]
    run = perftop.run("-p", f"{pids[0]}, {pids[1]}", "-d", "0,05", "-Hn2", "--sort", "RUN",
                      "--format=JSON")
    assert [results.pids(interval) for interval in run.intervals] == [set(pids)] * 2


def test_batch_needs_no_terminfo(perftop, idler):
    assert "idler" in perftop.run(*idler, *ONCE, env={"TERM": "no-such-terminal"}).stdout


@pytest.mark.parametrize("command, status", [
    (["true"], 0),
    (["sh", "-c", "exit 7"], 7),
    (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
])
def test_status_is_the_commands(perftop, command, status):
    assert len(perftop.total("--", *command, status=status)["processes"]) == 1


@pytest.mark.parametrize("command, status", [("./missing", 127), ("./old.json", 126)])
def test_command_cannot_start(perftop, directory, command, status):
    (directory / "old.json").write_text("kept")
    assert f"cannot run {command}" in perftop.run(
        "-o", "old.json", "--", command, status=status).stderr
    assert (directory / "old.json").read_text() == "kept"


def test_command_output_stays_out_of_json(perftop):
    assert "hello\n" in perftop.run("--total", "--", "echo", "hello").stdout
    run = perftop.json("--total", "--", "echo", "hello")
    assert "hello\n" in run.stderr and run.total


UNUSUAL_START = [
    "prlimit", "--nofile=200:", "--memlock=0:", "--nproc=5000:", "nice", "-n3",
    "env", "--ignore-signal=INT,TERM,USR1,CHLD", "--block-signal=HUP,USR2",
]
# Python, since a shell would reset some of it.
PRINT_INHERITANCE = [sys.executable, "-ISc", """import os, re
print(os.nice(0), os.listdir("/proc/self/fd"), open("/proc/self/limits").read(),
      re.findall("Sig(?:Blk|Ign).*", open("/proc/self/status").read()))"""]


@pytest.mark.parametrize("args, runs", [(["-o", "out.ptop"], 1), (["stat", "-r", 2], 2)])
def test_command_inherits_nothing_of_perftops(perftop, spawn, args, runs):
    alone = spawn([*UNUSUAL_START, *PRINT_INHERITANCE]).read_rest()
    assert re.search(rb"open files +200 ", alone)
    assert perftop.run(*args, "--", *PRINT_INHERITANCE, under=UNUSUAL_START).output == alone * runs


def test_later_runs_of_a_command_do_not_ignore_write_errors(perftop, spawn):
    probe = ["grep", "SigIgn", "/proc/self/status"]
    assert perftop.run("stat", "-r", 2, "--", *probe).output == spawn(probe).read_rest() * 2


def limits_of(pid):
    """Each resource's soft and hard limit."""
    lines = Path(f"/proc/{pid}/limits").read_text().splitlines()[1:]
    return {line[4:26].strip(): line[26:].split()[:2] for line in lines}


def test_soft_limits_are_raised_and_none_is_lowered(perftop, spawn, idler):
    under = ["prlimit", "--nofile=16:900", "--memlock=0:", "--nproc=5000:"]
    plain = spawn([*under, "sh", "-c", "echo; read line"])
    plain.read_line()
    expected = limits_of(plain.pid)
    for name in ("open files", "locked memory", "processes"):
        assert expected[name][0] != expected[name][1]
        expected[name][0] = expected[name][1]
    assert limits_of(perftop.watch(*idler, under=under).child.pid) == expected


def test_hard_descriptor_limit(perftop, idler):
    def run_with(limit):
        return perftop.run(*idler, *ONCE, under=["prlimit", f"--nofile={limit}"], status=1)

    assert_one_line(run_with(16), "16 open files", "ulimit -Hn")
    # Enough to start with, but then symbols would go missing.
    held = len(os.listdir(f"/proc/{perftop.watch(*idler).child.pid}/fd"))
    assert_one_line(run_with(held), f"{held} open files", "ulimit -Hn")


@pytest.mark.parametrize("under, words", [
    (hiding("/sys/kernel/btf"), ["no BTF", "CONFIG_DEBUG_INFO_BTF"]),
    (hiding("/sys"), ["mount sysfs"]),
    (["unshare", "-Ur"], ["user namespace", "on the host"]),
    (["unshare", "-Ur", *hiding("/sys")], ["user namespace", "on the host"]),
    (["setpriv", "--bounding-set=-all"], ["CAP_BPF", "container"]),
], ids=["no BTF", "no sysfs", "user namespace", "both", "root without capabilities"])
def test_confined_start(perftop, under, words):
    assert_one_line(perftop.run(*ONCE, under=under, status=1), *words)


def test_hardware_columns_follow_the_pmu(perftop, workload):
    pid = workload("idler").pid
    run = perftop.run("-p", pid, *ONCE, "-o", "out.ptop", "--format", "text")
    total = perftop.report("out.ptop")
    assert results.find_process(total, pid=pid)["blocked_ns"] > 0
    assert total["events"] == (["cycles", "instructions"] if has_pmu() else ["page-faults"])
    assert bool(re.search(r"PID.* IPC ", run.stdout)) == has_pmu()
    assert ("no hardware counters" in run.stderr) != has_pmu()
    asked = perftop.run("-p", pid, *ONCE, "-e", "cycles", status=0 if has_pmu() else 1)
    if not has_pmu():
        assert_one_line(asked, "no PMU", "-e page-faults")


def test_command_outlives_a_limit(perftop):
    child = perftop.start("--format", "json", *ONCE, "--", "sleep", 600)
    pid = results.find_process(child.read(), comm="sleep")["pid"]
    assert child.wait() == 0
    assert f"kill {pid}" in child.stderr
    assert task_state(pid) in "RSD"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_ends_the_run_with_its_output(perftop, directory, idler, number):
    child = perftop.start(*idler, "-d", 0.05, "--total", "--format", "json", "-o", "out.ptop")
    wait_until((directory / "out.ptop").exists, "the first interval")
    child.signal(number)
    total = finish(child).total
    assert results.pids(total) == {idler[1]}
    assert perftop.report("out.ptop") == total


def test_ctrl_c_passes_on_the_commands_status(perftop):
    child = perftop.start("--format", "json", "-d", 0.05, "--", "sleep", 600)
    child.read()
    os.killpg(child.pid, signal.SIGINT)
    assert finish(child, 128 + signal.SIGINT).intervals


def test_closed_pipe_ends_quietly(perftop, idler):
    run = perftop.json(*idler, "-d", 0.05, under=shell('"$@" | head -n 1'))
    assert run.stderr.splitlines() == [f"perftop: {note}" for note in run.total["notes"]]


def test_endings_pick_formats(perftop, directory, idler):
    run = perftop.run(*idler, "-n", 2, "-d", 0.05, "-o", "a.json", "-o", "a.txt", "-o", "a.data")
    intervals = [results.parse(line) for line in (directory / "a.json").read_text().splitlines()]
    assert run.output == b"" and len(intervals) == 2
    assert "idler" in (directory / "a.txt").read_text()
    total = perftop.report("a.data")
    assert total["elapsed_ns"] == sum(interval["elapsed_ns"] for interval in intervals)
    perftop.run("report", "a.data", "-o", "b.json", "-o", "b.ptop")
    assert json.loads((directory / "b.json").read_text()) == total == perftop.report("b.ptop")


def test_report_filters_without_root(perftop, directory, workload):
    kept, other = (workload("idler").pid for _ in range(2))
    perftop.run("-p", f"{kept},{other}", *ONCE, "-o", "out.ptop",
                env={"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
    file = (directory / "out.ptop").stat()
    assert (file.st_uid, file.st_gid, stat.S_IMODE(file.st_mode)) == (NOBODY, NOBODY, 0o600)
    assert results.pids(perftop.report("out.ptop", "-p", kept, user=NOBODY)) == {kept}
    assert "idler" in perftop.run("report", "out.ptop", user=NOBODY).stdout
    assert_one_line(perftop.run("report", "out.ptop", "-p", NO_SUCH_PID, status=1))
    assert_one_line(perftop.run("report", "out.ptop", "--sort", "rnu", status=2))
    assert_one_line(perftop.run("report", "out.ptop", "-o", "./out.ptop", status=2))
    assert_one_line(perftop.run("report", "missing.ptop", status=1), "missing.ptop")


def test_another_users_link_is_not_followed(perftop, directory):
    (directory / "private").mkdir()
    (directory / "private/out.txt").write_text("kept")
    for name, target in (("link", "private"), ("link.txt", "private/out.txt")):
        (directory / name).symlink_to(target)
        os.lchown(directory / name, NOBODY, NOBODY)
    for path in ("link/out.txt", "link.txt"):
        assert_one_line(perftop.run(*ONCE, "-o", path, status=1), "link")
    assert (directory / "private/out.txt").read_text() == "kept"


def test_fifo_and_standard_output_as_files(perftop, directory, spawn, idler):
    os.mkfifo(directory / "fifo.json")
    reader = spawn(["cat", directory / "fifo.json"])
    run = perftop.run(*idler, *ONCE, "-o", "fifo.json", "-o", "/dev/stdout")
    (directory / "piped.ptop").write_bytes(run.output)
    assert reader.read()["elapsed_ns"] == perftop.report("piped.ptop")["elapsed_ns"]


@pytest.mark.parametrize("script, args, words", [
    ('exec "$@" >/dev/full', [], "No space left"),
    ('exec "$@" >/dev/full', ["--total"], "No space left"),
    ('exec "$@" >/dev/full', ["-o", "-"], "No space left"),
    ('exec "$@" >&-', [], "standard output"),
    ('(ulimit -f 0; exec "$@") 2>&1 | cat >&2', ["-o", "old.json"], "File too large"),
])
def test_write_error_is_reported(perftop, directory, idler, script, args, words):
    (directory / "old.json").write_text("kept")
    assert words in perftop.run(*idler, *ONCE, *args, under=shell(script), status=1).stderr
    assert (directory / "old.json").read_text() == "kept"


def test_command_under_the_screen_is_held_back_not_lost(terminal, directory):
    script = "echo garble >/dev/tty; cat; seq 100000; echo last >/dev/stderr; touch done"
    script += "; until test -e stop; do sleep 0.05; done; echo late"
    terminal.start("--", "sh", "-c", script)
    wait_until((directory / "done").exists, "the command's output")
    terminal.wait_for("COMMAND", without="^(garble|100000|last)")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0
    terminal.wait_for(r"^100000\nlast\n", "still running")
    (directory / "stop").touch()
    terminal.wait_for("^late")
