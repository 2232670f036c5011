# SPDX-License-Identifier: GPL-2.0-or-later
"""Servers without work show no stall, also while clients keep their connections open."""

import contextlib
import os
import socket
import sys

from harness.frames import tool, wait_until_asleep
from harness.machine import SECOND, require_program
from harness.results import ns, stacks
from harness.waiting import wait_until

# Set this to watch for longer.
SECONDS = float(os.environ.get("PERFTOP_TEST_IDLE_SECONDS", 2))
NGINX = """daemon off; pid nginx.pid; error_log stderr; events {}
http { access_log off; keepalive_timeout 600; client_body_temp_path .; proxy_temp_path .;
       fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
       server { listen 127.0.0.1:PORT; return 200 "ok"; } }"""
PYTHON = """import http.server as h, sys
class Handler(h.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        self.send_response(204)
        self.end_headers()
h.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()"""
NODE = """const server = require('http').createServer((_, reply) => reply.end('ok'));
server.keepAliveTimeout = 600000;
server.listen(+process.argv[1], '127.0.0.1')"""
JAVA = """import com.sun.net.httpserver.HttpServer;
public class Server {
    public static void main(String[] arguments) throws Exception {
        var address = new java.net.InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0]));
        HttpServer server = HttpServer.create(address, 0);
        server.createContext("/", call -> { call.sendResponseHeaders(204, -1); call.close(); });
        server.setExecutor(java.util.concurrent.Executors.newFixedThreadPool(4));
        server.start();
    }
}"""
GO = """package main
import ("net/http"; "os")
func main() { http.ListenAndServe("127.0.0.1:" + os.Args[1], http.NotFoundHandler()) }"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def served_once(port):
    """A connection on which one request has been answered."""
    def connected():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))
    client = wait_until(connected, f"a server on port {port}")
    client.sendall(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
    assert client.recv(4096).startswith(b"HTTP/1.1")
    return client


def test_idle_servers_show_no_stall(perftop, spawn, directory, redis, postgres):
    ports = [free_port() for _ in range(5)]
    (directory / "nginx.conf").write_text(NGINX.replace("PORT", str(ports[0])))
    (directory / "Server.java").write_text(JAVA)
    (directory / "server.go").write_text(GO)
    tool("go", "build", "-o", directory / "go-server", directory / "server.go",
         package="golang-go", env={"GOCACHE": str(directory / "cache"), "GOPROXY": "off"})
    servers = [spawn(argv, cwd=directory) for argv in (
        [require_program("nginx", "nginx-light"), "-p", directory, "-c", "nginx.conf"],
        [sys.executable, "-ISc", PYTHON, ports[1]],
        [require_program("node", "nodejs"), "-e", NODE, ports[2]],
        [require_program("java", "default-jdk-headless"), "-XX:-UsePerfData", "Server.java",
         ports[3]],
        [directory / "go-server", ports[4]],
    )]
    with contextlib.ExitStack() as clients:
        for port in ports:
            clients.enter_context(served_once(port))
        pids = [server.pid for server in servers] + [redis.pid, postgres.pid]
        for pid in pids:
            wait_until_asleep(pid)
        watch = perftop.watch("-p", ",".join(map(str, pids)), "--children", delay=0.5)
        watch.span(SECONDS * SECOND)
        total = watch.stop()

    assert {"nginx", "node", "java", "go-server", "redis-server", "postgres"} <= {
        process["comm"] for process in total["processes"]}
    for process in total["processes"]:
        stalls = [stack for thread in process["threads"] for stack in stacks(thread, "blocked")
                  if stack["verdict"] == "stalled"]
        # A log that is synced, or a brief safepoint, is a true stall of a few milliseconds.
        assert ns(stalls) < total["elapsed_ns"] / 100, (process["comm"], stalls)
