"""The client's cache with stale responses, reloads and ranges, headers that are not UTF-8, and what is written when."""

import gzip
import re
import shlex

import pytest

from harness.client_steps import App, ClosingOrigin, entries
from harness.driver import DRIVER, Driver, raises_client_error
from harness.origins import GREETING, NAME, Nginx
from harness.waiting import wait_until

TAG = ("etag", '"1"')
FRESH = ("cache-control", "max-age=600")
RELOAD = "reloadRevalidatingCacheData"
CACHE_ONLY = "returnCacheDataDontLoad"
DIGITS = b"0123456789"


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


@pytest.fixture
def app(lab, origin):
    return App(lab, origin, on_device=True)


def store_stale(origin, session, directives, path="/", validators=(TAG,)):
    """Stores a response that has been stale for 40 seconds."""
    headers = [("cache-control", f"max-age=60, {directives}"), ("age", "100"), *validators]
    origin.round_trip(session, path, response_headers=headers, body=b"old")


def sources(result):
    return ["cache" if kind == "localCache" else status for status, kind in entries(result, "resourceFetchType")]


def block(app):
    app.gateway.admin.api("POST", f"devices/{app.device.describeDevice()['id']}/block")


def test_a_reload_makes_every_cache_revalidate(app, origin):
    first, _ = origin.round_trip(app.session, response_headers=[FRESH, TAG], body=b"old", cachePolicy=RELOAD)
    headers = {"Cache-Control": "max-age=9, no-transform"}
    second, result = origin.round_trip(app.session, status=304, cachePolicy=RELOAD, headers=headers)

    assert first.headers["cache-control"] == "max-age=0"
    assert (second.headers["cache-control"], second.headers["if-none-match"]) == ("max-age=0, no-transform", '"1"')
    assert result["body"] == b"old"


@pytest.mark.parametrize(("scheme", "reloaded"), [("https", ["cache"]), ("http", ["cache", 304])])
def test_immutable_spares_a_reload_over_tls_but_no_forced_one(lab, scheme, reloaded):
    server = Nginx(lab, scheme, extra="add_header cache-control 'max-age=600, immutable';")
    session = App(lab, server, on_device=True).session
    session.data(url=server.url())

    assert sources(session.data(url=server.url(), cachePolicy=RELOAD)) == reloaded
    assert sources(session.data(url=server.url(), headers={"Cache-Control": "no-cache"})) == ["cache", 304]


@pytest.mark.parametrize(("status", "sent", "kept"), [(304, b"", b"old"), (200, b"new", b"new")])
def test_a_stale_response_answers_while_one_task_revalidates_it(app, origin, status, sent, kept):
    store_stale(origin, app.session, "stale-while-revalidate=600")
    session = app.new_session(metricsHandler=True)

    results = [each.data(url=origin.url()) for each in (session, app.session, session)]
    assert [(result["body"], sources(result)) for result in results] == [(b"old", ["cache"])] * 3
    assert origin.answer(status, [FRESH, TAG], sent).headers["if-none-match"] == '"1"'

    records = [app.driver.event("metrics") for _ in range(3)]
    assert (records[2]["outcome"], sources({"metrics": records[2]})) == ("ok", ["cache", status])
    result = session.data(url=origin.url())
    assert (result["body"], sources(result), int(result["headers"]["age"]) < 60) == (kept, ["cache"], True)
    assert not origin.has_pending_connection


@pytest.mark.parametrize(
    ("end", "outcome"), [(block, "device_blocked"), (lambda app: app.device.lock(), "password_required")]
)
def test_a_revalidation_in_the_background_ends_like_any_task(app, origin, end, outcome):
    store_stale(origin, app.session, "stale-while-revalidate=600")
    app.new_session(metricsHandler=True).data(url=origin.url())
    origin.next_exchange().read_request()
    end(app)

    assert [app.driver.event("metrics")["outcome"] for _ in range(2)] == ["ok", outcome]


def test_a_stale_response_stands_in_for_a_server_error(app, origin):
    def answer(path, status):
        result = origin.round_trip(app.session, path, status, [FRESH], b"error")[1]
        return result["status"], result["body"]

    store_stale(origin, app.session, "stale-if-error=600", "/allowed")
    store_stale(origin, app.session, "stale-if-error=600", "/untagged", validators=())
    assert [answer("/allowed", status) for status in (500, 502, 503, 504)] == [(200, b"old")] * 4
    assert answer("/untagged", 503) == (200, b"old")
    assert answer("/allowed", 403) == (403, b"error")

    for number, directives in enumerate(["30", "600, must-revalidate", "600, no-cache"]):
        store_stale(origin, app.session, f"stale-if-error={directives}", f"/{number}")
        assert answer(f"/{number}", 503) == (503, b"error")


def test_a_stale_response_stands_in_for_an_outage_but_not_for_a_refusal(app, origin):
    store_stale(origin, app.session, "stale-if-error=600")
    call = app.session.start("data", url=origin.url())
    origin.accept().close()
    assert call.result()["body"] == b"old"

    call = app.session.start("data", url=origin.url())
    origin.next_exchange().read_request()
    call.cancel()
    with raises_client_error("cancelled"):
        call.result()

    app.gateway.reload(servers=[])
    with raises_client_error("not_allowed"):
        app.session.data(url=origin.url())

    app.gateway.stop()
    assert app.session.data(url=origin.url())["body"] == b"old"


def test_a_stale_response_hides_neither_a_bad_certificate_nor_a_block(lab, origin):
    # In a tunnel, a block looks like a connection that breaks off.
    server = Nginx(lab, "https", extra=f"location /relayed {{ proxy_pass http://127.0.0.1:{origin.port}; }}")
    url = server.url("/relayed")
    app = App(lab, server, on_device=True)
    call = app.session.start("data", url=url)
    origin.answer(200, [("cache-control", "max-age=0, stale-if-error=600")])
    call.result()

    with raises_client_error("tls_certificate_error"):
        app.new_session(trust=app.driver.address_of(app.gateway)["trust"]).data(url=url)

    call = app.session.start("data", url=url)
    origin.next_exchange().read_request()
    block(app)
    with raises_client_error("device_blocked"):
        call.result()


def test_ranges_of_a_stored_body(app, origin):
    def part(header, path="/", **headers):
        result = app.session.data(url=origin.url(path), headers={"Range": header} | headers)
        assert (sources(result), int(result["headers"]["content-length"])) == (["cache"], len(result["body"]))
        return result["status"], result["headers"].get("content-range"), result["body"]

    headers = [FRESH, TAG, ("vary", "accept-encoding")]
    origin.round_trip(app.session, response_headers=headers, body=DIGITS)
    assert part("bytes=2-4") == (206, "bytes 2-4/10", b"234")
    assert part("bytes=-2") == (206, "bytes 8-9/10", b"89")
    assert part("bytes=10-") == (416, "bytes */10", b"")
    assert part("bytes=7-", **{"If-Range": '"1"'}) == (206, "bytes 7-9/10", b"789")
    assert part("bytes=7-", **{"If-Range": '"2"'}) == (200, None, DIGITS)
    assert sources(origin.round_trip(app.session, status=206, headers={"Range": "bytes=0-0,2-2"})[1]) == [206]

    _, result = origin.round_trip(app.session, status=304, headers={"Range": "bytes=0-1"}, cachePolicy=RELOAD)
    assert (result["status"], result["body"]) == (206, b"01")

    headers.append(("content-encoding", "gzip"))
    origin.round_trip(app.session, "/packed", response_headers=headers, body=gzip.compress(DIGITS))
    assert part("bytes=2-4", "/packed") == (206, "bytes 2-4/10", b"234")
    for own in {"If-Range": '"1"'}, {"Accept-Encoding": "gzip"}:
        assert sources(origin.round_trip(app.session, "/packed", 206, headers={"Range": "bytes=2-4"} | own)[1]) == [206]


def test_a_head_that_shows_another_version_removes_the_stored_one(app, origin):
    origin.round_trip(app.session, response_headers=[FRESH, TAG])
    origin.round_trip(app.session, response_headers=[TAG], method="HEAD")
    assert sources(app.session.data(url=origin.url())) == ["cache"]

    origin.round_trip(app.session, response_headers=[("etag", '"2"')], method="HEAD")
    with raises_client_error("not_cached"):
        app.session.data(url=origin.url(), cachePolicy=CACHE_ONLY)


def test_headers_go_back_as_the_bytes_that_came(app, origin):
    # The scripted origin writes and reads each character as one byte.
    utf8 = "René".encode().decode("latin-1")
    cookies = [("set-cookie", "old=Ren\xe9; Max-Age=600"), ("set-cookie", f"new={utf8}; Max-Age=600")]
    origin.round_trip(app.session, response_headers=[*cookies, ("etag", '"\xe9"'), ("x-name", "Ren\xe9")])
    app.restart()

    request, result = origin.round_trip(app.session, status=304)
    assert (request.headers["cookie"], request.headers["if-none-match"]) == (f"old=Ren\xe9; new={utf8}", '"\xe9"')
    assert (result["headers"]["x-name"], app.session.allCookies()) == ("René", ["old=René", "new=René"])

    call = app.session.start("data", url=origin.url("/moved"))
    origin.answer(302, [("location", "/Ren\xe9")])
    assert origin.answer().target == "/Ren%E9"
    call.result()


def test_a_download_resumes_with_the_bytes_of_its_tag(lab, origin):
    session = App(lab, origin).session
    file = lab.new_folder("downloads") / "file"
    tag = ("etag", '"\xe9"')
    call = session.start("download", url=origin.url(), to=file)
    served = origin.begin([tag, ("content-length", "10")], DIGITS[:4])
    wait_until(lambda: any(part.stat().st_size == 4 for part in file.parent.glob("*.part")), "the first bytes")
    served.connection.close()
    with raises_client_error("connection_terminated"):
        call.result()

    call = session.start("download", url=origin.url(), to=file)
    assert origin.answer(206, [tag, ("content-range", "bytes 4-9/10")], DIGITS[4:]).headers["if-range"] == tag[1]
    call.result()
    assert file.read_bytes() == DIGITS


def test_a_lock_saves_responses_and_a_kill_loses_no_cookie_or_invalidation(app, origin):
    for path in "/kept", "/changed":
        origin.round_trip(app.session, path, response_headers=[FRESH], body=b"old")
    app.device.lock()
    app.driver.kill()
    app.restart()
    assert app.session.data(url=origin.url("/changed"))["body"] == b"old"

    origin.round_trip(app.session, "/changed", response_headers=[("set-cookie", "a=1; Max-Age=600")], method="PUT")
    app.driver.kill()
    app.restart()

    assert (app.session.allCookies(), app.session.data(url=origin.url("/kept"))["body"]) == (["a=1"], b"old")
    with raises_client_error("not_cached"):
        app.session.data(url=origin.url("/changed"), cachePolicy=CACHE_ONLY)


def test_an_exit_saves_the_last_value_of_a_cookie_that_changes_quickly(lab):
    server = Nginx(lab, extra='add_header set-cookie "id=$arg_id; Max-Age=600";')
    app = App(lab, server, on_device=True)
    for number in range(20):
        app.session.data(url=server.url(f"/?id={number}"))
    app.restart()

    assert app.session.allCookies() == ["id=19"]


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_hits_and_repeated_headers_write_nothing_and_open_no_file(lab):
    extra = """add_header set-cookie "lasting=1; Path=/; Max-Age=86400";
        add_header set-cookie "passing=$request_id; Path=/";
        add_header strict-transport-security max-age=86400;
        add_header cache-control $arg_control;"""
    server = Nginx(lab, "https", extra=extra)
    app = App(lab, server, on_device=True)
    cacheable = [server.url(f"/?control=max-age=600&{number}") for number in range(2)]
    for url in cacheable:
        app.session.data(url=url)
    app.driver.close()

    trace = lab.folder / "trace"
    launcher = lab.folder / "traced-driver"
    strace = ["strace", "-f", "--seccomp-bpf", "-y", "--trace=fdatasync,fsync,openat", "-o", trace, DRIVER]
    launcher.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, strace))}\n")
    launcher.chmod(0o700)
    driver = Driver(lab, binary=launcher)
    session = driver.session(driver.open_device(app.device.store), plainHTTPHosts=[NAME])

    def calls_during(action):
        """Returns the names of the calls on the store's files."""
        start = len(trace.read_text())
        action()
        return set(re.findall(rf"(\w+)\(.*{re.escape(str(app.device.store))}", trace.read_text()[start:]))

    def hit_each():
        assert [sources(session.data(url=url)) for url in cacheable] == [["cache"]] * 2

    def load_uncacheable():
        assert session.data(url=server.url("/?control=no-store"))["body"] == GREETING
        session.data(url=server.url("/other"), method="PUT", body=b"")

    # The device saves its contact with the gateway before its first task.
    with raises_client_error("not_cached"):
        session.data(url=server.url(), cachePolicy=CACHE_ONLY)
    assert calls_during(hit_each) == set()
    load_uncacheable()
    assert calls_during(lambda: [(hit_each(), load_uncacheable()) for _ in range(10)]) == set()
    assert "fdatasync" in calls_during(session.removeCachedResponses)
