# SPDX-License-Identifier: GPL-2.0-or-later
"""curl, nginx, a Python application and PostgreSQL: the root of a hang that runs through all."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from harness.causes import pids_of, wait_in_kernel
from harness.frames import tool
from harness.machine import descendants, require_program
from harness.postgres import Postgres
from harness.results import find_process, main_wait
from harness.waiting import wait_until

APP = Path(__file__).parent / "subjects/checkout_app.py"
NGINX = """daemon off; pid nginx.pid; error_log stderr; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
       uwsgi_temp_path .; scgi_temp_path .; proxy_read_timeout 600;
       server { listen 127.0.0.1:8080; location / { proxy_pass http://APP:8081; } } }"""
UPDATE = "update stock set n = n + 1"


class Host:
    """A network namespace, in which each program may get a pid namespace too."""

    def __init__(self, spawn, own_pids):
        self.holder = spawn([require_program("unshare", "util-linux"), "-n", "sh", "-c",
                             "echo; exec cat"])
        self.holder.read_line()
        self._enter = ["nsenter", "-n", "-t", self.holder.pid]
        self.under = self._enter + (["unshare", "-pf", "--kill-child"] if own_pids else [])
        self.ip("link set lo up")

    def ip(self, words):
        tool(*self._enter, require_program("ip", "iproute2"), *words.split(), package="util-linux")

    def join(self, other, network):
        """This one becomes 10.0.NETWORK.1, and the other .2."""
        self.ip(f"link add out{network} type veth peer name in{network} netns {other.holder.pid}")
        for host, device, number in (self, f"out{network}", 1), (other, f"in{network}", 2):
            host.ip(f"address add 10.0.{network}.{number}/24 dev {device}")
            host.ip(f"link set {device} up")


class Tiers:
    def __init__(self, spawn, directory, cgroup, apart):
        self._spawn = spawn
        self._directory = directory
        self.cgroup = cgroup
        self._front = self._middle = back = Host(spawn, apart)
        self._app_address = self._database_address = "127.0.0.1"
        if apart:
            self._middle, back = Host(spawn, apart), Host(spawn, apart)
            self._front.join(self._middle, 1)
            self._middle.join(back, 2)
            self._app_address, self._database_address = "10.0.1.2", "10.0.2.2"
        self.postgres = Postgres(spawn, directory, back.under, self._database_address, cgroup)
        self.session = self.postgres.connect()
        self.session.run("create table stock as select 1 n")

    def _start(self, host, *argv):
        return self._spawn([*host.under, *argv], cwd=self._directory, cgroup=self.cgroup)

    def serve(self, query):
        """Starts the rest, and keeps the pids of the three."""
        app = self._start(self._middle, sys.executable, "-I", APP, self._app_address,
                          self._database_address, query)
        app.read()
        (self._directory / "nginx.conf").write_text(NGINX.replace("APP", self._app_address))
        nginx = self._start(self._front, require_program("nginx", "nginx-light"), "-p",
                            self._directory, "-c", "nginx.conf")
        self.nginx = wait_until(lambda: descendants(nginx.pid, "nginx")[1:], "nginx's worker")[0]
        self.app = descendants(app.pid, Path(sys.executable).name)[0]
        curl = self._start(self._front, require_program("curl", "curl"), "-s", "--noproxy", "*",
                           "127.0.0.1:8080/[1-9999]")
        self.curl = wait_until(lambda: descendants(curl.pid, "curl"), "curl")[0]

    def hang(self):
        """Keeps the pids of the session that holds the row, and of the backend that wants it."""
        self.session.run("begin; update stock set n = 0")
        self.serve(UPDATE)
        self.postgres.wait_for_title("UPDATE waiting")
        (self.holder,) = self.postgres.titled("idle in transaction")
        (self.waiter,) = self.postgres.titled("UPDATE waiting")
        self.chain = [self.curl, self.nginx, self.app, self.waiter, self.holder]


@pytest.fixture
def tiers(request, spawn, directory, cgroup):
    made = Tiers(spawn, directory, cgroup, apart=getattr(request, "param", "") == "apart")
    with contextlib.closing(made.postgres):
        yield made


@pytest.mark.matrix
@pytest.mark.parametrize("tiers", ["loopback", "apart"], indirect=True)
def test_the_idle_transaction_is_the_one_cause(inquiry, terminal, tiers):
    tiers.hang()
    (cause,) = inquiry.causes("-G", tiers.cgroup.path)

    assert cause["root"]["pid"] == tiers.holder
    assert pids_of(cause["chain"]) == tiers.chain
    assert sorted(pids_of(cause["victims"])) == sorted(tiers.chain[:-1])
    assert [link["guessed"] for link in cause["chain"]] == [False, True, False, True, False]
    assert cause["summary"].startswith(
        f"postgres ({tiers.holder}) is idle in a transaction, and probably holds a PostgreSQL row")
    wait = main_wait(find_process(inquiry.total, pid=tiers.curl)["threads"][0])
    assert (wait["verdict"], wait["detail"]) == ("stalled", "reply")
    assert wait["waits_for"] == {"pid": tiers.nginx, "tid": tiers.nginx, "comm": "nginx",
                                 "guessed": False}

    inquiry.on_screen(rf"postgres \({tiers.holder}\) is idle in a transaction",
                      "-G", tiers.cgroup.path)
    terminal.press("i")
    terminal.wait_for("idle hidden", rf"WHY.*\n +{tiers.holder} .* holds up 4 threads",
                      rf"^ +{tiers.curl} .* awaits a reply from nginx \({tiers.nginx}\)")
    terminal.press("C")
    terminal.wait_for(rf"─ postgres \({tiers.waiter}\).*\n.*─ python.*\n.*─ nginx.*\n.*─ curl")


def test_the_chain_leaves_the_filter(inquiry, perftop, terminal, tiers):
    tiers.hang()
    (cause,) = inquiry.causes("-p", tiers.curl)

    assert pids_of(inquiry.total["processes"]) == pids_of(cause["victims"]) == [tiers.curl]
    assert pids_of(cause["chain"]) == tiers.chain
    assert "secure_read" in cause["root"]["user"]

    # So it does when the filter is put on a snapshot.
    inquiry.causes("-G", tiers.cgroup.path)
    (cause,) = perftop.run("why", inquiry.snapshot, "-p", tiers.app, "--format",
                           "json").total["causes"]
    assert pids_of(cause["chain"]) == tiers.chain[2:]

    inquiry.on_screen(rf"postgres \({tiers.holder}\) is idle", "-p", tiers.curl)
    for pid in tiers.chain[1:]:
        terminal.press("o")
        terminal.wait_for(rf"^ \w+ \({pid}[,)]", "It is outside the filter")
    terminal.press("o")
    terminal.wait_for("This is the root")


def test_the_oldest_idle_transaction_of_that_database_is_blamed(inquiry, tiers):
    tiers.session.run("create database other")
    elsewhere = tiers.postgres.connect()
    elsewhere.run("\\c other\nbegin; select 1")
    younger = tiers.postgres.connect()
    holder = tiers.postgres.connect()
    holder.run("begin; update stock set n = 0")
    tiers.serve(UPDATE)
    tiers.postgres.wait_for_title("UPDATE waiting")
    younger.run("begin; select 1")

    assert inquiry.causes("-G", tiers.cgroup.path)[0]["root"]["pid"] == holder.pid


def test_a_transaction_younger_than_the_queue_gives_way_to_a_long_query(inquiry, tiers):
    tiers.serve("select pg_sleep(600) from stock")
    (report,) = wait_until(lambda: tiers.postgres.titled("SELECT"), "the query")
    wait_in_kernel(report, "ep_poll|epoll_wait")
    tiers.postgres.connect().begin("alter table stock add m int")
    tiers.postgres.wait_for_title("ALTER TABLE waiting")
    time.sleep(1.3)  # a waiter wakes once, at deadlock_timeout, and its wait begins anew
    tiers.postgres.connect().run("begin; select 1")
    tiers.postgres.connect().begin("select * from stock")
    tiers.postgres.wait_for_title("SELECT waiting")
    (cause,) = inquiry.causes("-G", tiers.cgroup.path)

    assert cause["root"]["pid"] == report
    assert set(pids_of(cause["victims"])) >= set(tiers.postgres.titled("waiting"))


@pytest.mark.matrix
@pytest.mark.parametrize("query, reason", [
    ("select pg_sleep(0.25)", "sleep"),
    ("select pg_sleep(600)", "sleep"),
    ("select count(*) from (select generate_series(1, 5000000)) s", None),
], ids=["sleeps", "sleeps-on", "runs"])
def test_a_slow_query_is_its_backend(inquiry, tiers, query, reason):
    tiers.serve(query)
    wait_until(lambda: tiers.postgres.titled("SELECT"), "the query")
    cause = inquiry.causes("-G", tiers.cgroup.path)[0]
    backend = find_process(inquiry.total, pid=cause["root"]["pid"])

    assert backend["ppid"] == tiers.postgres.pid and "127.0.0.1(" in backend["command_line"]
    assert cause["root"]["reason"] == reason
    assert ("pg_sleep" in cause["root"]["user"]) == (reason == "sleep")
    assert pids_of(cause["chain"]) == [tiers.curl, tiers.nginx, tiers.app, backend["pid"]]
    inquiry.on_screen(r"postgres \(\d+\).* owes a reply on 127.0.0.1:5432", "-G", tiers.cgroup.path)


def test_two_incidents_are_two_causes_with_their_own_victims(inquiry, spawn, directory, tiers):
    tiers.hang()
    lock = directory / "deploy.lock"
    holder = spawn(["flock", lock, "sh", "-c", "echo; exec sleep 600"], cgroup=tiers.cgroup)
    holder.read_line()
    waiters = [spawn(["flock", lock, "true"], cgroup=tiers.cgroup).pid for _ in range(2)]
    for pid in waiters:
        wait_until(lambda: f" {pid} " in Path("/proc/locks").read_text(), "a waiter")
    causes = inquiry.causes("-G", tiers.cgroup.path)

    assert [(cause["root"]["pid"], sorted(pids_of(cause["victims"]))) for cause in causes] == [
        (tiers.holder, sorted(tiers.chain[:-1])), (holder.pid, sorted(waiters))]
    assert "6 threads in 6 processes are stalled, for 2 causes." in inquiry.text


def test_calm_tiers_have_no_cause(inquiry, terminal, tiers):
    """The session is idle in its transaction, but nobody wants the row."""
    tiers.hang()
    tiers.session.run("commit")
    os.kill(tiers.curl, signal.SIGKILL)
    tiers.postgres.wait_for_title("127.0.0.1(", 0)
    tiers.session.run("begin; update stock set n = 0")

    assert inquiry.causes("-G", tiers.cgroup.path) == []
    assert inquiry.text.endswith(": nothing is stalled.\n") and inquiry.text.count("\n") == 1
    terminal.start("-G", tiers.cgroup.path)
    terminal.wait_for(r"^Nothing is stalled\..*\n Processes ")
