# SPDX-License-Identifier: GPL-2.0-or-later
"""Ways to start perftop with less than it wants, for `under`, and what a refusal looks like."""

import ctypes
import os
import platform
import re
import struct

from .machine import CPUS, NOBODY

LEAST_CAPABILITIES = ("bpf", "perfmon")


def shell(script):
    """In the script, "$@" is perftop with its arguments."""
    return ["bash", "-o", "pipefail", "-c", script, "bash"]


def in_own_mounts(script):
    return ["unshare", "--mount", *shell(f'{script} && exec "$@"')]


def hiding(directory):
    return in_own_mounts(f"mount -t tmpfs none {directory}")


def nobody_with(*capabilities):
    """They are ambient, as a service's are."""
    names = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
            f"--inh-caps={names}", f"--ambient-caps={names}"]


def has_pmu():
    """Whether the kernel opens the cycles event, whose perf_event_attr is zeros but for a size."""
    call = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    attr = ctypes.create_string_buffer(struct.pack("II", 0, 64), 64)
    descriptor = ctypes.CDLL(None).syscall(call, attr, -1, CPUS[0], -1, ctypes.c_long(0))
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def assert_one_line(run, *words):
    assert run.output == b""
    assert re.fullmatch(r"perftop: [ -~]+; [ -~]+\n", run.stderr), run.stderr
    for word in words:
        assert word in run.stderr
