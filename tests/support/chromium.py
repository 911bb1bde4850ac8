"""Headless Chromium, driven through its debugging pipe."""

import base64
import json
import os
import select
import signal
import subprocess

from tests.support.llc import tool

PATIENCE_SECONDS = 120


class Chromium:
    """Use as a context manager. `problems` holds page errors, and `requests` what it fetched."""

    def __init__(self, profile):
        self.problems, self.requests = [], []
        self._buffer, self._serial, self._session = b"", 0, None
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
        flags += ["--no-first-run", "--disable-background-networking", "--remote-debugging-pipe"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
        # Chromium reads commands from descriptor 3 and answers on 4.
        on_pipes = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self._process = subprocess.Popen(
            ["sh", "-c", on_pipes, "sh", tool("chromium"), *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def __enter__(self):
        try:
            target = self._call("Target.createTarget", url="about:blank")["targetId"]
            attached = self._call("Target.attachToTarget", targetId=target, flatten=True)
            self._session = attached["sessionId"]
            for domain in ("Page", "Runtime", "Log", "Network"):
                self._call(f"{domain}.enable")
            size = {"width": 1400, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
            self._call("Emulation.setDeviceMetricsOverride", **size)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def open(self, path):
        self.problems, self.requests = [], []
        self._call("Page.navigate", url=path.as_uri())
        self.run("new Promise(done => document.readyState == 'complete' ? done() : onload = done)")

    def run(self, script):
        """The value of a JavaScript expression, once any promise is settled."""
        reply = self._call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def texts(self, selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.run(f"[...{found}].map(node => node.textContent.trim())")

    def screenshot(self):
        width, height = self.run("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        reply = self._call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(reply["data"])

    def _call(self, method, **parameters):
        self._serial += 1
        message = {"id": self._serial, "method": method, "params": parameters}
        if self._session:
            message["sessionId"] = self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._serial:
            self._note(reply.get("method"), reply.get("params"))
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def _receive(self):
        pipe = self._process.stdout.fileno()
        while b"\0" not in self._buffer:
            assert select.select([pipe], [], [], PATIENCE_SECONDS)[0], "Chromium does not answer"
            data = os.read(pipe, 1 << 20)
            assert data, "Chromium has ended"
            self._buffer += data
        message, _, self._buffer = self._buffer.partition(b"\0")
        return json.loads(message)

    def _note(self, event, details):
        is_error = event == "Log.entryAdded" and details["entry"]["level"] == "error"
        if is_error or event == "Runtime.exceptionThrown":
            self.problems.append(details)
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
