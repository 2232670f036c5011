# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks through code without the usual tables, names or place. -s shows how many are whole."""

import re
from pathlib import Path

import pytest

from harness.frames import (CHAIN, CHAIN_MAIN, SUBJECTS, below, chain_program, gcc, glance,
                            longest_wait, start_sleeping, tool)
from harness.machine import require_program
from harness.results import in_order, ns, stacks, taken, threads

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
CHAIN_FRAMES = ["main", "g", "f", "nanosleep"]


def build_odd_code(path, *flags):
    return gcc(path, "-pthread", "-fno-builtin", "-fno-optimize-sibling-calls",
               "-fno-omit-frame-pointer", "-D_GNU_SOURCE", *flags, SUBJECTS / "odd_code.c")


@pytest.fixture(scope="module")
def odd_code(tmp_path_factory):
    return build_odd_code(tmp_path_factory.mktemp("odd") / "odd_code")


def started(spawn, *argv, **options):
    child = spawn(argv, **options)
    child.read()
    return child


def every_stack(total, kind):
    return [stack for thread in threads(total) for stack in taken(stacks(thread, kind))]


def sampled(perftop, *pids, seconds=0.3):
    total = perftop.total("-p", ",".join(map(str, pids)), "-F", 997, "--duration", seconds)
    return every_stack(total, "run")


def waits_through(perftop, child, function):
    total = perftop.total("-p", child.pid, "--duration", 0.35)
    found = [stack for stack in every_stack(total, "blocked") if function in stack["user"]]
    assert found, every_stack(total, "blocked")
    return found


def test_rules_that_are_only_in_debug_frame(perftop, spawn, directory):
    # For 32 bits the code itself is not read, so nothing else could give the callers.
    inside = chain_program(directory / "inside", "-m32", "-g", *NO_TABLES)
    packed = chain_program(directory / "packed", "-m32", "-g", "-gz", *NO_TABLES)
    wide = chain_program(directory / "wide", "-g", *NO_TABLES)
    tool("objcopy", "--only-keep-debug", inside, directory / "split.debug")
    tool("objcopy", "--strip-all", "--add-gnu-debuglink=split.debug", inside, "split",
         cwd=directory)
    children = [start_sleeping(spawn([path]))
                for path in (inside, packed, wide, directory / "split")]
    total = glance(perftop, *(child.pid for child in children))
    for child in children:
        assert below(longest_wait(total, child.pid), "main", 3) == CHAIN_FRAMES[:3], child.argv


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["-static"], ["-static", *NO_TABLES]],
                         ids=["dynamic", "static", "no tables at all"])
def test_musl(perftop, spawn, directory, flags):
    tool("musl-gcc", "-O2", *flags, "-o", directory / "program", CHAIN, CHAIN_MAIN,
         package="musl-tools")
    child = start_sleeping(spawn([directory / "program"]))
    stack = longest_wait(glance(perftop, child.pid), child.pid)
    assert stack["user"][stack["user"].index("main"):][:4] == CHAIN_FRAMES
    assert "-static" not in flags or not stack["cut"]


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["-static"], ["-O0", "-no-pie"]], ids=str)
def test_32_bit_program(perftop, spawn, directory, flags):
    child = start_sleeping(spawn([chain_program(directory / "old", "-m32", *flags)]))
    stack = longest_wait(glance(perftop, child.pid), child.pid)
    assert stack["user"][0] == "_start" and stack["user"][-1] == "__kernel_vsyscall"
    assert below(stack, "main", 3) == CHAIN_FRAMES[:3]


@pytest.mark.parametrize("case, callers", [
    ("large_frame", ["main", "serve", "large_frame"]),
    ("large_frame_in_thread", ["start_thread", "call_large_frame", "large_frame"])])
def test_callers_beyond_a_frame_that_is_larger_than_the_copy(perftop, spawn, odd_code, case,
                                                             callers):
    for stack in waits_through(perftop, started(spawn, odd_code, case), "doze"):
        assert below(stack, callers[0], 4) == [*callers, "doze"]


@pytest.mark.matrix
@pytest.mark.parametrize("case, callees", [
    ("frameless", []), ("saves_registers", []), ("uses_red_zone", []),
    ("spin_in_large_frame", ["frameless"])])
def test_assembly_has_its_true_caller(perftop, spawn, odd_code, case, callees):
    samples = sampled(perftop, started(spawn, odd_code, case).pid)
    right = [stack for stack in samples if not stack["cut"]
             and in_order(stack["user"], "_start", "main", "serve", case, *callees)]
    assert ns(right) > 0.98 * ns(samples), samples


def test_a_guess_that_may_skip_a_caller_is_marked(perftop, spawn, odd_code):
    samples = [stack for stack in sampled(perftop, started(spawn, odd_code, "inscrutable").pid)
               if "inscrutable" in stack["user"]]
    assert samples and all(stack["cut"] or "serve" in stack["user"] for stack in samples), samples
    assert any("main" in stack["user"] for stack in samples)


@pytest.mark.parametrize("is_watched_first", [False, True])
def test_text_that_was_copied_to_anonymous_memory(perftop, spawn, odd_code, is_watched_first):
    child = started(spawn, odd_code, "moved", "paused")
    watch = is_watched_first and perftop.watch("-p", child.pid)
    child.ask()
    assert re.search(r"r-xp 0+ 00:00 0 *$", Path(f"/proc/{child.pid}/maps").read_text(), re.M)
    watch = watch or perftop.watch("-p", child.pid)
    watch.until(lambda interval: any("doze" in stack["user"]
                                     for stack in every_stack(interval, "blocked")))
    for stack in every_stack(watch.stop(), "blocked"):
        if "doze" in stack["user"]:
            assert below(stack, "main", 4) == ["main", "serve", "moved", "doze"]


def test_generated_code_in_a_deleted_file(perftop, spawn, directory, odd_code):
    child = started(spawn, odd_code, "call_generated", cwd=directory)
    try:
        for stack in waits_through(perftop, child, "doze"):
            assert below(stack, "serve", 4) == ["serve", "call_generated", "compiled_query", "doze"]
    finally:
        Path(f"/tmp/perf-{child.pid}.map").unlink()


def test_stubs_of_every_linker(perftop, spawn, directory):
    builds = {"bfd": ["-fuse-ld=bfd"], "gold": ["-fuse-ld=gold"], "lld": ["-fuse-ld=lld"],
              "mold": ["-fuse-ld=mold"], "ibt": ["-fcf-protection", "-Wl,-z,ibtplt"]}
    children = {started(spawn, build_odd_code(directory / name, *flags), "call_stubs").pid: name
                for name, flags in builds.items()}
    watch = perftop.watch("-p", ",".join(map(str, children)), "-F", 997)
    unseen = set(children.values())

    def has_seen_all(interval):
        for thread in threads(interval):
            for stack in taken(stacks(thread, "run")):
                assert not any("+0x" in name for name in stack["user"]), stack
                if stack["user"][-1:] == ["labs@plt"]:
                    assert below(stack, "main", 4) == ["main", "serve", "call_stubs", "labs@plt"]
                    unseen.discard(children[thread["tid"]])
        return not unseen

    watch.until(has_seen_all)


COLD_PARTS = """#include <unistd.h>
#define N __attribute__((noinline))
volatile int v = 1, w;
N __attribute__((noreturn, cold)) void fatal(void) { usleep(50000); _exit(0); }
N __attribute__((cold)) void warn(void) { w++; }
N void check(void) { if (v) fatal(); w++; }
N void other(void) { volatile int b[4]; b[0] = 1; if (w) warn(); w += b[0]; }
N void middle(void) { check(); w++; }
N void outer(void) { middle(); w++; }
int main(void) { other(); outer(); w++; }
"""


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["-s"]], ids=str)
def test_a_call_that_never_returns_does_not_borrow_the_next_frame(perftop, directory, flags):
    (directory / "cold.c").write_text(COLD_PARTS)
    sleeps = []
    for tables in [], NO_TABLES:
        total = perftop.total("--", gcc(directory / f"cold{len(tables)}", *tables, *flags,
                                        directory / "cold.c"))
        sleeps.append(longest_wait(total, total["processes"][0]["pid"]))
    assert not sleeps[0]["cut"]
    assert sleeps[1]["cut"] or len(sleeps[1]["user"]) == len(sleeps[0]["user"])


def test_the_c_librarys_aliases_are_not_folded_functions(perftop, directory):
    (directory / "aliases.c").write_text(
        "#include <stdlib.h>\n#include <time.h>\nint main(void) { while (clock() < 200000)\n"
        "for (int i = 0; i < 99; i++) { free(malloc(9)); mktime(&(struct tm){0}); } }\n")
    total = perftop.total("-F", 997, "--", gcc(directory / "aliases", "-fno-builtin", "-static",
                                               directory / "aliases.c"))
    names = {name for stack in every_stack(total, "run") for name in stack["user"]}
    assert "mktime" in names and not any("[or " in name for name in names), names


def test_folded_functions_say_that_they_are_shared(perftop, directory):
    source = directory / "twins.c"
    source.write_text("#include <unistd.h>\n" + "".join(
        f"__attribute__((noipa)) int {name}(void) {{ return usleep(20000) + 1; }}\n"
        for name in ("erase",
                     "save")) + "int main(int n) { return (n > 9 ? erase() : save()) - 1; }")
    require_program("ld.lld", "lld")
    for flags, name in ([], "save"), (["-Wl,--icf=all"], "save [or erase]"):
        program = gcc(directory / "twins", "-w", "-ffunction-sections", "-fuse-ld=lld", *flags,
                      source)
        total = perftop.total("--region", f"{program}:erase", "--", program)
        assert below(longest_wait(total, total["processes"][0]["pid"]), "main", 2) == ["main", name]
        assert total["regions"][0]["count"] == len(flags)
        assert any(name in note for note in total["notes"]) == bool(flags)


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=str)
def test_one_line_has_the_programs_own_send_and_no_startup(perftop, spawn, directory, flags):
    child = started(spawn, build_odd_code(directory / "sender", *flags), "send")
    text = perftop.run("-p", child.pid, "--total", "--duration", 0.25).stdout
    assert re.search(r"sleep +main > serve > send > usleep > \w*nanosleep \[k\]$", text, re.M), text


def test_one_line_counts_a_run_of_offsets(perftop, spawn, directory):
    child = started(spawn, build_odd_code(directory / "bare", "-s"), "large_frame")
    text = perftop.run("-p", child.pid, "--total", "--duration", 0.25).stdout
    assert re.search(r"sleep +\[3 in bare\] > bare\+0x\w+ > nanosleep ", text), text


def test_folded_samples_end_in_the_function_that_ran(perftop, spawn, odd_code):
    child = started(spawn, odd_code, "frameless")
    text = perftop.run("-p", child.pid, "-F", 997, "--duration", 0.3, "--stacks", "run",
                       "--format", "folded").stdout
    lines = [line.rpartition(" ") for line in text.splitlines()]
    weights = [(frames.split(";")[-1], int(weight)) for frames, _, weight in lines]
    assert max(weights, key=lambda pair: pair[1])[0] == "frameless"
    assert ("[run time is estimated from samples]", 0) in weights


def check_roots(label, samples):
    share = ns(stack for stack in samples if not stack["cut"]) / ns(samples)
    print(f"\n{label}: {share:.1%} of {ns(samples) / 1e6:.0f} ms")
    assert share >= 0.98, sorted((stack for stack in samples if stack["cut"]),
                                 key=lambda stack: -stack["ns"])[:5]


def test_go_off_its_own_stack(perftop, spawn, directory, tmp_path_factory, go):
    tool(go, "build", "-o", directory / "switcher", SUBJECTS / "switcher.go", package="golang-go",
         env={"GOCACHE": str(tmp_path_factory.getbasetemp() / "go"), "GOPROXY": "off",
              "CGO_ENABLED": "1", "CC": "gcc"})
    child = started(spawn, directory / "switcher")
    for stack in waits_through(perftop, child, "drive"):
        assert not stack["cut"] and in_order(stack["user"], "main.query", "runtime.cgocall",
                                             "drive")

    samples = sampled(perftop, child.pid, seconds=1)
    check_roots("Go", samples)
    for callers in (["main.main", "main.trace", "runtime.callers", "runtime.systemstack"],
                    ["main.main", "time.Now", "time.now"]):
        through = [stack for stack in samples if in_order(stack["user"], *callers[-2:])]
        assert through and all(in_order(stack["user"], *callers) for stack in through
                               if not stack["cut"])


PYTHON_WORK = """if True:
    import hashlib, json, re, zlib
    print("{}", flush=True)
    while True:
        text = json.dumps([{"n": n, "s": str(n) * 5} for n in range(2000)])
        sorted(json.loads(text), key=lambda row: row["s"])
        re.findall(r"[1-5]+0", text), zlib.compress(text.encode()), hashlib.sha256(text.encode())"""
NODE_WORK = """
    const zlib = require("zlib"), crypto = require("crypto");
    const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
    console.log("{}");
    (function work() {
        const text = JSON.stringify(
            Array.from({length: 2000}, (_, n) => ({n, s: `${fib(n % 12)}`})));
        JSON.parse(text).sort((a, b) => a.s.localeCompare(b.s));
        text.match(/[1-5]+0/g), zlib.gzipSync(text);
        crypto.createHash("sha256").update(text).digest();
        setImmediate(work);
    })();"""


def test_samples_of_python_reach_the_root(perftop, spawn):
    child = started(spawn, "/usr/bin/python3", "-c", PYTHON_WORK)
    check_roots("python3", sampled(perftop, child.pid, seconds=1))


def test_samples_of_node_reach_the_root(perftop, spawn, node):
    check_roots("node", sampled(perftop, started(spawn, node, "-e", NODE_WORK).pid, seconds=1))


def test_samples_of_postgres_reach_the_root(perftop, postgres):
    session = postgres.connect()
    session.begin("do $$ begin loop perform md5(n::text), sqrt(n::numeric) from "
                  "generate_series(1, 5000) n order by 1; end loop; end $$")
    postgres.wait_for_title("DO")
    check_roots("postgres", sampled(perftop, session.pid, seconds=1))


def test_samples_of_openssl_reach_the_root(perftop):
    each = ["sha1", "sha256", "sha512", "aes-128-cbc", "rsa2048", "ecdhp256", "-evp aes-256-gcm",
            "-evp chacha20-poly1305"]
    script = "".join(f"timeout 0.3 {require_program('openssl', 'openssl')} speed {what}; "
                     for what in each)
    total = perftop.total("-F", 997, "--", "sh", "-c", f"{script} true")
    check_roots("openssl speed", [stack for thread in threads(total) if thread["comm"] == "openssl"
                                  for stack in stacks(thread, "run") if stack["user"]])
