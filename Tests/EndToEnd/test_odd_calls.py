"""What anybody may send to the gateway's own endpoints reaches a JSON parser and a URL parser before any credential."""

import os
import random

from harness.devices import Device, call, registry_gateway

CASES = int(os.environ.get("SALLYPORT_ODD_CALLS", "300"))
ACTIVATION = b'{"user":"erin","accessKey":"a","app":"b","csr":"c","appVersion":null,"more":[1.5e3,true,{"a":-1}]}'
ORDER = b'{"users":[{"user":"erin","groups":["a"]}],"lifetime":-10}'
JSON_PIECES = [
    *(bytes([byte]) for byte in b'{}[]:,"\\-+.eE019 \n\0\x80\xc3\xed\xff'),
    *(b"\\u", b"\\ud800", b"\\udc00", b"\\u0000", b"\xef\xbb\xbf", b"\xff\xfe", b"\xcc\x81", b"null", b"[" * 600),
    *(b"e400", b"e-400", b"e9999999999999999999", b"9" * 40, b"." + b"0" * 400, b"9223372036854775808"),
]
PATH_PIECES = ["%", "%0", "%00", "%2F", "%c3", "%ED%A0%80", "%cc%81", "%zz", "é", *'/?&=+[]\\^|`{}<>"@:;.a']


def mutated(generator, text):
    for _ in range(generator.randint(1, 3)):
        start = generator.choice([generator.randrange(len(text) + 1), max(0, len(text) - generator.randint(1, 3))])
        end = start + generator.choice([0, 0, 1, 2, 1000])
        text = text[:start] + generator.choice(JSON_PIECES) + text[end:]
    return text


def test_an_odd_activation_is_refused(lab):
    client = registry_gateway(lab, limits={"failed_activations": 1_000_000}).client("http/1.1", certificate=None)

    for seed in range(CASES):
        body = mutated(random.Random(seed), ACTIVATION)
        assert call(client, "POST", "activate", body).whole_response().status == 400, body


def test_an_odd_number_is_refused(lab):
    admin = registry_gateway(lab).admin

    for seed in range(CASES):
        body = mutated(random.Random(seed), ORDER)
        assert admin.request("POST", "/api/v1/access-keys", body=body).status in (200, 400), body


def test_an_odd_path_is_not_found(lab):
    client = registry_gateway(lab).client("http/1.1", certificate=None)

    for seed in range(CASES):
        generator = random.Random(seed)
        path = "".join(generator.choices(PATH_PIECES, k=generator.randint(1, 8)))
        assert call(client, "GET", path).whole_response().status == 404, path


def test_an_escape_is_read_whatever_stands_beside_it(lab):
    gateway = registry_gateway(lab)
    device, _ = Device(gateway, "Zoë a+b|%z"), Device(gateway)

    expected = {
        "Zo%C3%AB%20a%2Bb%7C%25z": [device.id],
        "Zo%C3%AB+a%2Bb%7C%25z": [device.id],
        "Zo%c3%ab%20a%2bb|%z": [device.id],
        "Zo%EB": [],
    }
    found = {user: gateway.admin.api("GET", f"devices?user={user}")["devices"] for user in expected}
    assert {user: [each["id"] for each in devices] for user, devices in found.items()} == expected
    assert gateway.admin.request("POST", "/api/v1/users/Zo%EB/disable").status == 400
