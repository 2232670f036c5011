# SPDX-License-Identifier: GPL-2.0-or-later
"""other_sides SCENE [ARGUMENT...]: stages a wait for another process, and prints who is who."""

import fcntl
import json
import os
import socket
import sys
import threading
import time


def report(**facts):
    print(json.dumps(facts), flush=True)


def fork(function, *arguments):
    if pid := os.fork():
        return pid
    function(*arguments)
    os._exit(0)


def sleep():
    time.sleep(600)


def listen(family, backlog=8):
    if family == "unix":
        return socket.create_server(f"\0perftop-{os.getpid()}", family=socket.AF_UNIX)
    if family == "tcp6":
        return socket.create_server(("::1", 0), family=socket.AF_INET6, backlog=backlog)
    return socket.create_server(("127.0.0.1", 0), backlog=backlog)


def dial(listener):
    """Leaves the listener to the server."""
    client = socket.socket(listener.family)
    address = listener.getsockname()
    listener.close()
    client.connect(address)
    return client


def flood(listener):
    client = dial(listener)
    while True:
        client.sendall(bytes(1 << 20))


def unread(family, accepts):
    """A server that reads nothing, and perhaps does not even accept."""
    def serve():
        kept = listener.accept() if accepts == "accepted" else None
        sleep()
        del kept

    listener = listen(family)
    report(peer=fork(serve), sender=fork(flood, listener))
    listener.close()


def full_backlog():
    listener = listen("tcp", backlog=0)
    server = fork(sleep)
    kept = socket.create_connection(listener.getsockname())
    report(peer=server, sender=fork(dial, listener))
    listener.close()
    return kept


def silent_resolver():
    """A network namespace of its own makes port 53 free."""
    def ask():
        resolver.close()
        client = socket.socket(type=socket.SOCK_DGRAM)
        client.connect(("127.0.0.1", 53))
        client.send(b"?")
        client.recv(1)

    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("", 53))
    report(peer=fork(sleep), sender=fork(ask))
    resolver.close()


def lock(path, kind, start=0):
    file = os.open(path, os.O_RDWR | os.O_CREAT)
    if kind == "flock":
        fcntl.flock(file, fcntl.LOCK_EX)
    else:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, start)


def ranges(path):
    """Two holders of one byte each, and a waiter for each byte."""
    def hold(start):
        lock(path, "fcntl", start)
        os.write(tell, b".")
        sleep()

    told, tell = os.pipe()
    holders = [fork(hold, start) for start in (0, 1)]
    for _ in holders:
        os.read(told, 1)
    report(holders=holders, waiters=[fork(lock, path, "fcntl", start) for start in (0, 1)])


def crossed(kind, directory):
    """Two processes, each of which waits for the other."""
    def take_part(own, other):
        for end in pipes[own][0], pipes[other][1]:
            os.close(end)
        if kind == "flock":
            lock(f"{directory}/{own}.lock", kind)
            os.write(pipes[own][1], b".")
            os.read(pipes[other][0], 1)
            lock(f"{directory}/{other}.lock", kind)
        elif kind == "read":
            os.read(pipes[other][0], 1)
        else:
            os.write(pipes[own][1], bytes(1 << 20))

    pipes = os.pipe(), os.pipe()
    pids = [fork(take_part, 0, 1), fork(take_part, 1, 0)]
    for end in *pipes[0], *pipes[1]:
        os.close(end)
    report(pids=pids)


def unread_child():
    """A parent that waits for its child before it reads what the child writes."""
    def parent():
        _, output = os.pipe()
        child = fork(lambda: os.close(_) or os.write(output, bytes(1 << 20)))
        os.close(output)
        report(pids=[os.getpid(), child])
        os.waitpid(child, 0)

    fork(parent)


def two_sockets():
    """One thread reads two sockets in turn, each of which has a server of its own."""
    def serve(end):
        while end.recv(1):
            time.sleep(0.02)
            end.send(b".")

    def ask_both():
        while True:
            for client in clients:
                client.send(b".")
                client.recv(1)

    clients, servers = [], {}
    for _ in range(2):
        listener = listen("tcp")
        address = "%s:%d" % listener.getsockname()
        servers[address] = fork(lambda: serve(listener.accept()[0]))
        clients.append(dial(listener))
    report(servers=servers, reader=fork(ask_both))


def gil():
    def spin():
        while True:
            pass

    threads = [threading.Thread(target=spin) for _ in range(4)]
    for thread in threads:
        thread.start()
    report(tids=[thread.native_id for thread in threads])


kept_open = globals()[sys.argv[1]](*sys.argv[2:])
sleep()
