"""The client answers Basic, and chooses among its certificates."""

import base64
import datetime
import hashlib
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness.configuration import STAFF_TOKEN, rule
from harness.devices import new_key, registry_gateway
from harness.driver import Driver, raises_client_error
from harness.gateway import Gateway
from harness.observed_device import answer_challenge, run_on_device, statuses
from harness.origins import NAME, Nginx

ANN = ("ann", "pass:wörd")
BEN = ("ben", "other")


class BasicAuthOrigin(Nginx):
    """An nginx with Basic authentication, whose responses name the user of their request.

    /docs/ and /files/ are Ann's realm, and /docs/board/ is Ben's.
    """

    def __init__(self, lab, extra=""):
        folder = lab.new_folder("passwords")
        locations = "add_header x-user $remote_user always;"
        for path, (user, password) in {"/docs/": ANN, "/files/": ANN, "/docs/board/": BEN}.items():
            digest = base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()
            (folder / user).write_text(f"{user}:{{SHA}}{digest}\n")
            guard = f'auth_basic "{user}, and friends"; auth_basic_user_file {folder / user};'
            locations += f"location {path} {{ {guard} try_files /index.html =404; }}"
        super().__init__(lab, "https", extra=locations + extra)


def fetch(session, url, *replies, **request):
    call = session.start("data", url=url, **request)
    challenges = [answer_challenge(session.driver, reply) for reply in replies]
    return call.result() | {"challenges": challenges}


def session_to(lab, *origins, **configuration):
    gateway = Gateway(lab, servers=[rule(*origins)])
    return Driver(lab).session(gateway, **{"challengeHandler": True} | configuration)


def test_a_password_is_asked_for_once_in_each_protection_space(lab):
    origin = BasicAuthOrigin(lab)
    session = session_to(lab, origin)

    def outcome(path, *replies):
        result = fetch(session, origin.url(path), *replies)
        return statuses(result), result["headers"].get("x-user")

    first = fetch(session, origin.url("/docs/a"), ANN)
    place = {"method": "Basic", "host": NAME, "port": origin.port, "realm": "ann, and friends", "isSecure": True}
    assert (statuses(first), first["challenges"]) == ([401, 200], [place | {"failures": 0, "failure": None}])
    assert outcome("/docs/deeper/b") == ([200], "ann")
    assert outcome("/") == ([200], None)
    assert outcome("/files/c") == ([401, 200], "ann")
    assert outcome("/docs/board/d", BEN) == ([401, 200], "ben")
    assert [outcome(path) for path in ("/docs/board/e", "/docs/f")] == [([200], "ben"), ([200], "ann")]

    session.removeCredentials()
    assert outcome("/docs/a", "refuse") == ([401], None)


def test_no_password_follows_to_another_origin(lab):
    other = BasicAuthOrigin(lab)
    origin = BasicAuthOrigin(lab, f"location = /docs/away {{ return 302 {other.url('/docs/')}; }}")
    session = session_to(lab, origin, other)
    fetch(session, origin.url("/docs/"), ANN)

    for url in origin.url("/docs/away"), origin.url("/docs/away", host=f"ben:other@{NAME}"):
        result = fetch(session, url, "refuse")
        assert (statuses(result), result["headers"].get("x-user")) == ([302, 401], None)
        assert result["challenges"][0]["port"] == other.port


def test_fetch_gives_its_password_only_to_the_server_that_was_named(lab):
    other = BasicAuthOrigin(lab)
    origin = BasicAuthOrigin(lab, f"location = /away {{ return 302 {other.url('/docs/')}; }}")
    gateway = Gateway(lab, servers=[rule(origin, other)])
    pki = lab.pki
    way = "--proxy", f"localhost:{gateway.port}", "--proxy-cacert", pki.certificate("gateway-ca")
    words = "fetch", *way, "--cacert", pki.certificate("intranet-ca"), "--include", "--user", "ann"
    secrets = {"SALLYPORT_TOKEN": STAFF_TOKEN, "SALLYPORT_SERVER_PASSWORD": ANN[1]}

    named, redirected = (run_on_device(*words, origin.url(path), **secrets).stdout for path in ("/docs/", "/away"))

    assert named.startswith("200\n")
    assert redirected.startswith("401\n")
    assert "x-user" not in redirected


def test_failures_are_counted_and_only_what_worked_is_remembered(lab):
    origin = BasicAuthOrigin(lab)
    session = session_to(lab, origin)
    url = origin.url("/docs/")

    result = fetch(session, url, ("ann", "wrong"), BEN, "refuse")
    assert [challenge["failures"] for challenge in result["challenges"]] == [0, 1, 2]
    assert result["status"] == 401
    assert b"Authorization Required" in result["body"]
    assert "did not accept the name and password" in result["challenges"][1]["failure"]
    assert fetch(session, url, "refuse")["headers"].get("x-user") is None
    with raises_client_error("cancelled"):
        fetch(session, url, "cancel")
    with raises_client_error("bad_request", "colon"):
        fetch(session, url, ("ann:pass", "wörd"))
    with raises_client_error("unauthenticated", "10 answers"):
        fetch(session, url, *[BEN] * 10)


def test_the_urls_password_and_the_apps_own_field_come_before_the_handler(lab):
    origin = BasicAuthOrigin(lab)
    session = session_to(lab, origin)

    assert statuses(fetch(session, origin.url("/files/", host=f"ann:pass%3Aw%C3%B6rd@{NAME}"))) == [401, 200]
    own = fetch(session, origin.url("/files/"), headers={"Authorization": "Bearer stale"})
    assert statuses(own) == [401, 200]
    late = fetch(session, origin.url("/docs/board/", host=f"ben:wrong@{NAME}"), BEN)
    assert (statuses(late), late["challenges"][0]["failures"]) == ([401, 401, 200], 0)


@pytest.mark.parametrize("setting", [{"challengeHandler": False}, {"refusedAuthenticationMethods": ["Basic"]}])
def test_without_a_handler_or_the_method_the_401_is_the_response(lab, setting):
    origin = BasicAuthOrigin(lab)

    assert statuses(fetch(session_to(lab, origin, **setting), origin.url("/docs/"))) == [401]


def identity(lab, name, authority="clients-ca", days=(-1, 1), extension=None):
    issuer = x509.load_pem_x509_certificate(Path(lab.pki.certificate(authority)).read_bytes())
    signer = serialization.load_pem_private_key(Path(lab.pki.key(authority)).read_bytes(), None)
    key = new_key()
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    start, end = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=count) for count in days)
    builder = x509.CertificateBuilder(
        issuer.subject, subject, key.public_key(), x509.random_serial_number(), start, end
    )
    certificate = (builder.add_extension(extension, critical=False) if extension else builder).sign(
        signer, hashes.SHA256()
    )
    archive = pkcs12.serialize_key_and_certificates(
        None, key, certificate, None, serialization.BestAvailableEncryption(b"pin")
    )
    return {"pkcs12": archive, "password": "pin"}


def usage(*allowed):
    names = "digital_signature content_commitment key_encipherment data_encipherment key_agreement key_cert_sign"
    return x509.KeyUsage(**{name: name in allowed for name in f"{names} crl_sign encipher_only decipher_only".split()})


def asking_server(lab, advertising=True, **options):
    """Takes any certificate, so that the choice is the client's alone."""
    authority = f"ssl_client_certificate {lab.pki.certificate('clients-ca')};" if advertising else ""
    shown = "add_header x-subject $ssl_client_s_dn always; keepalive_timeout 0;"
    return Nginx(lab, "https", extra=f"ssl_verify_client optional_no_ca; {authority} {shown}", **options)


def shown_to(origin, session):
    return session.data(url=origin.url(), cachePolicy="reloadIgnoringLocalCacheData")["headers"].get("x-subject")


@pytest.mark.parametrize("versions", ["TLSv1.2", "TLSv1.3"])
def test_the_four_rules_choose_the_certificate(lab, versions):
    origin = asking_server(lab, versions=versions)
    silent = asking_server(lab, advertising=False, versions=versions)
    gateway = Gateway(lab, servers=[rule(origin, silent)])
    driver = Driver(lab)
    old = identity(lab, "old", days=(-9, 99))
    for_clients = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    for_mail = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.EMAIL_PROTECTION])
    foreign = identity(lab, "foreign", "unknown-ca")
    unfit = [
        identity(lab, "mail", extension=for_mail),
        identity(lab, "encrypting", extension=usage("key_encipherment")),
        identity(lab, "expired", days=(-2, -1)),
        identity(lab, "early", days=(1, 2)),
    ]

    def choice(*identities, server=origin):
        return shown_to(server, driver.session(gateway, clientIdentities=identities))

    assert choice(*unfit, foreign) is None
    assert choice(*unfit, old, foreign) == "CN=old"
    assert choice(*unfit, old, foreign, server=silent) == "CN=foreign"
    assert choice(identity(lab, "signing", extension=usage("digital_signature")), old) == "CN=signing"
    assert choice(old, identity(lab, "client", extension=for_clients)) == "CN=client"


def test_identities_in_the_store_serve_every_session_and_process_until_removed(lab):
    origin = asking_server(lab)
    driver = Driver(lab)
    device = driver.activate(registry_gateway(lab, servers=[rule(origin)]))
    session = driver.session(device)
    newer = identity(lab, "newer")
    assert shown_to(origin, session) is None

    for each in identity(lab, "older", days=(-5, 5)), newer, newer:
        device.addIdentity(**each)
    assert (shown_to(origin, session), sorted(device.identityNames())) == ("CN=newer", ["newer", "older"])
    device.removeIdentity(name="newer")
    assert shown_to(origin, session) == "CN=older"

    other = Driver(lab)
    assert shown_to(origin, other.session(other.open_device(device.store))) == "CN=older"
    with raises_client_error("bad_request", "the password is wrong"):
        device.addIdentity(**newer | {"password": "wrong"})
    with raises_client_error("bad_request", "no PKCS #12 archive"):
        device.addIdentity(pkcs12=b"-----BEGIN CERTIFICATE-----", password="")
