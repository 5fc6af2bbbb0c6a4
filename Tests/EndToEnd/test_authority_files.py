"""Certificates and revocation lists in the forms in which authorities hand them out."""

import json
from pathlib import Path

import pytest
from cryptography import x509

from harness.agent import CommandCredentials
from harness.authorities import Authority, is_admitted
from harness.commands import command
from harness.configuration import STAFF_TOKEN, rule, write_configuration
from harness.devices import authority, registry_gateway
from harness.gateway import Gateway
from harness.origins import GREETING, Nginx
from harness.processes import run

pytestmark = pytest.mark.usefixtures("own_pki")

BUNDLE = "openssl crl2pkcs7 -nocrl -certfile root.pem -certfile issuing.pem"


def scope(url="http://pki.corp.test/ca.crl", of_users=False, of_authorities=False):
    name = [x509.UniformResourceIdentifier(url)]
    return x509.IssuingDistributionPoint(name, None, of_users, of_authorities, None, False, False)


@pytest.fixture
def root(lab):
    return Authority(lab, "root")


@pytest.fixture
def issuing(lab, root):
    return Authority(lab, "issuing", root)


def made_by(lab, script):
    run("sh", "-c", f"({script}) >made", cwd=lab.pki.folder).check_returncode()
    return str(lab.pki.folder / "made")


def warnings_of(lab, **overrides):
    result = command(write_configuration(lab, **overrides), "check", "--json")
    assert result.returncode == 0
    return json.loads(result.stdout)["warnings"]


def admissions(lab, authorities, lists, *clients):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": [each.file for each in authorities], "crl": lists})
    return [is_admitted(gateway, origin, client) for client in clients]


@pytest.mark.parametrize("covered", [scope(), scope(of_users=True), scope(of_authorities=True)])
def test_a_list_with_a_distribution_point_refuses_only_the_revoked(lab, root, issuing, covered):
    retired = Authority(lab, "retired", root)
    stays = issuing.client("stays")
    leaves = issuing.client("leaves")
    orphan = retired.client("orphan")
    lists = [root.crl(retired, extensions=[covered]), issuing.crl(leaves, extensions=[scope()])]

    assert admissions(lab, [root, issuing, retired], lists, stays, leaves, orphan) == [True, False, False]


def test_the_lists_of_several_distribution_points_all_count(lab, root):
    clients = [root.client(name) for name in "abc"]
    lists = [
        root.crl(clients[index], number=index + 1, extensions=[scope(f"http://pki.test/{index}")]) for index in (0, 1)
    ]

    assert admissions(lab, [root], lists, *clients) == [False, False, True]


def test_a_delta_amends_its_base_and_a_later_list_replaces_both(lab, root):
    clients = [root.client(name) for name in ("early", "held", "late", "stays")]
    early, held, late, _ = clients
    base = root.crl(early, held, number=5, days=-1)
    delta = root.crl(late, released=[held], number=6, base=5)

    assert admissions(lab, [root], [delta, base], *clients) == [False, True, False, True]
    assert admissions(lab, [root], [base, delta, root.crl(held, number=7)], *clients) == [True, False, True, True]
    assert warnings_of(lab, clients={"ca": root.file, "crl": [base, delta]}) == []


def test_an_expired_list_of_the_root_stops_the_clients_of_its_intermediate(lab, root, issuing):
    assert admissions(lab, [issuing, root], [root.crl(days=-1)], issuing.client("ann")) == [False]


def test_a_list_that_its_named_authority_did_not_sign_admits_nobody(lab, root):
    client = root.client("ann")
    kept = Path(root.file).read_bytes()
    forged = Authority(lab, "root").crl()
    Path(root.file).write_bytes(kept)

    assert admissions(lab, [root], [forged], client) == [False]


@pytest.mark.parametrize(("fault", "phrase"), [("unrelated", "has signed"), ("no base", "base"), ("old base", "base")])
def test_check_and_serve_name_a_list_that_cannot_work(lab, root, fault, phrase):
    leaves = root.client("leaves")
    lists = {
        "unrelated": [Authority(lab, "stranger").crl()],
        "no base": [root.crl(leaves, number=6, base=5)],
        "old base": [root.crl(number=4), root.crl(leaves, number=6, base=5)],
    }[fault]

    (warning,) = warnings_of(lab, clients={"ca": root.file, "crl": lists})

    assert ("clients.crl" in warning, phrase in warning) == (True, True)
    assert phrase in Gateway(lab, clients={"ca": root.file, "crl": lists}).process.output
    assert admissions(lab, [root], lists, leaves) == [fault == "unrelated"]


@pytest.mark.parametrize(
    "script",
    [
        f"{BUNDLE} -outform der",
        BUNDLE,
        f"{BUNDLE} | sed 's/PKCS7/CERTIFICATE/; s/$/\\r/'",
        f"cat unknown-ca.pem; {BUNDLE}",
        "openssl x509 -in issuing.pem -outform der",
        "openssl x509 -in root.pem -outform der; openssl x509 -in issuing.pem -outform der",
        "cat root.pem; openssl x509 -in issuing.pem -addtrust clientAuth",
    ],
    ids=["p7b", "p7b as PEM", "p7b from certsrv", "p7b after PEM", "cer", "two cer", "trusted"],
)
def test_an_authority_is_read_in_any_usual_form(lab, issuing, script):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": made_by(lab, script)})

    assert is_admitted(gateway, origin, issuing.client("ann"))
    assert "warning" not in gateway.process.output


@pytest.mark.parametrize("script", ["openssl crl -in {} -outform der", "openssl crl2pkcs7 -in {} -outform der"])
def test_a_list_is_read_in_der_and_from_a_bundle(lab, root, script):
    stays = root.client("stays")
    leaves = root.client("leaves")

    assert admissions(lab, [root], made_by(lab, script.format(root.crl(leaves))), stays, leaves) == [True, False]


def test_the_gateway_and_a_device_take_a_bundle_whose_root_comes_first(lab, issuing):
    issuing.server("own", "localhost")
    origin = Nginx(lab)
    bundle = made_by(lab, f"{BUNDLE} -certfile own.pem -outform der")
    gateway = Gateway(lab, servers=[rule(origin)], tls={"certificate": bundle, "key": lab.pki.key("own")})
    trust = made_by(lab, "openssl x509 -in root.pem -outform der")
    login = CommandCredentials(
        lab, ["--proxy", f"https://localhost:{gateway.port}", "--proxy-cacert", trust], SALLYPORT_TOKEN=STAFF_TOKEN
    )

    assert run(*login.command_line("fetch", origin.url())).stdout == GREETING.decode()


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("cat root.pem clients-ca.crl", "a revocation list"),
        ("cat root.pem root.key", "PRIVATE KEY"),
        ("cat root.pem; sed 's/^/  /' issuing.pem", "BEGIN line"),
    ],
)
def test_nothing_in_a_bundle_is_skipped_in_silence(lab, issuing, script, phrase):
    (warning,) = warnings_of(lab, clients={"ca": made_by(lab, script)})

    assert ("clients.ca" in warning, phrase in warning) == (True, True)


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("openssl pkcs12 -export -in root.pem -inkey root.key -passout pass:", "PKCS #12"),
        ("iconv -t UTF-16 root.pem", "UTF-16"),
        ("grep -v -e ----- root.pem", "bare Base64"),
    ],
)
def test_a_form_that_is_not_read_is_named(lab, root, script, phrase):
    result = command(write_configuration(lab, clients={"ca": made_by(lab, script)}), "check")

    assert (result.returncode, phrase in result.stderr) == (2, True)


def test_check_and_reload_warn_of_a_certificate_that_devices_would_not_trust(lab, root, issuing):
    own = issuing.server("own", "localhost")
    tls = {"certificate": own.file, "key": lab.pki.key("own")}
    registry = {"database": "state/registry.db", "ca": authority(lab), "gateway_ca": root.file}
    gateway = registry_gateway(lab, {"gateway_ca": lab.pki.certificate("gateway-ca")})

    (of_another_ca,) = gateway.reload(tls=tls)["warnings"]
    (without_intermediate,) = warnings_of(lab, tls=tls, registry=registry)
    (without_registry,) = warnings_of(lab, tls=tls, clients={"ca": issuing.file})

    assert "registry.gateway_ca does not vouch" in of_another_ca
    assert ["intermediate" in each for each in (without_intermediate, without_registry)] == [True, True]
    own.followed_by(issuing)
    assert warnings_of(lab, tls=tls, registry=registry) == []


def test_the_expiry_gauge_covers_every_setting_that_names_certificates(lab, root):
    registry = {"previous_ca": lab.pki.certificate("next-device-ca"), "gateway_ca": lab.pki.certificate("gateway-ca")}
    tls = {"certificate": lab.pki.certificate("gateway"), "key": lab.pki.key("gateway")}
    backend = {"listen": f"127.0.0.1:{lab.reserve_port()}", "tls": tls, "clients": {"ca": root.file}}

    samples = registry_gateway(lab, registry, backend=backend).admin.samples()

    expiries = {each.labels["setting"]: each.value for each in samples if "certificate_expiry" in each.name}
    assert expiries.keys() >= {"registry.previous_ca", "registry.gateway_ca"}
    assert expiries["backend.clients.ca"] == root.certificate.not_valid_after_utc.timestamp()
