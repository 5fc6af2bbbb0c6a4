"""Activating a device with a single-use access key, and renewing its certificate."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa

from harness.assertions import assert_carries_both_ways, assert_refused, assert_revoked
from harness.configuration import STAFF_TOKEN, rule
from harness.devices import (
    APP,
    Device,
    authority,
    call,
    issue_key,
    new_key,
    registry_gateway,
    request_for,
    stored_bytes,
    try_activation,
)
from harness.origins import Nginx
from harness.registry_sql import sql
from harness.scripted import Listener
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("either_database")


def wait_for_expiry(device):
    time.sleep(max(0, device.certificate.not_valid_after_utc.timestamp() + 1 - time.time()))


def test_an_activated_device_is_known_by_its_row(lab, protocol):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin, allow=f"app:{APP}")], clients=None, workers=2)
    device = Device(gateway)

    assert device.client(protocol).get(origin.url()).status == 200

    record = gateway.record()
    assert (record["user"], record["device"], record["app"]) == ("erin", device.id, APP)
    assert gateway.admin.api("GET", f"devices/{device.id}")["appVersion"] == "1.0"


def test_only_the_public_key_is_taken_from_a_csr(lab, protocol):
    gateway = registry_gateway(lab)
    key = new_key()
    wishes = [x509.BasicConstraints(True, None), x509.SubjectAlternativeName([x509.RFC822Name("boss@corp.example")])]

    csr = request_for(key, "CN=boss,OU=ops", wishes)
    answer = json.loads(try_activation(gateway, issue_key(gateway)["accessKey"], protocol, csr=csr).body)

    certificate = x509.load_pem_x509_certificate(answer["certificate"].encode())
    assert [attribute.value for attribute in certificate.subject] == ["erin", APP, answer["device"]]
    assert certificate.public_key() == key.public_key()
    assert not certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert x509.SubjectAlternativeName not in [type(extension.value) for extension in certificate.extensions]
    assert certificate.not_valid_after_utc.timestamp() == pytest.approx(time.time() + 7 * 86400, abs=60)


def test_a_key_is_accepted_as_people_type_it_and_stored_only_as_a_hash(lab):
    gateway = registry_gateway(lab)
    key = issue_key(gateway)["accessKey"]
    assert len(key) == 15
    assert key.isalnum()

    typed = f" {key[:5]}-{key[5:10]} \N{EN DASH} {key[10:]}\n".upper()
    device = json.loads(try_activation(gateway, typed, user="Erin ").body)["device"]

    assert gateway.admin.api("GET", f"devices/{device}")["user"] == "erin"
    assert b"erin" in stored_bytes(lab)
    assert key.encode() not in stored_bytes(lab)
    assert key not in json.dumps([gateway.admin.api("GET", "access-keys"), gateway.admin.api("GET", "audit")])


def test_a_key_works_once_under_a_race_between_two_gateways(lab):
    gateways = [registry_gateway(lab, workers=2), registry_gateway(lab, workers=2)]
    key = issue_key(gateways[0])["accessKey"]

    with ThreadPoolExecutor(16) as pool:
        statuses = [response.status for response in pool.map(lambda each: try_activation(each, key), gateways * 8)]

    assert sorted(statuses) == [200] + [403] * 15
    assert len(gateways[1].admin.api("GET", "devices")["devices"]) == 1


def test_the_answer_is_repeated_only_for_the_same_public_key(lab):
    gateway = registry_gateway(lab)
    access_key = issue_key(gateway)["accessKey"]
    key = new_key()
    first = json.loads(try_activation(gateway, access_key, key=key).body)

    again = json.loads(try_activation(registry_gateway(lab), access_key, key=key).body)

    assert again["device"] == first["device"]
    assert x509.load_pem_x509_certificate(again["certificate"].encode()).public_key() == key.public_key()
    others = [{}, {"key": key, "app": "other"}, {"key": key, "user": "frank"}]
    assert [try_activation(gateway, access_key, **changes).status for changes in others] == [403] * 3
    assert len(gateway.admin.api("GET", "devices")["devices"]) == 1
    assert gateway.admin.api("GET", "audit")["entries"][0]["detail"].endswith(", repeated")
    another = try_activation(gateway, issue_key(gateway)["accessKey"], key=key)
    assert json.loads(another.body)["device"] != first["device"]


def test_the_answer_is_not_repeated_for_a_device_that_has_been_shut_out(lab):
    gateway = registry_gateway(lab)
    key = new_key()

    for order in "devices/{}/block", "devices/{}/lock", "devices/{}/wipe", "users/erin/disable":
        access_key = issue_key(gateway)["accessKey"]
        device = json.loads(try_activation(gateway, access_key, key=key).body)["device"]
        gateway.admin.api("POST", order.format(device))

        assert try_activation(gateway, access_key, key=key).status == 403, order


def test_the_answer_is_not_repeated_for_a_device_whose_row_is_gone(lab):
    gateway = registry_gateway(lab)
    access_key = issue_key(gateway)["accessKey"]
    key = new_key()
    assert try_activation(gateway, access_key, key=key).status == 200

    sql(lab, "DELETE FROM devices")

    assert try_activation(gateway, access_key, key=key).status == 403


def test_every_refusal_reads_the_same_and_uses_no_key_up(lab):
    gateway = registry_gateway(lab, apps=[{"id": APP, "allow": "group:staff"}, {"id": "other", "allow": "everyone"}])
    brief = issue_key(gateway, lifetime=1)
    revoked = issue_key(gateway)
    used = issue_key(gateway)
    good = issue_key(gateway)
    tied = issue_key(gateway, app=APP)
    outsider = issue_key(gateway, groups=[])
    gateway.admin.api("DELETE", f"access-keys/{revoked['id']}")
    try_activation(gateway, used["accessKey"])
    time.sleep(1.1)

    refusals = [try_activation(gateway, key["accessKey"]) for key in (brief, revoked, used, outsider)]
    refusals += [try_activation(gateway, "a" * 15), try_activation(gateway, good["accessKey"], user="frank")]
    refusals += [try_activation(gateway, tied["accessKey"], app="other")]
    refusals += [try_activation(gateway, good["accessKey"], app="unlisted")]

    headers = [tuple(pair for pair in response.headers.pairs if pair[0] != "date") for response in refusals]
    assert len({(response.status, response.body) for response in refusals}) == len(set(headers)) == 1
    assert refusals[0].status == 403
    states = {key["id"]: key["state"] for key in gateway.admin.api("GET", "access-keys")["accessKeys"]}
    expected = ["expired", "revoked", "used", "unused", "unused", "unused"]
    assert [states[key["id"]] for key in (brief, revoked, used, good, tied, outsider)] == expected
    gateway.process.wait_for_output(f"the key {tied['id']} is for another app")


def test_guessing_is_limited_and_activating_is_not(lab):
    gateway = registry_gateway(lab, limits={"failed_activations": 3})
    keys = gateway.admin.api("POST", "access-keys", {"users": [{"user": "erin"}] * 6})["accessKeys"]
    assert [try_activation(gateway, key["accessKey"]).status for key in keys[:5]] == [200] * 5

    with ThreadPoolExecutor(10) as pool:
        statuses = [response.status for response in pool.map(lambda _: try_activation(gateway, "b" * 15), range(10))]

    assert sorted(statuses) == [403] * 3 + [429] * 7
    assert try_activation(gateway, keys[5]["accessKey"]).status == 429


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"csr": "nonsense"}, "not a certificate request"),
        ({"csr": request_for(rsa.generate_private_key(65537, 1024))}, "too weak"),
        ({"user": 7}, "user has the wrong type"),
        ({"app": "a\r\nb"}, "control character"),
        ({"appVersion": "1" * 65}, "at most 64"),
    ],
    ids=["no request", "weak key", "type", "control character", "long version"],
)
def test_bad_input_is_named_and_leaves_the_key_unused(lab, changes, complaint):
    gateway = registry_gateway(lab)
    key = issue_key(gateway)["accessKey"]

    response = try_activation(gateway, key, **changes)

    assert response.status == 400
    assert complaint in response.body.decode()
    assert try_activation(gateway, key).status == 200


@pytest.mark.parametrize(
    ("body", "status"), [(b"[" * 5000, 400), (b"{}", 400), (bytes(40000), 413)], ids=["deep", "empty", "large"]
)
def test_a_body_that_is_no_activation_is_refused(lab, protocol, body, status):
    client = registry_gateway(lab).client(protocol, certificate=None)

    assert call(client, "POST", "activate", body).whole_response().status == status


@pytest.mark.parametrize("options", [{}, {"certificate": None}, {"certificate": None, "token": STAFF_TOKEN}], ids=str)
def test_the_other_endpoints_are_for_devices(lab, options):
    client = registry_gateway(lab).client("h2", **options)

    for method, name in ("GET", "configuration"), ("POST", "renew"), ("POST", "auth-token"), ("POST", "wiped"):
        assert call(client, method, name).whole_response().status == 403


def test_a_certificate_counts_as_its_authoritys_kind(lab, own_pki):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    own_pki.issue_client("rowless", "device-ca")
    own_pki.issue_client(device.id, "clients-ca")

    assert_refused(gateway, gateway.client("http/1.1", certificate="rowless").get(origin.url()), "unauthenticated")
    assert call(gateway.client("h2", certificate=device.id), "GET", "configuration").whole_response().status == 403


def test_a_device_renews_after_expiry_and_its_tunnel_outlasts_its_certificate(lab):
    plain = Listener(lab)
    web = Nginx(lab)
    gateway = registry_gateway(lab, {"certificate_lifetime": "5s"}, servers=[rule(plain, web)])
    device = Device(gateway)
    client = device.client()
    tunnel = client.tunnel(plain.authority)
    peer = plain.accept()
    first = device.id

    wait_for_expiry(device)

    wait_until(lambda: client.connection.goaway, "GOAWAY")
    assert_carries_both_ways(tunnel, peer)
    assert_refused(gateway, device.client().get(web.url()), "unauthenticated")
    assert device.view()["state"] == "expired"
    assert device.call("POST", "auth-token").status == 403
    gateway.reload(registry={"certificate_lifetime": "1h"})
    device.renew()
    assert device.id == first
    assert device.client().get(web.url()).status == 200
    assert_carries_both_ways(tunnel, peer)


def test_past_the_grace_period_a_device_can_only_read_its_state(lab):
    gateway = registry_gateway(lab, {"certificate_lifetime": "1s", "grace": "0s"})
    device = Device(gateway)

    wait_for_expiry(device)

    response = device.call("POST", "renew", {"csr": request_for(new_key())})
    assert (response.status, b"activate again" in response.body) == (403, True)
    device.apply_action("wipe")
    assert device.view()["state"] == "wiped"


def test_the_device_authority_is_replaced_without_enrolling_again(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    old_tunnel = device.tunnel(origin)
    due = device.view()["renewAfter"]

    gateway.reload(registry={"ca": authority(lab, "next-device-ca"), "previous_ca": lab.pki.certificate("device-ca")})
    assert_carries_both_ways(*old_tunnel)
    assert device.view()["renewAfter"] < due
    device.renew()
    new_tunnel = device.tunnel(origin)
    gateway.reload(registry={"previous_ca": None})

    assert_revoked(gateway, *old_tunnel, "no longer trusted")
    assert_carries_both_ways(*new_tunnel)


def test_devices_learn_the_gateways_next_authority_ahead_of_time(lab):
    gateway = registry_gateway(lab, {"gateway_ca": lab.pki.certificate("gateway-ca")})
    views = Device(gateway).watch()
    assert len(next(views)["gatewayAuthorities"]) == 1

    gateway.reload(registry={"gateway_ca": [lab.pki.certificate("gateway-ca"), lab.pki.certificate("unknown-ca")]})

    assert next(views)["gatewayAuthorities"][1] == (lab.pki.folder / "unknown-ca.pem").read_text()


def test_one_device_cannot_keep_the_registry_busy(lab):
    device = Device(registry_gateway(lab))
    client = device.client()
    body = {"csr": request_for(new_key())}

    exchanges = [call(client, "POST", "renew", body) for _ in range(30)]

    statuses = [exchange.whole_response().status for exchange in exchanges]
    assert statuses[:20] == [200] * 20
    assert statuses[-1] == 429


def test_an_expired_authority_uses_no_key_up(lab, own_pki):
    long_ago = ["-startdate", "20200101000000Z", "-enddate", "20200201000000Z"]
    own_pki.call("issue", "device-ca", "expired-ca", "/CN=Expired", "", "", "-extensions", "root", *long_ago)
    gateway = registry_gateway(lab, {"ca": authority(lab, "expired-ca")})
    key = issue_key(gateway)["accessKey"]

    response = try_activation(gateway, key)

    assert (response.status, b"CA has expired" in response.body) == (503, True)
    gateway.reload(registry={"ca": authority(lab)})
    assert try_activation(gateway, key).status == 200
