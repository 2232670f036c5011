# SPDX-License-Identifier: GPL-2.0-or-later
"""The other side of each kind of wait, and the root that it leads to."""

import contextlib
import os
import re
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.causes import pids_of, wait_in_kernel
from harness.machine import CPUS, descendants, require_program
from harness.results import find_process, find_thread, main_wait, stacks, taken, threads
from harness.waiting import wait_for_state, wait_until

SCENES = Path(__file__).parent / "subjects/other_sides.py"
PYTHON = Path(sys.executable).name
IN_FILE_LOCK = "locks_lock_inode_wait|fcntl_setlk|flock"
SLOW_STAGE = """import sys, time
for line in sys.stdin:
    time.sleep(0.02) if sys.argv[1] == "sleeps" else sum(range(400000))
    print(line, end="")"""


@pytest.fixture
def scene(spawn, cgroup):
    """scene(name, *args) stages one in `cgroup`, and returns its report, with "pid"."""
    def stage(*args, under=()):
        child = spawn([*under, sys.executable, "-IS", SCENES, *args], cgroup=cgroup)
        return {"pid": child.pid, **child.read()}

    return stage


def serve(spawn, directory, code):
    """Runs Python code that has a `listener`, and the path of a LOCK that `holder` has."""
    lock = directory / "lock"
    holder = spawn([require_program("flock", "util-linux"), lock, "sh", "-c",
                    "echo; exec sleep 600"])
    holder.read_line()
    server = spawn([sys.executable, "-ISc", f"""import fcntl, socket, subprocess, threading
LOCK = {str(lock)!r}
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True){code}"""])
    return SimpleNamespace(pid=server.pid, port=server.read(), holder=holder.pid)


def fetch(spawn, server):
    curl = spawn([require_program("curl", "curl"), "-s", "--noproxy", "*",
                  f"127.0.0.1:{server.port}"])
    wait_in_kernel(curl.pid, "do_sys_poll")
    return curl.pid


def watched(cgroup):
    return "-G", cgroup.path


@pytest.mark.parametrize("manner", ["sleeps", "runs"])
def test_pipeline_is_held_up_by_its_slow_stage(inquiry, spawn, cgroup, manner):
    shell = spawn(["sh", "-c", r"""cat /dev/zero | tr '\0' a | fold -w 4000 | "$@" | wc -l""", "sh",
                   sys.executable, "-ISuc", SLOW_STAGE, manner], cgroup=cgroup)
    stages = [wait_until(lambda: descendants(shell.pid, name), name)[0]
              for name in ("cat", "tr", "fold", PYTHON)]
    wait_in_kernel(stages[0], "pipe_write")
    cause = inquiry.causes(*watched(cgroup))[0]

    assert pids_of(cause["chain"]) == stages
    assert cause["root"]["reason"] == ("sleep" if manner == "sleeps" else None)
    assert set(pids_of(cause["victims"])) >= set(stages[:3])
    inquiry.on_screen(rf"{PYTHON} \({stages[3]}\) is behind in reading pipe", *watched(cgroup))
    assert inquiry.causes("-p", stages[0])[0]["root"]["pid"] == stages[3]


@pytest.mark.raw_hooks
def test_a_reader_whose_first_thread_has_exited(perftop, spawn):
    shell = spawn(["sh", "-c", 'cat /dev/zero | "$@"', "sh", sys.executable, "-ISc", """
import ctypes, os, threading, time
threading.Thread(target=time.sleep, args=[600]).start()
print(os.getpid(), flush=True)
ctypes.CDLL(None).pthread_exit(0)"""])
    reader = shell.read()
    wait_for_state(reader, "Z")
    (writer,) = wait_until(lambda: descendants(shell.pid, "cat"), "cat")
    wait_in_kernel(writer, "pipe_write")
    (thread,) = threads(perftop.total("-p", writer, "-n", 2, "-d", 0.1))

    assert main_wait(thread)["waits_for"]["pid"] == reader


@pytest.mark.raw_hooks
def test_a_stage_that_polls_for_room_passes_the_chain_on(inquiry, spawn, cgroup):
    shell = spawn(["sh", "-c", f"cat /dev/urandom | {require_program('xz', 'xz-utils')} -0 -T1 | "
                   "sleep 600"], cgroup=cgroup)
    stages = [wait_until(lambda: descendants(shell.pid, name), name)[0]
              for name in ("cat", "xz", "sleep")]
    wait_in_kernel(stages[1], "do_sys_poll")
    wait_in_kernel(stages[0], "pipe_write")
    (cause,) = inquiry.causes(*watched(cgroup))

    assert pids_of(cause["chain"]) == stages


@pytest.mark.raw_hooks
@pytest.mark.guest
def test_flock_waiters_have_the_holder_and_what_it_does(inquiry, spawn, directory, cgroup):
    lock = directory / "deploy.lock"
    holder = spawn([require_program("flock", "util-linux"), lock, "sh", "-c",
                    "echo $$; exec sleep 600"])
    sleeper = holder.read()
    waiters = [spawn(["flock", lock, "true"], cgroup=cgroup).pid for _ in range(3)]
    for pid in waiters:
        wait_in_kernel(pid, IN_FILE_LOCK)
    (cause,) = inquiry.causes(*watched(cgroup))

    assert sorted(pids_of(cause["victims"])) == waiters
    assert cause["summary"].startswith(
        f"flock ({holder.pid}) holds a lock on {lock}, and waits for sleep ({sleeper}). 3 threads")
    for thread in threads(inquiry.total):
        assert main_wait(thread)["waits_for"] == {
            "pid": holder.pid, "tid": holder.pid, "comm": "flock", "guessed": False}
    inquiry.on_screen(rf"flock \({holder.pid}\) holds a lock on ", *watched(cgroup))


def test_the_holder_changes_while_a_waiter_sleeps_on(perftop, spawn, directory, cgroup):
    def root_of(interval):
        return [cause["root"]["pid"] for cause in interval["causes"]]

    queue = []
    for _ in range(3):
        queue.append(spawn([require_program("flock", "util-linux"), "-F", directory / "lock",
                            "cat"], cgroup=cgroup))
        wait_in_kernel(queue[-1].pid, IN_FILE_LOCK if len(queue) > 1 else "pipe_read")
    watch = perftop.watch(*watched(cgroup))
    watch.until(lambda interval: root_of(interval) == [queue[0].pid])
    queue[0].close_input()
    (second,) = wait_until(lambda: [pid for child in queue[1:]
                                    for pid in descendants(child.pid, "cat")], "the next holder")
    watch.until(lambda interval: root_of(interval) == [second])


@pytest.mark.old_kernel
@pytest.mark.guest
def test_each_fcntl_waiter_has_the_holder_of_its_own_range(inquiry, scene, directory, cgroup):
    staged = scene("ranges", directory / "db")
    for pid in staged["waiters"]:
        wait_in_kernel(pid, IN_FILE_LOCK)
    causes = inquiry.causes(*watched(cgroup))

    assert causes[0]["root"]["pid"] in staged["holders"] and causes[0]["root"]["reason"] == "sleep"
    for waiter, holder in zip(staged["waiters"], staged["holders"]):
        other = main_wait(find_thread(inquiry.total, tid=waiter))["waits_for"]
        assert (other["pid"], other["guessed"]) == (holder, False)
    inquiry.on_screen(rf"{PYTHON} \(\d+\).* holds a lock on {directory}/db, and sleeps",
                      *watched(cgroup))


@pytest.mark.old_kernel
@pytest.mark.guest
def test_clients_of_a_stuck_fuse_daemon(inquiry, mount):
    for name in "abc":
        (mount.files / name).write_text(name)
    with mount.hung():
        clients = [mount.spawn(*argv).pid for argv in (
            ["cat", mount.point / "a"], ["stat", mount.point / "b"],
            ["ls", "-l", mount.point / "c"], ["stat", "-f", mount.point], ["ls", mount.point])]
        for pid in clients:
            wait_in_kernel(pid, "fuse_|request_wait_answer|lookup_slow|iterate_dir")
        chosen = "-p", ",".join(map(str, clients))
        cause, *others = inquiry.causes(*chosen)
        assert not others, [each["summary"] for each in (cause, *others)]
        inquiry.on_screen(rf"fuse_server \({mount.server.pid}\) owes FUSE an answer", *chosen)

    assert cause["root"]["pid"] == mount.server.pid and "main" in cause["root"]["user"]
    assert sorted(pids_of(cause["victims"])) == clients


@pytest.mark.matrix
@pytest.mark.old_kernel
@pytest.mark.guest
@pytest.mark.parametrize("family, accepts", [("tcp", "accepted"), ("tcp", "queued"),
                                             ("unix", "accepted"), ("unix", "queued"),
                                             ("tcp6", "accepted")])
def test_sender_waits_for_the_peer_that_does_not_read(inquiry, scene, cgroup, family, accepts):
    staged = scene("unread", family, accepts)
    wait_in_kernel(staged["sender"], "sk_stream_wait_memory|sock_alloc_send_pskb")
    (cause,) = inquiry.causes(*watched(cgroup))

    assert pids_of(cause["chain"]) == [staged["sender"], staged["peer"]]
    assert [link["detail"] for link in cause["chain"]] == ["send", None]
    assert not cause["chain"][0]["guessed"]
    if accepts == "accepted":
        inquiry.on_screen(rf"{PYTHON} \({staged['peer']}\) is behind in reading", *watched(cgroup))


@pytest.mark.matrix
@pytest.mark.parametrize("name, where, detail", [
    ("full_backlog", "inet_stream_connect", "connect"),
    ("silent_resolver", "skb_wait_for_more_packets", "dns")])
def test_without_a_connection_the_peer_is_who_has_the_port(inquiry, scene, name, where, detail):
    staged = scene(name, under=[require_program("unshare", "util-linux"), "-n", "sh", "-ec",
                                'ip link set lo up; exec "$@"', "sh"])
    wait_in_kernel(staged["sender"], where)
    (cause,) = inquiry.causes("-p", staged["sender"])

    assert pids_of(cause["chain"]) == [staged["sender"], staged["peer"]]
    assert cause["chain"][0]["detail"] == detail


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["flock", "read", "write", "child"])
def test_two_processes_that_wait_for_each_other(inquiry, scene, directory, cgroup, kind):
    pids = (scene("unread_child") if kind == "child" else scene("crossed", kind, directory))["pids"]
    for pid in pids:
        wait_in_kernel(pid, IN_FILE_LOCK if kind == "flock" else "pipe_|do_wait")
    (cause,) = inquiry.causes(*watched(cgroup))

    assert cause["deadlock"] and cause["summary"].startswith("DEADLOCK: ")
    assert sorted(pids_of(cause["victims"])) == sorted(pids)
    assert {"flock": ".lock, held by", "read": "], written by", "write": "], read by",
            "child": ") waits for"}[kind] + f" {PYTHON} ({pids[1]})" in cause["summary"]
    assert [sorted(deadlock["tids"]) for deadlock in inquiry.total["deadlocks"]] == [sorted(pids)]
    inquiry.on_screen(rf"DEADLOCK: {PYTHON} \({pids[0]}\) .* \({pids[1]}\)", *watched(cgroup))
    assert inquiry.causes("-p", pids[1])[0]["deadlock"]


def test_a_pipe_that_a_third_process_could_write_is_no_deadlock(inquiry, scene, spawn, cgroup):
    pids = scene("crossed", "read", "")["pids"]
    for pid in pids:
        wait_in_kernel(pid, "pipe_read")
    ends = [path for path in Path(f"/proc/{pids[0]}/fd").iterdir()
            if int(path.name) > 2 and path.lstat().st_mode & 0o200]
    third = spawn(["sh", "-c", 'exec 3>"$0"; echo; exec sleep 600', ends[0]])
    third.read_line()

    assert inquiry.causes(*watched(cgroup)) == [] and not inquiry.total["deadlocks"]


def test_noisy_neighbour_is_the_cause_and_o_goes_to_it(inquiry, terminal, workload):
    victim = workload("spinner", "service", CPUS[-1], 1)
    hog = workload("spinner", "hog", CPUS[-1], 3)
    cause = inquiry.causes("-p", victim.pid)[0]

    assert pids_of(cause["chain"]) == [victim.pid, hog.pid]
    assert cause["chain"][0]["reason"] == "preempted" and "takes the CPU" in cause["summary"]

    both = f"{victim.pid},{hog.pid}"
    assert inquiry.causes("-p", both)[0]["root"]["pid"] == hog.pid
    inquiry.on_screen(rf"spinner \({hog.pid}\).* takes the CPU", "-p", both)
    terminal.answer("/", victim.pid)
    terminal.wait_for(rf"/{victim.pid} .*1/1")
    terminal.press("o")
    terminal.wait_for(rf"\({hog.pid}\) > Threads", r"^ +\d+ hog ", "Preempted by hog")


def test_cpu_quota_is_the_cause_of_all_in_its_cgroup(inquiry, terminal, workload, cpu_cgroup):
    pids = [workload("spinner", name, CPUS[-1], 1).pid for name in ("first", "second")]
    for pid in pids:
        cpu_cgroup.add(pid)
    cpu_cgroup.limit(10_000, 100_000)
    chosen = "-p", ",".join(map(str, pids))
    cause = inquiry.causes(*chosen)[0]

    assert (cause["root"]["reason"], cause["root"]["limit"]) == ("throttled", cpu_cgroup.path)
    assert sorted(pids_of(cause["victims"])) == pids
    inquiry.on_screen(rf".* cgroup {re.escape(cpu_cgroup.path)} is at its limit", *chosen)
    # In the first interval, perftop's own start can keep one of them from its CPU for longer.
    terminal.wait_for(*(rf"^ *{pid} .* throttled" for pid in pids))
    terminal.press("o")
    terminal.wait_for(rf"No thread is behind this wait: it has met cpu.* of {cpu_cgroup.path}")


def test_the_gil_is_held_by_the_threads_that_run(inquiry, scene, cgroup):
    staged = scene("gil")
    cause = inquiry.causes(*watched(cgroup))[0]

    assert cause["root"]["tid"] in staged["tids"] and cause["root"]["kind"] == "run"
    assert "_PyEval_EvalFrameDefault" in cause["root"]["user"]
    assert {victim["tid"] for victim in cause["victims"]} == set(staged["tids"])
    for tid in staged["tids"]:
        other = main_wait(find_thread(inquiry.total, tid=tid))["waits_for"]
        assert other["tid"] in set(staged["tids"]) - {tid}
    inquiry.on_screen(rf"{PYTHON} \(\d+, thread \d+\) .*holds the Python GIL, and is running",
                      *watched(cgroup))


def test_every_victim_of_one_long_hold_has_the_holder(perftop, terminal, workload):
    hoarder = workload("hoarder")
    watch = perftop.watch("-p", hoarder.pid, "-n", 2, delay=1.5)
    hoarder.ask()
    interval = watch.next()
    (cause,) = interval["causes"]
    passers = [thread for thread in threads(interval) if thread["comm"] == "passer"]

    assert cause["root"]["tid"] == hoarder.ready["tid"] and "keep" in cause["root"]["user"]
    assert {victim["tid"] for victim in cause["victims"]} == {thread["tid"] for thread in passers}
    assert len(cause["chain"]) == 2 and len(passers) == 6
    for thread in passers:
        wait = max((stack for stack in stacks(thread) if stack["reason"] == "lock"),
                   key=lambda stack: stack["ns"])
        assert wait["waits_for"]["tid"] == hoarder.ready["tid"]

    watch.child.wait()
    assert perftop.report(watch.snapshot)["causes"][0]["root"]["tid"] == hoarder.ready["tid"]
    terminal.start("report", watch.snapshot)
    terminal.wait_for(rf"^hoarder .*thread {hoarder.ready['tid']}\) holds the lock ledger_mutex")


def test_two_sockets_at_one_stack_have_their_own_wakers(inquiry, scene, cgroup):
    staged = scene("two_sockets")
    inquiry.causes(*watched(cgroup))
    waits = taken(stacks(find_thread(inquiry.total, tid=staged["reader"]), "blocked"))
    waits = [wait for wait in waits if wait["reason"] == "socket" and wait["ns"] > 50e6]

    assert len({tuple(wait["user"]) for wait in waits}) == 1
    assert {(wait["object"], wait["waits_for"]["pid"]) for wait in waits} == set(
        staged["servers"].items())
    assert inquiry.total["causes"][0]["root"]["pid"] in staged["servers"].values()


def test_a_thread_that_stalled_before_the_request_is_only_a_guess(inquiry, spawn, directory):
    server = serve(spawn, directory, """
threading.Thread(target=lambda: fcntl.flock(open(LOCK), fcntl.LOCK_EX)).start()
kept = []
while True:
    kept.append(listener.accept()[0])
    kept[-1].recv(999)""")
    wait_in_kernel(server.pid, IN_FILE_LOCK)
    time.sleep(0.1)
    client = fetch(spawn, server)
    (cause,) = inquiry.causes("-p", client)

    assert pids_of(cause["chain"][:2]) == [client, server.pid]
    assert cause["chain"][0]["guessed"]


def test_a_server_that_polls_for_the_output_of_a_command(inquiry, spawn, directory):
    server = serve(spawn, directory, """
older = subprocess.Popen(["flock", LOCK, "true"])
client = listener.accept()[0]
client.recv(999)
subprocess.run(["flock", LOCK, "true"], capture_output=True)""")
    (older,) = wait_until(lambda: descendants(server.pid, "flock"), "the older child")
    time.sleep(0.1)
    client = fetch(spawn, server)
    (command,) = wait_until(lambda: set(descendants(server.pid, "flock")) - {older}, "the command")
    wait_in_kernel(command, IN_FILE_LOCK)
    (cause,) = inquiry.causes("-p", client)

    assert pids_of(cause["chain"]) == [client, server.pid, command, server.holder]
    assert cause["chain"][1]["guessed"]


def test_a_stopped_server_is_the_root(inquiry, redis, spawn):
    os.kill(redis.pid, signal.SIGSTOP)
    try:
        wait_for_state(redis.pid, "T")
        client = spawn(redis.client("ping"))
        wait_in_kernel(client.pid, "sk_wait_data")
        (cause,) = inquiry.causes("-p", client.pid)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(redis.pid, signal.SIGCONT)

    assert (cause["root"]["pid"], cause["root"]["reason"]) == (redis.pid, "stopped")


def test_a_subscriber_of_a_server_that_works_for_others_is_no_victim(inquiry, redis, spawn):
    subscriber = spawn(redis.client("blpop", "jobs", 0))
    wait_in_kernel(subscriber.pid, "sk_wait_data")
    spawn(redis.client("-r", -1, "-i", 0.001, "incr", "n"))

    assert inquiry.causes("-p", subscriber.pid) == []
    assert not find_process(inquiry.total, pid=subscriber.pid)["stalled_ns"]


def test_a_new_subscriber_is_no_victim_of_a_sync_for_others(perftop, redis, spawn):
    """A refresh within a second of its request finds the server in a sync every other time."""
    redis.load(connections=1)
    for _ in range(5):
        subscriber = spawn(redis.client("blpop", "jobs", 0))
        wait_in_kernel(subscriber.pid, "sk_wait_data")
        total = perftop.run("why", "--duration", 0.6, "--format", "json",
                            "-p", subscriber.pid).total

        assert not find_process(total, pid=subscriber.pid)["stalled_ns"]


def test_why_explains_a_command_and_passes_its_status_on(perftop, spawn, directory):
    holder = spawn([require_program("flock", "util-linux"), "-F", directory / "lock", "sh", "-c",
                    "echo; exec sleep 600"])
    holder.read_line()
    run = perftop.run("why", "--", "flock", "-w", 1.3, "-E", 7, directory / "lock", "true",
                      status=7)

    assert f"1. sleep ({holder.pid}) holds a lock on {directory}/lock, and sleeps." in run.stdout


def test_a_total_in_text_leads_with_the_sentences(perftop, scene, cgroup):
    staged = scene("unread", "unix", "accepted")
    wait_in_kernel(staged["sender"], "sock_alloc_send_pskb")
    text = perftop.run("--total", "-n", 2, "-d", 0.2, *watched(cgroup)).stdout
    header, sentences, table = text.split("\n\n")[:3]

    assert header.startswith("perftop ") and table.split()[0] == "PID"
    assert sentences.startswith("1 thread is stalled, for 1 cause.\n"
                                f"1. {PYTHON} ({staged['peer']}) is behind in reading")


@pytest.mark.parametrize("args, status, words", [
    (["--format", "csv"], 2, "use text or json"),
    (["--from", "1"], 2, "are for a snapshot"),
    (["a.ptop", "b.ptop"], 2, "too many arguments"),
    (["a.ptop", "--duration", "1"], 2, "use --from and --to"),
    (["a.ptop", "--", "true"], 2, "give one"),
    (["missing.ptop"], 1, "missing.ptop"),
])
def test_why_refuses_what_it_cannot_do(perftop, args, status, words):
    run = perftop.run("why", *args, status=status)

    assert words in run.stderr and run.stderr.count("\n") == 1 and not run.stdout


def test_a_script_whose_child_is_not_watched_suggests_children(perftop, spawn):
    script = spawn(["sh", "-c", "echo; sleep 600; :"])
    script.read_line()
    said = perftop.run("why", "-p", script.pid, "--duration", 0.5).stdout
    assert "nothing is stalled" in said and "--children" in said and said.count("\n") == 1
