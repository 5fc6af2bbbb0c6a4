"""`pac`, `/proxy.pac` and the browsers' policies, as a JavaScript engine reads them."""

import base64
import json

import pytest

from harness.apple import der_of, gateway_ca
from harness.commands import command
from harness.configuration import write_configuration
from harness.devices import authority, registry_gateway
from harness.processes import run
from harness.provider import Browser

GATEWAY = "HTTPS gateway.test:443"


def routes(lab, listed, hosts, *options):
    file = write_configuration(lab, servers=[{"host": host, "allow": "everyone"} for host in listed])
    return evaluate(command(file, "pac", "--host", "gateway.test:443", *options).stdout, hosts)


def evaluate(script, hosts):
    calls = f"console.log(JSON.stringify({json.dumps(hosts)}.map(h => FindProxyForURL('https://' + h + '/', h))))"
    return json.loads(run("node", "-", stdin=script + calls).stdout)


def test_listed_hosts_go_to_the_gateway_and_no_others(lab):
    listed = ["wiki.corp.test", "intranet", "*.dev.test", "10.0.0.0/8", "10.1.0.0/16", "192.0.2.7", "fd00::/64", "::/8"]
    inside = ["wiki.corp.test", "WIKI.corp.test.", "intranet", "a.b.dev.test", "10.0.0.0", "10.255.255.255"]
    inside += ["192.0.2.7", "fd00::1", "[FD00:0:0:0:1:2:3:4]", "::ffff:10.1.2.3", "::ffff:a01:203"]
    outside = ["corp.test", "a.wiki.corp.test", "dev.test", "xdev.test", "11.0.0.0", "9.255.255.255", "192.0.2.8"]
    outside += ["10.0.0.1.test", "fd00:0:0:1::", "::ffff:11.0.0.1", "constructor", "__proto__"]

    assert routes(lab, listed, inside + outside) == [GATEWAY] * len(inside) + ["DIRECT"] * len(outside)


def test_a_star_lists_everything(lab):
    assert routes(lab, ["*"], ["any.test", "192.0.2.1"]) == [GATEWAY, GATEWAY]


@pytest.mark.cpu_heavy
def test_a_hundred_thousand_rules(lab):
    names = [f"h{number}.d{number % 100}.test" for number in range(90_000)]
    addresses = [f"10.{number >> 8}.{number & 255}.1" for number in range(10_000)]
    listed = names + [address[:-1] + "0/25" for address in addresses]

    assert routes(lab, listed, [*names, *addresses, "10.0.0.128"]) == [GATEWAY] * 100_000 + ["DIRECT"]


def test_the_name_comes_from_the_certificate(lab):
    tls = {"certificate": lab.pki.certificate("gateway-as-server"), "key": lab.pki.key("gateway-as-server")}
    file = write_configuration(lab, tls=tls, listen="127.0.0.1:8443")
    assert json.loads(command(file, "pac", "--json").stdout)["proxy"] == "app.test:8443"
    assert command(file, "pac", "--host", 'a"b').returncode == 2


def test_the_gateways_own_pages_go_direct(lab):
    for listed in "*.test", "*":
        assert routes(lab, [listed], ["gateway.test", "gateway.test.test"]) == ["DIRECT", GATEWAY]


@pytest.mark.parametrize(("address", "route"), [("3128", "PROXY 127.0.0.1:3128"), ("[::1]:80", "PROXY [::1]:80")])
def test_listed_hosts_go_to_the_agent(lab, address, route):
    assert routes(lab, ["wiki.test"], ["wiki.test", "other.test"], "--agent", address) == [route, "DIRECT"]


@pytest.mark.parametrize("address", ["192.0.2.1:3128", "proxy.test:3128", "127.0.0.1", '127.0.0.1:1"'])
def test_an_agent_is_on_loopback(lab, address):
    assert command(write_configuration(lab), "pac", "--agent", address).returncode == 2


def test_the_file_is_served_only_when_asked_for_and_follows_reloads(lab):
    gateway = registry_gateway(lab, public_url="https://gateway.test")
    url = f"https://localhost:{gateway.port}/proxy.pac"
    assert Browser(lab).request("GET", url).status == 404

    for name in "first.test", "second.test":
        gateway.reload(portal={"pac": True}, servers=[{"host": name, "allow": "everyone"}])
        response = Browser(lab).request("GET", url)
        assert response.headers["content-type"] == "application/x-ns-proxy-autoconfig"
        assert response.body.decode() == command(gateway.file, "pac", "--host", "gateway.test:443").stdout
        assert evaluate(response.body.decode(), [name]) == [GATEWAY]

    assert Browser(lab).request("HEAD", url).headers["content-length"] == str(len(response.body))
    assert Browser(lab).request("POST", url, {}).status == 405


def test_a_file_that_is_larger_than_the_buffers_arrives_whole(lab):
    servers = [{"host": f"{number:060}.{'a' * 60}.{number:060}.test", "allow": "everyone"} for number in range(2000)]
    gateway = registry_gateway(lab, portal={"pac": True}, servers=servers)
    expected = command(gateway.file, "pac").stdout.encode()
    url = f"https://localhost:{gateway.port}/proxy.pac"

    assert gateway.client("h2", certificate=None, window=65535).get(url).body == expected
    assert Browser(lab).request("GET", url).body == expected


def test_the_browsers_policies_hold_the_file_or_its_address(lab):
    registry = {"database": "registry.db", "ca": authority(lab), **gateway_ca(lab)}
    file = write_configuration(lab, public_url="https://gateway.test", registry=registry)
    script = command(file, "pac", "--host", "gateway.test:443").stdout

    def policies(*words):
        return json.loads(command(file, "profile", *words).stdout)

    chrome = policies("chrome")
    for url in chrome["ProxySettings"]["ProxyPacUrl"], policies("firefox")["policies"]["Proxy"]["AutoConfigURL"]:
        assert base64.b64decode(url.partition(";base64,")[2]).decode() + "\n" == script
    patterns = {json.loads(each)["pattern"] for each in chrome["AutoSelectCertificateForUrls"]}
    assert patterns == {"https://gateway.test:443"}
    assert list(map(base64.b64decode, chrome["CACertificates"])) == [der_of(lab.pki.certificate("gateway-ca"))]
    assert policies("chrome", "--pac-url", "https://a.test/p")["ProxySettings"]["ProxyPacUrl"] == "https://a.test/p"
    assert command(file, "profile", "chrome", "--pac-url", "https://gateway.test/proxy.pac").returncode == 2
    for _ in range(2):
        (name,) = policies("firefox", "--certificates", lab.folder / "cas")["policies"]["Certificates"]["Install"]
        assert der_of(lab.folder / "cas" / name) == der_of(lab.pki.certificate("gateway-ca"))


@pytest.mark.parametrize(("key", "value"), [("pac", "sometimes"), ("extra_ca", "absent.pem")])
def test_a_wrong_setting_is_named(lab, key, value):
    registry = {"database": "registry.db", "ca": authority(lab)}

    result = command(write_configuration(lab, registry=registry, portal={key: value}), "check")

    assert (result.returncode, f"portal.{key}" in result.stderr) == (2, True)


def test_short_names_go_to_the_gateway_if_their_full_names_are_listed(lab):
    hosts = ["wiki", "docs", "localhost", "wiki.other.test"]

    def listed(host):
        file = write_configuration(lab, servers=[{"host": host, "allow": "everyone"}], dns={"search": "corp.test"})
        found = evaluate(command(file, "pac", "--host", "gateway.test:443").stdout, hosts)
        return [each for each, route in zip(hosts, found, strict=True) if route == GATEWAY]

    assert listed("wiki.corp.test") == ["wiki"]
    assert listed("*.corp.test") == ["wiki", "docs"]
    assert listed("*.dev.corp.test") == []
