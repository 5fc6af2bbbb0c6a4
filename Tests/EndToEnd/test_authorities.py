"""What a chain's root decides, and which names an authority may give."""

import pytest
from cryptography import x509

from harness.assertions import assert_carries_both_ways, assert_refused, assert_revoked
from harness.authorities import SERVER, Authority, is_admitted, permitted_names, upn
from harness.commands import command
from harness.configuration import rule, write_configuration
from harness.gateway import Gateway
from harness.origins import NAME, Nginx
from harness.scripted import Listener, open_tunnel

pytestmark = pytest.mark.usefixtures("own_pki")

PARTNER_ONLY = permitted_names(x509.RFC822Name("partner.test"))
ROOTS_THAT_FORBID = {
    "names": {"extensions": [PARTNER_ONLY]},
    "subjects": {"extensions": [permitted_names(x509.DirectoryName(x509.Name.from_rfc4514_string("O=Partner")))]},
    "purposes": {"extensions": [x509.ExtendedKeyUsage([SERVER])]},
    "path length": {"path_length": 0},
    "dates": {"days": -1},
}


def outside_client_of(authority):
    return authority.client("boss", names=[x509.RFC822Name("boss@corp.test")])


@pytest.mark.parametrize("limit", ROOTS_THAT_FORBID)
def test_a_listed_intermediate_does_not_hide_its_root(lab, limit):
    root = Authority(lab, "root", **ROOTS_THAT_FORBID[limit])
    issuing = Authority(lab, "issuing", root)
    origin = Nginx(lab)
    boss = outside_client_of(issuing)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": [issuing.file, root.file]})

    assert not is_admitted(gateway, origin, boss)

    gateway.reload(clients={"ca": [issuing.file]})
    assert is_admitted(gateway, origin, boss)


def test_the_topmost_listed_authority_decides_even_if_it_is_no_root(lab):
    policy = Authority(lab, "policy", Authority(lab, "root"), [PARTNER_ONLY])
    issuing = Authority(lab, "issuing", policy)
    origin = Nginx(lab)
    pat = issuing.client("pat", names=[x509.RFC822Name("pat@partner.test")])
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": [issuing.file, policy.file]})

    assert [is_admitted(gateway, origin, each) for each in (pat, outside_client_of(issuing))] == [True, False]


def test_adding_a_root_ends_what_was_verified_without_it(lab):
    root = Authority(lab, "root", extensions=[PARTNER_ONLY])
    issuing = Authority(lab, "issuing", root)
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": issuing.file})
    tunnel = open_tunnel(gateway, origin, certificate=outside_client_of(issuing).name)

    gateway.reload(clients={"ca": [issuing.file, root.file]})

    assert_revoked(gateway, *tunnel, "must be verified again")


@pytest.mark.parametrize("is_in_system_store", [False, True])
def test_a_servers_intermediate_does_not_hide_its_root_either(lab, is_in_system_store):
    root = Authority(lab, "root", extensions=[permitted_names(x509.DNSName("partner.test"))])
    issuing = Authority(lab, "issuing", root)
    origin = Nginx(lab, "https", certificate=issuing.server("web", NAME).name)
    system = {"SSL_CERT_FILE": root.file, "SSL_CERT_DIR": str(lab.new_folder("empty"))}
    gateway = Gateway(lab, servers=[rule(origin)], upstream={"ca": issuing.file}, environment=system)
    client = gateway.client("h2")
    assert client.get(origin.url()).status == 200

    gateway.reload(upstream={"ca": [issuing.file, "system" if is_in_system_store else root.file]})

    assert "permitted subtree" in assert_refused(gateway, client.get(origin.url()), "tls_certificate_error")["cause"]


def test_check_warns_of_an_intermediate_that_its_root_does_not_allow(lab):
    root = Authority(lab, "root", **ROOTS_THAT_FORBID["subjects"])
    file = write_configuration(lab, clients={"ca": [Authority(lab, "issuing", root).file, root.file]})

    assert 'clients.ca: the certificate "issuing" is not valid under' in command(file, "check").stderr


@pytest.mark.parametrize("is_listed", [True, False], ids=["listed", "sent along"])
@pytest.mark.parametrize(
    ("subject", "names", "is_allowed"),
    [
        ("CN=pat@partner.test", [], True),
        ("CN=Pat", [upn("pat@PARTNER.test")], True),
        ("CN=boss@corp.test", [x509.RFC822Name("pat@partner.test")], True),
        ("CN=boss@corp.test", [], False),
        ("CN=boss", [], False),
        ("CN=pat@sub.partner.test", [], False),
        ("CN=Pat", [upn("boss@corp.test")], False),
    ],
)
def test_a_limit_to_one_domain_holds_for_any_kind_of_name(lab, is_listed, subject, names, is_allowed):
    root = Authority(lab, "root")
    origin = Nginx(lab)
    partner = Authority(lab, "partner", root, [PARTNER_ONLY])
    client = partner.client("person", subject, names).followed_by(partner)
    listed = partner if is_listed else root
    gateway = Gateway(lab, servers=[rule(origin, allow="everyone")], clients={"ca": listed.file})

    assert is_admitted(gateway, origin, client) == is_allowed
    if not is_allowed:
        gateway.process.wait_for_output("its authority may not name that user")


@pytest.mark.parametrize(
    "constraints",
    [permitted_names(upn("@partner.test")), x509.NameConstraints(None, [x509.RFC822Name("corp.test")])],
    ids=["by UPN", "excluded"],
)
def test_other_forms_of_constraint_hold_too(lab, constraints):
    partner = Authority(lab, "partner", extensions=[constraints])
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": partner.file})

    clients = [partner.client(name) for name in ("pat@partner.test", "boss@corp.test")]

    assert [is_admitted(gateway, origin, each) for each in clients] == [True, False]


def test_an_authority_can_be_bound_to_users_and_groups(lab):
    root = Authority(lab, "root")
    origin = Nginx(lab)
    partner = Authority(lab, "partner", root)
    bound = {"file": partner.file, "users": ["*@partner.test", "build-robot"], "groups": ["partners"]}
    gateway = Gateway(lab, servers=[rule(origin, allow="everyone")], clients={"ca": [root.file, bound]})
    pat = partner.client("pat", "CN=pat@partner.test,OU=partners,OU=staff")
    others = [partner.client("build-robot"), root.client("ann"), partner.client("boss@corp.test")]

    assert [is_admitted(gateway, origin, each) for each in (pat, *others)] == [True, True, True, False]
    assert gateway.records(3)[0]["groups"] == ["partners"]


def test_listed_users_take_the_place_of_the_authoritys_own_limit(lab):
    corp = Authority(lab, "corp", extensions=[permitted_names(x509.RFC822Name("corp.test"))])
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": {"file": corp.file, "users": "kiosk-*"}})

    assert [is_admitted(gateway, origin, corp.client(name)) for name in ("kiosk-1", "ann")] == [True, False]


def test_a_new_binding_ends_exactly_the_tunnels_that_it_forbids(lab):
    partner = Authority(lab, "partner")
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": partner.file})
    kept, lost = (
        open_tunnel(gateway, origin, certificate=partner.client(name).name) for name in ("p@partner.test", "boss")
    )

    gateway.reload(clients={"ca": [{"file": partner.file, "users": "*@partner.test"}]})

    assert_revoked(gateway, *lost, "may not name that user")
    assert_carries_both_ways(*kept)


def test_an_address_in_the_subject_alone_is_not_the_user(lab):
    corp = Authority(lab, "corp")
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"ca": corp.file})

    assert is_admitted(gateway, origin, corp.client("ann", "1.2.840.113549.1.9.1=ann@corp.test,CN=Ann Lee,OU=staff"))
    assert gateway.record()["user"] == "Ann Lee"
