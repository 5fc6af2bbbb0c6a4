"""Malformed JSON and URLs at the gateway's own endpoints, where they are parsed before any credential is checked."""

import json
import os
import random
import unicodedata
from datetime import datetime
from decimal import Decimal, InvalidOperation

from harness.devices import Device, call, registry_gateway

CASES = int(os.environ.get("SALLYPORT_ODD_CALLS", "300"))
ACTIVATION = b'{"user":"erin","accessKey":"a","app":"b","csr":"c","appVersion":null,"more":[1.5e3,true,{"a":-1}]}'
KEY_REQUEST = b'{"users":[{"user":"erin","groups":["a"]}],"lifetime":-10}'
DEFAULT_LIFETIME = 7 * 86400
LONGEST_LIFETIME = 3650 * 86400
VALID_LIFETIMES = {b"1": 1, b"60.0": 60, b"6e1": 60, b"600E-1": 60, b"315360000": LONGEST_LIFETIME}
INVALID_LIFETIMES = [
    *(b"0", b"-0", b"-10", b"315360001", b"1.5", b"1e-1", b"1e400", b"1e-400", b"1e9999999999999999999"),
    *(b"9223372036854775807", b"9223372036854775808", b"-9223372036854775809", b"18446744073709551676", b"9" * 40),
    *(b"060", b"+60", b"60.", b".5", b"6e", b"6e+", b"--60", b"0x3c", b"6_0", b"NaN", b"Infinity", b'"60"', b"true"),
]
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


def requested_lifetime(body):
    """Returns the seconds that a mutation of KEY_REQUEST asks for, as Python reads it, or None if it is invalid."""
    try:
        request = json.loads(body.decode("utf-8-sig"), parse_float=Decimal)
        # Python reads an unpaired surrogate, which is not Unicode text. Encoding it fails.
        json.dumps(request, ensure_ascii=False, default=str).encode()
        (holder,) = request["users"]
        names = [holder["user"], *(holder.get("groups") or [])]
    except (ValueError, InvalidOperation, KeyError, TypeError, RecursionError):
        return None
    lifetime = DEFAULT_LIFETIME if request.get("lifetime") is None else request["lifetime"]
    is_valid = type(lifetime) in (int, Decimal) and 1 <= lifetime <= LONGEST_LIFETIME and lifetime % 1 == 0
    return lifetime if is_valid and all(map(is_name, names)) else None


def is_name(value):
    if not isinstance(value, str) or any(unicodedata.category(each) == "Cc" for each in value.strip()):
        return False
    return 1 <= len(value.strip().encode()) <= 256


def lifetime_of(key):
    return (datetime.fromisoformat(key["expires"]) - datetime.fromisoformat(key["created"])).total_seconds()


def test_a_mutated_activation_is_refused(lab):
    client = registry_gateway(lab, limits={"failed_activations": 1_000_000}).client("http/1.1", certificate=None)

    for seed in range(CASES):
        body = mutated(random.Random(seed), ACTIVATION)
        assert call(client, "POST", "activate", body).whole_response().status == 400, body


def test_an_odd_number_is_refused(lab):
    admin = registry_gateway(lab).admin

    for number in INVALID_LIFETIMES:
        body = b'{"user":"erin","lifetime":%s}' % number
        assert admin.request("POST", "/api/v1/access-keys", body=body).status == 400, body

    assert admin.api("GET", "access-keys") == {"accessKeys": []}


def test_a_whole_number_is_accepted_in_any_json_notation(lab):
    admin = registry_gateway(lab).admin

    for number, seconds in VALID_LIFETIMES.items():
        key = admin.api("POST", "access-keys", b'{"user":"erin","lifetime":%s}' % number)
        assert lifetime_of(key) == seconds, number


def test_a_mutated_key_request_is_accepted_exactly_if_it_is_still_valid(lab):
    admin = registry_gateway(lab).admin
    statuses = set()

    for seed in range(CASES):
        body = mutated(random.Random(seed), KEY_REQUEST)
        response = admin.request("POST", "/api/v1/access-keys", body=body)
        lifetime = requested_lifetime(body)
        assert response.status == (400 if lifetime is None else 200), body
        if lifetime is not None:
            assert [lifetime_of(key) for key in json.loads(response.body)["accessKeys"]] == [lifetime], body
        statuses.add(response.status)

    assert statuses == {200, 400}


def test_a_random_path_is_not_found(lab):
    client = registry_gateway(lab).client("http/1.1", certificate=None)

    for seed in range(CASES):
        generator = random.Random(seed)
        path = "".join(generator.choices(PATH_PIECES, k=generator.randint(1, 8)))
        assert call(client, "GET", path).whole_response().status == 404, path


def test_an_escape_is_read_whatever_stands_beside_it(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway, "Zoë a+b|%z")
    Device(gateway)

    expected = {
        "Zo%C3%AB%20a%2Bb%7C%25z": [device.id],
        "Zo%C3%AB+a%2Bb%7C%25z": [device.id],
        "Zo%c3%ab%20a%2bb|%z": [device.id],
        "Zo%EB": [],
    }
    found = {user: gateway.admin.api("GET", f"devices?user={user}")["devices"] for user in expected}
    assert {user: [each["id"] for each in devices] for user, devices in found.items()} == expected
    assert gateway.admin.request("POST", "/api/v1/users/Zo%EB/disable").status == 400
