"""`explain`, and the warnings of risky rules."""

import json

import pytest

from harness.commands import command
from harness.configuration import change_configuration, on_loopback, rule, token_entry, write_configuration
from harness.gateway import Gateway
from harness.origins import Nginx


def test_explain_agrees_with_the_gateway(lab):
    origin = Nginx(lab)
    entries = {
        "open.test": {},
        "*.open.test": {"allow": "group:added"},
        "trial.test": {"enforce": False},
        "secure.test": {"tls": "required"},
        "fenced.test": {"networks": "127.9.0.0/16"},
        "cluster.test": {"cluster": ["127.0.0.1", "denied.test"]},
        "lost.test": {"cluster": "denied.test"},
        "denied.test": {},
        "127.0.0.0/24": {},
    }
    names = [host.replace("*", "a") for host in entries if host.endswith(".test")]
    servers = [rule(origin, host=host, **settings) for host, settings in entries.items()]
    own = lab.reserve_port()
    servers.append({"host": "open.test", "ports": own, "allow": "everyone"})
    sections = {"deny": "denied.test", "groups": {"added": "bob"}, "dns": on_loopback(*names)}
    gateway = Gateway(lab, listen=f"127.0.0.1:{own}", servers=servers, **sections)
    urls = [origin.url(host=host) for host in [*names, "127.0.0.1", "unlisted.test", "OPEN.test."]]
    urls += [f"http://open.test:{own}/", f"http://open.test:{lab.reserve_port()}/"]
    callers = {
        "alice": ["alice@corp.example", "--group", "staff"],
        "bob": ["bob", "--group=ops", "--group=contractors"],
    }
    cases = [(certificate, url) for certificate in callers for url in urls]

    for count, (certificate, url) in enumerate(cases, 1):
        gateway.client("h2", certificate=certificate).get(url)
        record = gateway.records(count)[-1]
        for live in ([], ["--live"]):
            result = command(gateway.file, "explain", url, "--json", *live, "--user", *callers[certificate])
            answer = json.loads(result.stdout)
            for field in ("outcome", "rule", "wouldDeny"):
                assert answer.get(field) == record[field], (url, answer)
            assert answer["groups"] == sorted(record["groups"])
            assert result.returncode == (record["outcome"] != "ok")

    outcomes = {record["outcome"] for record in gateway.records(len(cases))}
    assert outcomes == {"ok", "not_allowed", "plaintext_refused", "address_prohibited"}


def test_live_explains_the_serving_configuration(lab):
    gateway = Gateway(lab, servers=[{"host": "app.test", "allow": "user:a+b &c"}])
    change_configuration(gateway.file, deny="app.test")
    question = ["explain", "app.test", "--user", "a+b &c"]

    assert command(gateway.file, *question, "--live").returncode == 0
    assert "`deny` matches app.test" in command(gateway.file, *question).stdout
    assert gateway.admin.request("GET", "/api/v1/explain?target=a/b&user=a").status == 400


@pytest.mark.parametrize(
    ("question", "status", "phrase"),
    [
        ("app.test --user tina", 0, "tokens add staff"),
        ("app.test --user tina --group other", 1, "to group:staff"),
        ("app.test --user two", 1, "tokens differ"),
        ("app.test:22 --user tina", 1, "opens 443 but not port 22"),
        ("HTTP://app.test?q --user tina", 0, "over TLS, to port 443"),
        ("http://app.test --user guest", 1, "opens port 443 to group:staff"),
        ("elsewhere.test --user any --app mail", 0, "parent proxy parent.test:3128"),
        ("::1 --user any --app mail", 1, "is not public"),
        ("ftp://app.test --user tina", 2, "is not a target"),
        ("app.test", 2, "--user is missing"),
    ],
)
def test_explain_says_why(lab, question, status, phrase):
    tokens = [token_entry("1", "tina"), token_entry("2", "two"), token_entry("3", "two", groups="ops")]
    servers = [
        {"host": "app.test", "ports": 443, "allow": "group:staff"},
        {"host": "*", "allow": "app:mail", "via": "http://parent.test:3128"},
    ]
    if "http://" in question.lower():
        servers.append({"host": "app.test", "ports": 80, "allow": "everyone", "tls": "upgrade"})
    file = write_configuration(lab, clients={"tokens": tokens}, servers=servers)

    result = command(file, "explain", *question.split())

    assert result.returncode == status
    assert phrase in result.stdout + result.stderr


PAYROLL = {"host": "payroll.test", "allow": "group:hr"}
RANGE = {"host": "10.0.0.0/8", "allow": "group:staff"}


@pytest.mark.parametrize(
    ("servers", "deny", "phrase"),
    [
        ([PAYROLL, RANGE], [], "10.0.0.0/8 opens port 80 of payroll.test by its address 10.1.0.5"),
        ([PAYROLL, RANGE | {"host": "*", "networks": "10.0.0.0/8"}], [], "* opens port 80 of payroll.test"),
        ([PAYROLL | {"host": "b.test", "cluster": "10.2.0.1:443"}, RANGE], [], "port 443 of b.test"),
        ([PAYROLL | {"host": "*.b.test", "networks": "10.0.0.0/8"}, RANGE | {"host": "10.3.0.0/24"}], [], "*.b.test"),
        ([RANGE], ["payroll.test"], "which is in `deny`"),
        ([PAYROLL | {"host": "*.a.b.test"}], ["*.b.test"], "opens nothing"),
        ([RANGE | {"host": "10.1.0.0/16"}], ["10.0.0.0/8"], "opens nothing"),
        ([PAYROLL | {"networks": "10.2.0.0/16"}], [], "rules out every address"),
        ([RANGE], ["10.0.0.0/16"], None),
        ([PAYROLL, RANGE | {"host": "*"}], [], None),
        ([PAYROLL, RANGE | {"ports": 22}], [], None),
        ([PAYROLL, RANGE | {"allow": "group:hr"}], [], None),
        ([PAYROLL, RANGE, {"host": "10.1.0.5", "allow": []}], [], None),
    ],
)
def test_check_warns_of_risky_rules(lab, servers, deny, phrase):
    file = write_configuration(lab, servers=servers, deny=deny, dns={"hosts": {"payroll.test": "10.1.0.5"}})
    warnings = json.loads(command(file, "check", "--json").stdout)["warnings"]
    assert [phrase in warning for warning in warnings] == ([True] if phrase else []), warnings
