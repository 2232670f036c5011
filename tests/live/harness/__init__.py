# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of the real binary share. conftest.py offers it as fixtures."""

import pytest

pytest.register_assert_rewrite("harness.child", "harness.formats", "harness.frames",
                               "harness.perftop", "harness.results")
