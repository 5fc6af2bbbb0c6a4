"""`pac`, as a JavaScript engine reads it."""

import json

import pytest

from harness.commands import command
from harness.configuration import write_configuration
from harness.processes import run

GATEWAY = "HTTPS gateway.test:443"


def routes(lab, listed, hosts):
    file = write_configuration(lab, servers=[{"host": host, "allow": "everyone"} for host in listed])
    script = command(file, "pac", "--host", "gateway.test:443").stdout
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
