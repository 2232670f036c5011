# SPDX-License-Identifier: GPL-2.0-or-later
"""The screen beside stress-ng, under random keys and resizes: no crash, leak, hang or lost time."""

import os
import time
from random import Random

import keys
from harness.machine import NOBODY, built, require_program
from harness.perftop import finish
from harness.waiting import wait_until

MINUTES = float(os.environ.get("STRESS_MINUTES", 10))
SEED = int(os.environ.get("STRESS_SEED", 1))
STRESSORS = ["--switch", 1, "--fork", 1, "--exec", 1, "--exec-max", 8, "--pthread", 1,
             "--pthread-max", 64, "--mmap", 1, "--mmap-bytes", "32M"]
BURSTS_PER_ROUND = 20


def play_round(screen, random, cgroup, recording):
    """Each wait ends in a TimeoutError if perftop hangs."""
    def wait_for(condition, what):
        wait_until(lambda: condition() or not screen.running(), what)
        assert screen.running(), f"status {screen.wait()} after {screen.output()[-2000:]}"

    pids = (cgroup.directory / "cgroup.procs").read_text().split()[:6]
    for _ in range(BURSTS_PER_ROUND):
        if random.random() < 0.2:
            screen.resize(*keys.random_size(random))
        for _ in range(random.randint(1, 5)):
            screen.send(keys.random_keys(random, cgroup.path, pids))
        wait_for(lambda: not screen.unread(), "the keys to be read")
    # Chance may have left a filter that hides the load, or an hour's delay.
    screen.send(keys.answer("p", "") + keys.answer("c", cgroup.path) + keys.answer("d", 0.25))
    wait_for(lambda: not screen.unread(), "the keys to be read")
    for _ in range(3):
        size = recording.stat().st_size
        wait_for(lambda: recording.stat().st_size > size, "an interval to be recorded")


def test_screen_beside_stress_ng(perftop, cgroup, spawn, pseudo, directory):
    assert b"__asan_init" in perftop.path.read_bytes(), "this build has no ASan"
    random = Random(SEED)
    recording = directory / "run.ptop"
    # The exec stressor refuses to run as root.
    load = spawn([require_program("stress-ng", "stress-ng"), *STRESSORS, "--timeout", 0],
                 cgroup=cgroup, user=NOBODY, cwd=directory)
    screen = pseudo(perftop.path, "-G", cgroup.path, "-d", 0.25, "-o", recording,
                    env={"HOME": str(directory)})
    wait_until(recording.exists, "the first interval")

    rounds = 0
    deadline = time.monotonic() + MINUTES * 60
    while time.monotonic() < deadline:
        play_round(screen, random, cgroup, recording)
        rounds += 1
        for saved in directory.glob("saved.*"):
            saved.unlink()
    assert load.running() and "skip" not in load.stderr, load.stderr
    # A save that failed in the last second would be repeated as the exit status.
    time.sleep(1)
    screen.send(keys.QUIT)
    assert screen.wait() == 0, screen.output()[-2000:]
    assert screen.has_usual_settings()

    load.close()
    audit = spawn([built("tests/stress/audit"), recording, cgroup.id])
    while audit.running():  # it takes longer than any one wait may
        time.sleep(0.1)
    covered = finish(audit).intervals[0]
    print(f"\nseed {SEED}, {rounds * BURSTS_PER_ROUND} bursts of keys: {covered}")
    assert covered["whole_rows"] > rounds and covered["exits"] > rounds
