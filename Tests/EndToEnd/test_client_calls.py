"""The client library's progress, lines, events, trailers, file URLs, JSON, confined headers and log."""

import base64
import gzip
import json

import pytest

from harness.client_steps import SUBDOMAIN, App, ClosingOrigin
from harness.driver import raises_client_error
from harness.origins import GREETING, NAME, ClosedPort, Nghttpd, Nginx
from harness.scripted import H2cOrigin, Listener
from harness.scripted_steps import next_exchange_on_connection, next_request
from harness.streams import MiB
from harness.traffic import random_bytes
from harness.waiting import wait_until
from harness.websocket_peers import EchoServer

LOOPBACK = "127.0.0.1"
EVENT_STREAM = ("content-type", "text/event-stream")
BASIC = ("www-authenticate", 'Basic realm="notes"')


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


def drain(driver, name):
    """Returns the events of that name that have arrived."""
    events = []
    while driver.has_event(name):
        events.append(driver.event(name))
    return events


def watch_progress(app, **request):
    """Returns a task that has not started, and the call that listens to its progress."""
    task = app.session.make("task", **request)
    watching = task.start("watchProgress")
    assert app.driver.event("progress") == {"sent": 0, "toSend": None, "received": 0, "toReceive": None}
    return task, watching


def test_progress_follows_a_body_and_ends_when_the_task_fails(lab, origin):
    app = App(lab, origin)
    task, watching = watch_progress(app, url=origin.url())
    call = task.start("data")

    served = origin.begin([("content-length", "9")])
    assert app.driver.event("progress")["toReceive"] == 9
    for received in 3, 6:
        served.send(b"abc")
        assert app.driver.event("progress")["received"] == received
    served.abort()

    watching.result()
    with raises_client_error("connection_terminated"):
        call.result()


def test_progress_reaches_the_end_of_an_upload_and_of_a_download(lab):
    server = Nginx(lab, "https", http2=True)
    app = App(lab, server)
    size = 3 * MiB

    for command, arguments, request, done, total in (
        ("data", {}, {"method": "PUT", "body": bytes(size)}, "sent", "toSend"),
        ("download", {"to": lab.folder / "copy"}, {}, "received", "toReceive"),
    ):
        task, watching = watch_progress(app, url=server.url("/copy"), **request)
        task.call(command, **arguments)
        watching.result()
        updates = drain(app.driver, "progress")
        counts = [update[done] for update in updates]
        assert (counts, counts[-1], updates[-1][total]) == (sorted(counts), size, size)


def test_a_listener_that_leaves_does_not_cancel_the_task(lab, origin):
    app = App(lab, origin)
    task, watching = watch_progress(app, url=origin.url())
    call = task.start("data")

    watching.cancel()
    watching.result()
    origin.answer(body=b"whole")
    assert call.result()["body"] == b"whole"


def test_lines_arrive_as_they_end_and_half_a_line_of_a_cut_body_is_not_given(lab, origin):
    app = App(lab, origin)
    call = app.session.start("lines", url=origin.url())
    served = origin.begin()

    for piece, line in (b"one\r", "one"), (b"\n\xff\nh\xc3", "\ufffd"), (b"\xa9\nhalf", "hé"):
        served.send(piece)
        assert app.driver.event("line") == line
    served.abort()

    with raises_client_error("connection_terminated"):
        call.result()
    assert not app.driver.has_event("line")


@pytest.mark.parametrize("command", ["lines", "events"])
def test_a_line_without_an_end_is_refused(lab, origin, command):
    call = App(lab, origin).session.start(command, url=origin.url())
    origin.answer(headers=[EVENT_STREAM, ("content-encoding", "gzip")], body=gzip.compress(bytes(17 * MiB)))

    with raises_client_error("too_large", "16777216"):
        call.result()


def test_events_resume_after_a_broken_connection_and_leaving_the_loop_closes_it(lab, origin):
    app = App(lab, origin)
    call = app.session.start("events", url=origin.url(), reconnects=True, until="last")

    served = origin.begin([EVENT_STREAM], b": hello\nretry: 10\nid: 7\nevent: note\ndata: a\r\ndata: b\r\n\r\ndata: cu")
    assert served.request.headers["accept"] == "text/event-stream"
    assert app.driver.event("event") == {"type": "note", "data": "a\nb", "id": "7"}
    served.abort()
    served = origin.begin([EVENT_STREAM], b"data: last\n\n")

    assert served.request.headers["last-event-id"] == "7"
    assert app.driver.event("event") == {"type": "message", "data": "last", "id": "7"}
    call.result()
    assert served.connection.read_until_closed() == b""


def test_cancelling_ends_the_wait_to_reconnect(lab, origin):
    app = App(lab, origin, metricsHandler=True)
    call = app.session.start("events", url=origin.url(), reconnects=True)
    origin.answer(headers=[EVENT_STREAM], body=b"retry: 600000\n")
    assert app.driver.event("metrics")["outcome"] == "ok"

    call.cancel()
    with raises_client_error("cancelled"):
        call.result()


def test_events_are_not_answered_from_the_cache(lab, origin):
    app = App(lab, origin, on_device=True)
    headers = [EVENT_STREAM, ("cache-control", "max-age=600")]
    origin.round_trip(app.session, response_headers=headers, body=b"data: old\n\n")

    call = app.session.start("events", url=origin.url())
    origin.answer(headers=headers, body=b"data: new\n\n")
    call.result()
    assert app.driver.event("event")["data"] == "new"


@pytest.mark.parametrize(
    ("scheme", "http2"),
    [("http", False), ("http", True), ("https", False), ("https", True)],
    ids=["forwarded-http1", "forwarded-http2", "tunnelled-http1", "tunnelled-http2"],
)
def test_a_responses_trailers_come_after_its_body(lab, scheme, http2):
    if http2:
        server = Nghttpd(lab, scheme, ["--trailer=x-sum: 42"])
    else:
        server = Nginx(lab, scheme, extra="add_trailer x-sum 42;")
    rules = {"protocol": "h2c"} if http2 and scheme == "http" else {}
    task = App(lab, server, rules=rules, on_device=True).session.make("task", url=server.url("/index.html"))

    task.response()
    assert task.trailers() is None
    assert task.data()["body"] == GREETING
    assert task.trailers() == {"x-sum": "42"}


@pytest.mark.parametrize("kind", [ClosingOrigin, H2cOrigin])
def test_a_requests_trailers_follow_its_body(lab, kind):
    origin = kind(lab)
    session = App(lab, origin, rules={"protocol": origin.protocol}).session
    served = None

    for body in b"note", b"":
        call = session.start(
            "data", url=origin.url(), method="PUT", body=body, trailers={"x-sum": "42"}, acceptsTrailers=True
        )
        served = next_exchange_on_connection(served) if served else origin.next_exchange()
        assert served.read_request().headers["te"] == "trailers"
        assert (served.read_to_end(), served.trailers["x-sum"]) == (body, "42")
        served.respond(200)
        assert call.result()["status"] == 200
    with raises_client_error("bad_request", "x-sum"):
        session.data(url=origin.url(), method="PUT", body=b"note", trailers={"x-sum": "4\r\n2"})


def test_files_go_up_and_come_back_by_their_urls(lab):
    server = Nginx(lab)
    session = App(lab, server).session
    source, copy = lab.folder / "a file", lab.folder / "its copy"
    source.write_bytes(random_bytes(300_000))

    assert session.uploadFile(url=server.url("/file"), method="PUT", file=source.as_uri())["status"] == 201
    assert session.downloadFile(url=server.url("/file"), file=copy.as_uri())["status"] == 200
    assert copy.read_bytes() == source.read_bytes()


def test_no_request_or_redirect_reads_a_local_file(lab, origin):
    session = App(lab, origin).session
    private, copy = lab.folder / "private", lab.folder / "copy"
    private.write_text("private")

    with raises_client_error("bad_request"):
        session.downloadFile(url=private.as_uri(), file=copy.as_uri())
    call = session.start("downloadFile", url=origin.url(), file=copy.as_uri())
    origin.answer(302, [("location", private.as_uri())])
    with raises_client_error("http_protocol_error", "redirects"):
        call.result()
    assert not copy.exists()


def test_json_goes_up_and_comes_back(lab, origin):
    app = App(lab, origin)
    versioned = app.new_session(additionalHeaders={"Accept": "application/vnd.notes+json"})

    for session, accepted in (app.session, "application/json"), (versioned, "application/vnd.notes+json"):
        call = session.start("exchangeJSON", url=origin.url(), value={"text": "é"})
        request = origin.answer(201, body=b'{"id": 1}')
        assert (request.headers["content-type"], request.headers["accept"]) == ("application/json", accepted)
        assert (request.method, json.loads(request.body), call.result()) == ("POST", {"text": "é"}, {"id": 1})


def test_a_websocket_carries_json_and_is_a_sequence_until_it_closes(lab):
    server = EchoServer(lab, "https")
    app = App(lab, server)
    socket = app.session.make("webSocket", url=server.websocket_url, protocols=["echo"])

    socket.sendMessage(message="no JSON")
    socket.sendJSON(value=[1, "é"])
    with raises_client_error("DecodingError"):
        socket.receiveJSON()
    assert (socket.receiveJSON(), server.messages[1]) == ([1, "é"], '[1,"é"]')

    loop = socket.start("messages")
    for message in "text", b"bytes":
        socket.sendMessage(message=message)
        assert app.driver.event("message") == message
    assert socket.streamRecord() == {"outcome": None, "status": 101}
    socket.closeSocket(code=1000, reason="")
    loop.result()
    wait_until(lambda: socket.streamRecord()["outcome"] == "ok", "the record")


def test_a_requests_challenge_handler_takes_the_place_of_the_sessions(lab, origin):
    app = App(lab, origin, challengeHandler=True, redirectHandler=True)
    call = app.session.start("data", url=origin.url(), challengeHandler=True)
    origin.answer(302, [("location", "/moved")])
    app.driver.question("redirect")[1]({"url": origin.url("/moved")})
    origin.answer(401, [BASIC])
    app.driver.question("requestChallenge")[1]({"user": "erin", "password": "word"})

    assert origin.answer().headers["authorization"] == "Basic " + base64.b64encode(b"erin:word").decode()
    assert call.result()["status"] == 200

    call = app.session.start("data", url=origin.url(host=SUBDOMAIN))
    origin.answer(401, [BASIC])
    app.driver.question("challenge")[1]("refuse")
    assert call.result()["status"] == 401


@pytest.mark.parametrize("command", ["data", "webSocket"])
def test_confined_headers_do_not_follow_a_redirect(lab, origin, command):
    headers = {origin.url(): {"X-Api-Key": "session", "User-Agent": "Notes"}}
    session = App(lab, origin, headersByOrigin=headers, additionalHeaders={"X-Everywhere": "all"}).session
    url = origin.url().replace("http", "ws", 1) if command == "webSocket" else origin.url()
    session.start(command, url=url, originHeaders={"X-Token": "request"})

    first = origin.answer(302, [("location", origin.url(host=SUBDOMAIN))])
    away = origin.answer(302, [("location", origin.url())])
    back = origin.answer(404)

    for request in first, back:
        sent = [request.headers[name] for name in ("x-api-key", "x-token", "user-agent")]
        assert sent == ["session", "request", "Notes"]
    assert [name in away.headers for name in ("x-api-key", "x-token", "x-everywhere")] == [False, False, True]
    assert away.headers["user-agent"].startswith("Sallyport/")


def test_confined_headers_are_chosen_after_an_hsts_upgrade(lab):
    echo = 'add_header x-echo "$http_x_plain,$http_x_secure,$http_x_own";'
    server = Nginx(lab, "https", extra=f"add_header strict-transport-security max-age=600; {echo}")
    plain = f"http://{server.authority}/"
    session = App(lab, server, headersByOrigin={plain: {"X-Plain": "p"}, server.url(): {"X-Secure": "s"}}).session
    session.data(url=server.url())

    assert session.data(url=plain, originHeaders={"X-Own": "o"})["headers"]["x-echo"] == ",s,o"


def test_the_log_tells_of_a_challenge_and_of_the_cache_and_holds_no_secret(lab, origin):
    app = App(lab, origin, on_device=True, logHandler=True)
    url = f"http://erin:secret@{origin.authority}/notes?key=secret"
    call = app.session.start("data", url=url, headers={"Cookie": "id=secret"})
    origin.answer(401, [("www-authenticate", 'Basic realm="a\tb"')])
    origin.answer(headers=[("cache-control", "max-age=600"), ("set-cookie", "id=secret")])
    call.result()
    app.session.data(url=url)

    notes = origin.url("/notes")
    assert [tuple(event[key] for key in ("level", "kind", "message")) for event in drain(app.driver, "log")] == [
        ("debug", "start", f"GET {notes} started"),
        ("info", "challenge", f'{NAME} asked for Basic authentication in the realm "a\\tb"'),
        ("info", "end", f"{notes} finished with status 200"),
        ("debug", "start", f"GET {notes} started"),
        ("debug", "cache", f"the cache answered for {notes}"),
        ("info", "end", f"{notes} finished with status 200"),
    ]


def test_the_log_tells_of_retries_while_the_gateway_is_down(lab, origin):
    app = App(lab, origin)
    down = app.driver.address_of(ClosedPort(lab))
    session = app.driver.session(down, logHandler=True, waitsForConnectivity=True)
    session.start("data", url=f"https://{origin.authority}/")

    assert app.driver.event("log")["kind"] == "start"
    retry = app.driver.event("log")
    assert (retry["level"], retry["kind"], "gateway_unreachable" in retry["message"]) == ("warning", "retry", True)


def test_the_log_tells_of_a_request_that_is_repeated_on_a_new_connection(lab, origin):
    app = App(lab, origin, gateway={"direct": [LOOPBACK]}, plainHTTPHosts=[LOOPBACK], logHandler=True)
    call = app.session.start("data", url=origin.url(host=LOOPBACK))
    served = next_request(origin)
    served.respond(200)
    call.result()
    drain(app.driver, "log")

    call = app.session.start("data", url=origin.url(host=LOOPBACK))
    next_exchange_on_connection(served).read_request()
    served.abort()
    origin.answer()
    call.result()
    assert [event["kind"] for event in drain(app.driver, "log")] == ["start", "retry", "end"]


def test_the_log_and_the_record_tell_of_a_stream(lab):
    server = Listener(lab)
    app = App(lab, server, logHandler=True)
    stream = app.session.make("stream", host=NAME, port=server.port)
    assert stream.streamRecord() == {"outcome": None}

    stream.closeWrite()
    server.accept().finish()
    assert stream.read() is None

    assert stream.streamRecord() == {"outcome": "ok"}
    messages = [event["message"] for event in drain(app.driver, "log")]
    assert messages == [f"CONNECT {server.authority} started", f"{server.authority} finished"]
