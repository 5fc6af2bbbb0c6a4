"""`sallyport diagnose`, with a real failure for each verdict."""

import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import hellos, manual
from harness.activated_device import ActivatedDevice
from harness.agent import CommandCredentials, with_certificate, with_token
from harness.authorities import Authority
from harness.commands import json_output
from harness.configuration import rule
from harness.devices import registry_gateway
from harness.gateway import Gateway
from harness.origins import ClosedPort, Nginx, OpenSSLServer
from harness.processes import run
from harness.scripted import BlackHole, Listener
from harness.stores import PASSWORD, Store
from harness.waiting import wait_until

HOPS = manual.terms("troubleshooting.md", "From the device")
VERDICTS = manual.terms("troubleshooting.md", "Verdicts") + manual.terms("troubleshooting.md", "Outcomes")


def diagnose(login, target, authority="intranet-ca", launcher=()):
    trust = ["--cacert", login.lab.pki.certificate(authority)]
    result = run(*login.command_line("diagnose", target, "--json", *trust, launcher=launcher))
    report = json.loads(result.stdout)
    assert result.returncode == (report["verdict"] != "ok")
    assert report["verdict"] in VERDICTS
    return report


def assert_fails(report, hop, verdict, remedy):
    *passed, last = report["steps"]
    assert (last["hop"], last["result"], report["verdict"]) == (hop, "failed", verdict), report
    assert [(step["hop"], step["result"]) for step in passed] == [(each, "ok") for each in HOPS[: len(passed)]]
    assert remedy in report["remedy"]


def before(lab, *origins, **overrides):
    return with_token(Gateway(lab, servers=[rule(*origins)], **overrides))


def versions(report):
    return {each["version"]: each.get("blockedAs") for each in report["tlsVersions"] if each["isSpoken"]}


class CannedReplyServer(Listener):
    """Answers the first bytes of each connection with what `reply` makes of them, and closes."""

    def __init__(self, lab, reply):
        super().__init__(lab)
        # Its turn may come late in a scenario.
        self._socket.settimeout(None)
        lab.callback(self._socket.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._serve, args=[reply], daemon=True).start()

    def _serve(self, reply):
        with contextlib.suppress(OSError):
            while True:
                # A caller that has left must not cost the later ones their answers.
                with contextlib.closing(self.accept()) as peer, contextlib.suppress(ConnectionError):
                    peer.send(reply(peer.receive()))


def test_a_good_way_passes_every_hop(lab):
    origin = Nginx(lab, "https")
    device = ActivatedDevice(registry_gateway(lab, servers=[rule(origin)]))

    result = run(*device.command_line("diagnose", origin.url("/page"), "--cacert", lab.pki.certificate("intranet-ca")))

    *steps, _, verdict = result.stdout.splitlines()
    assert (result.returncode, result.stderr) == (0, "")
    assert [step[:28].split(None, 1) for step in steps] == [["ok", hop.ljust(19)] for hop in HOPS]
    assert "of erin is authorised" in steps[3]
    assert steps[7].endswith("it speaks TLSv1.2, TLSv1.3")
    assert "over TLSv1.3 with TLS_" in steps[8]
    assert verdict.startswith("Verdict (ok): ")


def test_a_refusal_ends_in_a_verdict_with_the_gateways_id_and_a_remedy(lab):
    gateway = Gateway(lab)

    result = run(*with_token(gateway).command_line("diagnose", "app.test"))

    *_, step, _, verdict, remedy = result.stdout.splitlines()
    assert (result.returncode, step.split()[:2]) == (1, ["failed", "rule"])
    assert verdict.startswith(f"Verdict (not_allowed, id {gateway.record()['id']}): app.test:443 ")
    assert "sallyport explain app.test:443" in remedy


def test_a_gateway_without_an_address(lab):
    (lab.folder / "nsswitch.conf").write_text("hosts: files\n")
    script = 'mount --bind "$0" /etc/nsswitch.conf && exec "$@"'
    launcher = ["unshare", "--net", "--mount", "--map-root-user", "sh", "-c", script, lab.folder / "nsswitch.conf"]
    login = CommandCredentials(lab, ["--proxy", "https://gateway.test"], SALLYPORT_TOKEN="any")

    assert_fails(diagnose(login, "app.test", launcher=launcher), "gateway lookup", "gateway_not_found", "spelling")


def test_a_gateway_that_is_down_or_is_none(lab):
    for server in (ClosedPort(lab), Nginx(lab)):
        login = CommandCredentials(lab, ["--proxy", f"https://127.0.0.1:{server.port}"], SALLYPORT_TOKEN="any")

        assert_fails(diagnose(login, "app.test"), "gateway connection", "gateway_unreachable", "port")


@pytest.mark.parametrize("http2", [False, True])
def test_a_trusted_web_server_is_not_taken_for_a_gateway_that_dislikes_the_credential(lab, http2):
    server = Nginx(lab, "https", http2=http2)
    trust = lab.pki.certificate("intranet-ca")
    login = CommandCredentials(
        lab, ["--proxy", f"127.0.0.1:{server.port}", "--proxy-cacert", trust], SALLYPORT_TOKEN="any"
    )

    assert_fails(diagnose(login, "app.test"), "gateway connection", "gateway_unreachable", "port")


def test_a_second_gateway_stands_in_for_the_first(lab):
    origin = Nginx(lab, "https")
    login = before(lab, origin)
    login.options[:0] = ["--proxy", f"https://127.0.0.1:{ClosedPort(lab).port}"]

    report = diagnose(login, origin.authority)

    assert (report["verdict"], [step["result"] for step in report["steps"][:3]]) == ("ok", ["ok", "warning", "ok"])


def test_a_gateway_that_is_not_trusted(lab):
    login = with_token(Gateway(lab))
    login.options[-1] = lab.pki.certificate("unknown-ca")

    assert_fails(diagnose(login, "app.test"), "gateway certificate", "gateway_untrusted", "--proxy-cacert")


@pytest.mark.parametrize(
    ("validity", "remedy"), [({"days": -1}, "has expired"), ({"since": 1}, "clock is probably behind")]
)
def test_a_gateway_certificate_outside_its_dates_is_not_blamed_on_the_ca(lab, validity, remedy):
    authority = Authority(lab, "dated-ca")
    authority.server("dated", "localhost", **validity)
    gateway = Gateway(lab, tls={"certificate": lab.pki.certificate("dated"), "key": lab.pki.key("dated")})
    options = ["--proxy", f"https://localhost:{gateway.port}", "--proxy-cacert", authority.file]

    report = diagnose(CommandCredentials(lab, options, SALLYPORT_TOKEN="any"), "app.test")

    assert_fails(report, "gateway certificate", "gateway_untrusted", remedy)
    assert "--proxy-cacert" not in report["remedy"]


def test_credentials_that_the_gateway_does_not_take(lab):
    gateway = registry_gateway(lab)
    certificates = [with_certificate(gateway, name) for name in ("expired-client", "unknown-client")]

    for login in (with_token(gateway, "wrong"), *certificates):
        assert_fails(diagnose(login, "app.test"), "credential", "unauthenticated", "new token or certificate")
    gateway.admin.api("POST", "users/tina/disable")
    assert_fails(diagnose(with_token(gateway), "app.test"), "credential", "user_disabled", "user enable")


def test_each_state_of_a_device(lab):
    gateway = registry_gateway(lab)
    device = ActivatedDevice(gateway)

    gateway.reload(apps=[{"id": "com.example.other", "allow": "everyone"}])
    assert_fails(diagnose(device, "app.test"), "credential", "not_entitled", "entitle")
    gateway.reload(apps=None)
    device.apply_action("block")
    assert_fails(diagnose(device, "app.test"), "credential", "device_blocked", "unblock")
    device.apply_action("unblock")
    device.apply_action("lock")
    for _ in ("as it is told", "as it remembers it"):
        assert_fails(diagnose(device, "app.test"), "credential", "device_locked", "unlock key")
    device.apply_action("wipe")
    assert_fails(diagnose(device, "app.test"), "credential", "device_wiped", "new access key")
    assert not (device.folder / "key").exists()


def test_a_device_that_no_registry_has_confirmed_for_too_long(lab):
    gateway = registry_gateway(lab, {"offline_lock": "1s"})
    device = ActivatedDevice(gateway)
    gateway.stop()
    Gateway(lab, listen=gateway.address)

    wait_until(lambda: diagnose(device, "app.test")["verdict"] == "offline_too_long", "the offline lock")

    assert_fails(diagnose(device, "app.test"), "credential", "offline_too_long", "registry")


def test_a_store_that_is_not_activated(lab):
    store = Store.from_fixture(lab.new_folder("store"))

    report = diagnose(CommandCredentials(lab, ["--store", store.folder], SALLYPORT_PASSWORD=PASSWORD), "app.test")

    assert_fails(report, "credential", "not_activated", "sallyport activate")


def test_what_keeps_the_gateway_from_a_server(lab):
    down = ClosedPort(lab)
    silent = BlackHole(lab)
    servers = [rule(down, silent), rule(down, host="*.other.test")]
    gateway = Gateway(lab, servers=servers)
    login = with_token(gateway)
    lab.dns.publish("loop.other.test", "127.0.0.1")

    assert_fails(diagnose(login, f"typo.other.test:{down.port}"), "server lookup", "dns_error", "full name")
    assert_fails(diagnose(login, f"loop.other.test:{down.port}"), "server lookup", "address_prohibited", "networks")
    assert_fails(diagnose(login, down.authority), "server connection", "connection_refused", "port")
    gateway.reload(timeouts={"connect": "100ms", "dns": "100ms"})
    assert_fails(diagnose(login, silent.authority), "server connection", "connection_timeout", "firewalls")
    lab.dns.answering.clear()
    assert_fails(diagnose(login, f"slow.other.test:{down.port}"), "server lookup", "dns_timeout", "DNS servers")


def test_a_user_with_too_many_tunnels(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], limits={"tunnels_per_identity": 1})
    gateway.client("h2").tunnel(origin.authority)

    assert_fails(diagnose(with_certificate(gateway), origin.authority), "rule", "rate_limited", "limit")


def test_a_parent_proxy_that_refuses(lab):
    parent = CannedReplyServer(lab, lambda _: b"HTTP/1.1 403 No\r\n\r\n")
    origin = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin, via=f"http://127.0.0.1:{parent.port}")])

    assert_fails(diagnose(with_token(gateway), origin.authority), "server connection", "parent_refused", "parent")


def test_a_direct_host_is_tried_from_the_device(lab):
    origin = Nginx(lab, "https", versions="TLSv1.1 TLSv1.2")
    down = ClosedPort(lab)
    gateway = Gateway(lab, direct="127.0.0.1")

    report = diagnose(with_token(gateway), f"127.0.0.1:{origin.port}")

    assert (report["verdict"], versions(report)) == ("ok", {"TLSv1.1": None, "TLSv1.2": None})
    assert "directly" in report["steps"][4]["detail"]
    report = diagnose(with_token(gateway), f"127.0.0.1:{down.port}")
    assert_fails(report, "server connection", "connection_refused", "port")
    assert gateway.final_records() == []


BLOCKED = "tls_protocol_blocked"


@pytest.mark.parametrize(
    ("spoken", "blocked", "found", "verdict"),
    [
        ("TLSv1.3", None, {"TLSv1.3": None}, "ok"),
        ("TLSv1 TLSv1.1 TLSv1.2", None, {"TLSv1.0": BLOCKED, "TLSv1.1": BLOCKED, "TLSv1.2": None}, "ok"),
        ("TLSv1", None, {"TLSv1.0": BLOCKED}, BLOCKED),
        ("TLSv1 TLSv1.1", ["SSLv3", "TLSv1.0"], {"TLSv1.0": BLOCKED, "TLSv1.1": None}, "ok"),
        ("TLSv1.2", ["SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2"], {"TLSv1.2": BLOCKED}, BLOCKED),
    ],
)
def test_which_versions_a_server_speaks_and_the_gateway_blocks(lab, spoken, blocked, found, verdict):
    origin = Nginx(lab, "https", versions=spoken)

    report = diagnose(before(lab, origin, upstream={"blocked_protocols": blocked}), origin.authority)

    assert (versions(report), report["verdict"]) == (found, verdict)
    is_current = any(outcome is None and version >= "TLSv1.2" for version, outcome in found.items())
    assert ("turn on TLS 1.3" in report.get("remedy", "")) != is_current


def test_servers_that_are_too_old_for_openssl(lab):
    ssl3 = CannedReplyServer(lab, lambda _: hellos.records(hellos.server_hello(hellos.SSL3), version=hellos.SSL3))
    rc4 = CannedReplyServer(
        lab, lambda _: hellos.records(hellos.server_hello(hellos.TLS12, hellos.TLS_RSA_WITH_RC4_128_SHA))
    )
    login = before(lab, ssl3, rc4)

    assert versions(diagnose(login, ssl3.authority)) == {"SSLv3": BLOCKED}
    assert_fails(diagnose(login, rc4.authority), "server TLS", "tls_cipher_blocked", "RC4")


def test_handshakes_that_the_server_refuses(lab):
    demanding = OpenSSLServer(lab, "-tls1_2", "-Verify", "1")
    unwilling = CannedReplyServer(lab, lambda _: b"\x15\x03\x03\x00\x02\x02\x28")
    login = before(lab, demanding, unwilling)

    for origin in (demanding, unwilling):
        assert_fails(diagnose(login, origin.authority), "server TLS", "tls_protocol_error", "client certificate")


@pytest.mark.parametrize(
    ("certificate", "remedy"),
    [("expired", "renew"), ("misnamed", "issued for app.test"), ("unknown", "--cacert"), ("short-key", "longer key")],
)
def test_each_fault_of_a_certificate_has_its_remedy(lab, certificate, remedy):
    origin = Nginx(lab, "https", certificate=f"{certificate}-server")

    assert_fails(diagnose(before(lab, origin), origin.authority), "server certificate", "tls_certificate_error", remedy)


def test_with_single_sign_on_it_is_the_gateway_that_must_trust_the_server(lab):
    good = Nginx(lab, "https")
    unknown = Nginx(lab, "https", certificate="unknown-server")
    login = with_token(registry_gateway(lab, servers=[rule(good, unknown, identity="assertion", tls="upgrade")]))

    report = diagnose(login, good.authority, authority="unknown-ca")
    assert (report["verdict"], "not inside a tunnel" in report["summary"]) == ("ok", True)
    report = diagnose(login, unknown.authority, authority="unknown-ca")
    assert_fails(report, "server certificate", "tls_certificate_error", "upstream.ca")


def test_probes_are_marked_and_count_neither_in_a_replay_nor_as_the_servers_versions(lab):
    origin = OpenSSLServer(lab, "-min_protocol", "TLSv1")
    gateway = Gateway(lab, servers=[rule(origin)])

    assert diagnose(with_token(gateway), origin.authority)["verdict"] == "ok"

    assert gateway.admin.metric("sallyport_server_tls_total") == 0
    assert {record.get("isProbe") for record in gateway.final_records()} == {True}
    assert json_output(gateway, "check", "--replay", gateway.log)["replay"]["groups"] == []


def test_servers_that_fall_silent(lab):
    mute = Listener(lab)
    stalling = Listener(lab)
    login = before(lab, mute, stalling)
    # At once, since each waits for seconds.
    with ThreadPoolExecutor() as pool:
        reports = pool.map(lambda origin: diagnose(login, origin.authority), [mute, stalling])
        for _ in ("TLSv1.3", "TLSv1.1", "TLSv1.0", "SSLv3"):
            peer = stalling.accept()
            peer.receive()
            peer.send(hellos.records(hellos.server_hello(hellos.TLS12)))
        never, midway = reports

    assert (never["verdict"], never["steps"][-1]["detail"]) == ("ok", "there is none: it does not answer a hello")
    assert_fails(midway, "server TLS", "timed_out", "MTU")


def test_a_server_without_tls_is_fine_unless_tls_is_asked_for(lab):
    web = Nginx(lab)
    greeter = CannedReplyServer(lab, lambda _: b"SSH-2.0-Old\x1b[2J\r\n")
    cases = {
        web: 'it says "HTTP/1.1 400 Bad Request"',
        greeter: 'it says "SSH-2.0-Old"',
        CannedReplyServer(lab, lambda hello: hello): "it answers in another protocol",
        CannedReplyServer(lab, lambda _: b""): "it closes the connection",
    }
    gateway = Gateway(lab, servers=[rule(*cases)])
    login = with_token(gateway)

    for origin, instead in cases.items():
        report = diagnose(login, origin.authority)
        assert (report["verdict"], report["steps"][-1]["detail"]) == ("ok", f"there is none: {instead}")
    assert_fails(diagnose(login, f"https://{web.authority}"), "server TLS", "not_tls", "http://")
    gateway.reload(servers=[rule(greeter, tls="required")])
    assert_fails(diagnose(login, greeter.authority), "server TLS", "plaintext_refused", "tls: optional")
