"""How a server learns who is calling: assertions and auth tokens."""

import contextlib
import json

import jwt
import pytest

from harness.backend import Backend
from harness.configuration import rule
from harness.devices import APP, Device, registry_gateway
from harness.gateway import Gateway
from harness.origins import NAME, Nginx
from harness.scripted import BlackHole, Http1Origin
from harness.streams import SocketStream
from harness.waiting import wait_until


@pytest.fixture
def backend(lab):
    return Backend(lab)


@pytest.fixture
def origin(lab):
    """A server that returns the assertion that it received in the header x-assertion."""
    return Nginx(lab, "https", extra="add_header x-assertion $http_sallyport_assertion;")


def start(lab, backend, origin, kind=registry_gateway, **overrides):
    return kind(lab, servers=[rule(origin, identity="assertion", tls="upgrade")], backend=backend.settings, **overrides)


def assertion_of(client, origin, headers=()):
    return client.get(f"http://{origin.authority}/", headers).headers["x-assertion"]


def auth_token(device, **request):
    return json.loads(device.call("POST", "auth-token", request).body)["token"]


def test_an_assertion_verifies_with_the_published_key_and_is_reused(lab, protocol, backend, origin):
    device = Device(start(lab, backend, origin))
    client = device.client(protocol)

    assertion = assertion_of(client, origin, [("sallyport-assertion", "forged")])

    claims = backend.claims(assertion, origin)
    assert claims["exp"] - claims["iat"] == 300
    assert [claims[name] for name in ("sub", "groups", "app", "device")] == ["erin", ["staff"], APP, device.id]
    assert assertion_of(client, origin) == assertion


def test_each_identity_and_each_change_of_groups_gets_its_own(lab, backend, origin):
    gateway = start(lab, backend, origin)
    client = Device(gateway).client()
    assertion_of(client, origin)

    gateway.admin.api("PUT", "users/erin/groups", {"groups": ["ops", "staff"]})

    assert backend.claims(assertion_of(client, origin), origin)["groups"] == ["ops", "staff"]
    assert backend.claims(assertion_of(gateway.client("h2"), origin), origin)["sub"] == "alice@corp.example"


def test_a_request_that_is_still_dialling_gets_the_assertion_of_its_new_groups(lab):
    silent = BlackHole(lab)
    moved = Http1Origin(lab, "127.0.0.2", silent.port)
    gateway = Gateway(
        lab, servers=[rule(silent, identity="assertion", tls="optional")], groups={"hr": "alice@corp.example"}
    )
    client = gateway.client("h2")
    client.send("GET", silent.url())
    client.connection.ping()

    gateway.reload(groups=None, dns={"hosts": {NAME: "127.0.0.2"}})

    assertion = moved.next_exchange().read_request().headers["sallyport-assertion"]
    assert jwt.decode(assertion, options={"verify_signature": False})["groups"] == ["staff"]


def test_other_servers_are_sent_none(lab, origin):
    gateway = registry_gateway(lab, servers=[rule(origin)])

    assert "x-assertion" not in Device(gateway).client().get(origin.url()).headers


def test_assertions_need_no_registry(lab, backend, origin):
    gateway = start(lab, backend, origin, Gateway)

    assert backend.claims(assertion_of(gateway.client("h2"), origin), origin)["sub"] == "alice@corp.example"


def test_what_an_old_key_signed_outlasts_a_rotation_and_a_restart(lab, backend, origin):
    gateway = start(lab, backend, origin)
    device = Device(gateway)
    old = assertion_of(device.client(), origin)
    token = auth_token(device)

    kid = gateway.admin.api("POST", "signing-keys")["kid"]
    new = assertion_of(device.client(), origin)
    gateway.stop()
    start(lab, backend, origin)

    assert jwt.get_unverified_header(old)["kid"] != kid == jwt.get_unverified_header(new)["kid"]
    assert backend.claims(old, origin)["sub"] == backend.claims(new, origin)["sub"] == "erin"
    assert backend.verify(token)["AuthResponseCode"] == "100 OK"


def test_keys_rotate_by_themselves_and_are_published_before_they_sign(lab, backend, origin):
    client = start(lab, backend, origin, assertions={"rotation": "10s"}).client("h2")

    def signer():
        return jwt.get_unverified_header(assertion_of(client, origin))["kid"]

    wait_until(lambda: len(backend.keys().keys) == 2, "a second key", interval=0.1)
    first, second = (key.key_id for key in backend.keys().keys)
    assert signer() == first
    wait_until(lambda: signer() == second, "the second key to sign", interval=0.1)


def test_an_auth_token_tells_a_server_who_made_it(lab, backend):
    device = Device(registry_gateway(lab, backend=backend.settings))

    headers = backend.verify(auth_token(device, challenge="abc 123", server="mail.corp.example"))

    assert int(headers.pop("AuthTokenCreationTime")) > 0
    assert headers == {
        "AuthResponseCode": "100 OK",
        "UserID": "erin",
        "AppID": APP,
        "ContainerID": device.id,
        "AuthChallenge": "abc 123",
        "Server": "mail.corp.example",
        "AuthTokenVersion": "2",
    }


def test_an_auth_token_that_is_altered_or_whose_device_is_blocked_fails(lab, backend, origin):
    gateway = start(lab, backend, origin)
    device = Device(gateway)
    other = Device(gateway, "frank")
    token = auth_token(device)
    others = auth_token(other)
    spliced = f"{others.partition('.')[0]}.{token.partition('.')[2]}"
    invalid = {"AuthResponseCode": "402 Invalid Token"}

    for wrong in "", "x", ".", spliced, token[:-1], assertion_of(device.client(), origin):
        assert backend.verify(wrong) == invalid
    device.apply_action("block")
    assert backend.verify(token) == invalid
    assert other.call("POST", "auth-token", {"challenge": "a\r\nX-Good-GD-UserID: boss"}).status == 400


def test_the_backend_admits_only_its_clients(lab):
    backend = Backend(lab, "https")
    tls = {"certificate": lab.pki.certificate("gateway"), "key": lab.pki.key("gateway")}
    gateway = Gateway(
        lab, backend=backend.settings | {"tls": tls, "clients": {"ca": lab.pki.certificate("clients-ca")}}
    )

    def status(certificate):
        files = certificate and (lab.pki.certificate(certificate), lab.pki.key(certificate))
        return backend.get("/.well-known/jwks.json", verify=lab.pki.certificate("gateway-ca"), cert=files).status_code

    assert (status(None), status("alice")) == (403, 200)
    gateway.reload(backend={"clients": {"ca": lab.pki.certificate("unknown-ca")}})
    assert status("alice") == 403
    gateway.reload(backend={"clients": {"networks": "10.0.0.0/8"}})
    assert status(None) == 403
    gateway.reload(backend={"clients": {"networks": "127.0.0.0/8"}})
    assert status(None) == 200


def test_the_backend_is_never_a_target(lab, backend):
    port = int(backend.url.rpartition(":")[2])
    gateway = Gateway(lab, backend=backend.settings, servers=[rule(host="127.0.0.1", ports=port)])

    assert gateway.client("h2").get(f"{backend.url}/.well-known/jwks.json").status == 403


def test_a_client_outside_the_networks_is_closed_at_once(lab, backend):
    Gateway(lab, backend=backend.settings | {"clients": {"networks": "127.0.0.1"}})

    # The reset may come before the dial has returned.
    with contextlib.suppress(ConnectionError):
        outsider = lab.own(SocketStream.dial(int(backend.url.rpartition(":")[2]), "127.0.0.2"))
        assert outsider.read_until_closed() == b""

    assert backend.keys().keys


def test_withdrawn_keys_verify_nothing(lab, backend):
    gateway = registry_gateway(lab, backend=backend.settings)
    token = auth_token(Device(gateway))

    kid = gateway.admin.api("POST", "signing-keys?withdraw=true")["kid"]

    assert [key.key_id for key in backend.keys().keys] == [kid]
    assert backend.verify(token) == {"AuthResponseCode": "402 Invalid Token"}
