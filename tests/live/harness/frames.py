# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs that tests build from tests/live/subjects, and the stacks that they wait in."""

import os
import subprocess
from pathlib import Path

from .machine import CHECKOUT, require_program, task_state
from .results import find_thread, main_wait, user_frames
from .waiting import wait_until

SUBJECTS = CHECKOUT / "tests/live/subjects"
CHAIN = SUBJECTS / "chain.c"
CHAIN_MAIN = SUBJECTS / "chain_main.c"


def tool(name, *args, package="binutils", **options):
    """Runs it to its end, and returns its output. It asks no debuginfod server for anything."""
    env = {**os.environ, "DEBUGINFOD_URLS": "", **options.pop("env", {})}
    done = subprocess.run([require_program(name, package), *map(str, args)], env=env, text=True,
                          capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def gcc(output, *args):
    tool("gcc", "-O2", "-fno-toplevel-reorder", "-o", output, *args, package="gcc")
    return output


def chain_program(output, *flags):
    return gcc(output, CHAIN, CHAIN_MAIN, *flags)


def chain_library(output, *flags):
    return gcc(output, "-shared", "-fPIC", CHAIN, *flags)


def cxx_program(directory):
    tool("g++", "-O2", "-pthread", "-o", directory / "cxx", SUBJECTS / "waiters.cc", package="g++")
    return directory / "cxx"


def rust_program(directory, *flags):
    # Debian's, whatever else is on the path.
    tool("/usr/bin/rustc", "-O", *flags, "-o", directory / "rust", SUBJECTS / "waiters.rs",
         package="rustc")
    return directory / "rust"


def in_private_mounts(script, *argv, unshare=()):
    """A command that runs the script in a mount namespace of its own, and then execs argv."""
    return [require_program("unshare", "util-linux"), "--mount", "--propagation", "private",
            *unshare, "sh", "-ec", f'{script}; exec "$@"', "sh", *argv]


def tids_of(pid):
    return [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]


def wait_until_asleep(pid):
    wait_until(lambda: all(task_state(tid) == "S" for tid in tids_of(pid)), f"{pid} to sleep")


def start_sleeping(child):
    """Takes a chain program that has been started to its sleep."""
    child.read()
    child.ask()
    wait_until_asleep(child.pid)
    return child


def glance(perftop, *pids, **options):
    """The total of a short run, once these processes sleep."""
    for pid in pids:
        wait_until_asleep(pid)
    return perftop.total("-p", ",".join(map(str, pids)), "-n", 1, "-d", 0.1, **options)


def longest_wait(total, tid):
    return main_wait(find_thread(total, tid=tid))


def below(stack, function, count):
    """That function and what it called, as so many frames. The stack must be whole."""
    frames = user_frames(stack)
    assert function in frames and not stack["cut"], stack
    return frames[frames.index(function):][:count]
