# SPDX-License-Identifier: GPL-2.0-or-later
"""Waits on the network, by what they wait for. All of it is on loopback."""

import json
import socket
import sys

import pytest

from harness.causes import wait_in_kernel
from harness.machine import CHECKOUT, SECOND, require_program
from harness.results import find_thread, stacks, taken, threads

SUBJECTS = CHECKOUT / "tests/live/subjects"
CALLS = ("block", "poll", "select", "epoll", "edge")
INTERNET = ("ipv4", "ipv6")
ALL = (*INTERNET, "unix")
UNSURE, IDLE = ("unsure", None), ("idle", None)
# Situation, families, and the verdict and detail while the wait is open and once it has ended.
SITUATIONS = [
    ("connect", INTERNET, ("stalled", "connect"), ("stalled", "connect")),
    ("send", ALL, ("stalled", "send"), ("stalled", "send")),
    ("reply", INTERNET, ("stalled", "reply"), ("stalled", "reply")),
    ("reused", INTERNET, ("stalled", "reply"), ("stalled", "reply")),
    # A unix socket keeps no trace of a request that has been read.
    ("reply", ["unix"], UNSURE, UNSURE),
    ("unread", ["unix"], ("stalled", "reply"), UNSURE),
    ("dns", INTERNET, ("stalled", "dns"), ("stalled", "dns")),
    ("jobs", ALL, UNSURE, UNSURE),
    ("pushed", ALL, UNSURE, UNSURE),
    ("pooled", ALL, UNSURE, UNSURE),
    ("keepalive", ALL, IDLE, IDLE),
    ("datagrams", INTERNET, IDLE, IDLE),
]
# Once these have ended, nothing shows when the socket joined the set, or that it had been full.
UNSURE_ONCE_ENDED = ["send unix epoll", *(f"send {family} edge" for family in ALL),
                     *(f"dns {family} edge" for family in INTERNET)]


def network_wait(thread):
    found = [stack for stack in taken(stacks(thread, "blocked"))
             if stack["reason"] in ("socket", "poll")]
    assert found, thread
    return max(found, key=lambda stack: stack["ns"])


def verdict(stack):
    return stack["verdict"], stack["detail"]


@pytest.mark.guest
@pytest.mark.parametrize("waits", ["open", "ended"])
def test_each_call_on_each_socket(perftop, spawn, waits):
    expected = {f"{situation} {family} {call}": if_open if waits == "open" else if_ended
                for situation, families, if_open, if_ended in SITUATIONS
                for family in families for call in CALLS}
    command = ["unshare", "--net", sys.executable, "-IS", SUBJECTS / "network_waits.py", waits,
               json.dumps(list(expected))]
    if waits == "open":
        child = spawn(command)
        report = child.read()
        total = perftop.total("-p", child.pid, "-n", 2, "-d", 0.1)
    else:
        expected |= dict.fromkeys(UNSURE_ONCE_ENDED, UNSURE)
        # No refresh comes before the end, so no wait is seen while it is open. Each has one
        # chance of a stack, which a slow machine's budget would refuse.
        run = perftop.json("--total", "-d", 600, "--budget", 100, "--", *command)
        (report,), total = run.reports, run.total
    wrong = {}
    for name, (tid, peer) in report.items():
        wait = network_wait(find_thread(total, tid=tid))
        is_stalled = wait["verdict"] == "stalled"
        if verdict(wait) != expected[name] or (is_stalled and wait["object"] != peer):
            wrong[name] = *verdict(wait), wait["object"]
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("perftop", ["raw-hooks"], indirect=True)
def test_open_calls_without_the_callers_memory(perftop, spawn):
    test_each_call_on_each_socket(perftop, spawn, "open")


CROWDED = """import os, select, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
quiet = [os.pipe()[0] for _ in range(int(sys.argv[2]))]
client = socket.create_connection(listener.getsockname())
client.send(b"?")
print(listener.getsockname()[1], flush=True)
if sys.argv[1] == "select":
    select.select([*quiet, client], [], [])
poll = select.poll()
for each in *quiet, client:
    poll.register(each, select.POLLIN)
poll.poll()"""


@pytest.mark.guest
@pytest.mark.raw_hooks
def test_one_reply_among_many_descriptors(perftop, spawn):
    children = {(call, count): spawn([sys.executable, "-ISc", CROWDED, call, count])
                for call in ("poll", "select") for count in (5, 40, 90)}
    ports = {case: child.read() for case, child in children.items()}
    for child in children.values():
        wait_in_kernel(child.pid, "do_sys_poll|do_select")
    total = perftop.total("-p", ",".join(str(child.pid) for child in children.values()), "-n", 2,
                          "-d", 0.1)
    for (call, count), child in children.items():
        wait = network_wait(find_thread(total, tid=child.pid))
        # Past the limit it may miss the reply, but must not call the wait idle.
        if count < 64 or verdict(wait) != UNSURE:
            assert (*verdict(wait), wait["object"]) == (
                "stalled", "reply", f"127.0.0.1:{ports[call, count]}"), (call, count)


@pytest.mark.parametrize("detail", ["connect", "reply"])
def test_curl_hangs(perftop, spawn, detail):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener, socket.socket() as other:
        # The queue has one place, and a SYN that finds it taken is dropped.
        if detail == "connect":
            other.connect(listener.getsockname())
        peer = f"127.0.0.1:{listener.getsockname()[1]}"
        curl = spawn([require_program("curl", "curl"), "-q", "-s", "--noproxy", "*", peer])

        def found(interval):
            return {(*verdict(wait), wait["object"]) for thread in threads(interval)
                    for wait in taken(stacks(thread, "blocked"))}
        watch = perftop.watch("-p", curl.pid)
        watch.until(lambda interval: found(interval) == {("stalled", detail, peer)})
        # It polls with a timeout, so these have waits that ended as well as open ones.
        assert set().union(*map(found, watch.span(SECOND * 3 // 2))) == {("stalled", detail, peer)}
