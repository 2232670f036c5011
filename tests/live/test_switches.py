# SPDX-License-Identifier: GPL-2.0-or-later
"""The switches with which tests force a fallback exist only in a build that is never installed."""

from harness.machine import built


def test_installed_binary_names_no_test_switch():
    assert b"PERFTOP_TEST_" in built("tests/switches/perftop").read_bytes()
    assert b"PERFTOP_TEST_" not in built("perftop").read_bytes()
