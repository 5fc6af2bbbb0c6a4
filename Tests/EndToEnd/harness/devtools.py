"""A browser tab, driven over the DevTools protocol with a user's mouse and keys."""

import contextlib
import http.client
import itertools
import json

from websockets.sync.client import connect

from harness.waiting import WAIT_TIMEOUT, wait_until

KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37}

# Chromium drops its connections when it has finished setting itself up, which it does after it takes commands.
START_UP_ERRORS = {"net::ERR_CERT_VERIFIER_CHANGED", "net::ERR_CERT_DATABASE_CHANGED", "net::ERR_NETWORK_CHANGED"}


class Tab:
    """One tab of a running browser."""

    def __init__(self, lab, port):
        target = json.loads(_devtools_request(port, "PUT", "/json/new"))
        lab.callback(_devtools_request, port, "GET", f"/json/close/{target['id']}")
        self._socket = lab.enter_context(connect(target["webSocketDebuggerUrl"], proxy=None, max_size=None))
        self._sequence_numbers = itertools.count(1)
        self._events = []
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **parameters):
        serial = next(self._sequence_numbers)
        self._socket.send(json.dumps({"id": serial, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(WAIT_TIMEOUT))).get("id") != serial:
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, url):
        error = self._navigate(url)
        assert error is None, error

    def load(self, url):
        error = self.try_load(url)
        assert error is None, error

    def try_load(self, url):
        """Opens a page and waits until it has loaded. Returns the browser's error in its place, or None."""
        error = self._navigate(url)
        if error is None:
            self._wait_until_loaded()
        return error

    def reload(self):
        with self.navigating():
            self.call("Page.reload")

    @contextlib.contextmanager
    def navigating(self):
        """Waits for the page to which the block leads. An expression that is evaluated while a page is left fails."""

        def loads():
            return len(self._events_named("Page.loadEventFired"))

        self._wait_until_loaded()
        before = loads()
        yield
        wait_until(lambda: self.call("Page.enable") == {} and loads() > before, "the next page to load")

    def emulate(self, width, height, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """Returns the value of `expression` for each visible `node` that matches the selector."""
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})].filter((node) => node.checkVisibility())"
        return self.evaluate(f"{nodes}.map((node) => {expression})")

    def texts(self, selector):
        return self.each(selector, "node.innerText")

    def expect(self, selector, texts):
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: self.texts(selector) == texts, selector, interval=0.02)
        assert self.texts(selector) == texts

    def expect_part(self, selector, part):
        wait_until(lambda: any(part in text for text in self.texts(selector)), f"{part!r} in {selector}", interval=0.02)

    def box(self, selector, rectangle="getBoundingClientRect()"):
        """Waits for exactly one visible node that matches, and returns its bounding box."""
        measure = f"(node.scrollIntoViewIfNeeded(), node.{rectangle}.toJSON())"
        (box,) = wait_until(lambda: self.each(selector, measure), selector, interval=0.02)
        return box

    def click(self, selector):
        # The middle of a link that wraps can lie between its lines, so this takes the first line.
        box = self.box(selector, "getClientRects()[0]")
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def press(self, key):
        key_event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **key_event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **key_event)

    def submit(self, selector, text):
        """Replaces what a field holds, and presses Enter."""
        self.box(selector)
        self.each(selector, "(node.focus(), node.select())")
        self.call("Input.insertText", text=text)
        self.press("Enter")

    def errors(self):
        """Returns uncaught exceptions, console output, and the browser's warnings and errors."""
        self.evaluate("0")
        entries = [event["entry"] for event in self._events_named("Log.entryAdded")]
        serious = [entry for entry in entries if entry["level"] in ("warning", "error")]
        return serious + self._events_named("Runtime.exceptionThrown") + self._events_named("Runtime.consoleAPICalled")

    def cookies(self):
        """Returns all of the browser's cookies, of whatever site."""
        return self.call("Storage.getCookies")["cookies"]

    def clear_cookies(self):
        self.call("Storage.clearCookies")

    def _navigate(self, url):
        def navigate():
            result = self.call("Page.navigate", url=url)
            return result.get("errorText") not in START_UP_ERRORS and result

        return wait_until(navigate, "the browser to settle").get("errorText")

    def _wait_until_loaded(self):
        wait_until(lambda: self.evaluate("document.readyState") == "complete", "the page to load")

    def _events_named(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]


def _devtools_request(port, method, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=WAIT_TIMEOUT)) as connection:
        connection.request(method, path)
        return connection.getresponse().read()
