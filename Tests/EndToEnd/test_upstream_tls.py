"""TLS on the connections that the gateway makes itself."""

import ssl

import pytest

from harness import hellos
from harness.assertions import assert_refused, last_attempt
from harness.configuration import on_loopback, rule
from harness.gateway import Gateway
from harness.origins import GREETING, Nginx
from harness.scripted import Listener
from harness.streams import TLSStream

OLD_VERSIONS_OPEN = {"blocked_protocols": ["SSLv3"]}
NGINX_NAMES = {"TLSv1.0": "TLSv1", "TLSv1.1": "TLSv1.1", "TLSv1.2": "TLSv1.2", "TLSv1.3": "TLSv1.3"}


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_current_versions_work(lab, protocol, version):
    origin = Nginx(lab, "https", versions=version)
    gateway = Gateway(lab, servers=[rule(origin)])

    response = gateway.client(protocol).get(origin.url())

    assert (response.body, response.headers["x-server-name"]) == (GREETING, "app.test")
    assert last_attempt(gateway.record())["negotiatedTLSProtocolVersion"] == version


@pytest.mark.parametrize("version", ["TLSv1.0", "TLSv1.1"])
def test_old_versions_are_blocked_by_default(lab, protocol, version):
    origin = Nginx(lab, "https", versions=NGINX_NAMES[version])
    gateway = Gateway(lab, servers=[rule(origin)])

    assert_refused(gateway, gateway.client(protocol).get(origin.url()), "tls_protocol_blocked")


@pytest.mark.parametrize("version", ["TLSv1.0", "TLSv1.1"])
def test_an_unblocked_old_version_works_on_a_second_attempt(lab, protocol, version):
    origin = Nginx(lab, "https", versions=NGINX_NAMES[version])
    gateway = Gateway(lab, servers=[rule(origin)], upstream=OLD_VERSIONS_OPEN)

    response = gateway.client(protocol).request("PUT", origin.url("/note"), body=b"sent once")

    assert (response.status, response.headers["x-tls-version"]) == (201, NGINX_NAMES[version])
    assert (origin.files / "note").read_bytes() == b"sent once"
    first, second = gateway.record()["transactionMetrics"]
    assert first["secureConnectionEndDate"] is None
    assert second["negotiatedTLSProtocolVersion"] == version


def test_unblocking_old_versions_weakens_no_other_connection(lab):
    old = Nginx(lab, "https", versions="TLSv1")
    current = Nginx(lab, "https", versions=" ".join(NGINX_NAMES.values()))
    client = Gateway(lab, servers=[rule(old, current)], upstream=OLD_VERSIONS_OPEN).client("h2")

    assert [client.get(origin.url()).headers["x-tls-version"] for origin in (old, current)] == ["TLSv1", "TLSv1.3"]


@pytest.mark.parametrize(
    ("blocked", "spoken"),
    [(["SSLv3", "TLSv1.0"], "TLSv1.0"), (["SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2"], "TLSv1.2")],
    ids=["1.0 with 1.1 open", "1.2"],
)
def test_a_list_blocks_exactly_its_versions(lab, blocked, spoken):
    versions = list(NGINX_NAMES)
    refused = Nginx(lab, "https", versions=NGINX_NAMES[spoken])
    one_newer = Nginx(lab, "https", versions=versions[versions.index(spoken) + 1])
    gateway = Gateway(lab, servers=[rule(refused, one_newer)], upstream={"blocked_protocols": blocked})
    client = gateway.client("h2")

    assert_refused(gateway, client.get(refused.url()), "tls_protocol_blocked")
    assert client.get(one_newer.url()).status == 200


@pytest.mark.parametrize("version", ["TLSv1", "TLSv1.3"])
@pytest.mark.parametrize("fault", ["unknown", "expired", "misnamed", "short-key", "sha1"])
def test_a_bad_certificate_is_refused_even_with_old_versions_open(lab, fault, version):
    origin = Nginx(lab, "https", versions=version, certificate=f"{fault}-server")
    gateway = Gateway(lab, servers=[rule(origin)], upstream=OLD_VERSIONS_OPEN)

    record = assert_refused(gateway, gateway.client("h2").get(origin.url()), "tls_certificate_error")

    assert len(record["transactionMetrics"]) == (2 if version == "TLSv1" else 1)


def test_an_address_is_verified_against_the_certificate_and_not_sent_as_a_name(lab):
    right = Nginx(lab, "https")
    wrong = Nginx(lab, "https", certificate="misnamed-server")
    gateway = Gateway(lab, servers=[rule(right, wrong, host="127.0.0.1")])
    client = gateway.client("h2")

    response = client.get(right.url(host="127.0.0.1"))

    assert response.status == 200
    assert "x-server-name" not in response.headers
    assert_refused(gateway, client.get(wrong.url(host="127.0.0.1")), "tls_certificate_error")


def test_the_default_trust_is_the_systems_alone(lab):
    origin = Nginx(lab, "https")
    by_default = Gateway(lab, servers=[rule(origin)], upstream=None)
    with_both = Gateway(lab, servers=[rule(origin)], upstream={"ca": ["system", lab.pki.certificate("intranet-ca")]})

    assert_refused(by_default, by_default.client("h2").get(origin.url()), "tls_certificate_error")
    assert with_both.client("h2").get(origin.url()).status == 200


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "tls_protocol_error"),
        (hellos.records(hellos.server_hello(hellos.SSL3), version=hellos.SSL3), "tls_protocol_blocked"),
    ],
    ids=["plaintext", "SSLv3"],
)
def test_a_server_without_usable_tls_is_refused(lab, protocol, answer, outcome):
    origin = Listener(lab, scheme="https")
    gateway = Gateway(lab, servers=[rule(origin)])

    exchange = gateway.client(protocol).send("GET", origin.url())
    peer = origin.accept()
    assert peer.read(1) == hellos.HANDSHAKE
    peer.send(answer)

    assert_refused(gateway, exchange.whole_response(), outcome)


@pytest.mark.parametrize(
    ("names", "host", "status"),
    [
        ("*.corp.test", "my_app.corp.test", 200),
        ("*.my_team.corp.test", "app.my_team.corp.test", 200),
        ("*.corp.test", "a.my_app.corp.test", 502),
        ("my-app.corp.test", "my_app.corp.test", 502),
        ("*.test", "my_app.test", 502),
    ],
)
def test_a_wildcard_covers_one_label_with_or_without_underscores(lab, own_pki, names, host, status):
    own_pki.call("issue", "intranet-ca", "wildcard", "/CN=wildcard", "serverAuth", f"DNS:{names}")
    origin = Nginx(lab, "https", certificate="wildcard")
    gateway = Gateway(lab, servers=[rule(origin, host=host)], dns=on_loopback(host))

    assert gateway.client("h2").get(origin.url(host=host)).status == status


@pytest.mark.parametrize(
    ("length", "says_goodbye", "is_doubtful"), [(False, False, True), (False, True, False), (True, False, False)]
)
def test_the_record_says_when_only_a_bare_close_ended_the_response(lab, length, says_goodbye, is_doubtful):
    origin = Listener(lab, scheme="https")
    gateway = Gateway(lab, servers=[rule(origin)])
    exchange = gateway.client("h2").send("GET", origin.url())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.pki.certificate("server"), lab.pki.key("server"))
    served = TLSStream(origin.accept(), context, None)
    served.read_through(b"\r\n\r\n")

    served.send(b"HTTP/1.1 200 OK\r\n" + (b"Content-Length: 4\r\n" if length else b"") + b"\r\npage")
    (served if says_goodbye else served.transport).finish()

    assert exchange.whole_response().body == b"page"
    record = gateway.record()
    assert (record["outcome"], "may be cut short" in (record["cause"] or "")) == ("ok", is_doubtful)
