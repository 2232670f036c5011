# SPDX-License-Identifier: GPL-2.0-or-later
"""What users of top, htop and perf type and press, and what the screen remembers."""

import csv
import json
import os
import shutil
import signal

import pytest

from harness.frames import gcc
from harness.machine import NOBODY
from harness.results import pids
from harness.waiting import wait_until


@pytest.fixture
def sleeper(spawn, directory):
    """A process whose name no other has."""
    path = shutil.copy("/bin/sh", directory / f"nap{os.getpid()}-with-a-long-name")
    child = spawn([path, "-c", "echo {}; read x"])
    child.read()
    child.name = os.path.basename(path)
    return child


def test_a_process_goes_by_its_name(perftop, sleeper):
    assert pids(perftop.total("-p", sleeper.name, "-n", 1, "-d", 0.01, "-o",
                              "s.ptop")) == {sleeper.pid}
    assert pids(perftop.report("s.ptop", "-p", sleeper.name[:15])) == {sleeper.pid}
    assert "no process is called 'nap'" in perftop.run("-b", "-p", "nap", status=1).stderr


@pytest.mark.parametrize("typed, words", [
    ("-c", "cmdline"), ("-bc", "cmdline"), ("-w 512", "never cut"), ("-1", "meter"),
    ("-bcn1", "cmdline"), ("-bw512", "never cut"),
    ("stat -I 1000", "-d SECONDS"), ("stat -C 0", "cpus"), ("stat --per-thread", "-H"),
    ("stat -e {cycles,instructions}", "leave out the braces"), ("--tree -H", "leave out -H"),
])
def test_a_habit_is_told_its_equivalent(perftop, typed, words):
    assert words in perftop.run(*typed.split(), status=2).stderr


@pytest.mark.matrix
@pytest.mark.parametrize("typed, warning", [
    ("--sort cpu", ""), ("--sort %CPU", ""), ("--sort mem", ""), ("-U root", ""),
    ("-F 99 --call-graph dwarf,8192", ""), ("-o %CPU", "use --sort"), ("-o x.log", "binary"),
    ("-o x.html", "binary"),
])
def test_a_habit_works(perftop, sleeper, typed, warning):
    run = perftop.run("-b", "-n", 1, "-d", 0.01, "-p", sleeper.pid, *typed.split())
    assert warning in run.stderr if warning else sleeper.name[:15] in run.stdout


def test_help_is_a_word_too(perftop):
    assert perftop.run("help").stdout == perftop.run("--help").stdout
    assert perftop.run("help", "stat").stdout == perftop.run("stat", "-h").stdout


def test_stat_takes_perfs_forms(perftop, sleeper, directory):
    assert "for 'sh -c exit'" in perftop.run("stat", "sh", "-c", "exit").stderr
    timed = perftop.run("stat", "-p", sleeper.pid, "-o", "out", "--", "sleep", 0.1)
    assert "stats" not in timed.stderr
    assert f"for 'pid {sleeper.pid}'" in (directory / "out").read_text()
    assert "system wide" in perftop.run("stat", "-a", "true").stderr
    assert json.loads(perftop.run("stat", "-j", "--timeout", 50, "-p", sleeper.pid).stdout)


def test_tree(perftop, terminal, spawn):
    child = spawn(["sh", "-c", "sh -c 'echo {}; cat; :'; :"])
    child.read()
    options = ["-p", child.pid, "--children", "-d", 0.1]
    wait_until(lambda: perftop.run(*options, "-b", "-n", 1, "--tree", "--columns", "command")
               .stdout.split("COMMAND\n")[1].split("\n")[:3] == ["sh", "`- sh", "  `- cat"],
               "the tree")
    terminal.start(*options)
    terminal.wait_for("cat")
    terminal.press("F5")
    terminal.wait_for(r"└─ sh .*\n.*   └─ cat")


def test_the_header_holds_still_and_keys_say_what_they_do(terminal, sleeper):
    terminal.start("-p", sleeper.pid, "-d", 0.1, "-e", "page-faults", columns=100, rows=24)
    terminal.wait_for(r"mem \S+/\S+ +swap \S+ +load [\d.]+ +pressure (cpu|mem|io) \d+% +disk r ",
                      "PAGE-FAULTS", sleeper.name[:15], without="note:")
    line = terminal.screen().split("Processes")[0].count("\n")
    terminal.press("?")
    terminal.wait_for("The selected row", "pipe, idle: The pipe", "send a signal")
    terminal.press("Escape", "y")
    terminal.wait_for("y does nothing here")
    terminal.press("M")
    terminal.wait_for("RSS▼")
    sleeper.signal(signal.SIGSEGV)
    terminal.wait_for("note: all that the filter names has exited", "killed by SIGSEGV")
    assert terminal.screen().split("Processes")[0].count("\n") == line


def test_signals_and_nice_are_confirmed_and_the_users_own(terminal, spawn, sleeper):
    theirs = spawn(["sh", "-c", "echo {}; read x"], user=NOBODY)
    theirs.read()
    as_sudo = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
    terminal.start("-p", sleeper.pid, env=as_sudo)
    terminal.wait_for(sleeper.name[:15])
    terminal.press("F9", "Enter")
    terminal.wait_for("your own user may not")
    assert sleeper.running()

    nice = os.getpriority(os.PRIO_PROCESS, theirs.pid)
    terminal.start("-p", theirs.pid, env=as_sudo)
    terminal.wait_for(rf"{theirs.pid} +nobody")
    terminal.press("F8", "Enter")
    terminal.wait_for(r"Added \+1")
    terminal.press("F7", "Enter")
    terminal.wait_for("use sudo renice")
    terminal.press("F9")
    terminal.wait_for(rf"signal to sh \({theirs.pid}\)")
    terminal.press("Escape")
    terminal.wait_for("quit")
    assert theirs.running() and os.getpriority(os.PRIO_PROCESS, theirs.pid) == nice + 1
    terminal.answer("F9", "sigusr1")
    assert theirs.wait() == -signal.SIGUSR1


REUSER = """
import os, signal, sys, time
for name in "first", "second":
    open("/proc/sys/kernel/ns_last_pid", "w").write("499")
    if not (pid := os.fork()):
        signal.pause()
    open(name, "w").write(str(pid))
    while not os.path.exists(name + ".go"):
        time.sleep(0.02)
    os.kill(pid, signal.SIGKILL)
    open(name + ".status", "w").write(str(os.waitpid(pid, 0)[1]))
    if name == "first":
        time.sleep(0.03)
"""


def test_a_signal_never_reaches_the_next_owner_of_a_pid(perftop, terminal, directory):
    (directory / "reuser.py").write_text(REUSER)
    terminal.start("-p", 500, under=[
        "unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c",
        '/usr/bin/python3 reuser.py & until [ -s first ]; do :; done; exec "$@"', "sh"])
    terminal.wait_for("500 +root")
    terminal.press("F9")
    terminal.wait_for(r"signal to python3 \(500\)")
    (directory / "first.go").touch()
    wait_until(lambda: (directory / "second").exists()
               and (directory / "second").read_text() == "500",
               "the pid's reuse")
    terminal.press("Enter")
    terminal.wait_for("nothing was done")
    (directory / "second.go").touch()
    status = directory / "second.status"
    assert wait_until(lambda: status.exists() and status.read_text(), "its end") == "9"
    terminal.press("q")
    terminal.wait_for_exit()


def test_choices_are_remembered_and_batch_ignores_them(perftop, terminal, sleeper, directory):
    file = directory / "perftop" / "config"
    file.parent.mkdir()
    file.write_bytes(b"# mine\r\nTheme\xc2\xa0= light # by day\r\nidle = doze")
    env = {"XDG_CONFIG_HOME": str(directory)}
    batch = ["-b", "-n", 1, "-d", 0.01, "-p", sleeper.pid]
    heading = perftop.run(*batch, env=env).stdout.split("PID")[1].split("\n")[0]
    terminal.start("-p", sleeper.pid, env=env)
    terminal.wait_for("USER")
    terminal.press("P", "R", "Z", "F2", "Down", "Space")
    terminal.wait_for(r"\[ \] user")
    terminal.press("q")
    terminal.wait_for_exit()
    lines = file.read_bytes().split(b"\r\n")
    assert lines[:3] == [b"# mine", b"theme = mono  # by day", b"idle = doze"]
    assert lines[4:] == [b"sort = -run", b""]
    terminal.start("-p", sleeper.pid, env=env)
    terminal.wait_for("RUN%▲", without="USER")
    assert heading in perftop.run(*batch, env=env).stdout

    file.write_text("columns\xa0=\xa0why,\xa0pid, comand, rss\n")
    perftop.run(*batch, env=env)
    terminal.start("-p", sleeper.pid, env=env)
    terminal.wait_for("no column 'comand'", "RSS", without="USER")
    terminal.press("F2", "Down", "Space", "q")
    terminal.wait_for_exit()
    assert file.read_text() == "columns = user,why,pid,comand,rss\n"

    terminal.start("-p", sleeper.pid, "--columns", "pid,run", env=env)
    terminal.wait_for("RUN%")
    terminal.press("F2", "Down", "Space", "F2")
    terminal.wait_for("USER")
    terminal.press("q")
    terminal.wait_for_exit()
    assert file.read_text() == "columns = user,why,pid,comand,rss\n"


def test_regions_reach_csv_prometheus_and_diff(perftop, directory):
    (directory / "job.c").write_text(
        "#include <stdlib.h>\n#include <unistd.h>\n"
        "__attribute__((noipa)) int step(int us) { return usleep(us) + 1; }\n"
        "int main(int n, char **v) { for (n = 0; n < 5;) n += step(atoi(v[1])); }\n")
    program = gcc(directory / "job", directory / "job.c")
    for name, us in ("old", 1000), ("new", 20000):
        perftop.run("--total", "--region", f"{program}:step", "--region-rows", "-o", f"{name}.ptop",
                    "-o", "r.csv", "-o", "r.prom", "--", program, us)
    (row,) = csv.DictReader((directory / "r.csv").open())
    assert row["passes"] == "5" and int(row["blocked_ns"]) >= 100_000_000
    assert ':step",outcome="completed"} 5\n' in (directory / "r.prom").read_text()
    (region,) = json.loads(perftop.run("diff", "old.ptop", "new.ptop", "--format",
                                       "json").stdout)["regions"]
    assert region["count"] == {"old": 5, "new": 5}
    assert region["blocked_ns_per_pass"]["new"] >= 20_000_000 > region["blocked_ns_per_pass"]["old"]
    assert "Regions: the mean pass" in perftop.run("diff", "old.ptop", "new.ptop").stdout
