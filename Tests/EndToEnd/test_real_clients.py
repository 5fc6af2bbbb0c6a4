"""curl, nghttp and openssl as a user would run them."""

import pytest

from harness.assertions import last_attempt
from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import ANY_CIPHER, GREETING, Nghttpd, Nginx, OpenSSLServer
from harness.streams import MiB
from harness.tools import curl, nghttp, s_client
from harness.traffic import random_bytes


@pytest.mark.parametrize("kind", [Nginx, Nghttpd])
def test_curl_reaches_an_https_server_with_a_client_certificate(lab, kind):
    origin = kind(lab, "https")
    gateway = Gateway(lab, servers=[rule(origin)], workers="auto")

    result = curl(gateway, origin.url())

    assert (result.returncode, result.stdout) == (0, GREETING.decode())
    record = gateway.record()
    assert (record["kind"], record["outcome"], record["user"]) == ("tunnel", "ok", "alice@corp.example")
    assert last_attempt(record)["negotiatedTLSProtocolVersion"] == "TLSv1.3"
    gateway.admin.expect_metric("sallyport_transactions_total", 1, kind="tunnel", rule="app.test", outcome="ok")


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("method", ["--proxy-basic", "--proxy-anyauth"])
def test_curl_authenticates_with_a_token(lab, scheme, method):
    origin = Nginx(lab, scheme)
    gateway = Gateway(lab, servers=[rule(origin)])

    result = curl(gateway, method, "--proxy-user", f"tina:{STAFF_TOKEN}", origin.url(), certificate=None)

    assert (result.returncode, result.stdout) == (0, GREETING.decode())


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_curl_uploads_and_downloads_a_large_file(lab, scheme):
    origin = Nginx(lab, scheme)
    gateway = Gateway(lab, servers=[rule(origin)])
    original = lab.folder / "original"
    copy = lab.folder / "copy"
    original.write_bytes(random_bytes(20 * MiB))

    assert curl(gateway, "--fail", "--upload-file", original, origin.url("/file")).returncode == 0
    assert curl(gateway, "--fail", "--output", copy, origin.url("/file")).returncode == 0

    assert copy.read_bytes() == original.read_bytes()


@pytest.mark.parametrize(("option", "version"), [("-tls1", "TLSv1.0"), ("-tls1_1", "TLSv1.1")])
def test_curl_reaches_an_old_server_only_where_its_version_is_unblocked(lab, option, version):
    origin = OpenSSLServer(lab, option)
    strict = Gateway(lab, servers=[rule(origin)])
    lenient = Gateway(lab, servers=[rule(origin)], upstream={"blocked_protocols": "SSLv3"})
    willing = ["--tlsv1.0", "--ciphers", ANY_CIPHER, origin.url()]

    assert "alert protocol version" in curl(strict, *willing).stderr
    assert strict.record()["outcome"] == "tls_protocol_blocked"
    assert "s_server" in curl(lenient, *willing).stdout
    assert last_attempt(lenient.record())["negotiatedTLSProtocolVersion"] == version


@pytest.mark.parametrize(("scheme", "spoken"), [("https", "h2"), ("http", "h2c")])
def test_nghttp_reaches_an_http2_server(lab, scheme, spoken):
    origin = Nghttpd(lab, scheme)
    gateway = Gateway(lab, servers=[rule(origin, protocol=spoken)])

    result = nghttp(gateway, origin, "/index.html", "--multiply=50")

    assert result.stdout == GREETING.decode() * 50
    protocols = {(each["clientProtocol"], last_attempt(each)["networkProtocolName"]) for each in gateway.records(50)}
    assert protocols == {("h2", spoken)}
    gateway.admin.expect_metric("sallyport_transactions_total", 50, kind="request", rule="app.test", outcome="ok")


def test_nghttp_gets_its_upload_echoed_through_small_windows(lab):
    origin = Nghttpd(lab, options=["--echo-upload", "--window-bits=12"])
    gateway = Gateway(lab, servers=[rule(origin)])
    upload = lab.folder / "upload"
    upload.write_text(random_bytes(MiB).hex())

    result = nghttp(gateway, origin, "/echo", "--data", upload, "--window-bits=12")

    assert result.stdout.encode() == upload.read_bytes()


@pytest.mark.parametrize(("offered", "chosen"), [("h2,http/1.1", "h2"), ("spdy/3,http/1.1", "http/1.1")])
def test_openssl_negotiates_the_protocol(lab, offered, chosen):
    result = s_client(Gateway(lab), "-alpn", offered)

    assert f"ALPN protocol: {chosen}\n" in result.stdout
