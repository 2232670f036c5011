# SPDX-License-Identifier: GPL-2.0-or-later
"""Services in Python, Java and Go, for perftop to watch."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator

from monitor_cost import Costs, costs_beside
from programs import CHECKOUT, Workload, installed, running

SUBJECTS = CHECKOUT / "tests/live/subjects"
WORKERS = 10  # of 100 waits a second each
GOROUTINES = 100_000


@contextlib.contextmanager
def service(*argv: object) -> Iterator[Workload]:
    with running([*argv], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Workload(process)


def python() -> Costs:
    return costs_beside("perftop",
                        service("/usr/bin/python3", SUBJECTS / "service.py", "workers", WORKERS))


def java() -> Costs:
    return costs_beside("perftop", service(
        installed("java", "default-jdk-headless"), "-cp", "/usr/share/java/commons-pool2.jar",
        SUBJECTS / "Service.java", "workers", WORKERS))


def go() -> Costs:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([installed("go", "golang-go"), "build", "-o", f"{folder}/service",
                        SUBJECTS / "service.go"], check=True,
                       env={**os.environ, "GOCACHE": f"{folder}/cache", "GOPROXY": "off"})
        return costs_beside("perftop", service(f"{folder}/service", GOROUTINES))
