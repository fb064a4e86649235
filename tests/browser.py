"""Chromium, driven through its DevTools pipe: no driver, no port and no further package."""

import json
import os
import select
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

PROGRAM = os.name == "posix" and next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
_FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --disable-ipc-flooding-protection --remote-debugging-pipe"
_PATIENCE = 90


@contextmanager
def chromium(profile):
    """One tab. Chromium reads commands from descriptor 3 and answers on 4."""
    flags = [*_FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", PROGRAM, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session, self.events = process, count(1), b"", {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        id = next(self._ids)
        self._process.stdin.write(
            json.dumps({"id": id, "method": method, "params": params, **self._session}).encode() + b"\0"
        )
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != id:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium does not answer"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, url, width=1280, height=900, scheme="light"):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        # A new query makes a new document, even if the address differs from the last only in its fragment.
        address, mark, fragment = url.partition("#")
        self.send("Page.navigate", url=f"{address}?{next(self._ids)}{mark}{fragment}")
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._receive())
        return self

    @property
    def problems(self):
        return [*self.seen("Runtime.exceptionThrown"), *self.seen("Log.entryAdded")]

    @property
    def requests(self):
        urls = (event["request"]["url"] for event in self.seen("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]

    def value(self, script):
        answer = self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.textContent)"
        )

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def press(self, *keys, shift=False):
        for key in keys:
            self.send("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=8 * shift)

    def travel(self, script):
        """Runs a script that moves in the page's history, and waits until the page has followed."""
        self.value(f"new Promise(done => {{ onpopstate = () => done(); {script} }})")

    def type(self, words):
        self.send("Input.insertText", text=words)

    def click(self, selector, across=0.5):
        """With the mouse, that share of the way across the element."""
        box = self.value(f"""{{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: "center"}});
            node.getBoundingClientRect().toJSON();
        }}""")
        point = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        for action in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=action, button="left", clickCount=1, **point)
