"""Renewing by SCEP, which follows the device's standing."""

import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from harness.clock import DAY, ShiftedClock
from harness.configuration import rule
from harness.devices import APP, authority, issue_key, request_for
from harness.scep import PKCS_REQ, RENEWAL_REQ, SCEPClient, certificate_for, rsa_key, scep_gateway
from harness.scripted import Listener


def enrolled(gateway, user="erin"):
    return SCEPClient(gateway).enrol(issue_key(gateway, user, app=APP)["accessKey"])


def assert_renewal_refused(client, cause):
    for message_type in (RENEWAL_REQ, PKCS_REQ):
        fail_info, text = client.refusal(message_type=message_type)
        assert (fail_info, cause in text) == ("badRequest", True), text


def test_either_message_renews_and_only_an_unused_key_makes_a_new_device(lab):
    origin = Listener(lab)
    gateway = scep_gateway(lab, servers=[rule(origin)])
    first_key = issue_key(gateway)["accessKey"]
    client = SCEPClient(gateway).enrol(first_key)
    device = client.id

    assert client.enrol(None, RENEWAL_REQ).id == device
    assert client.enrol(first_key, PKCS_REQ, new_key=rsa_key(1)).id == device
    client.proxy_client().tunnel(origin.authority)
    origin.accept()

    with_next_key = client.message(issue_key(gateway, "finn")["accessKey"])
    replies = [client.send(with_next_key) for _ in range(2)]
    client.accept(replies[1])
    devices = gateway.admin.api("GET", "devices")["devices"]
    assert {each["id"]: each["user"] for each in devices} == {device: "erin", client.id: "finn"}


def test_a_device_that_is_shut_out_does_not_renew(lab):
    gateway = scep_gateway(lab, limits={"failed_activations": 100})
    orders = {
        "is blocked": lambda client: gateway.admin.api("POST", f"devices/{client.id}/block"),
        "is locked": lambda client: gateway.admin.api("POST", f"devices/{client.id}/lock"),
        "is wiped": lambda client: gateway.admin.api("POST", f"devices/{client.id}/wipe"),
        "user is disabled": lambda _: gateway.admin.api("POST", "users/user3/disable"),
        "disabled": lambda _: gateway.admin.api("PATCH", "users/user4", {"until": "2020-01-01"}),
        "not entitled": lambda _: gateway.reload(apps=[{"id": APP, "allow": "user:user0"}]),
    }
    clients = [enrolled(gateway, f"user{number}") for number in range(len(orders))]

    for client, (cause, give_order) in zip(clients, orders.items(), strict=True):
        give_order(client)
        assert_renewal_refused(client, cause)

    gateway.admin.api("POST", f"devices/{clients[0].id}/unblock")
    clients[0].enrol(None, RENEWAL_REQ)


def test_an_expired_certificate_renews_only_within_the_grace(lab):
    clock = ShiftedClock(lab)
    gateway = scep_gateway(lab, {"scep_lifetime": "2d", "grace": "3d"}, environment=clock.environment)
    early = enrolled(gateway)
    late = enrolled(gateway)

    clock.set(4 * DAY)
    early.enrol(None, RENEWAL_REQ)
    clock.set(6 * DAY)
    assert_renewal_refused(late, "expired too long ago")


def test_only_a_renewable_certificate_of_a_listed_device_ca_renews(lab):
    gateway = scep_gateway(lab)
    client = enrolled(gateway)
    not_ours = ("badRequest", "A RenewalReq must be signed with a device's certificate from this gateway.")

    lookalike = SCEPClient(gateway, rsa_key(1))
    lookalike.certificate = certificate_for(lookalike.key, client.certificate.subject, client.certificate.issuer)
    assert lookalike.refusal(None, RENEWAL_REQ) == not_ours
    assert "challenge" in lookalike.refusal(None, PKCS_REQ)[1]
    lookalike.certificate = client.certificate
    assert lookalike.refusal(None, RENEWAL_REQ) == ("badMessageCheck", "The message's signature is wrong.")

    exported = SCEPClient(gateway)
    answer = gateway.admin.api("POST", "devices", {"user": "erin", "app": APP, "csr": request_for(exported.key)})
    exported.certificate = x509.load_pem_x509_certificate(answer["certificate"].encode())
    assert_renewal_refused(exported, "an exported identity")

    left_behind = enrolled(gateway)
    gateway.reload(registry={"ca": authority(lab, "next-device-ca"), "previous_ca": lab.pki.certificate("device-ca")})
    assert client.enrol(None, RENEWAL_REQ).certificate.issuer != left_behind.certificate.issuer
    gateway.reload(registry={"previous_ca": None})
    assert left_behind.refusal(None, RENEWAL_REQ) == not_ours


def test_a_revoked_certificate_does_not_renew(lab):
    gateway = scep_gateway(lab)
    client = enrolled(gateway)
    now = datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=1)
    entry = x509.RevokedCertificateBuilder(client.certificate.serial_number, now).build()
    builder = x509.CertificateRevocationListBuilder(client.certificate.issuer, now, now + datetime.timedelta(days=7))
    key = serialization.load_pem_private_key(Path(lab.pki.key("device-ca")).read_bytes(), None)
    revocations = builder.add_revoked_certificate(entry).sign(key, hashes.SHA256())
    file = lab.new_folder("lists") / "devices.crl"
    file.write_bytes(revocations.public_bytes(serialization.Encoding.PEM))

    gateway.reload(clients={"crl": str(file)})

    assert_renewal_refused(client, "revoked")
