# SPDX-License-Identifier: GPL-2.0-or-later
"""Annotation, against objdump and the kernel's own memory, and names of code that comes later."""

import json
import platform
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from harness import machine, results

LINE = re.compile(r"^ *([\d.-]*) +([0-9a-f]+) +\+0x[0-9a-f]+ +([0-9a-f]+) +(\S.*)$", re.M)
# As the listing's first three columns of an instruction have it.
JUMP = "jmp" if platform.machine() == "x86_64" else "b  "


def annotation(perftop, function, *args):
    return json.loads(perftop.json("--annotate", function, *args).stdout)


def kernel_address(function):
    return int(re.search(rf"^(\w+) [tT] {function}$", Path("/proc/kallsyms").read_text(), re.M)[1],
               16)


def objdump(path, function):
    """Each instruction's bytes and text, by address."""
    listing = subprocess.check_output(
        [machine.require_program("objdump", "binutils"), f"--disassemble={function}",
         "--insn-width=16", path], text=True)
    return {int(address, 16): (code.replace(" ", ""), text)
            for address, code, text in re.findall(r"^ +(\w+):\t(.*?)\t(.*)$", listing, re.M)}


def test_instructions_are_objdumps_and_the_samples_are_in_the_loop(perftop, workload):
    burner = workload("burner", 1000, 0)
    burner.send()
    found = annotation(perftop, "heavy", "-p", burner.pid, "--duration", 0.6)
    truth = objdump(machine.workload_path("burner"), "heavy")
    lines = {int(line["address"], 16): line for line in found["instructions"]}
    assert {at: line["bytes"] for at, line in lines.items()} == {
        at: code for at, (code, _) in truth.items()}

    loops = []
    for at, (_, text) in truth.items():
        if branch := re.fullmatch(r"\w+ +(\w+) <(?:heavy(?=\+))?(.*)>", text):
            assert lines[at]["target"] == branch[2]
            loops += [range(int(branch[1], 16), at + 1)] if branch[2][0] == "+" else []
    innermost = min(filter(None, loops), key=len)
    assert found["samples"] == sum(line["samples"] for line in lines.values()) > 50
    assert sum(lines[at]["samples"] for at in innermost if at in lines) > 0.95 * found["samples"]


def test_without_capstone_the_library_is_named_and_the_rest_works(perftop, workload):
    hidden = ["unshare", "--mount", "sh", "-ec", 'for file in /usr/lib/*/libcapstone.so.*; '
              'do mount --bind /dev/null "$file"; done; exec "$@"', "sh"]
    burner = workload("burner", 1000, 0)
    burner.send()
    watch = "-p", burner.pid, "--duration", 0.3
    needs = [("--annotate", "heavy")]
    if platform.machine() == "x86_64":
        needs.append(("--region", f"{machine.workload_path('burner')}:heavy"))

    assert perftop.total("-F", 999, *watch, under=hidden)["functions"][0]["name"] == "heavy"
    for option in needs:
        run = perftop.run(*option, *watch, under=hidden, status=None)
        assert run.status and "; install libcapstone" in run.stderr


def test_command_is_annotated_after_it_and_its_file_have_gone(perftop, directory):
    shutil.copy(machine.workload_path("burner"), directory / "brief")
    text = perftop.run("--annotate", "heavy", "--", "sh", "-c",
                       "echo | ./brief 8 0 >/dev/null; rm brief").stdout
    assert re.match(r"heavy in /\S+/brief: \d+ samples", text)
    assert sum(float(share or 0) for share, *_ in LINE.findall(text)) == pytest.approx(100, abs=1)


def test_stripped_function_is_found_by_its_unwind_data(perftop, spawn, directory):
    original = machine.workload_path("burner")
    subprocess.check_call(["strip", "-o", directory / "bare", original])
    burner = spawn([directory / "bare", 1000, 0])
    burner.send()
    truth = objdump(original, "heavy")
    hot = perftop.total("-p", burner.pid, "-F", 999, "--duration", 0.3)["functions"]
    name = next(f["name"] for f in hot if f["name"].startswith("bare+")
                and int(f["name"][5:], 16) in truth)
    found = annotation(perftop, name, "-p", burner.pid, "--duration", 0.3)
    assert [int(line["address"], 16) for line in found["instructions"]] == list(truth)


@pytest.mark.guest
def test_kernel_function_needs_no_sample(perftop, workload):
    found = annotation(perftop, "do_nanosleep", "-p", workload("idler").pid, "-d", 0.05, "-n", 1)
    assert int(found["instructions"][0]["address"], 16) == kernel_address("do_nanosleep")
    assert "schedule" in [line["target"] for line in found["instructions"]]


@pytest.mark.parametrize("args, status, words", [
    (["--annotate", "no_such_function", "-d", 0.05, "-n", 1], 1, "no sample, stack or kernel"),
    # Data, and a function whose memory was given back after boot.
    (["--annotate", "init_task", "-d", 0.05, "-n", 1], 1, "no sample, stack or kernel"),
    (["--annotate", "start_kernel", "-d", 0.05, "-n", 1], 1, "not in the kernel's text"),
    (["--annotate", "main", "--format", "csv"], 2, "use text or json"),
    (["report", "run.ptop", "--annotate", "main"], 2, "live only"),
])
def test_refusal_says_why(perftop, args, status, words):
    run = perftop.run(*args, status=status)
    assert words in run.stderr and not run.output


GENERATOR = """
import ctypes, mmap, os, platform
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex("ebfe" if platform.machine() == "x86_64" else "00000014"))
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
with open(f"/tmp/perf-{os.getpid()}.map", "x") as names:
    print(f"{address:x} 4 endless", file=names)
print(flush=True)
ctypes.CFUNCTYPE(None)(address)()
"""


def test_generated_code_says_why_not(perftop, spawn):
    runtime = spawn([sys.executable, "-c", GENERATOR])
    runtime.read_line()
    try:
        run = perftop.run("--annotate", "endless", "-p", runtime.pid, "--duration", 0.2, status=1)
    finally:
        Path(f"/tmp/perf-{runtime.pid}.map").unlink()
    assert "it is generated code" in run.stderr


def test_samples_of_a_removed_cgroup_keep_its_path(perftop, workload, cgroup):
    watch = perftop.watch("-G", cgroup.path, "-F", 499, delay=0.5)
    brief = cgroup.child("brief")
    burner = workload("burner", 2, 0, cgroup=brief)
    burner.ask()
    burner.wait()
    brief.directory.rmdir()
    total = watch.stop()
    assert results.one(total["cgroups"], id=brief.id)["path"] == brief.path
    assert {stack["cgroup_id"] for process in total["processes"] for thread in process["threads"]
            for stack in thread["stacks"] if "heavy" in stack["user"]} == {brief.id}


def programs_in(interval):
    return {match[1] for f in interval["functions"]
            if (match := re.fullmatch(r"bpf_prog_\w{16}_(turn_\d+)", f["name"]))}


@pytest.mark.guest
def test_bpf_programs_loaded_later_appear_by_name(perftop, workload):
    loader = workload("loader")
    watch = perftop.watch("-p", loader.pid, "-F", 499, delay=machine.margin(0.1, 0.5))
    # Each is likely to take the place of the one before, and kallsyms is not read that often.
    for _ in range(3):
        name = loader.ask()["name"]
        assert programs_in(watch.fresh()) == {name}
    assert programs_in(watch.stop()) == {"turn_1", "turn_2", "turn_3"}


def test_key_annotates_a_bpf_program_until_it_is_unloaded(terminal, workload):
    loader = workload("loader")
    terminal.start("-p", loader.pid, "-F", 499, "-d", 0.1)
    terminal.wait_for("loader")
    loader.ask()
    terminal.press("r")
    terminal.wait_for(r"FUNCTION.*\n.*_turn_1")
    terminal.press("a")
    terminal.wait_for(r"_turn_1 in \[kernel\]: \d+ samples", r"mul.*0x1357")
    loader.ask()
    terminal.wait_for("not in the kernel's text any more", without="0x1357")


def test_cursor_starts_on_the_hottest_instruction(terminal, workload):
    burner = workload("burner", 10, 0)
    terminal.start("-p", burner.pid, "-F", 999, "-d", 0.1, rows=70)
    terminal.wait_for("burner")
    burner.ask()
    terminal.wait_for("exited")
    terminal.answer("a", "heavy")
    screen = terminal.wait_for(r"heavy in \S+burner: \d+ samples", r"ret")
    shares = [float(share or 0) for share, *_ in LINE.findall(screen)]
    assert shares[int(re.search(rf" (\d+)/{len(shares)}$", screen, re.M)[1]) - 1] == max(shares)


def test_frame_of_a_wait_is_annotated_and_says_how_to_sample(terminal, workload):
    terminal.start("-p", workload("sleepers").pid, "-d", 0.1)
    terminal.wait_for("sleep_throughout")
    terminal.press("f")
    terminal.answer("/", "sleep_throughout")
    terminal.press("n", "a")
    terminal.wait_for(r"sleep_throughout in \S+/sleepers", "press F", r"\+0x0 ")
    terminal.press("Escape")
    terminal.wait_for("> Flame", without="Annotation")


def test_stack_offers_its_frames(terminal, workload):
    terminal.start("-p", workload("sleepers").pid, "-d", 0.1)
    terminal.wait_for("sleep_throughout")
    terminal.press("s")
    terminal.answer("/", "sleep_throughout")
    terminal.press("a")
    terminal.wait_for("innermost first")
    terminal.answer("/", "sleep_throughout")
    terminal.press("a")
    terminal.wait_for(r"sleep_throughout in \S+/sleepers")


def test_snapshot_says_that_annotation_is_live_only(perftop, terminal, workload):
    perftop.run("-b", "-p", workload("sleepers").pid, "-d", 0.05, "-n", 1, "-o", "run.ptop")
    terminal.start("report", "run.ptop")
    terminal.wait_for("sleepers")
    terminal.press("a")
    terminal.wait_for("live only")


def kernel_memory(address, size):
    with open("/proc/kcore", "rb", buffering=0) as core:
        first, count = struct.unpack_from("<Q16xH", core.read(64), 32)
        core.seek(first)
        for kind, offset, start, length in struct.iter_unpack("<I4xQQ8xQ16x",
                                                              core.read(56 * count)):
            if kind == 1 and start <= address < start + length:
                core.seek(offset + address - start)
                return core.read(size)
    raise AssertionError(f"{address:#x} is not in /proc/kcore")


@pytest.mark.guest_only
def test_flipping_a_static_key_changes_the_instruction(terminal, workload):
    key = Path("/proc/sys/kernel/sched_schedstats")

    def listing(*patterns):
        lines = LINE.findall(terminal.wait_for(r"enqueue_task_rt in \[kernel\]", *patterns))
        return {int(address, 16): (bytes.fromhex(code), text) for _, address, code, text in lines}

    key.write_text("0")
    terminal.start("-p", workload("idler").pid, "-d", 0.5, rows=400)
    terminal.wait_for("idler")
    terminal.answer("a", "enqueue_task_rt")
    before = listing(r"\bret|return_thunk")
    try:
        key.write_text("1")
        # Each site is patched by itself, so the screen may show only some of them at first.
        for at, (code, _) in before.items():
            if (now := kernel_memory(at, len(code))) != code:
                terminal.wait_for(rf"{at:x} +\S+ +{now.hex()} .*\[patched\]")
        after = listing()
        changed = [at for at in before if after[at][0] != before[at][0]]
        assert changed
        for at in changed:
            assert {before[at][1][:3], after[at][1][:3]} == {"nop", JUMP}
        for at, (code, _) in after.items():
            assert code == kernel_memory(at, len(code))
    finally:
        key.write_text("0")
