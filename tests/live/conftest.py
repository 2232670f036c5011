# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for tests of the real binary. Each undoes what it made, whatever the test's outcome."""

import contextlib
import os
import platform
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import machine
from harness.causes import Inquiry
from harness.cgroups import Cgroup
from harness.child import Child
from harness.fuse import Mount
from harness.modules import load_module
from harness.perftop import Perftop
from harness.postgres import Postgres
from harness.pseudo import pseudo_fixture  # noqa: F401
from harness.redis import Redis
from harness.runtimes import class_path, go, java, node, python  # noqa: F401
from harness.terminal import Terminal


def pytest_configure():
    """Under nohup or in the background these are ignored, and every child would inherit that."""
    # The settings of whoever runs the tests must not change a verdict.
    os.environ["XDG_CONFIG_HOME"] = "/dev/null"
    # The tests' files are root's, and under sudo perftop would act for another user.
    for name in "SUDO_UID", "SUDO_GID":
        os.environ.pop(name, None)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("raw_hooks") and not machine.GUEST:
        metafunc.parametrize("perftop", [None, "raw-hooks"], indirect=True, ids=["typed", "raw"])


def mark_variants(items):
    """Each kind of hooks keeps a first case of its own."""
    seen = set()
    for item in items:
        if item.get_closest_marker("matrix"):
            test = item.function, item.callspec.params.get("perftop")
            if test in seen:
                item.add_marker("variant")
            seen.add(test)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    mark_variants(items)
    offered = {"guest_only": machine.GUEST, "emulated_pmu": platform.machine() == "aarch64"}
    elsewhere = [item for item in items
                 if not all(offered.get(marker.name, True) for marker in item.iter_markers())]
    if elsewhere:
        config.hook.pytest_deselected(items=elsewhere)
        items[:] = [item for item in items if item not in elsewhere]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if machine.CI and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a test may not skip with CI=true: {report.longrepr}"


@pytest.fixture
def directory():
    """Unlike tmp_path, it is open to every user, on a disk, and short enough for a socket."""
    parent = "/var/tmp" if Path("/var/tmp").is_dir() else None
    path = Path(tempfile.mkdtemp(prefix="perftop-", dir=parent))
    path.chmod(0o1777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def spawn(directory):
    """spawn(argv, **options) starts a Child. Asking for the directory makes it outlive them."""
    with contextlib.ExitStack() as cleanup:
        yield lambda argv, **options: cleanup.enter_context(
            contextlib.closing(Child(argv, **options)))


@pytest.fixture
def workload(spawn, directory):
    """workload(name, *args, **options) starts one, and keeps its first line as `.ready`."""
    def start(name, *args, **options):
        path = machine.workload_path(name)
        if "user" in options:
            path = shutil.copy(path, tempfile.mkdtemp(dir=directory))
            Path(path).parent.chmod(0o755)
        child = spawn([path, *args], **options)
        child.ready = child.read()
        return child

    return start


@pytest.fixture
def perftop(spawn, directory, request):
    machine.require_root()
    with contextlib.closing(Perftop(spawn, directory)) as runner:
        if getattr(request, "param", None):
            runner.btf = "/sys/kernel/btf/vmlinux"
        yield runner


@pytest.fixture
def cgroup():
    machine.require_root()
    group = Cgroup.create()
    yield group
    group.remove()


@pytest.fixture
def cpu_cgroup():
    """A group that can be given a CPU limit. It may be on cgroup v1."""
    machine.require_root()
    group = Cgroup.create_for_cpu()
    yield group
    group.remove()


@pytest.fixture
def postgres(spawn, directory):
    with contextlib.closing(Postgres(spawn, directory)) as server:
        yield server


@pytest.fixture
def terminal(perftop, directory):
    with contextlib.closing(Terminal(perftop, directory)) as window:
        yield window


@pytest.fixture
def redis(spawn, directory, cgroup):
    """It runs alone in the group `cgroup`/redis."""
    return Redis(spawn, directory, cgroup.child("redis"))


@pytest.fixture
def mount(perftop, workload, spawn, directory):
    load_module("fuse")
    return Mount(workload, spawn, directory)


@pytest.fixture
def inquiry(perftop, terminal, directory):
    return Inquiry(perftop, terminal, directory)
