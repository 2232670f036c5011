# SPDX-License-Identifier: GPL-2.0-or-later
"""service.py PLOT [ARGUMENT]: a Python service in some kind of trouble.

It prints a line once it is under way, and answers each line of input with its own measurements.
"""

import asyncio
import concurrent.futures
import ctypes
import json
import os
import queue
import random
import socket
import sys
import threading
import time

LOCK_TYPES = {"Lock": threading.Lock, "RLock": threading.RLock}
slept_ns = {"browse": 0, "search": 0, "checkout": 0}


def start(name, function, *args):
    threading.Thread(target=function, args=args, name=name, daemon=True).start()


def repeat(count, function, *args):
    def loop():
        while True:
            function(*args)

    for number in range(count):
        start(f"request-handler-number-{number}", loop)


def refresh_cache(seconds):
    time.sleep(seconds)


def look_up(lock, seconds):
    with lock:
        refresh_cache(seconds)
    time.sleep(0.001)


def plot_lock(kind):
    repeat(6, look_up, LOCK_TYPES[kind](), 0.03)


def plot_held(kind):
    repeat(3, look_up, LOCK_TYPES[kind](), 600)


def transfer(first, second, both_hold):
    with first:
        both_hold.wait()
        with second:
            pass


def plot_deadlock(kind):
    a, b, both_hold = LOCK_TYPES[kind](), LOCK_TYPES[kind](), threading.Barrier(2)
    start("debit", transfer, a, b, both_hold)
    start("credit", transfer, b, a, both_hold)


def plot_released():
    """One thread is inside `with lock:` but has let it go. The true holder has no `with`."""
    lock, waiting = threading.Lock(), threading.Event()

    def await_news():
        with lock:
            waiting.set()
            threading.Condition(lock).wait()

    start("subscriber", await_news)
    waiting.wait()
    lock.acquire()
    start("victim", look_up, lock, 0)


def plot_notified():
    """One thread has been notified, and wants its lock back. The notifier keeps it."""
    lock, waiting = threading.Lock(), threading.Event()
    news = threading.Condition(lock)

    def await_news():
        with lock:
            waiting.set()
            news.wait()

    def publish():
        with news:
            news.notify()
            refresh_cache(600)

    start("subscriber", await_news)
    waiting.wait()
    start("publisher", publish)


def render_report():
    return sum(i * i for i in range(100_000))


def plot_gil():
    repeat(3, render_report)


def compress_upload():
    # A PyDLL's functions keep the GIL.
    ctypes.PyDLL(None).sleep(600)


def plot_hog():
    repeat(2, time.sleep, 0.001)
    start("uploader", lambda: (time.sleep(0.1), compress_upload()))


async def handle_request():
    while True:
        time.sleep(0.2)
        await asyncio.sleep(0.01)


def plot_asyncio():
    start("loop", asyncio.run, handle_request())


def silent_backend():
    """Returns a function that connects to it."""
    global listener
    listener = socket.create_server(("127.0.0.1", 0))
    return lambda: socket.create_connection(listener.getsockname())


def query_backend(connection):
    connection.sendall(b"query\n")
    connection.recv(16)


def borrow_and_query(borrow):
    query_backend(borrow())


def plot_pool(kind):
    connect = silent_backend()
    if kind == "sqlalchemy":
        from sqlalchemy.pool import QueuePool
        borrow = QueuePool(connect, pool_size=2, max_overflow=0, timeout=600).connect
    else:
        pool = queue.Queue()
        pool.put(connect())
        pool.put(connect())
        borrow = pool.get
    repeat(12, borrow_and_query, borrow)


def plot_idle():
    global workers
    workers = concurrent.futures.ThreadPoolExecutor(4, "pool")
    all_started = threading.Barrier(4)
    list(workers.map(lambda _: all_started.wait(), range(4)))
    start("loop", asyncio.run, asyncio.sleep(600))
    start("reader", queue.SimpleQueue().get)


def nap(name):
    began = time.monotonic_ns()
    time.sleep(0.005)
    slept_ns[name] += time.monotonic_ns() - began


def browse():
    nap("browse")


def search():
    nap("search")


def checkout():
    nap("checkout")


def plot_naps():
    repeat(4, lambda: random.choice([browse, browse, browse, search, search, checkout])())


def plot_burn():
    repeat(1, render_report)


def plot_churn():
    """Each function is freed after one call, and the next takes its address."""
    def call_new(number=iter(range(1 << 30))):
        name = f"step_{next(number) % 50 + 10}"
        space = {}
        exec(compile(f"import time\ndef {name}(): time.sleep(0.0{name[5:]})", name, "exec"), space)
        space.pop(name)()

    repeat(1, call_new)


class Middleware:
    def __call__(self, depth):
        return self(depth - 1) if depth else time.sleep(600)


def plot_deep(depth):
    start("deep", Middleware(), int(depth))


def plot_names():
    space = {"time": time}
    exec(compile("def größe_測定(): time.sleep(600)", '/srv/\x1b[31m"é\U0001f600.py', "exec"), space)
    start('na\x1b[2Jme "\U0001f600', space["größe_測定"])


def plot_fork():
    """Its child's only thread has another tid than the one that Python recorded."""
    if child := os.fork():
        print(json.dumps({"child": child}), flush=True)
        os.wait()
    lock = threading.RLock()
    lock.acquire()
    start("victim", look_up, lock, 0)
    refresh_cache(600)


def plot_workers(count):
    def work(lock):
        time.sleep(random.uniform(0.002, 0.018))
        with lock:
            pass

    for _ in range(int(count)):
        repeat(1, work, threading.Lock())


if __name__ == "__main__":
    globals()[f"plot_{sys.argv[1]}"](*sys.argv[2:])
    print("{}", flush=True)
    for _ in sys.stdin:
        print(json.dumps(slept_ns), flush=True)
