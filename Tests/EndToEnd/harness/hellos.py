"""TLS hellos byte by byte (RFC 8446 section 4.1), for what OpenSSL can't be made to send."""

SSL3, TLS10, TLS11, TLS12, TLS13 = (bytes([3, minor]) for minor in range(5))

TLS_AES_128_GCM_SHA256 = b"\x13\x01"
TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 = b"\xc0\x2f"
TLS_RSA_WITH_AES_128_CBC_SHA = b"\x00\x2f"
TLS_RSA_WITH_RC4_128_SHA = b"\x00\x05"
TLS_ECDHE_RSA_WITH_RC4_128_SHA = b"\xc0\x11"

ALERT = b"\x15"
HANDSHAKE = b"\x16"
CLIENT_HELLO = b"\x01"
SERVER_HELLO = b"\x02"
SERVER_NAME = 0
SUPPORTED_VERSIONS = 43
KEY_SHARE = 51
ENCRYPTED_CLIENT_HELLO = 0xFE0D
FATAL = 2

RANDOM = bytes(range(32))


def vector(length_size, content):
    return len(content).to_bytes(length_size) + content


def extension(kind, content):
    return kind.to_bytes(2) + vector(2, content)


# Shares for X25519MLKEM768 and secp521r1, which bring a ClientHello to about 1.8 KB with an ECH extension.
POST_QUANTUM_KEY_SHARE = extension(
    KEY_SHARE, vector(2, b"\x11\xec" + vector(2, bytes(1216)) + b"\x00\x19" + vector(2, bytes(133)))
)
OUTER_ECH = extension(ENCRYPTED_CLIENT_HELLO, b"\x00\x00\x01\x00\x01\x07" + vector(2, RANDOM) + vector(2, bytes(288)))


def client_hello(server_name, extensions=b""):
    """Returns a ClientHello. The server name comes last, so a parser must read all that precedes it."""
    extensions += extension(SUPPORTED_VERSIONS, vector(1, TLS13 + TLS12))
    if server_name:
        extensions += extension(SERVER_NAME, vector(2, b"\x00" + vector(2, server_name.encode())))
    ciphers = vector(2, TLS_AES_128_GCM_SHA256 + TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)
    body = TLS12 + RANDOM + vector(1, b"") + ciphers + vector(1, b"\x00") + vector(2, extensions)
    return CLIENT_HELLO + vector(3, body)


def server_hello(version, cipher=TLS_RSA_WITH_AES_128_CBC_SHA):
    extensions = vector(2, extension(SUPPORTED_VERSIONS, TLS13)) if version == TLS13 else b""
    body = min(version, TLS12) + RANDOM + vector(1, b"") + cipher + b"\x00" + extensions
    return SERVER_HELLO + vector(3, body)


def records(message, count=1, version=TLS12):
    """Wraps a handshake message in that many records."""
    size = -(-len(message) // count)
    pieces = (message[start : start + size] for start in range(0, len(message), size))
    return b"".join(HANDSHAKE + version + vector(2, piece) for piece in pieces)


def is_one_fatal_alert(data):
    return len(data) == 7 and data[:1] == ALERT and data[3:6] == bytes([0, 2, FATAL])
