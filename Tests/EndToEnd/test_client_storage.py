"""The client library's cookies and HTTP cache."""

import gzip

import pytest

from harness.client_steps import SUBDOMAIN, App, ClosingOrigin, assert_no_plaintext, entries
from harness.driver import ClientError, raises_client_error
from harness.origins import GREETING, NAME, Nginx
from harness.streams import KiB, MiB
from harness.traffic import random_bytes

FRESH = ("cache-control", "max-age=600")


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


def set_cookies(origin, session, *lines, **request):
    origin.round_trip(session, response_headers=[("set-cookie", line) for line in lines], **request)


def cookies_sent(origin, session, path="/", **request):
    return "".join(origin.round_trip(session, path, **request)[0].headers.all("cookie"))


def test_cookies_go_only_where_they_belong(lab, origin):
    session = App(lab, origin).session
    lines = ["own=1", f"shared=2; Domain={NAME}", "deep=3; Path=/a", "suffix=4; Domain=test", "secure=5; Secure"]
    set_cookies(origin, session, *lines)

    assert cookies_sent(origin, session, "/a/b") == "deep=3; own=1; shared=2"
    assert cookies_sent(origin, session, "/ab") == "own=1; shared=2"
    assert cookies_sent(origin, session, host=SUBDOMAIN) == "shared=2"
    assert cookies_sent(origin, session, headers={"Cookie": "mine=1"}) == "mine=1"

    call = session.start("data", url=origin.url())
    origin.answer(302, [("location", "/next"), ("set-cookie", "own=new"), ("set-cookie", "shared=; Max-Age=0")])
    assert origin.answer().headers["cookie"] == "own=new"
    call.result()


def test_cookies_can_be_switched_off_kept_apart_and_managed(lab, origin):
    app = App(lab, origin, on_device=True)
    set_cookies(origin, app.session, "first=1")
    off = app.new_session(cookies="off")
    apart = app.new_session(cookies="own")
    set_cookies(origin, off, "off=1")
    set_cookies(origin, apart, "apart=1")
    set_cookies(origin, app.session, "unhandled=1", handlesCookies=False)

    assert [cookies_sent(origin, each) for each in (off, apart, app.new_session())] == ["", "apart=1", "first=1"]
    assert cookies_sent(origin, app.session, handlesCookies=False) == ""
    app.session.setCookie(name="second", value="2", domain=NAME)
    with raises_client_error("bad_request"):
        app.session.setCookie(name="third", value="3; fourth=4", domain=NAME)
    assert app.session.allCookies() == ["first=1", "second=2"]
    app.session.removeAllCookies()
    assert cookies_sent(origin, app.session) == ""


def test_lasting_cookies_and_responses_outlive_the_process_encrypted(lab, origin):
    app = App(lab, origin, on_device=True)
    set_cookies(origin, app.session, "lasting=confidential; Max-Age=600", "passing=1")
    origin.round_trip(app.session, "/confidential", response_headers=[FRESH], body=b"confidential")

    app.restart()

    assert cookies_sent(origin, app.session) == "lasting=confidential"
    app.gateway.stop()
    result = app.session.data(url=origin.url("/confidential"))
    assert (result["body"], entries(result, "resourceFetchType")) == (b"confidential", [(200, "localCache")])
    assert_no_plaintext(app.device.store, b"confidential")
    app.device.lock()
    with raises_client_error("password_required"):
        app.session.data(url=origin.url("/confidential"))


def cached(session, url, **request):
    """The body that the cache holds, or None."""
    try:
        return session.data(url=url, cachePolicy="returnCacheDataDontLoad", **request)["body"]
    except ClientError as error:
        if error.code != "not_cached":
            raise
        return None


def test_each_cache_policy_against_nginx(lab):
    server = Nginx(lab, "https", http2=True, extra="location /fresh { expires 1h; } location /stale { expires -1; }")
    app = App(lab, server, on_device=True)
    for name in "fresh", "stale":
        (server.files / name).write_bytes(GREETING)

    def steps(path, session=app.session, **request):
        result = session.data(url=server.url(path), **request)
        assert result["body"] == (server.files / path[1:]).read_bytes()
        return ["cache" if kind == "localCache" else status for status, kind in entries(result, "resourceFetchType")]

    assert [steps("/fresh"), steps("/fresh")] == [[200], ["cache"]]
    assert [steps("/stale"), steps("/stale")] == [[200], ["cache", 304]]
    assert steps("/fresh", cachePolicy="reloadIgnoringLocalCacheData") == [200]
    assert steps("/fresh", app.new_session(cachePolicy="reloadRevalidatingCacheData")) == ["cache", 304]
    assert steps("/fresh", headers={"Cache-Control": "no-cache"}) == ["cache", 304]
    assert steps("/stale", cachePolicy="returnCacheDataElseLoad") == ["cache"]
    assert steps("/fresh", app.new_session(cacheCapacity=0)) == [200]
    (server.files / "stale").write_bytes(b"changed")
    assert [steps("/stale"), steps("/stale")] == [["cache", 200], ["cache", 304]]
    app.session.removeCachedResponses()
    assert cached(app.session, server.url("/fresh")) is None


def test_what_the_cache_keeps_and_for_whom(lab, origin):
    app = App(lab, origin, on_device=True)
    session = app.session
    url = origin.url()

    def store(*fields, body=b"kept", **request):
        origin.round_trip(
            session, response_headers=[FRESH, *fields], body=body, cachePolicy="reloadIgnoringLocalCacheData", **request
        )

    store(("content-encoding", "gzip"), body=gzip.compress(b"packed"))
    assert (cached(session, url), cached(session, url + "?other")) == (b"packed", None)
    store(("cache-control", "no-store"))
    assert cached(session, url) is None
    for name, fields in ("Accept-Language", [("vary", "accept-language")]), ("Authorization", []):
        store(*fields, headers={name: "one"})
        assert [cached(session, url, headers={name: value}) for value in ("one", "two")] == [b"kept", None]

    store(("set-cookie", "once=1"))
    session.removeAllCookies()
    assert (cached(session, url), session.allCookies()) == (b"kept", [])
    origin.round_trip(session, method="POST")
    assert cached(session, url) is None

    call = session.start("data", url=url)
    origin.begin([FRESH, ("content-length", "10")], b"half").connection.close()
    with raises_client_error("connection_terminated"):
        call.result()
    assert cached(session, url) is None


def test_the_cache_stays_within_its_capacity_and_drops_the_least_used(lab):
    server = Nginx(lab, extra="expires 1h;")
    app = App(lab, server, on_device=True, cacheCapacity=MiB)
    (server.files / "file").write_bytes(random_bytes(200 * KiB))
    (server.files / "large").write_bytes(random_bytes(300 * KiB))

    for number in range(20):
        for path in f"/file?{number}", "/file?0":
            app.session.count(url=server.url(path))
    app.session.count(url=server.url("/large"))

    kept = [number for number in range(20) if cached(app.session, server.url(f"/file?{number}"))]
    assert (kept, cached(app.session, server.url("/large"))) == ([0, 16, 17, 18, 19], None)
    reserve = 512 * KiB
    assert sum(path.stat().st_size for path in app.device.store.rglob("*")) < 2.5 * MiB + reserve
