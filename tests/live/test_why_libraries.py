# SPDX-License-Identifier: GPL-2.0-or-later
"""A wait reads the same on musl, in a 32-bit program and after a stop as it does on glibc."""

import platform
import signal
import sys

import pytest

from harness.frames import gcc, tids_of, tool, wait_until_asleep
from harness.machine import CHECKOUT, task_state
from harness.results import main_wait, native_names, threads, user_frames
from harness.waiting import wait_until

SUBJECTS = CHECKOUT / "tests/live/subjects"
# By thread: reason, object and verdict.
SYNC_WAITS = {
    "mutex": ("lock", "stock_mutex", "stalled"),
    "timed_mutex": ("lock", "stock_mutex", "stalled"),
    "writer": ("lock", "read_index", "stalled"),
    "reader": ("lock", "written_index", "stalled"),
    "semaphore": ("condition", "tickets", "idle"),
    "sleep": ("sleep", None, "idle"),
}
# musl's shared library has no unwind tables, so nothing shows how deep in a call these are.
ON_MUSL = {"semaphore": ("condition", "tickets", "unsure"), "sleep": ("sleep", None, "unsure")}


def waits_of(perftop, pid):
    wait_until_asleep(pid)
    total = perftop.total("-p", pid, "-n", 2, "-d", 0.1, "--lines")
    return {thread["comm"]: main_wait(thread) for thread in threads(total)}


def verdict(wait):
    return wait["reason"], wait["object"], wait["verdict"]


def assert_sync_waits(waits, expected, join):
    """`join` is the verdict and detail of main, which joins while it holds the contended mutex."""
    assert {name: verdict(waits[name]) for name in expected} == expected
    assert verdict(waits["condition"])[::2] == ("condition", "idle")
    assert (waits["waits"]["verdict"], waits["waits"]["detail"]) == join
    assert waits["poll"]["object"].startswith("127.0.0.1:21")
    assert (waits["poll"]["verdict"], waits["poll"]["detail"]) == ("stalled", "reply")


def stop_and_continue(child):
    wait_until_asleep(child.pid)
    child.signal(signal.SIGSTOP)
    wait_until(lambda: {task_state(tid) for tid in tids_of(child.pid)} == {"T"}, "the stop")
    child.signal(signal.SIGCONT)


def test_timed_waits_read_as_before_after_a_stop(perftop, spawn, directory):
    gcc(directory / "waits", "-pthread", SUBJECTS / "sync_waits.c")
    child = spawn([directory / "waits"])
    child.read()
    for _ in "before", "after":
        waits = waits_of(perftop, child.pid)
        assert_sync_waits(waits, SYNC_WAITS, join=("stalled", "under-lock"))
        assert waits["timed_mutex"]["holder"] == child.pid
        stop_and_continue(child)


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_musl_has_its_own_conventions(perftop, spawn, directory, flags):
    tool("musl-gcc", "-O2", *flags, "-o", directory / "waits", SUBJECTS / "sync_waits.c",
         package="musl-tools")
    # There a thread has the id 16, which is also what a held mutex has in its word.
    outer = spawn(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                   'for _ in $(seq 12); do /bin/true; done; exec "$0"', directory / "waits"])
    outer.read()
    pid = int(open(f"/proc/{outer.pid}/task/{outer.pid}/children").read())
    waits = waits_of(perftop, pid)
    # Its plain mutex records no owner, so nothing shows that main holds others up.
    assert_sync_waits(waits, SYNC_WAITS | ({} if flags else ON_MUSL), join=("unsure", None))
    assert {wait["holder"] for wait in waits.values()} == {None}


@pytest.mark.matrix
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only i386's calls are known")
@pytest.mark.parametrize("wait, reason, has_object, kind", [
    ("mutex", "lock", True, "stalled"), ("sleep", "sleep", False, "unsure"),
    ("empty_pipe", "pipe", True, "unsure"), ("full_pipe", "pipe", True, "stalled"),
    ("accept", "socket", True, "idle"), ("reply", "socket", True, "stalled"),
    ("polled_reply", "poll", True, "stalled"),
])
def test_32_bit_program(perftop, spawn, directory, wait, reason, has_object, kind):
    gcc(directory / "old", "-m32", "-nostdlib", "-static", "-ffreestanding", f"-DWAIT={wait}",
        SUBJECTS / "i386_waits.c")
    child = spawn([directory / "old"])
    child.read()
    for _ in "before", "after":
        found = waits_of(perftop, child.pid)["old"]
        assert verdict(found)[::2] == (reason, kind) and bool(found["object"]) == has_object
        assert found["holder"] == (child.pid if wait == "mutex" else None)
        stop_and_continue(child)


EXTENSION = """#include <pthread.h>
void *take(void *self, void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t pool_ready = PTHREAD_COND_INITIALIZER;
    extern void *PyEval_SaveThread(void);
    PyEval_SaveThread();
    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&pool_ready, &mutex);
}
// A PyMethodDef with METH_O, which the interpreter's loop comes to call directly.
static int calls;
static void *warm_up(void *self, void *argument)
{
    extern void Py_IncRef(void *);
    if (++calls == 1000)
        take(self, argument);
    Py_IncRef(argument);
    return argument;
}
struct { const char *name; void *function; int flags; const char *doc; } method = {"", warm_up, 8};
"""
CALL_EXTENSION = """import ctypes, sys
make = ctypes.pythonapi.PyCFunction_NewEx
make.restype, make.argtypes = ctypes.py_object, [ctypes.c_void_p] * 3
method = ctypes.c_char.in_dll(ctypes.CDLL(sys.argv[1]), "method")
def main(take):
    print("{}", flush=True)
    while True:
        take(None)
main(make(ctypes.addressof(method), None, None))
"""


def test_an_extensions_own_condition_is_not_the_gil(perftop, spawn, directory):
    (directory / "pool.c").write_text(EXTENSION)
    tool("gcc", "-O2", "-shared", "-fPIC", "-o", directory / "pool.so", directory / "pool.c",
         package="gcc")
    child = spawn([sys.executable, "-ISc", CALL_EXTENSION, directory / "pool.so"])
    child.read()
    (wait,) = waits_of(perftop, child.pid).values()
    native = user_frames({"user": native_names(wait)[:-len(wait["kernel"])]})
    assert "_PyEval_EvalFrameDefault" in native[-5:]
    assert verdict(wait)[::2] == ("condition", "unsure")
