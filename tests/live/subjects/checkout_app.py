# SPDX-License-Identifier: GPL-2.0-or-later
"""checkout_app ADDRESS DATABASE_ADDRESS QUERY: a web application that runs the query for each
request, on a new thread and a new connection. It listens on port 8081."""

import http.server
import socket
import socketserver
import sys

import psycopg2

ADDRESS, DATABASE, QUERY = sys.argv[1:]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        connection = psycopg2.connect(host=DATABASE, user="test", dbname="postgres")
        connection.cursor().execute(QUERY)
        connection.commit()
        connection.close()
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = socket.SOMAXCONN


server = Server((ADDRESS, 8081), Handler)
print("{}", flush=True)
server.serve_forever()
