# SPDX-License-Identifier: GPL-2.0-or-later
"""A thread for each way to wait on a socket. It needs a network namespace of its own.

It prints each thread's id and peer, by "situation family call". With the argument `ended`, the
peers then do what was waited for, and it exits.
"""

import fcntl
import itertools
import json
import os
import select
import socket
import struct
import sys
import threading
import time

FAMILIES = {"ipv4": socket.AF_INET, "ipv6": socket.AF_INET6, "unix": socket.AF_UNIX}
HOSTS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
IN, OUT = select.POLLIN, select.POLLOUT
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
kept = []
resolvers = {}
is_ending = threading.Event()
numbers = itertools.count(1)
quiet_pipe, _ = os.pipe()


def keep(thing):
    kept.append(thing)
    return thing


def listen(family, backlog=8):
    """On a port above those of clients, so that ports do not tell who connected."""
    listener = keep(socket.socket(family))
    number = next(numbers)
    listener.bind((HOSTS[family], 62000 + number) if family in HOSTS else f"\0server{number}")
    listener.listen(backlog)
    return listener


def connection(family, backlog=8):
    listener, client = listen(family, backlog), keep(socket.socket(family))
    client.connect(listener.getsockname())
    return client, keep(listener.accept()[0]), listener


def say(speaker, hearer):
    speaker.send(b"x")
    hearer.recv(1)


def converse(client, server):
    """So quickly that the kernel's clock seldom tells who spoke last."""
    for _ in range(3):
        say(client, server)
        say(server, client)


# A situation returns the socket, the events, the peer's address, and what ends the wait.
def connect(family):
    listener, client = listen(family, 0), keep(socket.socket(family))
    keep(socket.socket(family)).connect(listener.getsockname())
    return client, OUT, listener.getsockname(), lambda: keep(listener.accept())


def send(family):
    client, server, _ = connection(family)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)

    def drain():
        while select.select([server], [], [], 0)[0]:
            server.recv(1 << 22)
    return client, OUT, client.getpeername(), drain


def reply(family):
    client, server, _ = connection(family)
    say(client, server)
    return client, IN, client.getpeername(), lambda: server.send(b"x")


def unread(family):
    client, server, _ = connection(family)
    client.send(b"x")
    return client, IN, client.getpeername(), lambda: server.send(b"x")


def reused(family):
    client, server, _ = connection(family)
    converse(client, server)
    say(client, server)
    return client, IN, client.getpeername(), lambda: server.send(b"x")


def jobs(family):
    client, server, listener = connection(family)
    say(client, server)
    loop = keep(select.epoll())
    loop.register(server, IN)
    loop.register(listener, IN)
    start(loop.poll)
    return client, IN, None, lambda: server.send(b"x")


def pushed(family):
    client, server, _ = connection(family)
    say(client, server)
    start(lambda: server.recv(1))
    return client, IN, None, lambda: server.send(b"x")


def pooled(family):
    client, server, _ = connection(family)
    converse(client, server)
    return client, IN, None, lambda: server.send(b"x")


def keepalive(family):
    client, server, _ = connection(family, backlog=0)
    converse(client, server)
    return server, IN, None, lambda: client.send(b"x")


def dns(family):
    if family not in resolvers:
        resolvers[family] = socket.socket(family, socket.SOCK_DGRAM)
        resolvers[family].bind((HOSTS[family], 53))
    client = keep(socket.socket(family, socket.SOCK_DGRAM))
    client.connect(resolvers[family].getsockname())
    client.send(b"x")
    return (client, IN, client.getpeername(),
            lambda: resolvers[family].sendto(b"x", client.getsockname()))


def datagrams(family):
    server = keep(socket.socket(family, socket.SOCK_DGRAM))
    server.bind((HOSTS[family], 62000 + next(numbers)))
    return server, IN, None, lambda: server.sendto(b"x", server.getsockname())


def wait(call, sock, events):
    if call == "block":
        sock.recv(1)
    elif call == "select":
        select.select([quiet_pipe] + [sock] * (events == IN), [sock] * (events == OUT), [])
    else:
        poller = select.poll() if call == "poll" else select.epoll()
        poller.register(quiet_pipe, IN)
        # As Go does: for everything, once.
        poller.register(sock, IN | OUT | select.EPOLLET if call == "edge" else events)
        while not any(found & events for _, found in poller.poll()):
            pass


def attend(call, situation, sock, events, peer):
    sock.setblocking(call == "block")
    if situation is connect:
        if sock.connect_ex(peer):
            wait(call, sock, events)
    elif situation is send:
        # Late ACKs make room for a while.
        while not is_ending.is_set():
            try:
                sock.send(bytes(1 << 16))
            except BlockingIOError:
                wait(call, sock, events)
    else:
        wait(call, sock, events)


def start(function):
    """Returns once the thread sleeps in the kernel, and not for the interpreter's lock."""
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    task = f"/proc/self/task/{thread.native_id}"
    while not any(word in open(f"{task}/wchan").read()
                  for word in ("poll", "select", "wait_woken", "sk_", "skb", "sock", "unix")):
        time.sleep(0.0002)
    return thread


def name_of(peer):
    if isinstance(peer, bytes):
        return "@" + peer[1:].decode()
    return peer and (f"[{peer[0]}]:{peer[1]}" if ":" in peer[0] else f"{peer[0]}:{peer[1]}")


def main():
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    report, threads, endings = {}, [], []
    for name in json.loads(sys.argv[2]):
        kind, family, call = name.split()
        situation = globals()[kind]
        sock, events, peer, ending = situation(FAMILIES[family])
        threads.append(start(lambda: attend(call, situation, sock, events, peer)))
        endings.append(ending)
        report[name] = threads[-1].native_id, name_of(peer)
    print(json.dumps(report), flush=True)
    if sys.argv[1] == "open":
        threading.Event().wait()
    # The length of the waits.
    time.sleep(0.5)
    is_ending.set()
    # One at a time: in an emulator, the stacks of all at once are more than perftop's ring holds.
    for name, thread, ending in zip(report, threads, endings):
        ending()
        # A connect ends only when its SYN is sent again, so those are awaited together.
        while not name.startswith("connect") and (thread.join(0.02) or thread.is_alive()):
            if name.startswith("send"):
                ending()
    for thread in threads:
        thread.join()


main()
