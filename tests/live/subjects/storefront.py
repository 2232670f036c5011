# SPDX-License-Identifier: GPL-2.0-or-later
"""A Flask application whose requests hang. SIGRTMIN has faulthandler list its threads' frames."""

import faulthandler
import os
import signal
import socket
import threading
import time

import flask

app = flask.Flask(__name__)
stock = threading.Lock()
backend = socket.create_server(("127.0.0.1", 0))
dump = open(os.environ["DUMP"], "w")
faulthandler.register(signal.SIGRTMIN, dump)


@app.route("/reserve")
def reserve():
    with stock:
        time.sleep(600)


@app.route("/price")
def price():
    import urllib.request
    return urllib.request.urlopen("http://%s:%d/" % backend.getsockname()).read()


@app.route("/report")
def report():
    return flask.render_template_string("{% for row in rows %}{{ row }}{% endfor %}",
                                        rows=(threading.Event().wait() for _ in range(1)))
