#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Watches the memory and CPU time of the screen and of an armed flight recorder, through minutes of
fork, exec and cgroup churn."""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from monitor_cost import MB, RECORDER, screen
from programs import BUILD, cgroup2_mount

# Each turn: a new cgroup, and in it a shell with a new name and command line, and its child.
TURN = 'echo $$ > "$0/cgroup.procs"; printf "job$1" > /proc/$$/comm; sleep 0.002; :'


@contextlib.contextmanager
def churn(top: Path, per_second: float) -> Iterator[list[int]]:
    """Yields a list that holds the number of turns so far."""
    stop = threading.Event()
    turns = [0]

    def run() -> None:
        began = time.monotonic()
        for number in itertools.count(1):
            if stop.wait(began + number / per_second - time.monotonic()):
                return
            group = top / f"job-{number}"
            group.mkdir()
            subprocess.run(["sh", "-c", TURN, group, str(number)], check=True)
            group.rmdir()
            turns[0] = number

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield turns
    finally:
        stop.set()
        thread.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, help="default %(default)s")
    parser.add_argument("--rate", type=float, default=50, help="turns a second; default 50")
    options = parser.parse_args()
    top = cgroup2_mount() / f"perftop-soak-{os.getpid()}"
    top.mkdir()
    try:
        argv: list[object] = [BUILD / "perftop", "-G", top]
        with (tempfile.TemporaryDirectory() as folder, screen(argv) as shown,
              screen([*argv, *RECORDER, f"{folder}/s.ptop"]) as recorder,
              churn(top, options.rate) as turns):
            print("minute  turns         screen       recorder")
            for minute in range(1, options.minutes + 1):
                before_ns = {one: one.cpu_ns() for one in (shown, recorder)}
                shown.drain(60)
                print(f"{minute:6} {turns[0]:6}", *(
                    f"{one.memory_bytes() / MB:5.1f} MB {(one.cpu_ns() - ns) / 60e7:4.1f}%"
                    for one, ns in before_ns.items()), flush=True)
            # Its lock on the name is no recording.
            if written := [name for name in os.listdir(folder) if not name.endswith("-lock")]:
                sys.exit(f"the recorder wrote {written}, though nothing stalled")
    finally:
        top.rmdir()
    return 0


if __name__ == "__main__":
    sys.exit(main())
