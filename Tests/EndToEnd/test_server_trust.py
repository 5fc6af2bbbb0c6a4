"""What a rule demands of TLS with its server: that it is used, a pinned key, and the gateway's own certificate."""

import pytest

from harness import hellos
from harness.assertions import assert_refused, last_attempt
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import GREETING, NAME, Nginx
from harness.processes import run
from harness.scripted import Listener
from harness.tools import curl


def pin_of(lab, name):
    steps = 'openssl x509 -in "$0" -pubkey -noout | openssl pkey -pubin -outform der | openssl sha256 -binary | base64'
    return "sha256//" + run("sh", "-c", steps, lab.pki.certificate(name)).stdout.strip()


def nginx_that_wants_a_certificate(lab):
    demand = f"ssl_client_certificate {lab.pki.certificate('clients-ca')}; ssl_verify_client on;"
    return Nginx(lab, "https", extra=f"{demand} add_header x-client $ssl_client_s_dn;")


def test_required_refuses_a_plain_request_without_dialling(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, tls="required")])

    assert_refused(gateway, gateway.client(protocol).get(origin.url()), "plaintext_refused")
    assert not origin.has_pending_connection


@pytest.mark.parametrize("mode", ["required", "upgrade"])
def test_tls_passes_forwarded_and_in_a_tunnel(lab, mode):
    origin = Nginx(lab, "https")
    gateway = Gateway(lab, servers=[rule(origin, tls=mode)])

    assert gateway.client("h2").get(origin.url()).body == GREETING
    assert curl(gateway, origin.url()).stdout == GREETING.decode()


@pytest.mark.parametrize("mode", ["required", "upgrade"])
@pytest.mark.parametrize("opening", [b"", hellos.ALERT + hellos.TLS12 + b"\x00\x40"], ids=["bare", "in a record"])
@pytest.mark.parametrize("speaker", ["client", "server"])
def test_no_plaintext_crosses_a_tunnel(lab, protocol, mode, speaker, opening):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, tls=mode)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()
    sender, receiver = (tunnel, peer) if speaker == "client" else (peer, tunnel)

    sender.send(opening + b"GET /secret HTTP/1.1\r\n\r\n" * 4)

    assert receiver.read_until_closed() == b""
    assert gateway.record()["outcome"] == "plaintext_refused"


def test_upgrade_sends_a_plain_request_over_tls(lab, protocol):
    origin = Nginx(lab, "https")
    gateway = Gateway(lab, servers=[rule(origin, tls="upgrade")])

    assert gateway.client(protocol).get(f"http://{origin.authority}/").headers["x-tls-version"] == "TLSv1.3"
    assert last_attempt(gateway.record())["request"]["url"] == f"http://{origin.authority}/"


@pytest.mark.parametrize("authority", [NAME, f"{NAME}:80"])
def test_upgrade_moves_port_80_to_443(lab, authority):
    parent = Listener(lab)
    via = f"http://127.0.0.1:{parent.port}"
    gateway = Gateway(lab, servers=[{"host": NAME, "allow": "group:staff", "tls": "upgrade", "via": via}])

    gateway.client("h2").send("GET", f"http://{authority}/")

    assert parent.accept().read_through(b"\r\n") == b"CONNECT app.test:443 HTTP/1.1\r\n"


@pytest.mark.parametrize("form", ["pem", "pkcs12"])
def test_the_gateway_shows_a_certificate_to_that_server_alone(lab, form):
    files = {"certificate": lab.pki.certificate("bob"), "key": lab.pki.key("bob")}
    if form == "pkcs12":
        archive = lab.folder / "bob.p12"
        password = lab.folder / "password"
        password.write_text("sesame\n")
        pair = ["-in", files["certificate"], "-inkey", files["key"]]
        run("openssl", "pkcs12", "-export", *pair, "-passout", "pass:sesame", "-out", archive).check_returncode()
        files = {"pkcs12": str(archive), "password_file": str(password)}
    origin = nginx_that_wants_a_certificate(lab)
    servers = [rule(origin, client_certificate=files), rule(origin, host="127.0.0.1")]
    client = Gateway(lab, servers=servers).client("h2")

    assert client.get(origin.url()).headers["x-client"] == "CN=bob,OU=ops,OU=contractors"
    assert client.get(origin.url(host="127.0.0.1")).status == 400


@pytest.mark.parametrize("pinned", ["server", "intranet-ca"])
def test_a_pin_may_name_any_key_in_the_chain(lab, pinned):
    origin = Nginx(lab, "https")
    gateway = Gateway(lab, servers=[rule(origin, pins=[pin_of(lab, "bob"), pin_of(lab, pinned)])])

    assert gateway.client("h2").get(origin.url()).body == GREETING


@pytest.mark.parametrize("version", ["TLSv1", "TLSv1.3"])
@pytest.mark.parametrize(("certificate", "pinned"), [("server", "bob"), ("expired-server", "expired-server")])
def test_a_server_needs_both_a_pinned_key_and_a_good_certificate(lab, certificate, pinned, version):
    origin = Nginx(lab, "https", versions=version, certificate=certificate)
    gateway = Gateway(lab, servers=[rule(origin, pins=pin_of(lab, pinned))], upstream={"blocked_protocols": "SSLv3"})

    assert_refused(gateway, gateway.client("h2").get(origin.url()), "tls_certificate_error")


def test_an_upgraded_request_connects_as_the_entry_for_443_says(lab):
    entry = {"host": NAME, "allow": "group:staff", "cluster": f"127.0.0.1:{Nginx(lab, 'https').port}"}
    servers = [entry | {"ports": 80, "tls": "upgrade"}, entry | {"ports": 443, "pins": pin_of(lab, "bob")}]
    gateway = Gateway(lab, servers=servers)

    assert_refused(gateway, gateway.client("h2").get(f"http://{NAME}/"), "tls_certificate_error")
    assert "list both ports in one entry" in gateway.process.output
