"""The client library's data, streaming and upload tasks."""

import gzip
import os

import pytest

from harness.client_steps import App, ClosingOrigin, entries
from harness.driver import raises_client_error
from harness.origins import GREETING, ClosedPort, Nginx
from harness.sanitizers import memory_bound
from harness.scripted_steps import next_request
from harness.streams import MiB
from harness.traffic import flood, random_bytes
from harness.waiting import wait_until

GZIP = ("content-encoding", "gzip")


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


@pytest.mark.parametrize(("scheme", "http2"), [("http", False), ("https", False), ("https", True)])
def test_each_kind_of_body_goes_up_and_comes_back(lab, scheme, http2):
    server = Nginx(lab, scheme, http2)
    content = random_bytes(700_000)
    session = App(lab, server).session
    file = lab.folder / "upload"
    file.write_bytes(content)
    pieces = {"chunk": content[:1000], "count": 700}
    repeated = content[:1000] * 700

    for body, expected in (content, content), (file, content), (pieces, repeated), (b"", b""):
        assert session.upload(url=server.url("/copy"), method="PUT", body=body)["status"] in (201, 204)
        result = session.data(url=server.url("/copy"))
        assert result["body"] == expected
    assert result["headers"]["x-protocol"] == ("HTTP/2.0" if http2 else "HTTP/1.1")


def test_an_upload_is_a_post_that_states_its_length_and_reports_progress(lab, origin):
    session = App(lab, origin).session

    call = session.start("upload", url=origin.url(), body=b"note")
    request = origin.answer(201)
    assert (request.method, request.headers["content-length"], request.body) == ("POST", "4", b"note")
    assert call.result()["status"] == 201
    assert origin.round_trip(session, method="POST")[0].headers["content-length"] == "0"

    task = session.make("task", url=origin.url(), method="PUT", body={"chunk": b"ab", "count": 3, "length": 6})
    call = task.start("data")
    assert origin.answer(body=b"done").body == b"ababab"
    call.result()
    assert task.progress() == {"sent": 6, "toSend": 6, "received": 4, "toReceive": 4}


def test_a_body_that_cannot_be_sent_fails_its_task(lab):
    server = Nginx(lab)
    session = App(lab, server).session

    for length in 5, 7:
        with raises_client_error("local_error", "length that was announced"):
            session.data(url=server.url("/new"), method="PUT", body={"chunk": b"ab", "count": 3, "length": length})
    with raises_client_error("local_error", "missing"):
        session.data(url=server.url("/new"), method="PUT", body=lab.folder / "missing")
    assert not (server.files / "new").exists()


def test_a_pipe_is_not_sent_a_second_time_as_if_it_were_empty(lab, origin):
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    call = App(lab, origin).session.start("data", url=origin.url(), method="PUT", body=pipe)
    pipe.write_bytes(b"once")

    assert origin.answer(307, [("location", "/again")]).body == b"once"
    with raises_client_error("local_error", "only once"):
        call.result()


def test_chunks_arrive_as_they_are_sent_and_a_cut_body_is_an_error(lab, origin):
    task = App(lab, origin).session.make("task", url=origin.url())
    head = task.start("response")
    served = origin.begin()
    assert head.result()["status"] == 200

    for piece in b"one", b"two":
        served.send(piece)
        assert task.chunk() == piece
    served.abort()
    with raises_client_error("connection_terminated"):
        task.chunk()


def test_a_task_that_is_not_read_holds_back_its_server_and_no_other(lab, origin):
    app = App(lab, origin)
    task = app.session.make("task", url=origin.url())
    task.start("response")

    assert flood(origin.begin()).wait_until_stalled() < 48 * MiB
    assert origin.round_trip(app.session, body=b"passes")[1]["body"] == b"passes"


def test_a_suspended_task_stands_still_and_does_not_time_out(lab, origin):
    app = App(lab, origin)
    # So that connecting takes none of its time.
    origin.round_trip(app.session)
    task = app.session.make("task", url=origin.url(), timeout=3)
    call = task.start("count")
    served = origin.begin(body=b"first")
    wait_until(lambda: task.progress()["received"] == 5, "the first bytes")

    task.suspendTask()
    served.send(b"second")
    served.finish()
    with pytest.raises(TimeoutError):
        call.result(timeout=3.2)
    task.resumeTask()

    assert call.result() == 11


def test_a_task_that_is_suspended_before_it_starts_sends_nothing(lab, origin):
    app = App(lab, origin)
    task = app.session.make("task", url=origin.url("/late"))
    task.suspendTask()
    call = task.start("data")

    assert origin.round_trip(app.session, "/early")[0].target == "/early"
    task.resumeTask()
    assert origin.answer().target == "/late"
    assert call.result()["status"] == 200


@pytest.mark.parametrize("how", ["the Swift task", "the task", "letting go"])
def test_cancelling_reaches_the_server(lab, origin, how):
    app = App(lab, origin, metricsHandler=True)
    task = app.session.make("task", url=origin.url())
    head = task.start("response")
    served = origin.begin()
    head.result()

    if how == "letting go":
        task.release()
    else:
        call = task.start("data")
        call.cancel() if how == "the Swift task" else task.cancelTask()
        with raises_client_error("cancelled"):
            call.result()

    assert served.connection.read_until_closed() == b""
    assert app.driver.event("metrics")["outcome"] == "cancelled"
    assert app.gateway.record()["outcome"] == "client_closed"


def test_the_two_timeouts(lab, origin):
    app = App(lab, origin, requestTimeout=0.2)
    with raises_client_error("timed_out", "nothing arrived"):
        app.session.data(url=origin.url())
    with raises_client_error("timed_out", "resource timeout"):
        app.new_session(resourceTimeout=0.2).data(url=origin.url())
    with raises_client_error("timed_out", "0.1 seconds"):
        app.new_session().data(url=origin.url(), timeout=0.1)


def test_additional_headers_yield_to_the_requests_own(lab, origin):
    session = App(lab, origin, additionalHeaders={"X-One": "session", "X-Two": "session", "User-Agent": "Mail"}).session

    fields = origin.round_trip(session, headers={"x-two": "request", "Host": "elsewhere.test"})[0].headers

    assert [fields[name] for name in ("x-one", "x-two", "user-agent")] == ["session", "request", "Mail"]
    assert fields["host"] == origin.authority
    assert "sallyport-timing" not in fields


def test_a_request_that_cannot_be_written_is_refused_before_it_leaves(lab, origin):
    session = App(lab, origin).session
    url = origin.url()

    for request in (
        {"url": url, "headers": {"X-Note": "one\r\nX-Smuggled: two"}},
        {"url": url, "headers": {"Two Words": "value"}},
        {"url": url, "method": "GET /other"},
        {"url": url, "method": "CONNECT"},
        {"url": "ftp://app.test/"},
        {"url": "https:///path"},
        {"url": "https://app.test:65536/"},
        {"url": "https://app.test:99999999999999999999999/"},
    ):
        with raises_client_error("bad_request"):
            session.data(**request)
    assert not origin.has_pending_connection


def test_the_gateways_refusal_is_an_error_and_a_servers_is_a_response(lab, origin):
    nobody = ClosedPort(lab)
    closed = ClosedPort(lab)
    app = App(lab, origin, nobody)

    for scheme in "http", "https":
        for server, code, status in (closed, "not_allowed", 403), (nobody, "connection_refused", 502):
            with raises_client_error(code) as caught:
                app.session.data(url=f"{scheme}://{server.authority}/")
            assert caught.value.gateway_status == status
            wait_until(lambda: caught.value.gateway_id in app.gateway.log.read_text(), "its record")

    imitation = [("proxy-status", 'sallyport; error=http_request_denied; details="device_wiped"')]
    assert origin.round_trip(app.session, status=403, response_headers=imitation)[1]["status"] == 403


def test_gzip_is_asked_for_and_unpacked(lab, origin):
    session = App(lab, origin).session
    text = GREETING * 50_000
    packed = gzip.compress(text) + gzip.compress(b"a second member")

    request, result = origin.round_trip(session, response_headers=[GZIP], body=packed)

    assert (request.headers["accept-encoding"], result["body"]) == ("gzip", text + b"a second member")
    counts = entries(result, "countOfResponseBodyBytesReceived", "countOfResponseBodyBytesAfterDecoding")
    assert counts == [(200, len(packed), len(result["body"]))]
    assert origin.round_trip(session, response_headers=[GZIP], method="HEAD")[1]["body"] == b""
    for broken in packed[:100], b"not gzip at all":
        with raises_client_error("http_protocol_error"):
            origin.round_trip(session, response_headers=[GZIP], body=broken)


def test_a_small_body_that_unpacks_to_a_huge_one_takes_no_memory(lab, origin):
    app = App(lab, origin, maximumDataSize=MiB)
    bomb = gzip.compress(bytes(MiB)) * 256
    with raises_client_error("too_large"):
        origin.round_trip(app.session, response_headers=[GZIP], body=bomb)
    before = app.driver.peak_memory

    call = app.session.start("count", url=origin.url())
    origin.answer(headers=[GZIP], body=bomb)

    assert call.result() == 256 * MiB
    assert app.driver.peak_memory - before < memory_bound(32 * MiB)


def test_a_handler_of_the_apps_own_answers_for_a_scheme_or_a_host(lab, origin):
    app = App(lab, origin, responders=[{"scheme": "app"}, {"host": "Mock.test"}])

    for url in "app://notes/1", "https://mock.test/two":
        call = app.session.start("data", url=url)
        request, reply = app.driver.question("respond")
        reply({"status": 203, "body": request["url"].encode()})
        assert (call.result()["body"], entries(call.result(), "isProxyConnection")) == (url.encode(), [(203, False)])

    call = app.session.start("data", url=origin.url())
    origin.answer(302, [("location", "app://done")])
    app.driver.question("respond")[1]({"body": b"signed in"})
    assert call.result()["body"] == b"signed in"


def test_a_post_is_not_repeated_when_its_answer_is_lost(lab, origin):
    call = App(lab, origin).session.start("data", url=origin.url(), method="POST", body=b"pay")
    next_request(origin).abort()

    with raises_client_error("connection_terminated"):
        call.result()
    assert not origin.has_pending_connection
