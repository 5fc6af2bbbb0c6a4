"""Browsers that are signed on with Kerberos against Samba. slow_browser_kerberos.py runs this in a namespace."""

import pytest

from harness.browser_steps import BROWSERS, address, status
from harness.configuration import rule
from harness.gateway import Gateway
from harness.kerberos import BindingServer
from harness.lab import Lab
from harness.origins import NAME
from harness.provider import PROVIDER_NAME, Provider, person, sign_in_gateway
from harness.samba import REALM, ActiveDirectory
from harness.termination import termination_section

# The first test waits for Samba to provision the domain. That is CPU-bound, so it gets the time limit of a build.
pytestmark = [pytest.mark.timeout(900), pytest.mark.parametrize("browser", BROWSERS)]

UPN = "ann@mail.test"
ACCOUNT = f"alee@{REALM}"


@pytest.fixture(scope="module")
def domain(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("samba"), pki) as lab:
        yield ActiveDirectory(lab)


def signing_on(domain, server, ca, **settings):
    """Returns the settings of a gateway that terminates `server` and signs on to it."""
    return {
        "termination": {"ca": ca},
        "servers": [rule(server, terminate=True, identity="kerberos", tls="required", **settings)],
        "kerberos": domain.settings,
        "environment": domain.environment,
    }


def names_seen_at(path, server):
    return [name for asked, name in server.seen if asked == path]


def test_a_request_in_a_terminated_tunnel_is_signed_on(lab, own_pki, domain, browser):
    own_pki.call("issue", "clients-ca", "ann", "/OU=staff/CN=Ann", "clientAuth", f"email:{UPN}")
    server = BindingServer(lab, domain)
    ca = termination_section(lab, NAME)["ca"]
    gateway = Gateway(lab, **signing_on(domain, server, ca))
    authorities = [own_pki.certificate("gateway-ca"), ca["certificate"]]
    tab = BROWSERS[browser].with_proxy(lab, authorities, gateway.address, "ann").new_tab(lab)

    for path in ("/first", "/second"):
        tab.load(server.url(path))

        assert (address(tab), status(tab), names_seen_at(path, server)) == (server.url(path), 200, [ACCOUNT])


def test_a_visitor_is_signed_on(lab, domain, browser):
    server = BindingServer(lab, domain)
    provider = Provider(lab)
    provider.person = person("ann", email=UPN)
    ca = termination_section(lab, NAME)["ca"]
    gateway = sign_in_gateway(lab, provider, **signing_on(domain, server, ca, publish=True))
    authorities = [lab.pki.certificate("gateway-ca"), lab.pki.certificate("intranet-ca"), ca["certificate"]]
    tab = BROWSERS[browser].without_proxy(lab, authorities, [NAME, PROVIDER_NAME]).new_tab(lab)

    for path in ("/first", "/second"):
        url = f"https://{NAME}:{gateway.port}{path}"
        tab.load(url)

        assert (address(tab), status(tab), names_seen_at(path, server)) == (url, 200, [ACCOUNT])
