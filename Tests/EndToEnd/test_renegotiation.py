"""OpenSSL refuses each attempt to renegotiate with an alert, which a client that never reads could pile up."""

import hmac
import itertools
import ssl
import struct

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from harness.gateway import Gateway
from harness.streams import KiB, MiB, SocketStream, TLSStream

HANDSHAKE = 22
ALERT = 21
TLS_12 = 0x0303
EMPTY_CLIENT_HELLO = b"\x01\0\0\0"


class RecordingStream(SocketStream):
    first_bytes = b""

    def _fetch(self):
        data = super()._fetch()
        self.first_bytes = self.first_bytes or data
        return data


def handshake_records(key_log, server_hello, plaintext):
    """Yields the client's records after its Finished, under AES-128-GCM (RFC 5246 §6.3, RFC 5288)."""
    client_random, master_secret = map(bytes.fromhex, key_log.split()[-2:])
    seed = b"key expansion" + server_hello[11:43] + client_random
    keys = b""
    link = seed
    while len(keys) < 36:
        link = hmac.digest(master_secret, link, "sha256")
        keys += hmac.digest(master_secret, link + seed, "sha256")
    for number in itertools.count(1):
        counter = struct.pack(">Q", number)
        header = counter + struct.pack(">BHH", HANDSHAKE, TLS_12, len(plaintext))
        body = counter + AESGCM(keys[:16]).encrypt(keys[32:36] + counter, plaintext, header)
        yield struct.pack(">BHH", HANDSHAKE, TLS_12, len(body)) + body


def test_a_client_that_renegotiates_without_reading_is_cut_off(lab, tmp_path):
    gateway = Gateway(lab)
    context = lab.pki.client_context("gateway-ca", None, ["http/1.1"])
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.keylog_filename = tmp_path / "keys"
    context.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256")
    wire = lab.own(RecordingStream.dial(gateway.port))
    TLSStream(wire, context, "localhost")
    records = handshake_records((tmp_path / "keys").read_text(), wire.first_bytes, EMPTY_CLIENT_HELLO * 4 * KiB)

    # Well beyond what the kernel buffers, and each byte asks for eight.
    wire.send(b"".join(itertools.islice(records, KiB)))
    wire.finish()

    answers = wire.read_until_closed()
    assert answers[0] == ALERT
    assert 64 * KiB < len(answers) < 32 * MiB
