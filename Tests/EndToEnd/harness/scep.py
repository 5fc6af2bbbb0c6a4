"""A gateway with SCEP, and a scripted client whose messages can be wrong in any part."""

import datetime
import functools
import os
import re
import shutil
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from harness import der, manual
from harness.devices import registry_gateway
from harness.processes import run

RENEWAL_REQ, PKCS_REQ, CERT_POLL, GET_CRL = "17", "19", "20", "22"
FAIL_INFOS = {"0": "badAlg", "1": "badMessageCheck", "2": "badRequest", "4": "badCertID"}
AES_128_CBC = "2.16.840.1.101.3.4.1.2"

_DATA, _SIGNED_DATA, _ENVELOPED_DATA = (der.oid(f"1.2.840.113549.1.7.{number}") for number in (1, 2, 3))
_CONTENT_TYPE, _MESSAGE_DIGEST, _CHALLENGE = (der.oid(f"1.2.840.113549.1.9.{number}") for number in (3, 4, 7))
_MESSAGE_TYPE, _STATUS, _FAIL_INFO, _SENDER_NONCE, _RECIPIENT_NONCE, _TRANSACTION_ID = (
    der.oid(f"2.16.840.1.113733.1.9.{number}") for number in range(2, 8)
)
_FAIL_INFO_TEXT = der.oid("1.3.6.1.5.5.7.24.1")
_RSA = der.sequence(der.oid("1.2.840.113549.1.1.1"), der.encode(der.NULL))
_RSA_WITH_SHA256 = der.sequence(der.oid("1.2.840.113549.1.1.11"), der.encode(der.NULL))
_DIGESTS = {"sha256": "2.16.840.1.101.3.4.2.1", "md5": "1.2.840.113549.2.5"}


def documented_commands(heading):
    """Returns the shell blocks of a section of the manual's page."""
    return re.findall(r"```sh\n(.*?)```", manual.section("scep.md", heading), re.DOTALL)


@functools.cache
def scep_pair(pki_folder):
    folder = pki_folder / f"scep-{os.getpid()}"
    folder.mkdir()
    for name in ("device-ca.pem", "device-ca.key"):
        shutil.copy(pki_folder / name, folder)
    run("sh", "-c", documented_commands("Turning it on")[0], cwd=folder).check_returncode()
    return {"certificate": str(folder / "scep.pem"), "key": str(folder / "scep.key")}


def scep_gateway(lab, registry=None, **overrides):
    """Starts a gateway whose SCEP certificate, in `scep_file`, is made with the manual's command."""
    settings = {"scep": scep_pair(lab.pki.folder)} | (registry or {})
    gateway = registry_gateway(lab, settings, **overrides)
    gateway.scep_file = Path(settings["scep"]["certificate"])
    return gateway


def scep_request(gateway, method, target, body=b"", protocol="http/1.1", headers=()):
    """Sends a request without a client certificate, and leaves the response to be read."""
    client = gateway.client(protocol, certificate=None)
    if protocol == "h2":
        return client.send(method, f"https://localhost:{gateway.port}{target}", headers, body)
    return client.send(method, target, [("host", "localhost"), *headers], body)


def post(gateway, message, **options):
    return scep_request(gateway, "POST", "/scep?operation=PKIOperation", message, **options).whole_response()


@functools.cache
def rsa_key(number=0, bits=2048):
    """Returns the same key for the same number, since making one is slow."""
    return rsa.generate_private_key(65537, bits)


def certificate_for(key, subject="CN=client", issuer=None):
    """Returns a certificate that `key` has signed, whichever issuer it names."""
    name = x509.Name.from_rfc4514_string(subject) if isinstance(subject, str) else subject
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        issuer or name, name, key.public_key(), x509.random_serial_number(), now, now + datetime.timedelta(days=90)
    )
    usage = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH])
    return builder.add_extension(usage, critical=False).sign(key, hashes.SHA256())


def key_pem(key):
    return key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def signing_request(key, challenge):
    """Returns a CSR for CN=boss in OU=ops. The challenge is text, a DER element or None."""
    value = der.encode(der.PRINTABLE_STRING, challenge.encode()) if isinstance(challenge, str) else challenge
    info = der.sequence(
        der.integer(0),
        x509.Name.from_rfc4514_string("CN=boss,OU=ops").public_bytes(),
        key.public_key().public_bytes(Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo),
        der.encode(der.CONTEXT_0, _attribute(_CHALLENGE, value) if value else b""),
    )
    signature = key.sign(info, padding.PKCS1v15(), hashes.SHA256())
    return der.sequence(info, _RSA_WITH_SHA256, der.encode(der.BIT_STRING, b"\0", signature))


def padded(content):
    count = 16 - len(content) % 16
    return content + bytes([count]) * count


def envelope(blocks, recipient, encrypted_key=None, cipher=AES_128_CBC):
    """Encrypts content that has its padding already."""
    key = os.urandom(16)
    iv = os.urandom(16)
    ciphertext = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(blocks)
    encrypted_key = encrypted_key or recipient.public_key().encrypt(key, padding.PKCS1v15())
    recipient_info = der.sequence(der.integer(0), _issuer_and_serial(recipient), _RSA, _octets(encrypted_key))
    content = der.sequence(_DATA, der.sequence(der.oid(cipher), _octets(iv)), der.encode(0x80, ciphertext))
    return _content_info(_ENVELOPED_DATA, der.integer(0), der.encode(der.SET, recipient_info), content)


def signed_message(content, key, certificate, message_type, nonce, digest="sha256"):
    hasher = hashes.Hash(getattr(hashes, digest.upper())())
    hasher.update(content)
    attributes = sorted(
        [
            _attribute(_CONTENT_TYPE, _DATA),
            _attribute(_MESSAGE_DIGEST, _octets(hasher.finalize())),
            _attribute(_MESSAGE_TYPE, der.encode(der.PRINTABLE_STRING, message_type.encode())),
            _attribute(_TRANSACTION_ID, der.encode(der.PRINTABLE_STRING, b"transaction")),
            _attribute(_SENDER_NONCE, _octets(nonce)),
        ]
    )
    algorithm = der.sequence(der.oid(_DIGESTS[digest]))
    signature = key.sign(der.encode(der.SET, *attributes), padding.PKCS1v15(), hasher.algorithm)
    signer = [_issuer_and_serial(certificate), algorithm, der.encode(der.CONTEXT_0, *attributes), _RSA]
    return _content_info(
        _SIGNED_DATA,
        der.integer(1),
        der.encode(der.SET, algorithm),
        der.sequence(_DATA, der.encode(der.CONTEXT_0, _octets(content))),
        der.encode(der.CONTEXT_0, certificate.public_bytes(Encoding.DER)),
        der.encode(der.SET, der.sequence(der.integer(1), *signer, _octets(signature))),
    )


class Reply:
    """A CertRep. `refusal` is its failInfo and text, or None for a success."""

    def __init__(self, response, nonce):
        assert (response.status, response.headers["content-type"]) == (200, "application/x-pki-message"), response
        self.size = len(response.body)
        (signed_data,) = der.children(der.children(response.body)[1])
        _, _, content, _, signers = der.children(signed_data)
        attributes = map(der.children, der.children(der.children(der.children(signers)[0])[3]))
        values = {name: der.content_of(der.children(value)[0]) for name, value in attributes}
        assert [values[_MESSAGE_TYPE], values[_TRANSACTION_ID], values[_RECIPIENT_NONCE]] == [
            b"3",
            b"transaction",
            nonce,
        ]
        _, *explicit = der.children(content)
        if values[_STATUS] == b"0":
            self.refusal = None
            self.envelope = der.content_of(der.content_of(explicit[0]))
        else:
            assert (values[_STATUS], explicit) == (b"2", [])
            self.refusal = FAIL_INFOS[values[_FAIL_INFO].decode()], values[_FAIL_INFO_TEXT].decode()


class SCEPClient:
    """A client that signs with a self-signed certificate until it has been issued one."""

    def __init__(self, gateway, key=None):
        self.gateway = gateway
        self.recipient = x509.load_pem_x509_certificate(gateway.scep_file.read_bytes())
        self.key = key or rsa_key()
        self.certificate = certificate_for(self.key)
        self.nonce = os.urandom(16)

    @property
    def id(self):
        return self.certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value

    def sign(self, content, message_type=PKCS_REQ, **options):
        return signed_message(content, self.key, self.certificate, message_type, self.nonce, **options)

    def message(self, challenge=None, message_type=PKCS_REQ, new_key=None, **options):
        content = envelope(padded(signing_request(new_key or self.key, challenge)), self.recipient)
        return self.sign(content, message_type, **options)

    def send(self, message, **options):
        return Reply(post(self.gateway, message, **options), self.nonce)

    def refusal(self, challenge=None, message_type=PKCS_REQ):
        return self.send(self.message(challenge, message_type)).refusal

    def enrol(self, challenge=None, message_type=PKCS_REQ, new_key=None):
        """Sends a request that must succeed, and takes on the new certificate."""
        self.accept(self.send(self.message(challenge, message_type, new_key)))
        self.key = new_key or self.key
        assert self.certificate.public_key() == self.key.public_key()
        return self

    def accept(self, reply):
        assert reply.refusal is None
        bundle = pkcs7.pkcs7_decrypt_der(reply.envelope, self.certificate, self.key, [])
        (self.certificate,) = pkcs7.load_der_pkcs7_certificates(bundle)

    def proxy_client(self):
        return proxy_client(self.gateway, self.certificate.public_bytes(Encoding.PEM), key_pem(self.key))


def proxy_client(gateway, certificate, key):
    """Returns a client of the proxy that has this identity, which is in PEM form."""
    name = f"scep-{os.urandom(8).hex()}"
    Path(gateway.lab.pki.certificate(name)).write_bytes(certificate)
    Path(gateway.lab.pki.key(name)).write_bytes(key)
    return gateway.client("h2", certificate=name)


def _octets(content):
    return der.encode(der.OCTET_STRING, content)


def _attribute(name, value):
    return der.sequence(name, der.encode(der.SET, value))


def _issuer_and_serial(certificate):
    return der.sequence(certificate.issuer.public_bytes(), der.integer(certificate.serial_number))


def _content_info(content_type, *fields):
    return der.sequence(content_type, der.encode(der.CONTEXT_0, der.sequence(*fields)))
