"""TLS versions, trust, App Transport Security, HSTS and redirects in the client library."""

import pytest

from harness.client_steps import SUBDOMAIN, App, ClosingOrigin, entries
from harness.driver import raises_client_error
from harness.origins import GREETING, NAME, Nginx
from harness.scripted import Listener

SECRETS = {"Authorization": "Bearer secret", "Cookie": "id=secret"}


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


def test_the_lowest_and_highest_tls_version_hold(lab):
    modern = Nginx(lab, "https")
    old = Nginx(lab, "https", versions="TLSv1")
    app = App(lab, modern, old, gateway={"upstream": {"blocked_protocols": []}})

    def version(server, **limits):
        return app.new_session(**limits).data(url=server.url())["headers"]["x-tls-version"]

    assert (version(modern), version(modern, maximumTLSVersion="1.2")) == ("TLSv1.3", "TLSv1.2")
    assert (version(modern, minimumTLSVersion="1.0"), version(old, minimumTLSVersion="1.0")) == ("TLSv1.3", "TLSv1")
    for server, limits in (
        (old, {}),
        (old, {"minimumTLSVersion": "1.1"}),
        (modern, {"minimumTLSVersion": "1.0", "maximumTLSVersion": "1.1"}),
    ):
        with raises_client_error("tls_protocol_blocked"):
            version(server, **limits)
    with raises_client_error("bad_request", "above the highest"):
        version(modern, minimumTLSVersion="1.3", maximumTLSVersion="1.2")

    app.gateway.reload(upstream={"blocked_protocols": None})
    with raises_client_error("tls_protocol_blocked"):
        version(old, minimumTLSVersion="1.0")


def test_not_even_the_oldest_hello_offers_rc4(lab):
    origin = Listener(lab, scheme="https")
    oldest = {"minimumTLSVersion": "1.0", "maximumTLSVersion": "1.0"}
    app = App(lab, origin, gateway={"upstream": {"blocked_protocols": []}}, **oldest)
    app.session.start("data", url=origin.url())

    peer = origin.accept()
    peer.read(5 + 4 + 2 + 32)
    peer.read(peer.read(1)[0])
    suites = {int.from_bytes(peer.read(2)) for _ in range(int.from_bytes(peer.read(2)) // 2)}

    aes_128_cbc_sha = 0x002F
    rc4 = {0x0003, 0x0004, 0x0005, 0x0018, 0xC002, 0xC007, 0xC00C, 0xC011, 0xC016}
    assert (aes_128_cbc_sha in suites, suites & rc4) == (True, set())


def test_the_device_itself_judges_certificates(lab):
    servers = [Nginx(lab, "https", certificate=f"{flaw}-server") for flaw in ("unknown", "expired", "misnamed", "sha1")]
    app = App(lab, *servers)

    for server in servers:
        with raises_client_error("tls_certificate_error"):
            app.session.data(url=server.url())
    with raises_client_error("gateway_untrusted"):
        app.driver.session(app.driver.address_of(app.gateway, trust=None)).data(url=servers[0].url())


def test_plain_http_needs_an_exception_even_after_a_redirect(lab, origin):
    app = App(lab, origin, plainHTTPHosts=[])
    with raises_client_error("plaintext_refused"):
        app.session.data(url=origin.url())
    with raises_client_error("plaintext_refused"):
        app.session.webSocket(url=f"ws://{origin.authority}/")
    with raises_client_error("plaintext_refused", f'"http://{NAME}" in plainHTTPHosts is no host'):
        app.new_session(plainHTTPHosts=[f"http://{NAME}"]).data(url=origin.url())

    with raises_client_error("plaintext_refused", SUBDOMAIN):
        origin.round_trip(app.new_session(plainHTTPHosts=[NAME]), "/", 302, [("location", origin.url(host=SUBDOMAIN))])
    assert not origin.has_pending_connection


def test_hsts_outlives_the_process_and_is_believed_only_over_tls(lab, origin):
    server = Nginx(lab, "https", extra="add_header strict-transport-security $http_x_policy;")
    app = App(lab, server, origin, on_device=True)

    def announce(policy):
        app.session.data(url=server.url(), headers={"X-Policy": policy}, cachePolicy="reloadIgnoringLocalCacheData")

    def is_upgraded(host):
        return app.session.data(url=f"http://{host}:{server.port}/")["url"] == server.url(host=host)

    origin.round_trip(app.session, response_headers=[("strict-transport-security", "max-age=600")])
    announce("max-age=600; max-age=600")
    assert not is_upgraded(NAME)
    announce("max-age=600")
    assert (is_upgraded(NAME), is_upgraded(SUBDOMAIN)) == (True, False)
    announce('Max-Age="600"; includeSubDomains')
    app.restart()
    assert is_upgraded(SUBDOMAIN)
    assert app.new_session(plainHTTPHosts=[]).data(url=f"http://{server.authority}/")["body"] == GREETING
    announce("max-age=0")
    assert not is_upgraded(NAME)


def test_each_kind_of_redirect_keeps_or_drops_the_method_and_body(lab, origin):
    session = App(lab, origin).session

    for status, method, is_kept in (
        (301, "POST", False),
        (302, "POST", False),
        (302, "PUT", True),
        (303, "PUT", False),
        (307, "POST", True),
        (308, "POST", True),
    ):
        call = session.start("data", url=origin.url("/a/b"), method=method, body=b"form", headers={"Content-Type": "t"})
        origin.answer(status, [("location", "../next?x=1")])
        request = origin.answer()
        expected = (method, b"form", True) if is_kept else ("GET", b"", False)
        assert (request.method, request.body, "content-type" in request.headers) == expected
        assert (request.target, call.result()["url"]) == ("/next?x=1", origin.url("/next?x=1"))


@pytest.mark.parametrize("where", ["headers", "additionalHeaders"])
def test_credentials_do_not_follow_to_another_origin_nor_back(lab, origin, where):
    other = ClosingOrigin(lab)
    session = App(lab, origin, other, additionalHeaders=SECRETS if where == "additionalHeaders" else {}).session

    for server, host in (other, NAME), (origin, SUBDOMAIN):
        call = session.start("data", url=origin.url(), headers=SECRETS if where == "headers" else {})
        origin.answer(302, [("location", "/same")])
        same = origin.answer(302, [("location", server.url(host=host))])
        away = server.answer(302, [("location", origin.url("/back"))])
        back = origin.answer()
        call.result()
        assert [repr(request.headers).count("secret") for request in (same, away, back)] == [2, 0, 0]


def test_redirects_end(lab, origin):
    server = Nginx(lab, extra="location /loop { absolute_redirect off; return 302 /loop; }")
    app = App(lab, origin, server, metricsHandler=True)

    with raises_client_error("too_many_redirects"):
        app.session.data(url=server.url("/loop"))
    record = app.driver.event("metrics")
    assert (record["redirectCount"], len(record["transactionMetrics"])) == (20, 21)
    with raises_client_error("http_protocol_error", "redirects"):
        origin.round_trip(app.session, "/", 302, [("location", "file:///nothing")])
    assert origin.round_trip(app.session, "/", 302)[1]["status"] == 302


def test_the_app_can_change_or_stop_a_redirect(lab, origin):
    app = App(lab, origin, redirectHandler=True)
    call = app.session.start("data", url=origin.url())

    origin.answer(302, [("location", "/proposed")])
    proposal, reply = app.driver.question("redirect")
    assert proposal["request"]["url"] == origin.url("/proposed")
    reply({"url": origin.url("/chosen")})
    assert origin.answer(301, [("location", "/further")], b"moved").target == "/chosen"
    app.driver.question("redirect")[1](None)

    assert (call.result()["body"], entries(call.result())) == (b"moved", [(302,), (301,)])
