"""URLSession code, which is the program in Tests/URLLoading, through the URLProtocol adapter."""

import base64
import json

import pytest

from harness.client_steps import ClosingOrigin
from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import GREETING, ClosedPort, Nginx
from harness.processes import SALLYPORT, Process
from harness.scripted import Listener
from harness.traffic import random_bytes

# Foundation could reach this host by itself, so a way around the gateway would show.
HOST = "127.0.0.1"
UNKNOWN = -1
CANCELLED = -999
TIMED_OUT = -1001
UNSUPPORTED = -1002
CANNOT_CONNECT = -1004
CONNECTION_LOST = -1005
LOOKUP_FAILED = -1006
OFFLINE = -1009


class URLSessionApp(Process):
    def __init__(self, gateway, scenario, url, *file):
        lab = gateway.lab
        trust = gateway.lab.pki.certificate
        command = [SALLYPORT.with_name("URLSessionApp"), f"https://{gateway.address}", trust("gateway-ca"), STAFF_TOKEN]
        super().__init__(lab, *command, scenario, url, *file, environment={"SSL_CERT_FILE": trust("intranet-ca")})

    def outcome(self):
        assert self.wait_for_exit() == 0
        outcome = json.loads(self.output.splitlines()[-1])
        return outcome | {"body": base64.b64decode(outcome.get("body", ""))}


def gateway_for(lab, *origins):
    return Gateway(lab, servers=[rule(*origins, host=HOST)])


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


def test_each_way_to_load_gets_the_whole_body_through_the_gateway(lab):
    server = Nginx(lab, "https", http2=True)
    content = random_bytes(2_000_000)
    (server.files / "big").write_bytes(content)
    gateway = gateway_for(lab, server)
    scenarios = ["async", "shared", "handler", "delegate", "suspend"]

    for scenario in scenarios:
        outcome = URLSessionApp(gateway, scenario, server.url("/big", HOST)).outcome()
        assert (outcome["status"], outcome["body"] == content) == (200, True), scenario

    assert [record["user"] for record in gateway.final_records()] == ["tina"] * len(scenarios)


def test_each_way_to_upload_sends_the_body_again_after_a_redirect(lab, origin):
    gateway = gateway_for(lab, origin)
    file = lab.folder / "upload"
    file.write_bytes(content := random_bytes(300_000))

    for scenario in "body", "upload-data", "upload-file", "upload-streamed":
        app = URLSessionApp(gateway, scenario, origin.url(host=HOST), file)
        first = origin.answer(307, [("location", "/again")])
        second = origin.answer(201)
        assert (first.method, first.body == content, second.body == content) == ("PUT", True, True), scenario
        assert (first.headers["x-from-session"], first.headers["x-from-both"]) == ("session", "request")
        assert (app.outcome()["status"], app.outcome()["url"]) == (201, origin.url("/again", HOST))

    app = URLSessionApp(gateway, "body-stream", origin.url(host=HOST), file)
    assert origin.answer(201).body == content
    assert app.outcome()["status"] == 201


def test_a_challenge_is_never_answered_around_the_gateway(lab, origin):
    gateway = gateway_for(lab, origin)

    app = URLSessionApp(gateway, "delegate", origin.url(host=HOST))
    origin.answer(401, [("www-authenticate", 'Basic realm="known"')])
    assert base64.b64decode(origin.answer(body=b"welcome").headers["authorization"].split()[1]) == b"erin:secret"
    assert app.outcome()["body"] == b"welcome"

    app = URLSessionApp(gateway, "delegate", origin.url(host=HOST))
    origin.answer(401, [("www-authenticate", 'Basic realm="other"')], b"who?")
    assert (app.outcome()["status"], app.outcome()["body"], origin.has_pending_connection) == (401, b"who?", False)
    gateway.records(3)


def test_a_delegate_gets_chunks_as_they_come_and_hears_of_a_break(lab, origin):
    app = URLSessionApp(gateway_for(lab, origin), "delegate", origin.url(host=HOST))
    served = origin.begin(body=b"first")
    app.wait_for_output("first chunk")
    served.abort()

    assert (app.outcome()["error"], app.outcome()["body"]) == (CONNECTION_LOST, b"first")


def test_a_task_can_be_cancelled_or_time_out(lab, origin):
    gateway = gateway_for(lab, origin)

    app = URLSessionApp(gateway, "cancel", origin.url(host=HOST))
    origin.begin(body=b"first")
    assert app.outcome()["error"] == CANCELLED
    assert URLSessionApp(gateway, "impatient", origin.url(host=HOST)).outcome()["error"] == TIMED_OUT


def test_a_hundred_tasks_finish_while_a_hundred_are_cancelled(lab):
    server = Nginx(lab, "https", http2=True)

    assert URLSessionApp(gateway_for(lab, server), "crowd", server.url(host=HOST)).outcome()["body"] == GREETING * 100


def test_what_the_adapter_cannot_carry_fails_and_reaches_no_server(lab):
    listed = Listener(lab)
    unlisted = Listener(lab)
    gateway = gateway_for(lab, listed)

    for scenario, url, error in (
        ("no-session", listed.url(host=HOST), OFFLINE),
        ("shared-too-late", listed.url(host=HOST), UNKNOWN),
        ("download", listed.url(host=HOST), UNSUPPORTED),
        ("websocket", f"ws://{HOST}:{listed.port}/", UNSUPPORTED),
        ("async", unlisted.url(host=HOST), CANNOT_CONNECT),
    ):
        outcome = URLSessionApp(gateway, scenario, url).outcome()
        assert outcome["error"] == error, scenario

    assert outcome["cause"] == "not_allowed"
    assert (listed.has_pending_connection, unlisted.has_pending_connection) == (False, False)


def test_a_tasks_priority_becomes_the_requests(lab, origin):
    gateway = gateway_for(lab, origin)

    for scenario, priority in ("high", ["u=1, i"]), ("low", ["u=5, i"]), ("delegate", []):
        app = URLSessionApp(gateway, scenario, origin.url(host=HOST))
        assert [value for name, value in origin.answer().headers.pairs if name == "priority"] == priority
        assert app.outcome()["status"] == 200


def test_a_lookup_that_times_out_is_told_from_a_server_that_is_down(lab):
    down = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(down, host=HOST), rule(down, host="slow.test")], timeouts={"dns": "100ms"})
    lab.dns.answering.clear()

    for host, error in (HOST, (CANNOT_CONNECT, "connection_refused")), ("slow.test", (LOOKUP_FAILED, "dns_timeout")):
        outcome = URLSessionApp(gateway, "async", f"https://{host}:{down.port}/").outcome()
        assert (outcome["error"], outcome["cause"]) == error


def test_a_data_url_is_left_to_foundation(lab):
    assert URLSessionApp(gateway_for(lab, Listener(lab)), "data-url", "data:,hello").outcome()["body"] == b"hello"
