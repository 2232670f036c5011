# SPDX-License-Identifier: GPL-2.0-or-later
"""Lockdown lasts until the guest is shut down, so this file is named to run last."""

import json
import subprocess

import pytest

from harness.confinement import assert_one_line


@pytest.mark.guest_only
def test_lockdown(perftop, directory, request):
    assert request.session.items[-1] is request.node, "no later test could run"

    def lock_down(mode):
        """securityfs is left unmounted, as in a container."""
        script = f"mount -t securityfs none {directory} && echo {mode} >{directory}/lockdown"
        subprocess.run(["unshare", "--mount", "sh", "-c", script], check=True)

    lock_down("integrity")
    assert perftop.total("--", "true")["processes"]
    lock_down("confidentiality")
    assert_one_line(perftop.run("-n", 1, status=1), "lockdown", "lockdown=integrity")
    answer = json.loads(perftop.run("doctor", "--format", "json", status=1).stdout)
    assert "lockdown" in answer["features"]["time_split"]["cause"]
