"""The routes behind the console's search box, and its pages for a person, the rules and the audit log."""

import re
from urllib.parse import urlencode

import pytest

from harness.configuration import STAFF_TOKEN, token_entry
from harness.devices import Device, registry_gateway
from harness.gateway import Gateway
from harness.registry_sql import numbers_up_to, sql
from harness.sources import source_path


def get(gateway, path, **parameters):
    return gateway.admin.api("GET", f"{path}?{urlencode(parameters)}")


def found(gateway, text):
    result = get(gateway, "search", text=text)
    return [each["user"] for each in result["users"]], sorted(each["name"] for each in result["devices"])


@pytest.mark.usefixtures("either_database")
def test_a_part_of_a_name_finds_people_and_devices_in_any_letter_case(lab):
    gateway = registry_gateway(lab)
    names = ["Anna.Schmidt@corp.example", "Adrianna", "Jürgen", "ЖАННА", "100%_o'neil\\!", "gone-anna"]
    gateway.admin.api("POST", "user-syncs", {"users": [{"user": name} for name in names]})
    gateway.admin.api("DELETE", "users/gone-anna")
    laptop = Device(gateway, names[0], name="ThinkPad X1")
    Device(gateway, "Jürgen", name="BÜRO-Straße ЖУК")

    assert found(gateway, "ANNA") == ([names[0], "Adrianna"], ["ThinkPad X1"])
    assert found(gateway, " schmidt  anna ") == ([names[0]], ["ThinkPad X1"])
    for text in ("thinkpad", "anna pad", laptop.id[:6].upper()):
        assert found(gateway, text) == ([], ["ThinkPad X1"])
    for text in ("büro", "straße", "жук"):
        assert found(gateway, text) == ([], ["BÜRO-Straße ЖУК"])
    assert found(gateway, "JU\u0308RG") == (["Jürgen"], ["BÜRO-Straße ЖУК"])
    assert found(gateway, "жанн") == (["ЖАННА"], [])
    for text in ("%", "_", "O\u2019Neil", "\\", "!"):
        assert found(gateway, text) == ([names[4]], [])


def test_a_search_is_bounded_and_puts_the_start_of_a_name_first(lab):
    gateway = registry_gateway(lab)
    names = [f"cesara{number}" for number in range(30)] + ["sara"]
    gateway.admin.api("POST", "user-syncs", {"users": [{"user": name} for name in names]})

    result = get(gateway, "search", text="sara")

    assert (len(result["users"]), result["users"][0]["user"], result["isComplete"]) == (20, "sara", False)
    for text in ("", " ", "a " * 9, "x" * 257, "a\0"):
        assert gateway.admin.request("GET", f"/api/v1/search?{urlencode({'text': text})}").status == 400


def test_without_a_registry_it_finds_tokens_certificates_servers_and_references(lab):
    gateway = Gateway(lab, servers=[{"host": "*.wiki.test", "allow": "group:staff"}], groups={"hr": ["tina"]})
    reference = gateway.client("h2").get("http://old-wiki.test/").headers["sallyport-id"]
    gateway.record()

    assert get(gateway, "search", text="I")["otherUsers"] == ["alice@corp.example", "tina"]
    assert get(gateway, "search", text="WIKI")["servers"] == ["*.wiki.test", "old-wiki.test"]
    assert [each["id"] for each in gateway.admin.transactions(f"?reference={reference[:5].upper()}")] == [reference]
    assert gateway.admin.transactions(f"?reference={reference}0") == []
    groups = get(gateway, "person", user="tina")["groups"]
    assert [(each["group"], each["source"]) for each in groups] == [("hr", "configuration"), ("staff", "token")]


def test_a_persons_groups_come_with_their_sources(lab):
    tokens = [token_entry(STAFF_TOKEN, "erin", "scripts")]
    gateway = registry_gateway(lab, groups={"hr": ["ERIN"]}, clients={"tokens": tokens})
    gateway.admin.api("POST", "user-syncs", {"users": [{"user": "erin", "groups": ["staff"]}]})
    gateway.admin.api("PATCH", "users/erin/groups", {"add": ["audit"]})
    device = Device(gateway, groups=["vpn"])

    person = get(gateway, "person", user="Erin")

    assert [(each["group"], each["source"], each.get("device")) for each in person["groups"]] == [
        ("audit", "local", None),
        ("hr", "configuration", None),
        ("scripts", "token", None),
        ("staff", "csv", None),
        ("vpn", "device", device.id),
    ]
    assert (person["user"], [each["id"] for each in person["account"]["devices"]]) == ("erin", [device.id])
    assert "account" not in get(gateway, "person", user="eri")


def test_explain_answers_for_one_of_a_users_devices(lab):
    gateway = registry_gateway(lab, servers=[{"host": "wiki.test", "allow": "group:staff"}])
    devices = [Device(gateway), Device(gateway, groups=["sales"])]

    verdicts = [get(gateway, "explain", target="wiki.test", user="erin", device=each.id) for each in devices]

    assert [each["isAllowed"] for each in verdicts] == [True, False]
    assert gateway.admin.request("GET", f"/api/v1/explain?target=a.test&user=bob&device={devices[0].id}").status == 400


def test_rules_are_paged_searched_and_found_by_target(lab):
    servers = [
        {"host": "wiki.corp.test", "ports": [443, "8000-8010"], "allow": ["group:Staff"], "except": ["user:ivy"]},
        {"host": "*.corp.test", "allow": "everyone"},
        {"host": "pay.corp.test", "allow": "group:hr", "only": "tunnels"},
    ]
    gateway = Gateway(lab, servers=servers, deny=["vault.corp.test"], dns={"search": ["corp.test"]})

    def hosts(**parameters):
        listed = get(gateway, "rules", **parameters)
        return [each["host"] for each in listed["rules"]], listed["deny"]

    first = get(gateway, "rules", limit=1)
    assert [first["rules"][0][key] for key in ("ports", "allow", "except")] == [
        ["443", "8000-8010"],
        ["group:Staff"],
        ["user:ivy"],
    ]
    assert hosts(after=first["next"]) == (["*.corp.test", "pay.corp.test"], ["vault.corp.test"])
    assert hosts(search="group:staff") == (["wiki.corp.test"], [])
    assert hosts(target="https://pay.corp.test/x") == (["pay.corp.test"], [])
    assert [each["only"] for each in get(gateway, "rules", target="http://pay/")["rules"]] == ["tunnels"]
    assert hosts(target="vault.corp.test:443") == (["*.corp.test"], ["vault.corp.test"])


@pytest.mark.usefixtures("either_database")
def test_a_search_of_a_long_audit_log_takes_several_calls(lab):
    gateway = registry_gateway(lab)
    gateway.admin.api("POST", "users", {"user": "Åsa"})
    filler = "SELECT 0, 'gateway', 'reload' FROM numbers"
    sql(lab, f"{numbers_up_to(100_000)} INSERT INTO audit (time, actor, action) {filler}")
    gateway.admin.api("POST", "users/%C3%85sa/disable")

    recent = get(gateway, "audit", search="åsa ADMIN")
    older = get(gateway, "audit", search="åsa ADMIN", after=recent["next"])

    assert [[each["action"] for each in page["entries"]] for page in (recent, older)] == [
        ["user.disable"],
        ["user.add"],
    ]
    assert "next" not in older


def test_the_console_has_words_for_each_refusal_and_failure():
    swift = source_path("Outcome.swift").read_text()
    script = source_path("outcomes.js").read_text()

    for predicate, table in [("isRefusal", "REFUSALS"), ("isServerFailure", "FAILURES")]:
        cases = re.findall(r"\.(\w+)", re.search(rf"var {predicate}.*?case (.*?):", swift, re.DOTALL)[1])
        keys = re.findall(r"^  (\w+):", re.search(rf"const {table} = {{(.*?)^}}", script, re.DOTALL | re.M)[1], re.M)
        assert {key.replace("_", "") for key in keys} - {"overloaded"} == {case.lower() for case in cases}
