"""The life of a terminated tunnel: its certificate, what it refuses to carry, and how it ends."""

import json
import shutil
import ssl
import stat
from pathlib import Path

import pytest
from cryptography import x509

from harness.assertions import assert_carries_both_ways, assert_refused, assert_stopped_by_alert
from harness.browser_app import WebApp
from harness.commands import command
from harness.configuration import on_loopback, rule, write_configuration
from harness.devices import Device, registry_gateway
from harness.gateway import Gateway
from harness.hellos import client_hello, records
from harness.origins import GREETING, NAME, ClosedPort, Nginx
from harness.processes import SALLYPORT, run
from harness.provider import PROVIDER_NAME, Provider, sign_in_gateway
from harness.scripted import Http1Origin, Listener, open_tunnel
from harness.scripted_steps import assert_answered, next_request
from harness.streams import TLSStream
from harness.termination import (
    assert_echoes,
    client_inside,
    device_context,
    open_websocket,
    terminating_gateway,
    termination_section,
)
from harness.users import user_command
from harness.waiting import wait_until


def shown_certificate(gateway, origin, host=NAME):
    stream = client_inside(gateway.client("h2"), origin, "http/1.1", host).stream
    return x509.load_der_x509_certificate(stream.tls.getpeercert(binary_form=True))


def read_certificate(path):
    return x509.load_pem_x509_certificate(Path(path).read_bytes())


def test_the_command_makes_a_ca_for_the_listed_hosts_with_which_curl_works(lab):
    origin = Nginx(lab, "https")
    terminated = [rule(origin, host=host, terminate=True) for host in (NAME, "*.app.test", "wiki.test", "10.1.0.0/16")]
    file = write_configuration(lab, servers=[*terminated, rule(origin, host="sealed.test")])
    assert "sallyport termination-ca" in command(file, "check").stderr

    made = json.loads(command(file, "termination-ca", "--json").stdout)

    certificate, key = made["files"]
    assert made["permitted"] == ["10.1.0.0/16", "app.test", "wiki.test"]
    assert read_certificate(certificate).extensions.get_extension_for_class(x509.NameConstraints).critical
    assert stat.S_IMODE(Path(key).stat().st_mode) == 0o600
    assert "already exists" in command(file, "termination-ca").stderr
    gateway = Gateway(lab, servers=terminated, termination={"ca": {"certificate": certificate, "key": key}})
    proxy = ["--proxy", f"https://localhost:{gateway.port}", "--proxy-cacert", lab.pki.certificate("gateway-ca")]
    login = ["--proxy-cert", lab.pki.certificate("alice"), "--proxy-key", lab.pki.key("alice")]
    assert run("curl", "-sS", *proxy, *login, "--cacert", certificate, origin.url()).stdout == GREETING.decode()


@pytest.mark.parametrize(
    ("permitted", "inside", "outside"),
    [(NAME, "a.b.app.test", ["notapp.test", "127.0.0.1"]), ("10.1.0.0/16", "10.1.2.3", ["10.2.0.1", NAME])],
)
def test_the_ca_cannot_vouch_for_other_hosts(lab, permitted, inside, outside):
    origin = ClosedPort(lab)
    servers = [rule(origin, host=host, terminate=True) for host in (inside, *outside)]
    gateway = Gateway(lab, servers=servers, termination=termination_section(lab, permitted))

    shown_certificate(gateway, origin, inside)

    warnings = command(gateway.file, "check").stderr
    assert f" {inside} is outside" not in warnings
    for host in outside:
        assert f" {host} is outside the name constraints" in warnings
        with pytest.raises(ssl.SSLCertVerificationError, match="subtree violation"):
            shown_certificate(gateway, origin, host)


def test_a_certificate_is_short_lived_and_signed_once_for_all_workers(lab):
    origin = ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin, host="*.app.test"))
    long_name = f"{'a' * 63}.{'b' * 63}.app.test"

    (certificate,) = {shown_certificate(gateway, origin, "a.app.test") for _ in range(8)}
    other = shown_certificate(gateway, origin, long_name)

    assert (certificate.not_valid_after_utc - certificate.not_valid_before_utc).days <= 3
    assert other != certificate
    assert other.public_key() == certificate.public_key()


def test_only_the_certificates_that_were_used_last_are_kept(lab):
    origin = ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin, host="*.app.test"))
    client = gateway.client("h2")
    idle, busy = (shown_certificate(gateway, origin, f"{name}.app.test") for name in ("idle", "busy"))

    for number in range(1024):
        host = f"host-{number}.app.test"
        tunnel = client.tunnel(f"{host}:{origin.port}", payload=records(client_hello(host)))
        # The gateway refuses this hello, which has no key share, but only once it has the certificate.
        tunnel.read_until_closed()
        if number == 512:
            shown_certificate(gateway, origin, "busy.app.test")

    assert shown_certificate(gateway, origin, "busy.app.test") == busy
    assert shown_certificate(gateway, origin, "idle.app.test") != idle


def test_the_operators_certificate_is_shown_and_read_again_when_it_is_renewed(lab, own_pki):
    origin = ClosedPort(lab)
    files = {"certificate": own_pki.certificate("server"), "key": own_pki.key("server")}
    gateway = terminating_gateway(lab, rule(origin, terminate=files))
    assert shown_certificate(gateway, origin) == read_certificate(files["certificate"])

    own_pki.call("issue", "intranet-ca", "renewed", "/CN=app.test", "serverAuth", "DNS:app.test")
    shutil.copy(own_pki.key("renewed"), files["key"])
    shutil.copy(own_pki.certificate("renewed"), files["certificate"])

    renewed = read_certificate(files["certificate"])
    wait_until(lambda: shown_certificate(gateway, origin) == renewed, "the renewed certificate", interval=0.2)
    for setting, certificate in (
        ("servers.terminate", renewed),
        ("termination.ca", read_certificate(lab.termination_ca)),
    ):
        expiry = certificate.not_valid_after_utc.timestamp()
        gateway.admin.expect_metric("sallyport_certificate_expiry_timestamp_seconds", expiry, setting=setting)


@pytest.mark.parametrize("payload", [b"SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n", b"\x00\x00\x00\x08", b"\x16\x03\x01\0\1\7"])
def test_bytes_that_are_neither_tls_nor_http_close_the_tunnel(lab, protocol, payload):
    origin = Listener(lab)
    gateway = terminating_gateway(lab, rule(origin))

    assert gateway.client(protocol).tunnel(origin.authority, payload=payload).read_until_closed() == b""

    assert (gateway.record()["outcome"], origin.has_pending_connection) == ("bad_request", False)


@pytest.mark.parametrize("inner", ["http/1.1", "h2"])
def test_a_connect_inside_closes_the_tunnel(lab, protocol, inner):
    origin = Listener(lab)
    gateway = terminating_gateway(lab, rule(origin))

    with pytest.raises(ConnectionError):
        client_inside(gateway.client(protocol), origin, inner).try_tunnel(origin.authority)

    assert (gateway.record()["outcome"], origin.has_pending_connection) == ("bad_request", False)


def test_a_silent_client_and_half_a_hello_run_out_of_time(lab):
    origin = ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin))
    client = gateway.client("h2")
    gateway.reload(timeouts={"handshake": "100ms"})

    for payload in b"", records(client_hello(NAME))[:20]:
        assert client.tunnel(origin.authority, payload=payload).read_until_closed() == b""

    assert [each["outcome"] for each in gateway.records(2)] == ["request_timeout"] * 2


@pytest.mark.parametrize("is_terminated", [True, False])
def test_a_hello_for_a_terminated_host_passes_only_in_that_hosts_tunnel(lab, is_terminated):
    origin = Listener(lab)
    gateway = terminating_gateway(lab, rule(origin, terminate=is_terminated), rule(origin, host="read.app.test"))

    tunnel = gateway.client("h2").tunnel(origin.authority, payload=records(client_hello("read.app.test")))

    assert_stopped_by_alert(gateway, tunnel, "sni_mismatch")


def test_a_blocked_version_is_refused_and_ends_the_tunnels_that_use_it(lab):
    origin = ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin))
    context = device_context(lab)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    old = TLSStream(gateway.client("h2").tunnel(origin.authority), context, NAME)

    gateway.reload(upstream={"blocked_protocols": ["SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2"]})

    assert old.read_until_closed() == b""
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        TLSStream(gateway.client("h2").tunnel(origin.authority), context, NAME)
    assert [each["outcome"] for each in gateway.records(2)] == ["revoked", "tls_protocol_blocked"]


def test_the_gateways_and_the_providers_names_stay_sealed_under_a_wildcard(lab):
    origin = Listener(lab)
    hosts = [PROVIDER_NAME, "gateway.app.test"]
    gateway = sign_in_gateway(
        lab,
        Provider(lab),
        public_url="https://gateway.app.test",
        servers=[rule(origin, host="*.app.test", terminate=True)],
        termination=termination_section(lab),
        dns=on_loopback(*hosts),
    )

    for host in hosts:
        assert_carries_both_ways(gateway.client("h2").tunnel(f"{host}:{origin.port}"), origin.accept())
    assert shown_certificate(gateway, origin, "other.app.test").issuer == read_certificate(lab.termination_ca).subject


def test_the_providers_sign_in_page_stays_sealed_on_another_host(lab):
    origin, provider = Listener(lab), Provider(lab)
    provider.metadata = {"authorization_endpoint": "https://login.app.test/authorize"}
    gateway = sign_in_gateway(
        lab,
        provider,
        servers=[rule(origin, host="*.app.test", terminate=True)],
        termination=termination_section(lab),
        dns=on_loopback(PROVIDER_NAME, "login.app.test"),
    )
    client = gateway.client("h2")

    def is_sealed(host):
        return "sallyport-terminated" not in client.try_tunnel(f"{host}:{origin.port}").headers

    wait_until(lambda: is_sealed("login.app.test"), "the discovery document to be read", interval=0.05)
    assert not is_sealed("other.app.test")


def test_the_tunnel_of_a_refused_user_is_not_recorded_as_a_success(lab):
    origin = ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin))

    gateway.client("h2", certificate="bob").tunnel(origin.authority).finish()

    assert gateway.record()["outcome"] == "not_allowed"


def test_a_blocked_device_and_a_disabled_user_lose_their_tunnels_and_are_refused_at_the_connect(lab):
    app = WebApp(lab, NAME)
    gateway = registry_gateway(lab, servers=[rule(app, terminate=True)], termination=termination_section(lab))
    blocked, disabled = Device(gateway), Device(gateway, "frank")
    websockets = [
        open_websocket(client_inside(each.client(), app, "h2"), app.url("/echo")) for each in (blocked, disabled)
    ]

    blocked.apply_action("block")
    user_command(gateway, "disable", "frank")

    assert [each.read_until_closed() for each in websockets] == [b"", b""]
    assert [each["outcome"] for each in gateway.records(4)] == ["revoked"] * 4
    assert_refused(gateway, blocked.client().try_tunnel(app.authority), "device_blocked")
    assert_refused(gateway, disabled.client().try_tunnel(app.authority), "user_disabled")
    assert_refused(gateway, gateway.client("h2", certificate=None).try_tunnel(app.authority), "unauthenticated")
    assert_refused(gateway, gateway.client("h2").try_tunnel(f"{NAME}:1"), "not_allowed")


def test_a_reload_decides_each_request_again_and_closes_the_tunnel_with_its_server(lab):
    app = WebApp(lab, NAME)
    gateway = terminating_gateway(lab, rule(app))
    client = client_inside(gateway.client("h2"), app, "h2")
    websocket = open_websocket(client, app.url("/echo"))

    gateway.reload(servers=[rule(app, terminate=True, paths=[{"prefix": "/admin", "allow": []}])])
    assert_echoes(websocket)
    gateway.reload(servers=[rule(app, terminate=True, paths=[{"prefix": "/echo", "allow": []}])])
    assert websocket.read_until_closed() == b""
    assert client.get(app.url()).status == 200
    gateway.reload(servers=[])

    assert [(each["kind"], each["outcome"]) for each in gateway.records(3)] == [
        ("tunnel", "revoked"),
        ("request", "revoked"),
        ("request", "ok"),
    ]


def test_a_sealed_tunnel_ends_when_its_server_gets_paths_that_it_could_not_be_held_to(lab):
    origin = Listener(lab)
    gateway = terminating_gateway(lab, rule(origin, terminate=False))
    tunnel, peer = open_tunnel(gateway, origin)

    gateway.reload(servers=[rule(origin, terminate=True, paths=[{"prefix": "/admin", "allow": "user:bob"}])])

    assert tunnel.read_until_closed() == peer.read_until_closed() == b""
    assert gateway.record()["outcome"] == "revoked"


def test_an_administrator_closes_a_tunnel_with_all_that_is_in_it(lab):
    app = WebApp(lab, NAME)
    gateway = terminating_gateway(lab, rule(app))
    client = client_inside(gateway.client("h2"), app, "h2")
    websocket = open_websocket(client, app.url("/echo"))

    assert gateway.admin.request("DELETE", f"/api/v1/tunnels/{client.tunnel_id}").status == 200

    assert websocket.read_until_closed() == b""
    assert [each["outcome"] for each in gateway.records(2)] == ["revoked", "revoked"]
    assert gateway.admin.api("GET", "tunnels")["total"] == 0


def test_tunnels_count_against_their_users_limit(lab):
    origin = ClosedPort(lab)
    client = (gateway := terminating_gateway(lab, rule(origin), limits={"tunnels_per_identity": 1})).client("h2")
    tunnel = client.tunnel(origin.authority)

    assert_refused(gateway, client.try_tunnel(origin.authority), "rate_limited")
    tunnel.finish()
    assert tunnel.read_to_end() == b""
    assert client.try_tunnel(origin.authority).status == 200


def test_a_drain_lets_requests_finish_and_does_not_wait_for_idle_tunnels(lab, protocol):
    origin = Http1Origin(lab)
    gateway = terminating_gateway(lab, rule(origin), timeouts={"drain": "10m"})
    idle = client_inside(gateway.client(protocol), origin, "h2")
    exchange = client_inside(gateway.client(protocol), origin, "http/1.1", has_tls=False).send("GET", origin.url())
    served = next_request(origin)

    gateway.terminate()
    idle.connection.wait_for(lambda: idle.connection.goaway, "a GOAWAY")
    assert_answered(exchange, served)

    assert gateway.process.wait_for_exit() == 0
    assert [each["outcome"] for each in gateway.records(3)] == ["ok"] * 3


def test_the_own_client_needs_no_termination_ca_and_diagnose_asks_the_server(lab):
    origin, down = Nginx(lab, "https"), ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin, down))

    def as_user(name, *arguments):
        proxy = ["--proxy", f"https://localhost:{gateway.port}", "--proxy-cacert", lab.pki.certificate("gateway-ca")]
        login = ["--proxy-cert", lab.pki.certificate(name), "--proxy-key", lab.pki.key(name)]
        return run(SALLYPORT, *arguments, *proxy, *login)

    assert as_user("alice", "fetch", origin.url()).stdout == GREETING.decode()
    for name, url, reason in (
        ("bob", origin.url(), "not allowed to reach"),
        ("alice", down.url(), "refused the connection"),
    ):
        assert reason in as_user(name, "fetch", "--header", "Accept: text/html", url).stderr
    assert "can be reached" in as_user("alice", "diagnose", origin.authority).stdout
    assert "connection_refused" in as_user("alice", "diagnose", down.authority).stdout
    assert "not_allowed" in as_user("bob", "diagnose", origin.authority).stdout
