# SPDX-License-Identifier: GPL-2.0-or-later
"""A real server under load, from batch output and from the screen."""

from harness.results import find_thread, in_order, ns, pids, stacks


def assert_waits_in_fdatasync(total, redis):
    syncs = stacks(find_thread(total, tid=redis.pid), "blocked", through="fdatasync")
    assert ns(syncs) > 0
    for stack in syncs:
        assert in_order(stack["user"], "main", "aeMain", "flushAppendOnlyFile", "fdatasync"), stack
        assert any("sync" in frame for frame in stack["kernel"]), stack


def test_main_thread_waits_in_fdatasync(perftop, redis):
    redis.load()
    total = perftop.total("-p", redis.pid, "--duration", "1.5s")
    assert pids(total) == {redis.pid}
    assert_waits_in_fdatasync(total, redis)
