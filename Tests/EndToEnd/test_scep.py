"""Enrolling by SCEP with scripted messages, and all that is refused."""

import base64
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from harness import der
from harness.commands import command
from harness.configuration import change_configuration
from harness.devices import APP, issue_key, new_key, try_activation
from harness.processes import run
from harness.registry_sql import write_lock
from harness.scep import (
    CERT_POLL,
    GET_CRL,
    Reply,
    SCEPClient,
    certificate_for,
    envelope,
    key_pem,
    padded,
    post,
    rsa_key,
    scep_gateway,
    scep_request,
    signing_request,
)

BAD_CHALLENGE = ("badRequest", "The challenge is not an access key that can be used.")


def get(gateway, target, **options):
    return scep_request(gateway, "GET", target, **options).whole_response()


def devices(gateway):
    return gateway.admin.api("GET", "devices")["devices"]


def test_the_endpoint_gives_its_capabilities_and_certificates_while_it_is_on(lab):
    gateway = scep_gateway(lab)
    files = [gateway.scep_file, Path(lab.pki.certificate("device-ca"))]
    chain = [x509.load_pem_x509_certificate(file.read_bytes()) for file in files]

    for protocol in ("http/1.1", "h2"):
        capabilities = get(gateway, "/scep?operation=GetCACaps&message=any", protocol=protocol).body.split()
        assert {b"AES", b"POSTPKIOperation", b"Renewal", b"SCEPStandard", b"SHA-256"} <= set(capabilities)
    response = get(gateway, "/scep/pkiclient.exe?operation=GetCACert")
    assert response.headers["content-type"] == "application/x-x509-ca-ra-cert"
    (signed_data,) = der.children(der.children(response.body)[1])
    assert der.children(der.children(signed_data)[3]) == [each.public_bytes(Encoding.DER) for each in chain]
    assert [get(gateway, target).status for target in ("/scep", "/scep?operation=GetNextCACert")] == [400, 400]
    expiry = gateway.admin.metric("sallyport_certificate_expiry_timestamp_seconds", setting="registry.scep")
    assert expiry == chain[0].not_valid_after_utc.timestamp()

    gateway.reload(registry={"scep": None})
    assert b"SCEPStandard" not in get(gateway, "/scep?operation=GetCACaps").body


def test_check_refuses_a_key_that_is_not_strong_rsa_and_warns_of_what_clients_may_refuse(lab):
    file = scep_gateway(lab).file
    assert "warning" not in command(file, "check").stderr
    folder = lab.new_folder("scep")
    change_configuration(file, registry={"scep": {"certificate": f"{folder}/scep.pem", "key": f"{folder}/scep.key"}})

    def check(key, *options, issuer=None):
        (folder / "scep.pem").write_bytes(certificate_for(key, issuer=issuer).public_bytes(Encoding.PEM))
        (folder / "scep.key").write_bytes(key_pem(key))
        return command(file, "check", *options)

    for result in (check(new_key()), check(new_key(), "--no-secrets"), check(rsa_key(bits=1024))):
        assert result.returncode == 2
        assert "registry.scep: SCEP needs a certificate with an RSA key of at least 2048 bits" in result.stderr
    result = check(rsa_key(), issuer=x509.Name.from_rfc4514_string("CN=elsewhere"))
    assert result.returncode == 0
    assert "lacks digitalSignature or keyEncipherment" in result.stderr
    assert "registry.ca has not signed the certificate" in result.stderr


def test_a_device_is_who_its_key_says_and_the_key_works_once(lab):
    gateway = scep_gateway(lab)
    access_key = issue_key(gateway, app=APP)["accessKey"]

    client = SCEPClient(gateway).enrol(access_key)

    assert [attribute.value for attribute in client.certificate.subject] == ["erin", APP, client.id]
    assert client.certificate.not_valid_after_utc.timestamp() == pytest.approx(time.time() + 365 * 86400, abs=60)
    assert client.certificate.extensions.get_extension_for_class(x509.KeyUsage).value.key_encipherment
    # A client that lost the answer gets the same device, and nobody else gets any.
    assert SCEPClient(gateway).enrol(access_key).id == client.id
    assert SCEPClient(gateway, rsa_key(1)).refusal(access_key) == BAD_CHALLENGE
    assert try_activation(gateway, access_key).status == 403
    assert [(each["id"], each["groups"], each["app"]) for each in devices(gateway)] == [(client.id, ["staff"], APP)]

    gateway.admin.api("POST", f"devices/{client.id}/block")
    assert SCEPClient(gateway).refusal(access_key) == BAD_CHALLENGE


def test_a_challenge_may_be_any_type_of_string_and_a_message_may_come_in_any_way(lab):
    gateway = scep_gateway(lab)

    for tag, encoding in [(der.UTF8_STRING, "utf-8"), (der.IA5_STRING, "ascii"), (der.BMP_STRING, "utf-16-be")]:
        SCEPClient(gateway).enrol(der.encode(tag, issue_key(gateway)["accessKey"].upper().encode(encoding)))
    for escape in (lambda text: quote(text, safe=""), lambda text: text.replace("\n", "")):
        client = SCEPClient(gateway)
        text = base64.encodebytes(client.message(issue_key(gateway)["accessKey"])).decode()
        client.accept(Reply(get(gateway, f"/scep?operation=PKIOperation&message={escape(text)}"), client.nonce))
    client = SCEPClient(gateway)
    client.accept(client.send(client.message(issue_key(gateway)["accessKey"]), protocol="h2"))

    assert [each["app"] for each in devices(gateway)] == ["sallyport"] * 6


def test_an_envelope_may_have_indefinite_lengths_and_oaep(lab):
    gateway = scep_gateway(lab)
    client = SCEPClient(gateway)
    folder = lab.new_folder("envelope")
    (folder / "csr").write_bytes(signing_request(client.key, issue_key(gateway)["accessKey"]))

    encrypt = ["openssl", "cms", "-encrypt", "-binary", "-in", "csr", "-outform", "der", "-out", "envelope", "-aes256"]
    run(*encrypt, "-stream", "-recip", gateway.scep_file, "-keyopt", "rsa_padding_mode:oaep", cwd=folder)

    client.accept(client.send(client.sign((folder / "envelope").read_bytes())))


def test_every_unusable_challenge_gets_one_answer_and_the_operator_the_cause(lab):
    apps = [{"id": APP, "allow": "group:staff"}, {"id": "versioned", "allow": "everyone", "versions": {"minimum": "2"}}]
    gateway = scep_gateway(lab, apps=apps)
    client = SCEPClient(gateway)
    revoked = issue_key(gateway, app=APP)
    gateway.admin.api("DELETE", f"access-keys/{revoked['id']}")
    unentitled = issue_key(gateway, "finn", groups=[], app=APP)["accessKey"]
    without_app = issue_key(gateway)["accessKey"]

    for challenge in (None, "", "guess", der.encode(der.NULL), revoked["accessKey"], unentitled, without_app):
        assert client.refusal(challenge) == BAD_CHALLENGE
    versioned = issue_key(gateway, app="versioned")["accessKey"]
    assert client.refusal(versioned) == ("badRequest", "The app versioned demands a version, and SCEP reports none.")

    assert devices(gateway) == []
    gateway.process.wait_for_output("an activation from 127.0.0.1 failed: the key is unknown")


@pytest.mark.parametrize("bits", [1024, 2040])
def test_a_weak_key_is_refused_with_a_reason_and_costs_no_access_key(lab, bits):
    gateway = scep_gateway(lab)
    access_key = issue_key(gateway)["accessKey"]

    fail_info, text = SCEPClient(gateway, rsa_key(bits=bits)).refusal(access_key)

    assert (fail_info, "set Keysize to 2048" in text) == ("badAlg", True)
    gateway.process.wait_for_output(text)
    SCEPClient(gateway).enrol(access_key)


def test_every_failure_to_decrypt_gets_the_same_answer(lab):
    gateway = scep_gateway(lab)
    client = SCEPClient(gateway)
    recipient = client.recipient
    access_key = issue_key(gateway)["accessKey"]
    csr = signing_request(client.key, access_key)
    weak = signing_request(rsa_key(bits=1024), access_key)
    # Spaces in a challenge don't count, and make this request end where a block does.
    aligned = signing_request(client.key, access_key + " " * (-len(csr) % 16))
    assert len(aligned) % 16 == 0
    short_key = recipient.public_key().encrypt(b"k", padding.PKCS1v15())
    envelopes = {
        "wrong RSA padding": envelope(padded(csr), recipient, encrypted_key=b"\1" * 256),
        "a content key of the wrong length": envelope(padded(csr), recipient, encrypted_key=short_key),
        "another recipient": envelope(padded(csr), client.certificate),
        "wrong content padding": envelope(padded(csr)[:-1] + b"\0", recipient),
        "wrong padding after a whole request": envelope(aligned + bytes(16), recipient),
        "added blocks with right padding": envelope(padded(padded(csr)), recipient),
        "no request": envelope(padded(os.urandom(len(csr))), recipient),
        "no content": envelope(b"", recipient),
        "a changed request": envelope(padded(csr.replace(b"boss", b"bose")), recipient),
        "a changed request with a weak key": envelope(padded(weak.replace(b"boss", b"bose")), recipient),
        "AES-GCM": envelope(padded(csr), recipient, cipher="2.16.840.1.101.3.4.1.6"),
        "an envelope without fields": der.sequence(der.oid("1.2.840.113549.1.7.3")),
        "no envelope": csr,
    }

    replies = {name: client.send(client.sign(content)) for name, content in envelopes.items()}

    answers = {name: (reply.refusal, reply.size) for name, reply in replies.items()}
    assert answers == dict.fromkeys(envelopes, answers["wrong RSA padding"])
    assert replies["wrong RSA padding"].refusal[0] == "badMessageCheck"
    client.accept(client.send(client.sign(envelope(padded(aligned), recipient))))


def test_other_bad_messages_get_a_clear_refusal(lab):
    gateway = scep_gateway(lab)
    client = SCEPClient(gateway)
    access_key = issue_key(gateway)["accessKey"]
    message = client.message(access_key)

    assert client.send(message[:-1] + bytes([message[-1] ^ 1])).refusal[0] == "badMessageCheck"
    assert client.send(client.message(access_key, digest="md5")).refusal[0] == "badAlg"
    assert client.refusal(access_key, CERT_POLL)[0] == "badCertID"
    assert client.refusal(access_key, GET_CRL) == ("badRequest", "Only PKCSReq and RenewalReq are supported.")
    no_signer = pkcs7.serialize_certificates([client.certificate], Encoding.DER)
    no_fields = der.sequence(der.oid("1.2.840.113549.1.7.2"))
    for body in (b"", b"text", message[:-1], no_signer, no_fields, envelope(bytes(16), client.recipient)):
        assert post(gateway, body).status == 400
    assert get(gateway, "/scep?operation=PKIOperation&message=%ff!").status == 400
    assert post(gateway, bytes(33 << 10)).status == 413
    assert post(gateway, message, headers=[("origin", "https://page.test")]).status == 403

    client.accept(client.send(message))


def test_failures_count_as_failed_activations_even_in_parallel(lab):
    gateway = scep_gateway(lab, limits={"failed_activations": 4})
    client = SCEPClient(gateway)
    access_key = issue_key(gateway)["accessKey"]
    assert post(gateway, b"text").status == 400
    assert client.send(client.sign(b"no envelope")).refusal[0] == "badMessageCheck"

    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: post(gateway, client.message("guess")), range(8)))

    assert sorted(each.status for each in responses) == [200] * 2 + [429] * 6
    assert post(gateway, client.message(access_key)).status == 429
    assert try_activation(gateway, access_key).status == 429
    assert access_key not in gateway.process.output + json.dumps(gateway.admin.api("GET", "audit"))
    gateway.admin.expect_metric("sallyport_control_queue_usage", 0, queue="scep_messages")


def test_one_address_has_at_most_128_messages_under_way(lab):
    gateway = scep_gateway(lab)
    message = SCEPClient(gateway).message("guess")
    connections = [gateway.client("h2", certificate=None) for _ in range(2)]
    url = f"https://localhost:{gateway.port}/scep?operation=PKIOperation"

    with write_lock(lab):
        for connection in connections * 64:
            connection.send("POST", url, body=message)
        gateway.admin.expect_metric("sallyport_control_queue_usage", 128, queue="scep_messages")
        response = post(gateway, message)

    assert (response.status, response.body) == (503, b"Too many SCEP messages are waiting.\n")
    gateway.admin.expect_metric("sallyport_control_queue_usage", 0, queue="scep_messages")
