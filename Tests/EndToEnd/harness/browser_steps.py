"""What scenarios do alike in Chromium and in Firefox."""

import json

from harness.assertions import last_attempt
from harness.chromium import Chromium
from harness.firefox import Firefox
from harness.waiting import wait_until

BROWSERS = {"chromium": Chromium, "firefox": Firefox}


def record_for(gateway, url, status=200):
    """Waits for a record of a request for `url` that got this status, and returns it."""

    def matches(record):
        attempt = last_attempt(record)
        return attempt["request"]["url"] == url and (attempt["response"] or {}).get("status") == status

    return wait_until(lambda: next(filter(matches, gateway.admin.transactions()), None), f"a {status} for {url}")


def address(tab):
    return tab.evaluate("location.href")


def heading(tab):
    return tab.evaluate("document.querySelector('h1').innerText")


def text(tab):
    return tab.evaluate("document.body.innerText")


def links(tab):
    return tab.evaluate("[...document.links].map((link) => link.href)")


def status(tab):
    return tab.evaluate("performance.getEntriesByType('navigation')[0].responseStatus")


def http_version(tab):
    return tab.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol")


def echo_over_websocket(tab, url, message):
    """Returns the answer to a message on a new WebSocket to an https:// URL, or None if that closes first.

    The socket stays open. The page's promise `socketClosed` gives its close code.
    """
    script = """(url, message) => new Promise((resolve) => {
        const socket = new WebSocket(url);
        window.socketClosed = new Promise((closed) => socket.onclose = (event) => closed(event.code));
        socketClosed.then(() => resolve(null));
        socket.onopen = () => socket.send(message);
        socket.onmessage = (event) => resolve(event.data);
    })"""
    return _call(tab, script, url.replace("https", "wss", 1), message)


def follow_link(tab, url):
    script = """(href) => document.body.appendChild(Object.assign(document.createElement("a"), {href})).click()"""
    with tab.navigating():
        _call(tab, script, url)


def post_form(tab, url, **fields):
    """Submits a form from the tab's page, and waits for the page that answers it."""
    script = """(action, fields) => {
        const form = Object.assign(document.createElement("form"), {method: "post", action});
        for (const [name, value] of Object.entries(fields)) {
            form.append(Object.assign(document.createElement("input"), {name, value}));
        }
        document.body.append(form);
        form.submit();
    }"""
    with tab.navigating():
        _call(tab, script, url, fields)


def put_json(tab, url, value):
    """Sends a PUT with cookies, which across origins needs a preflight. Returns the status, or None if it fails."""
    options = {
        "method": "PUT",
        "credentials": "include",
        "headers": {"Content-Type": "application/json"},
        "body": json.dumps(value),
    }
    return _call(tab, "(url, options) => fetch(url, options).then((answer) => answer.status, () => null)", url, options)


def _call(tab, function, *arguments):
    return tab.evaluate(f"({function})(...{json.dumps(arguments)})")
