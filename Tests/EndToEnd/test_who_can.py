"""`who-can` lists exactly those whom the gateway lets through, and names what it can't know."""

import csv

import pytest

from harness.commands import command, json_output
from harness.configuration import rule, token_entry
from harness.devices import APP, Device, issue_key, registry_gateway
from harness.gateway import Gateway
from harness.origins import NAME, Nginx
from harness.scripted import Listener
from harness.termination import terminating_gateway


def ways(gateway, target, *options):
    users = json_output(gateway, "who-can", target, *options)["users"]
    return {each["user"]: sorted(way["kind"] for way in each["ways"]) for each in users}


@pytest.mark.usefixtures("either_database")
def test_the_list_agrees_with_what_the_gateway_does(lab):
    origin = Listener(lab)
    tokens = [
        token_entry("t-robot", "robot", "hr"),
        token_entry("t-old", "old", "hr", expires="2020-01-01"),
        token_entry("t-gone", "gone", "hr"),
        token_entry("t-listed", "listed", "staff"),
        token_entry("t-other", "other", "staff"),
    ]
    servers = [rule(origin, allow="group:hr", **{"except": "group:interns"})]
    gateway = registry_gateway(lab, servers=servers, clients={"tokens": tokens}, groups={"hr": ["listed"]})
    for user, groups in {"anna": ["hr"], "new": ["hr"], "intern": ["hr", "interns"], "lost": ["hr"]}.items():
        json_output(gateway, "user", "add", user, *(word for group in groups for word in ("--group", group)))
    own_groups = {"anna": [], "intern": [], "lost": [], "ben": ["hr"], "carl": ["staff"], "gone": ["hr"]}
    devices = {user: Device(gateway, user, groups) for user, groups in own_groups.items()}
    devices["lost"].apply_action("block")
    json_output(gateway, "user", "disable", "gone")
    issue_key(gateway, "carl", ["hr"])
    gateway.admin.api("DELETE", f"access-keys/{issue_key(gateway, 'dora', ['hr'])['id']}")

    answer = json_output(gateway, "who-can", origin.authority)

    listed = ways(gateway, origin.authority)
    assert listed == {
        "anna": ["account", "device"],
        "ben": ["device"],
        "carl": ["accessKey"],
        "listed": ["token"],
        "new": ["account"],
        "robot": ["token"],
    }
    assert answer["shutOut"] == ["lost"]
    assert {tuple(way["allowedAs"]) for each in answer["users"] for way in each["ways"]} == {("group:hr",)}
    for user, device in devices.items():
        assert (device.client().try_tunnel(origin.authority).status == 200) == ("device" in listed.get(user, [])), user
    for user in (entry["user"] for entry in tokens):
        status = gateway.client("h2", certificate=None, token=f"t-{user}").try_tunnel(origin.authority).status
        assert (status == 200) == ("token" in listed.get(user, [])), user

    text = command(gateway.file, "who-can", origin.authority).stdout
    assert f"6 users can reach {origin.authority}" in text
    assert "The holders of certificates from the CA" in text
    rows = csv.DictReader(command(gateway.file, "who-can", origin.authority, "--csv").stdout.splitlines())
    assert [row["id"] for row in rows if row["kind"] == "device"] == [devices["anna"].id, devices["ben"].id]


def test_an_app_that_a_rule_names_counts_for_those_who_are_entitled_to_it(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin, allow=f"app:{APP}")])
    json_output(gateway, "user", "add", "anna", "--group", "sales")
    json_output(gateway, "user", "add", "ben")
    issue_key(gateway, "ben", [], app="com.example.other")
    assert ways(gateway, origin.authority) == {"anna": ["account"], "ben": ["account"]}

    gateway.reload(apps=[{"id": APP, "allow": "group:sales"}])

    assert ways(gateway, origin.authority) == {"anna": ["account"]}


def test_a_url_has_its_path_checked(lab):
    origin = Nginx(lab, "https")
    tokens = [token_entry("a", "anna", ["staff", "admins"]), token_entry("b", "ben")]
    paths = [{"prefix": "/admin", "methods": ["POST"], "allow": "group:admins"}]
    gateway = terminating_gateway(lab, rule(origin, paths=paths), clients={"tokens": tokens})

    assert list(ways(gateway, origin.url("/admin"), "--method", "post")) == ["anna"]
    assert list(ways(gateway, origin.url("/admin"))) == list(ways(gateway, origin.authority)) == ["anna", "ben"]
    assert "`paths`" in command(gateway.file, "who-can", origin.authority).stdout


def test_a_closed_port_an_upgraded_one_and_an_unenforced_rule_are_told_as_they_are(lab):
    servers = [
        {"host": NAME, "ports": 80, "allow": "group:staff", "tls": "upgrade"},
        {"host": NAME, "ports": 81, "allow": "group:nobody", "enforce": False},
    ]
    gateway = Gateway(lab, servers=servers)

    assert (
        "Nobody can reach app.test:22: the rule does not list" in command(gateway.file, "who-can", f"{NAME}:22").stdout
    )
    assert ways(gateway, f"{NAME}:443") == {"tina": ["token"]}
    assert "not enforced" in command(gateway.file, "who-can", f"{NAME}:81").stdout
    assert command(gateway.file, "who-can", "*.test").returncode == 2


def test_a_short_name_is_asked_about_and_reported_as_its_full_name(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin, only="requests")], dns={"search": "test"})
    assert gateway.client("h2").get(origin.url(host="app")).status == 200

    assert json_output(gateway, "who-can", f"app:{origin.port}")["target"] == origin.authority
    assert ways(gateway, f"app:{origin.port}") == {"tina": ["token"]}
    assert [row["server"] for row in json_output(gateway, "report", "--server", "app")["access"]] == [origin.authority]


def test_a_url_may_be_reached_through_a_tunnel_and_a_name_by_its_address(lab):
    servers = [
        {"host": NAME, "ports": 443, "allow": "group:staff", "only": "tunnels"},
        {"host": "127.0.0.0/8", "ports": 443, "allow": "everyone"},
    ]
    gateway = Gateway(lab, servers=servers)

    assert ways(gateway, f"https://{NAME}/") == {"tina": ["token"]}
    assert "by its address, under the rules for 127.0.0.0/8" in command(gateway.file, "who-can", NAME).stdout
    assert "by its address" not in command(gateway.file, "who-can", f"{NAME}:80").stdout
