"""Headless Chromium, driven over its debugging pipe, which needs no driver and opens no port."""

import itertools
import json
import os
import subprocess
import threading
from contextlib import contextmanager

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


@contextmanager
def launched(program, profile):
    flags = [*FLAGS.split(), f"--user-data-dir={profile}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    if os.geteuid() == 0 or os.environ.get(
        "CI"
    ):  # Ubuntu 24.04's runners deny it the namespaces that it needs
        flags.append("--no-sandbox")
    # Chromium reads commands from descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(180, process.kill)
        watchdog.start()
        try:
            yield Tab(process)
        finally:
            watchdog.cancel()
            process.terminate()


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._session, self._events = process, itertools.count(1), {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.send(f"{domain}.enable")

    def open(self, path, width):
        self.send(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self._events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression):
        return self.send("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    @property
    def requests(self):
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]

    @property
    def console(self):
        return self._seen("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")

    def send(self, method, **params):
        command = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != command["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        message = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has exited"
            message += byte
        self._events.append(json.loads(message))
        return self._events[-1]

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]
