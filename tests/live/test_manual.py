# SPDX-License-Identifier: GPL-2.0-or-later
"""The man page and the bash completion, against the binary."""

import functools
import os
import pwd
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness.machine import CHECKOUT, NOBODY, TIMEOUT_S, built, require_program

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
OPTION = r"(?:(-\w), )?(--[a-z-]+)(?: ([A-Z]+\b(?:\[,\.\.\.\])?))?"
SNAPSHOT = CHECKOUT / "tests/fixtures/contender.ptop"


def run(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, timeout=TIMEOUT_S, **options)


@functools.cache
def helps():
    """By subcommand; that of perftop alone is under ""."""
    main = run(built("perftop"), "--help").stdout
    names = re.findall(r"^ {7}perftop (\w+)", main, re.M)
    assert {"report", "diff", "stat"} <= set(names)
    return {"": main, **{name: run(built("perftop"), name, "--help").stdout for name in names}}


def options_of(subcommand):
    """Each as its letter, its name and its value's name."""
    options = set(re.findall(rf"^ {{2,6}}{OPTION}", helps()[subcommand], re.M))
    assert ("-h", "--help", "") in options
    return options


@pytest.fixture(scope="module")
def page():
    shown = run(require_program("man", "man-db"), "--warnings=w", "-l", built("man/perftop.1"),
                env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"})
    assert (shown.returncode, shown.stderr) == (0, "")
    return shown.stdout


def section(page, title):
    return re.search(rf"^{title}\n(.*?)^\S", page, re.M | re.S)[1]


def test_man_page_has_the_synopsis_and_version(page):
    usages = re.findall(r"perftop .*", helps()[""].split("\n\n")[0])
    assert re.findall(r"perftop .*", section(page, "SYNOPSIS")) == usages
    assert page.splitlines()[-1].startswith(run(built("perftop"), "--version").stdout.strip())
    assert "@" not in page


def test_man_page_gives_each_subcommand_its_options(page):
    described = {}
    for names, text in re.findall(r"^   \w.*\((.*)\)\n((?: {7}.*\n|\n)+)",
                                  section(page, "OPTIONS"), re.M):
        for name in names.replace("watch", "").split(", "):
            described.setdefault(name, set()).update(re.findall(rf"^ {{7}}{OPTION}", text, re.M))
    assert described == {name: options_of(name) for name in helps()}


@pytest.fixture
def complete(spawn, directory):
    """complete(line) types it into an interactive bash, and returns the words that it offers."""
    if not BASH_COMPLETION.exists():
        pytest.skip("bash-completion is missing: apt-get install bash-completion")
    for name in ("old.ptop", "other file", "bin/perftop-subject"):
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch(0o755)
    (directory / "bin/perftop").symlink_to(built("perftop"))
    bash = spawn(["bash", "--norc", "-i"], cwd=directory, env={
        "PATH": f"{directory}/bin:/usr/bin:/bin", "HOME": str(directory), "HISTFILE": "",
        "TERM": "dumb", "INPUTRC": os.devnull,
        "PS1": "prompt> ", "BASH_COMPLETION_COMPAT_DIR": os.devnull})
    # From version 2.12 its older names are in the folder that is otherwise left out here.
    for file in (BASH_COMPLETION, *Path("/etc/bash_completion.d").glob("000_bash_completion_*"),
                 CHECKOUT / "completion/perftop"):
        bash.send(f". {shlex.quote(str(file))}")
    bash.send("show() { local IFS=$'\\t'; echo \"$*\"; }")

    def offers(line):
        # Meta-* inserts every completion, and Ctrl-A goes back to make the line show's arguments.
        bash.send(f"{line}\x1b*\x01show ")
        words = bash.read_line().rstrip("\n").split("\t")
        # What precedes the first prompt is about the lack of a terminal.
        assert not re.search(r"(bash|awk|sed|grep): ", bash.stderr.split("prompt> ", 1)[1])
        return set(words[line.count(" "):])

    return offers


def test_completion_of_subcommands_and_their_options(complete):
    assert complete("perftop ") == set(helps()) - {""}
    assert complete("perftop re") == {"report"}
    for name in helps():
        spellings = {spelling for option in options_of(name) for spelling in option[:2]} - {""}
        assert complete(f"perftop {name or '-b'} -") == spellings


def test_completion_of_choices(complete):
    def accepted(option):
        """What the refusal of a wrong value lists."""
        refusal = run(built("perftop"), "report", SNAPSHOT, option, "?").stderr
        return set(refusal.split("one of ")[1].strip().split(", "))

    assert complete("perftop --format ") == accepted("--format")
    assert complete("perftop report old.ptop --stacks ") == accepted("--stacks")
    assert complete("perftop diff --format ") == {"text", "json"}
    assert complete("perftop why --format ") == {"text", "json"}
    assert complete("perftop --format=j") == {"--format=json"}
    assert complete("perftop --call-graph ") == {"dwarf", "fp", "lbr"}
    assert complete("perftop --columns pid,qu") == {"pid,queued"}
    columns = complete("perftop --sort ")
    assert columns == set(re.split(r",\s+", re.search(r"and (pid,.*?)\n +-", helps()[""], re.S)[1]))
    for column in columns:
        assert "no column" not in run(built("perftop"), "report", SNAPSHOT, "--sort", column).stderr
    assert complete("perftop -d ") == set()


def test_completion_of_files_users_and_pids(complete):
    for line in ("perftop report o", "perftop why o", "perftop diff old.ptop o", "perftop -bo o"):
        assert complete(line) == {"old.ptop", "other file"}
    nobody = pwd.getpwuid(NOBODY).pw_name
    assert complete(f"perftop stat -u {nobody[:-1]}") == {nobody}
    assert f"1,{os.getpid()}" in complete("perftop -p 1,")


def test_completion_of_cgroups(complete, cgroup):
    children = [cgroup.child(name) for name in ("shop", r"my\x2dapp.service")]
    assert complete(f"perftop -G {cgroup.path}/") == {f"{child.path}/" for child in children}
    assert complete(rf"perftop -G {cgroup.path}/my\\x") == {f"{children[1].path}/"}
    assert complete(f"perftop --cgroup {cgroup.directory}/s") == {f"{children[0].directory}/"}


def test_completion_of_a_command(complete):
    assert complete("perftop --format=json -- perftop-s") == {"perftop-subject"}
    assert complete("perftop stat -- perftop report --sta") == {"--stacks"}
