# SPDX-License-Identifier: GPL-2.0-or-later
"""Awkward names, and terminals that are tiny, odd or gone."""

import csv
import gzip
import io
import os
import re
import signal
import unicodedata
from xml.etree import ElementTree

import pytest

from harness import formats, results
from harness.machine import CHECKOUT
from harness.waiting import wait_until

RECORDING = CHECKOUT / "tests/fixtures/contender.ptop"
# As a process takes it, and as it is shown in a UTF-8 locale and in C.
NAMES = [
    (b"a) R 1 (b", "a) R 1 (b", "a) R 1 (b"),
    (b"new\nline", "new?line", "new?line"),
    (b"semi;colon", "semi;colon", "semi;colon"),
    (b"quo\"te's", "quo\"te's", "quo\"te's"),
    (b"\033[2J\033]0;x\007", "?[2J?]0;x?", "?[2J?]0;x?"),
    ("csi\x9b2J".encode(), "csi?2J", "csi?2J"),
    ("日本語".encode(), "日本語", "???"),
    (b"ff\xffbyte", "ff?byte", "ff?byte"),
    (b"half\xe6\x97", "half??", "half??"),
    (b"", '""', '""'),
]
COLUMNS = ("--columns", "pid,command,user", "--sort", "pid")
EVERY_KEY = [*(chr(code) for code in range(32, 127) if chr(code) not in "qw"), "\r", "\t", "\177",
             "\033[Z", "\033[5~", "\033[6~", "\033[17~", *(f"\033O{key}" for key in "ABCDHFP"),
             "\033[<0;1;1M", "\033[<65;1;1M"]
ESCAPE = "\033\001"  # Ctrl-A does nothing, and keeps the next key from making it a sequence
COLOUR = rb"\033\[[\d;]*[34][0-7]m"


@pytest.fixture
def named(workload, cgroup):
    """An entry of NAMES by pid."""
    return {workload("idler", os.fsdecode(name[0]), cgroup=cgroup).pid: name for name in NAMES}


def cells(text):
    return sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in text)


def assert_aligned_rows(text, named, locale):
    rows = re.findall(r"^(\W*?(\d+) +(.*?) +)root\b", text, re.M)
    assert [(int(pid), name) for _, pid, name in rows] == [
        (pid, named[pid][1 if "UTF" in locale else 2]) for pid in sorted(named)]
    assert {cells(start) for start, _, _ in rows} == {len(re.search("^(.*)USER", text, re.M)[1])}


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_each_name_is_one_aligned_row(perftop, terminal, pseudo, named, cgroup, locale):
    env = {"LC_ALL": locale}
    terminal.start("-G", cgroup.path, *COLUMNS, "-o", "run.ptop", env=env)
    terminal.wait_for(*(rf"^\W*{pid} .* root" for pid in named))
    assert_aligned_rows(terminal.screen(), named, locale)
    terminal.press("q")
    assert terminal.wait_for_exit() == 0

    text = perftop.run("report", "run.ptop", *COLUMNS, env=env).stdout
    assert_aligned_rows(text, named, locale)
    assert text.replace("\n", "").isprintable() and (locale != "C" or text.isascii())

    screen = pseudo(perftop.path, "report", "run.ptop", env=env)
    screen.wait_for(b"semi;colon")
    screen.send("q")
    assert screen.wait() == 0
    assert not re.search("\033]|\007|\x9b", screen.output().decode())


def test_every_format_parses_with_those_names(perftop, named, cgroup, directory):
    endings = ("csv", "folded", "svg", "pb.gz", "prom")
    total = perftop.total("-G", cgroup.path, "--duration", 0.1, *COLUMNS,
                          *(f"--output=out.{ending}" for ending in endings))
    for pid, (name, _, _) in named.items():
        comm = results.find_process(total, pid=pid)["comm"]
        assert comm.rstrip("\ufffd") == name.decode(errors="replace").rstrip("\ufffd")

    text = {ending: (directory / f"out.{ending}").read_text("utf-8")
            for ending in endings if ending != "pb.gz"}
    assert all(each.replace("\n", "").isprintable() for each in text.values())
    rows = csv.DictReader(io.StringIO(text["csv"]), strict=True)
    assert [(int(row["pid"]), row["user"]) for row in rows] == [(p, "root") for p in sorted(named)]
    stacks = [re.fullmatch(r"([^;]+);.+ \d+", line) for line in text["folded"].splitlines()]
    assert len({stack[1] for stack in stacks}) == len(named)
    assert "日本語" in "".join(ElementTree.fromstring(text["svg"]).itertext())
    assert len({key[1] for key in formats.read_metrics(text["prom"])
                if key[0] == "perftop_command_time_seconds_total"}) == len(named)
    assert "日本語".encode() in gzip.decompress((directory / "out.pb.gz").read_bytes())


@pytest.mark.parametrize("under, keys, shown", [
    ([], "w", b"Save as"),
    (["env", "--ignore-signal=HUP"], "", b"RUN%"),
    (["env", "--ignore-signal=HUP"], "/", b"Search"),
])
def test_a_lost_terminal_ends_the_run_with_its_recording_whole(perftop, pseudo, workload, under,
                                                               keys, shown):
    idler = workload("idler")
    # No refresh comes to its aid: it must notice the hang-up itself.
    screen = pseudo(*under, perftop.path, "-p", idler.pid, "-d", "1h", "-o", "run.ptop")
    screen.wait_for(b"idler")
    screen.send(keys)
    screen.wait_for(shown)
    screen.hang_up()
    assert screen.wait() == 0
    run = perftop.run("report", "run.ptop", "--format", "json")
    assert run.stderr == ""
    assert results.life_ns(results.find_process(run.total, pid=idler.pid)) == \
        run.total["elapsed_ns"]


@pytest.mark.parametrize("under", [[], ["env", "--ignore-signal=HUP"]])
def test_a_lost_terminal_ends_a_report(perftop, pseudo, under):
    screen = pseudo(*under, perftop.path, "report", RECORDING)
    screen.wait_for(b"RUN%")
    screen.hang_up()
    assert screen.wait() == 0


def test_resizing_down_and_up_redraws_everything(terminal):
    terminal.start("report", RECORDING, columns=120, rows=40)
    whole = terminal.wait_for("RUN%", "quit")
    for size in ((38, 10), (1, 1), (200, 60)):
        terminal.resize(*size)
        if size != (1, 1):
            terminal.wait_for("RUN%", rf"\A(.*\n){{{size[1] - 1}}}.*help")
        terminal.resize(120, 40)
        wait_until(lambda: terminal.screen() == whole, terminal.screen)


@pytest.mark.matrix
@pytest.mark.parametrize("columns, rows", [(120, 40), (38, 10), (1, 1)])
def test_every_key_after_a_search_without_a_match(perftop, pseudo, workload, columns, rows):
    screen = pseudo(perftop.path, "-p", workload("idler").pid, columns=columns, rows=rows)
    wait_until(lambda: "alternate screen" in screen.changed_modes(), "the screen")
    wait_until(lambda: not screen.has_usual_settings(), "keys to be taken")
    for key in EVERY_KEY:
        screen.send(f"{ESCAPE * 3}/no such row\r{key}")
        screen.signal(signal.SIGWINCH)
        while screen.unread() and screen.running():
            os.sched_yield()
    screen.forget()
    screen.resize(121, 41)
    screen.wait_for(b"perftop.*Processes")
    screen.send("\033[21~")
    assert screen.wait() == 0 and screen.is_restored()


@pytest.mark.parametrize("env, has_colour, is_ascii", [
    ({}, True, False),
    ({"NO_COLOR": "1"}, False, False),
    ({"TERM": "vt100"}, False, True),
    ({"TERM": "no-such-terminal"}, False, True),
    ({"TERM": None}, False, True),
], ids=str)
def test_kinds_of_terminal(perftop, pseudo, env, has_colour, is_ascii):
    screen = pseudo(perftop.path, "report", RECORDING, env=env)
    screen.wait_for(b"contender.*quit")
    screen.send("q")
    assert screen.wait() == 0 and screen.is_restored()
    assert bool(re.search(COLOUR, screen.output())) == has_colour
    assert screen.output().isascii() == is_ascii


def test_a_dumb_terminal_gets_a_remedy_that_works(perftop, pseudo, directory):
    screen = pseudo(perftop.path, "--", "touch", "ran", env={"TERM": "dumb"})
    assert screen.wait() == 1 and not (directory / "ran").exists()
    assert re.fullmatch(rb"perftop: [ -~]*'dumb'[ -~]*use -b\r\n", screen.output())

    screen = pseudo(perftop.path, "-b", "--", "touch", "ran", env={"TERM": "dumb"})
    assert screen.wait() == 0 and b"touch" in screen.output() and b"\033" not in screen.output()


@pytest.mark.parametrize("args", [["-d", 0.05], ["report", RECORDING], ["--help"],
                                  ["diff", RECORDING, RECORDING]], ids=lambda args: args[0])
def test_a_closed_pipe_ends_batch_quietly(perftop, args):
    closed = "import os, sys; r, w = os.pipe(); os.dup2(w, 1); os.execv(sys.argv[1], sys.argv[1:])"
    under = ["env", "-u", "TERM", "/usr/bin/python3", "-ISc", closed]
    run = perftop.run(*args, *(["-e", "none"] if args[0] == "-d" else []), under=under)
    assert "pipe" not in run.stderr.lower() and "write" not in run.stderr
