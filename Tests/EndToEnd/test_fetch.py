"""The command `fetch`."""

import json
import os
import pty
import re
import select
import subprocess

import pytest

from harness.client_steps import App, ClosingOrigin
from harness.configuration import STAFF_TOKEN, rule
from harness.driver import PASSWORD
from harness.gateway import Gateway
from harness.origins import GREETING, ClosedPort, Nginx
from harness.processes import ENVIRONMENT, SALLYPORT
from harness.waiting import WAIT_TIMEOUT, wait_until


class Fetch:
    """A running `sallyport fetch`. It uses a gateway with a token, or a device's store."""

    def __init__(self, lab, through, *arguments, stderr=subprocess.PIPE):
        way = ["--store", through]
        if isinstance(through, Gateway):
            way = ["--proxy", through.address, "--proxy-cacert", lab.pki.certificate("gateway-ca")]
        secrets = {"SALLYPORT_TOKEN": STAFF_TOKEN, "SALLYPORT_PASSWORD": PASSWORD, "SALLYPORT_SERVER_PASSWORD": "pw"}
        command = [SALLYPORT, "fetch", *way, "--cacert", lab.pki.certificate("intranet-ca"), *arguments]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        self.process = lab.enter_context(subprocess.Popen(command, env=ENVIRONMENT | secrets, **pipes))
        lab.callback(self.process.kill)

    def end(self, status=0):
        """Waits for the exit, and returns stdout as bytes and stderr as text."""
        output, notes = self.process.communicate(timeout=WAIT_TIMEOUT)
        assert self.process.returncode == status, notes
        return output, (notes or b"").decode()


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


@pytest.fixture
def gateway(lab, origin):
    return Gateway(lab, servers=[rule(origin)])


def phases(waterfall):
    return re.findall(r"^  (\w+) +[\d.]+ m?s(?:  \| *█+ *\|| *$)", waterfall, re.MULTILINE)


def test_bodies_go_to_stdout_and_waterfalls_to_stderr(lab):
    server = Nginx(lab, "https", http2=True)

    output, notes = Fetch(lab, Gateway(lab, servers=[rule(server)]), server.url(), server.authority).end()

    assert output == GREETING * 2
    assert f"GET {server.url()}  200  (h2, TLSv1.3, 23 B, tunnelled)" in notes
    assert f"GET {server.url()}  200  (h2, TLSv1.3, 23 B, reused, tunnelled)" in notes
    exchange = ["request", "wait", "response", "total"]
    assert phases(notes) == ["dns", "connect", "tls", *exchange, *exchange]
    assert "gateway" not in notes


def test_the_gateways_timings_stand_beside_the_devices(lab, origin, gateway):
    fetch = Fetch(lab, gateway, origin.url())
    origin.answer()
    _, notes = fetch.end()

    assert f"forwarded, id {gateway.record()['id']})" in notes
    rows = re.findall(r"^  (\w+) .*\|  gateway [\d.]+ m?s$", notes, re.MULTILINE)
    assert rows == ["dns", "connect", "request", "wait"]


def test_json_gives_a_record_for_each_url_and_one_failure_stops_no_other(lab, origin, gateway):
    closed = ClosedPort(lab).url()
    fetch = Fetch(lab, gateway, "--json", closed, origin.url())
    origin.answer(302, [("location", "/next")])
    origin.answer(404, body=b"hidden")
    output, notes = fetch.end(status=1)

    records = [json.loads(line) for line in output.splitlines()]
    assert [(record["outcome"], record["redirectCount"]) for record in records] == [("not_allowed", 0), ("ok", 1)]
    assert re.search(rf"{closed}: .* \(not_allowed, id {gateway.records(3)[0]['id']}\)", notes)


def test_options_shape_the_request_and_the_output(lab, origin, gateway):
    fetch = Fetch(lab, gateway, "--data", "a=1", "--header", "X-Note: hi", "--include", "--silent", origin.url())
    request = origin.answer(201, [("x-answer", "yes")], b"made")
    output, notes = fetch.end()
    assert (request.method, request.body, request.headers["x-note"], notes) == ("POST", b"a=1", "hi", "")
    assert re.fullmatch(rb"201\n.*x-answer: yes\n.*\n\nmade", output, re.DOTALL)

    (file := lab.folder / "upload").write_bytes(b"file")
    fetch = Fetch(lab, gateway, "--upload-file", file, "--fail", origin.url())
    request = origin.answer(500)
    assert (request.method, request.body) == ("PUT", b"file")
    assert "the server answered 500" in fetch.end(status=1)[1]

    assert "timed_out" in Fetch(lab, gateway, "--max-time", "1s", origin.url()).end(status=1)[1]


def test_the_password_goes_only_to_the_server_that_was_named(lab, origin):
    other = ClosingOrigin(lab)
    challenge = [("www-authenticate", 'Basic realm="r"')]
    fetch = Fetch(lab, Gateway(lab, servers=[rule(origin, other)]), "--user", "erin", origin.url())

    origin.answer(401, challenge)
    assert origin.answer(302, [("location", other.url())]).headers["authorization"] == "Basic ZXJpbjpwdw=="
    assert "authorization" not in other.answer(401, challenge, b"denied").headers
    assert fetch.end()[0] == b"denied"


def test_no_redirect_drops_tls(lab, origin):
    server = Nginx(lab, "https", extra=f"return 302 {origin.url()};")

    _, notes = Fetch(lab, Gateway(lab, servers=[rule(server, origin)]), server.url()).end(status=1)

    assert ("plaintext_refused" in notes, origin.has_pending_connection) == (True, False)


def test_a_long_transfer_shows_a_bar_and_resumes_when_run_again(lab, origin, gateway):
    file = lab.folder / "file"
    tag = ("etag", '"1"')
    screen, terminal = pty.openpty()
    for descriptor in screen, terminal:
        lab.callback(os.close, descriptor)
    fetch = Fetch(lab, gateway, "--output", file, origin.url(), stderr=terminal)
    served = origin.begin([tag, ("content-length", "4096")], b"a" * 1024)

    shown = bytearray()

    def shows_a_quarter():
        if select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return re.search(r"\r\|█{8} {22}\| 25%  1.0 KiB received", shown.decode(errors="replace"))

    wait_until(shows_a_quarter, "the bar")
    served.abort()
    fetch.end(status=1)

    fetch = Fetch(lab, gateway, "--output", file, origin.url())
    origin.answer(206, [tag, ("content-range", "bytes 1024-4095/4096")], b"b" * 3072)
    assert "\r" not in fetch.end()[1]
    assert file.read_bytes() == b"a" * 1024 + b"b" * 3072


def test_a_store_keeps_cookies_and_responses_between_runs(lab, origin):
    store = App(lab, origin, on_device=True).device.store
    fetch = Fetch(lab, store, origin.url())
    origin.answer(200, [("set-cookie", "id=1; Max-Age=600"), ("cache-control", "max-age=600")], b"kept")
    fetch.end()

    fetch = Fetch(lab, store, origin.url(), origin.url("/other"))
    assert origin.answer().headers["cookie"] == "id=1"
    output, notes = fetch.end()
    assert (output, "from the cache" in notes) == (b"kept", True)

    fetch = Fetch(lab, store, "--no-cache", "--no-cookies", origin.url())
    assert "cookie" not in origin.answer(body=b"anew").headers
    assert fetch.end()[0] == b"anew"


def test_misuse_is_explained(lab, origin, gateway):
    for arguments, complaint in (
        (["ftp://app.test/"], "is no https:// or http:// URL"),
        (["--header", "no colon", origin.url()], "--header takes"),
        (["--data", "a", "--upload-file", "b", origin.url()], "either --data or --upload-file"),
        (["--output", lab.folder / "file", origin.url(), origin.url()], "the body of one URL"),
    ):
        assert complaint in Fetch(lab, gateway, *arguments).end(status=2)[1]
    assert not origin.has_pending_connection
