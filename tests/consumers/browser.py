# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless Chromium without a network, driven by real clicks and keys over its DevTools pipe."""

import json

from harness.machine import require_program
from harness.waiting import wait_until

# The protocol ends each message with NUL, on descriptors 3 and 4; a Child talks in lines.
IN_LINES = r"""stdbuf -o0 tr '\n' '\0' | "$@" 3<&0 4>&1 >&2 | stdbuf -o0 tr '\0' '\n'"""
FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --remote-debugging-pipe --window-size=1200,700")


class Browser:
    """It needs root, for a network namespace; as root, Chromium starts only without its sandbox."""

    def __init__(self, spawn, directory):
        require_program("chromium", "chromium")
        self._child = spawn(["unshare", "--net", "sh", "-c", IN_LINES, "sh", "chromium",
                             *FLAGS.split(), "--no-sandbox",
                             f"--user-data-dir={directory}/browser"],
                            env={"HOME": str(directory), "TMPDIR": str(directory)})
        self._session = {}
        self.events = []
        page = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **page)
        self.call("Runtime.enable")
        self.call("Network.enable")

    def call(self, method, **params):
        self._child.send(json.dumps({"id": 1, "method": method, "params": params, **self._session}))
        while "id" not in (message := self._child.read()):
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, path):
        self.call("Page.navigate", url=path.as_uri())
        wait_until(lambda: self.evaluate("location.protocol + document.readyState") ==
                   "file:complete", path)

    def click(self, x, y):
        for step in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=step, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key,
                      text=key if len(key) == 1 else "")

    def close(self):
        self._child.send(json.dumps({"id": 1, "method": "Browser.close"}))
        self._child.close_input()
        self._child.wait()
