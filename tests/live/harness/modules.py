# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel modules that a guest brings along for its tests."""

import subprocess
from pathlib import Path

from .machine import CHECKOUT, GUEST


def load_module(name):
    """With those that it needs. Outside a guest nothing is loaded."""
    if not GUEST:
        return
    for file in sorted((CHECKOUT / "modules" / name).iterdir()):
        if not Path("/sys/module", file.stem.split("-", 1)[1], "initstate").exists():
            subprocess.run(["insmod", file], check=True)
