# SPDX-License-Identifier: GPL-2.0-or-later
"""Source lines and inlined frames, and names that come later. -s shows the agreement."""

import functools
import gzip
import os
import random
import re
import shutil
import socket

import pytest

from harness.frames import SUBJECTS, gcc, in_private_mounts, tool
from harness.machine import MS, NOBODY, require_program
from harness.results import ns, stacks, taken, threads
from harness.waiting import wait_until

SOURCE = SUBJECTS / "inliner.c"
LINE = {match[1]: number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
        if (match := re.search(r"// place: (\w+)", text))}
FILE = str(SOURCE)


def wanted_frames(sleep):
    return [("main", FILE, LINE["main"], False), ("serve", FILE, LINE["serve"], False),
            ("fetch", FILE, LINE[sleep], True), ("doze", FILE, LINE["doze"], True)]


def own_frames(stack):
    return [(frame["name"], frame["file"], frame["line"], frame["inlined"])
            for frame in stack["frames"] if frame["file"] == FILE]


def sleeps(total):
    return [stack for thread in threads(total) for stack in taken(stacks(thread, "blocked"))
            if stack["reason"] == "sleep"]


def check_lines(total):
    assert {tuple(own_frames(stack)) for stack in sleeps(total)} == {
        tuple(wanted_frames("short")), tuple(wanted_frames("long"))}, total["notes"]
    for stack in sleeps(total):
        assert "fetch" not in stack["user"] and "serve" in stack["user"]


def check_no_lines(total, words):
    assert sleeps(total) and not any(map(own_frames, sleeps(total)))
    assert any(words in note for note in total["notes"]), total["notes"]


def build(path, *flags, compiler="gcc"):
    tool(compiler, "-O2", "-g", *flags, "-o", path, SOURCE, package=compiler, cwd=path.parent)
    return path


def split_off(program, debug, *flags):
    debug.parent.mkdir(exist_ok=True, parents=True)
    tool("objcopy", "--only-keep-debug", *flags, program, debug)
    tool("strip", program)
    return debug


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]


def test_each_line_has_its_own_time(perftop, directory):
    total = perftop.total("--lines", "-d", 0.1, "--", build(directory / "program"), 4)
    check_lines(total)
    for sleep, least_ms in ("short", 4 * 29), ("long", 4 * 59):
        assert ns(s for s in sleeps(total) if own_frames(s) == wanted_frames(sleep)) > least_ms * MS


@pytest.mark.matrix
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-gdwarf-4"]), ("gcc", ["-gz"]), ("gcc", ["-gsplit-dwarf"]), ("gcc", ["-flto"]),
    ("gcc", ["-m32"]), ("gcc", ["-Wl,--build-id=none"]), ("clang", []),
    ("clang", ["-gsplit-dwarf", "-fuse-ld=lld"])], ids=str)
def test_kinds_of_debug_information(perftop, directory, compiler, flags):
    program = build(directory / "program", *flags, compiler=compiler)
    check_lines(perftop.total("--lines", "--", program, 1))


def test_compressed_dwz_debug_file(perftop, directory):
    program, sibling = build(directory / "program"), build(directory / "sibling", "-O1")
    tool("dwz", "-m", "common.dwz", program, sibling, package="dwz", cwd=directory)
    debug = split_off(program, directory / "program.debug", "--compress-debug-sections")
    tool("objcopy", f"--add-gnu-debuglink={debug}", program)
    check_lines(perftop.total("--lines", "--", program, 1))
    shutil.copy(sibling, directory / "common.dwz")
    check_no_lines(perftop.total("--lines", "--", program, 1), "dwz file")


def test_missing_dwo_gives_no_line_rather_than_an_inlined_functions(perftop, directory):
    program = build(directory / "program", "-gsplit-dwarf")
    next(directory.glob("*.dwo")).unlink()
    check_no_lines(perftop.total("--lines", "--", program, 1), ".dwo")


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=str)
def test_a_rebuilt_program_lends_no_lines(perftop, directory, flags):
    program = build(directory / "program", *flags)
    perftop.run("-b", "-o", "run.ptop", "--", program, 1)
    check_lines(perftop.report("run.ptop", "--lines"))
    shifted = directory / "shifted.c"
    shifted.write_text(f'#line 100 "{FILE}"\n{SOURCE.read_text()}')
    gcc(program, "-g", *flags, shifted)
    check_no_lines(perftop.report("run.ptop", "--lines"), "no source lines for program")


def test_program_in_other_mounts_that_was_deleted(perftop, spawn, directory):
    program, hidden = build(directory / "program"), directory / "hidden"
    hidden.mkdir()
    child = spawn(in_private_mounts(f"mount -t tmpfs none {hidden}; cp {program} {hidden}",
                                    hidden / "program"))
    child.read()
    os.unlink(f"/proc/{child.pid}/root{hidden}/program")
    check_lines(perftop.total("--lines", "-p", child.pid, "--duration", 0.3))


def test_damaged_debug_information_costs_only_the_lines(perftop, directory):
    program = build(directory / "program")
    perftop.run("-b", "-o", "run.ptop", "--", program, 1)
    sections = re.findall(r"\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)",
                          tool("readelf", "-SW", program))
    whole, chance = program.read_bytes(), random.Random(1)
    for _ in range(20):
        damaged = bytearray(whole)
        for offset, size in chance.choices(sections, k=20):
            damaged[int(offset, 16) + chance.randrange(int(size, 16))] = chance.randrange(256)
        program.write_bytes(damaged)
        assert all("serve" in stack["user"]
                   for stack in sleeps(perftop.report("run.ptop", "--lines")))


def test_a_debug_file_that_hangs_is_given_up(perftop, mount, directory):
    child = mount.start(build(directory / "program"))
    watch = perftop.watch("-p", child.pid)
    watch.until(sleeps)
    watch.stop()
    with mount.hung():
        total = perftop.report(watch.snapshot, "--lines", under=["nsenter", "-m", "-t", child.pid])
    check_no_lines(total, "check its mount")


def test_the_reader_has_only_the_owners_rights(perftop, spawn, directory):
    program = build(directory / "program")
    os.chown(program, NOBODY, NOBODY)
    child = spawn([program])
    child.read()
    run = perftop.start("--format", "json", "--lines", "-d", 0.1, "-p", child.pid)
    wait_until(lambda: any(map(own_frames, sleeps(run.read()))), "lines")
    readers = tool("pgrep", "-P", run.pid, "-f", "perftop-debuginfo", package="procps").split()
    states = [open(f"/proc/{pid}/status").read() for pid in readers]
    assert any(re.search(rf"^Uid:(\t{NOBODY}){{4}}$", state, re.M) and
               re.search(r"^CapPrm:\t0+$", state, re.M) for state in states), states


def test_nothing_is_read_unless_it_is_asked_for(perftop, directory):
    log = directory / "calls"
    strace = [require_program("strace", "strace"), "-f", "-o", log, "-e", "execve,connect"]
    perftop.total("--", build(directory / "program", "-s"), 1, under=strace,
                  env={"DEBUGINFOD_URLS": "http://127.0.0.1:1", "ASAN_OPTIONS": "detect_leaks=0"})
    assert "perftop-debuginfo" not in log.read_text() and "AF_INET" not in log.read_text()


def test_every_format(perftop, directory):
    perftop.run("-b", "-o", "run.ptop", "--", build(directory / "program"), 2)
    perftop.run("report", "run.ptop", "--lines",
                *(word for ending in ("folded", "svg", "pb.gz", "txt")
                  for word in ("-o", f"out.{ending}")))
    long = f"fetch (inliner.c:{LINE['long']}, inlined)"
    folded = (directory / "out.folded").read_text()
    assert f";serve (inliner.c:{LINE['serve']});{long};doze (" in folded
    assert long in (directory / "out.svg").read_text()
    assert re.search(rf"serve \(.*\)  6\d\.\d%\n +fetch \({FILE}:{LINE['long']}, inlined\)",
                     (directory / "out.txt").read_text())
    assert FILE.encode() in gzip.decompress((directory / "out.pb.gz").read_bytes())
    assert "inliner.c" not in perftop.run("report", "run.ptop", "--format", "folded").stdout


def test_annotation(perftop, directory):
    program = build(directory / "program")
    annotation = perftop.json("--annotate", "serve", "--lines", "--", program, 1).intervals[-1]
    calls = [line for line in annotation["instructions"] if line["target"] == "usleep@plt"]
    assert [(c["file"], c["line"], c["inlined"])
            for c in calls] == [(FILE, LINE["doze"], "doze")] * 2


def test_page_of_a_stack_and_its_annotation(terminal, spawn, directory):
    child = spawn([build(directory / "program")])
    child.read()
    terminal.start("-p", child.pid, "-d", 0.5)
    terminal.wait_for("main > serve")
    terminal.press("s", "Enter")
    terminal.wait_for(rf"main \({FILE}:{LINE['main']}\)",
                      rf"user +serve .* [56]\d\.\d% of the time\n"
                      rf".* fetch .*:{LINE['long']}, inlined",
                      rf"or +serve .*\n.* fetch .*:{LINE['short']}, inlined")
    terminal.press("a", "/")
    terminal.type("serve")
    terminal.press("Enter", "a")
    terminal.wait_for(rf"inliner.c:{LINE['doze']} +call.*<usleep@plt>")


@pytest.fixture
def stripped_recording(perftop, directory):
    """As from a server: the program is not here, and its debug file lies in debug/."""
    program = build(directory / "program")
    debug = split_off(program, directory / "debug/program.debug")
    perftop.run("-b", "-o", "server.ptop", "--", program, 1)
    program.unlink()
    assert all("serve" not in stack["user"] for stack in sleeps(perftop.report("server.ptop")))
    return debug


def test_snapshot_gets_its_names_and_lines_later(perftop, terminal, directory, stripped_recording):
    check_lines(perftop.report("server.ptop", "--lines", "--debug-dir", "debug"))

    identity = build_id(stripped_recording)
    place = f"/usr/lib/debug/.build-id/{identity[:2]}"
    installed = in_private_mounts(f"mount -t tmpfs none /usr/lib/debug; mkdir -p {place}; "
                                  f"cp {stripped_recording} {place}/{identity[2:]}.debug")
    check_lines(perftop.report("server.ptop", "--lines", under=installed))
    # The two offsets are one function.
    (stack,) = sleeps(perftop.report("server.ptop", under=installed))
    assert "serve" in stack["user"]

    terminal.start("report", "server.ptop", "--debug-dir", stripped_recording)
    terminal.wait_for("main > serve")
    build(stripped_recording, "-O1")
    check_no_lines(perftop.report("server.ptop", "--lines", "--debug-dir", "debug"),
                   "program: the file in --debug-dir is of another build")


@pytest.mark.matrix
@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_lines_of_dropped_code_are_never_shown(perftop, directory, linker):
    source = directory / "dropped.c"
    source.write_text("#include <unistd.h>\nint main(void) { return usleep(50000) + 1 > 9; }\n"
                      "volatile int v;\nvoid unused(void) {\n" + "v += 3;\n" * 2000 + "}\n")
    program = gcc(directory / "dropped", "-g", "-ffunction-sections", "-Wl,--gc-sections", "-pie",
                  f"-fuse-ld={linker}", source)
    (stack,) = sleeps(perftop.total("--lines", "--", program))
    assert [frame["line"] for frame in stack["frames"] if frame["name"] == "main"] in ([2], [None])


@pytest.fixture
def listener():
    """Connections to it succeed, and get no answer."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def asking(directory, port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(directory / "cache")}


def test_debuginfod(perftop, spawn, directory, stripped_recording):
    # Debian's listens on every address, so it gets a network of its own.
    server = spawn(["unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh",
                    require_program("debuginfod", "debuginfod"), "-v", "-F", "-d", ":memory:",
                    "-p", 8002, stripped_recording.parent], env={"DEBUGINFOD_URLS": ""})
    wait_until(lambda: "started http server" in server.stderr, lambda: server.stderr)
    options = {"env": asking(directory, 8002), "under": ["nsenter", "-n", "-t", server.pid]}
    wait_until(lambda: "found_debuginfo_total{source=\"files\"} 1" in
               tool(*options["under"], "curl", "-s", "--noproxy", "*", "127.0.0.1:8002/metrics"),
               "its scan")
    check_no_lines(perftop.report("server.ptop", "--lines", **options), "--debuginfod")
    assert "/buildid/" not in server.stderr
    check_lines(perftop.report("server.ptop", "--lines", "--debuginfod", **options))

    shutil.rmtree(directory / "cache")
    program = build(directory / "program")
    tool("strip", program)
    check_lines(perftop.total("--lines", "--debuginfod", "--", program, 1, **options))


def test_a_silent_server_is_not_in_the_way(perftop, terminal, spawn, directory, listener):
    child = spawn([build(directory / "program", "-s")])
    child.read()
    env = asking(directory, listener.getsockname()[1])
    watch = perftop.watch("-p", child.pid, "--debuginfod", env=env)
    for _ in range(5):
        interval = watch.until(lambda interval: any("fetching the debug file of program" in note
                                                    for note in interval["notes"]))
        assert sleeps(interval) and not any("merged" in note for note in interval["notes"])
    terminal.start("-p", child.pid, "--debuginfod", "-d", 0.2, env=env)
    terminal.wait_for("fetching the debug file of program", r"program\+0x")


def test_debuginfod_needs_a_server(perftop):
    run = perftop.run("--debuginfod", "-n", 1, status=2, env={"DEBUGINFOD_URLS": " "})
    assert "--preserve-env=DEBUGINFOD_URLS" in run.stderr


def peer_frames(path, offsets):
    """For each offset: the file and the line of each frame, and the names of inlined ones."""
    text = tool("addr2line", "-a", "-i", "-f", "-e", path, *map(hex, offsets))
    symbols = re.findall(r"^(\w+) (\w+) [tTwW] (.*)", tool("nm", "-S", path), re.M)
    for offset, part in zip(offsets, re.split(r"^0x\w+\n", text, flags=re.M)[1:], strict=True):
        places = re.findall(r"^(.*)\n(?:.*/)?(.*?):(\d+|\?)", part, re.M)[::-1]
        # For an inlined function without a mangled name, it gives the symbol around it.
        outermost = {places[0][0], *(name for start, size, name in symbols
                                     if 0 <= offset - int(start, 16) < int(size, 16))}
        yield [(name not in outermost and name,
                *((None, None) if line in ("0", "?") else (file, int(line))))
               for name, file, line in places]


@functools.cache
def short_name(symbol):
    return symbol and tool("c++filt", "--no-params", "--no-verbose", symbol).strip()


@pytest.mark.matrix
@pytest.mark.parametrize("compiler, source", [
    ("gcc", "sorter.c"), ("g++", "sorter.cc"), ("/usr/bin/rustc", "sorter.rs")])
def test_agreement_with_addr2line(perftop, spawn, directory, compiler, source):
    program = directory / "sorter"
    tool(compiler, "-g", "-O" if "rust" in compiler else "-O2", "-o", program, SUBJECTS / source,
         package=os.path.basename(compiler))
    child = spawn([program])
    child.read()
    total = perftop.total("-p", child.pid, "--lines", "-F", 2999, "--duration", 0.5)
    ours = {}
    for stack in taken(stacks(threads(total)[0])):
        for frame in stack["frames"]:
            if not frame["inlined"]:
                ours[frame["module"], frame["offset"]] = places = []
            places.append((frame["inlined"] and frame["name"],
                           frame["file"] and os.path.basename(frame["file"]), frame["line"]))
    offsets = [offset for module, offset in ours if module == str(program)]
    same = wanted = 0
    for offset, theirs in zip(offsets, peer_frames(program, offsets), strict=True):
        mine = ours[str(program), offset]
        wanted += len(theirs)
        if mine != [(False, None, None)] or theirs == mine:
            assert [place[1:] for place in mine] == [place[1:] for place in theirs], hex(offset)
            assert all(not b[0] or a[0] == short_name(b[0]) for a, b in zip(mine, theirs)), theirs
            same += len(mine)
    print(f"\n{source}: {same} of {wanted} frames, at {len(offsets)} addresses")
    assert len(offsets) > 30 and wanted > len(offsets) and same >= 0.98 * wanted
