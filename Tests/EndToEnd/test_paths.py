"""`paths` in front of a real server, and in `explain` and replay. Tests/Policy has the many spellings."""

import json

import pytest

from harness.assertions import assert_refused
from harness.commands import command
from harness.configuration import STAFF_TOKEN, change_configuration, on_loopback, rule, write_configuration
from harness.origins import NAME, ClosedPort, Nginx
from harness.scripted import Listener
from harness.termination import client_inside, terminating_gateway, termination_section

PATHS = [
    {"prefix": "/admin", "allow": "user:tina"},
    {"prefix": "/admin/status", "allow": "everyone"},
    {"prefix": "/", "methods": ["PUT", "DELETE"], "allow": "user:tina"},
]
# nginx reads each of these as /admin/secret.
SPELLINGS = [
    "/admin/secret",
    "//admin/secret",
    "/x/../admin/secret",
    "/%61dmin%2fsecret",
    "/admin/status/%2e%2e/secret",
]


@pytest.fixture
def origin(lab):
    origin = Nginx(lab, "https")
    (origin.files / "admin").mkdir()
    for name in "admin/secret", "admin/status", "administrators":
        (origin.files / name).write_text(name)
    return origin


@pytest.mark.parametrize("way", ["in a tunnel", "forwarded"])
def test_a_closed_path_is_refused_in_every_spelling_that_the_server_knows(lab, origin, protocol, way):
    gateway = terminating_gateway(lab, rule(origin, paths=PATHS))
    alice, tina = gateway.client(protocol), gateway.client(protocol, certificate=None, token=STAFF_TOKEN)
    if way == "in a tunnel":
        alice, tina = (client_inside(each, origin, protocol) for each in (alice, tina))

    for path in SPELLINGS:
        assert tina.get(origin.url(path)).body == b"admin/secret"
        response = alice.get(origin.url(path))
        assert "paths" in assert_refused(gateway, response, "not_allowed")["cause"]
        assert b"this path" in response.body
    for path in "admin/status", "administrators":
        assert alice.get(origin.url(f"/{path}?next=/admin")).body == path.encode()
    assert alice.request("DELETE", origin.url("/administrators")).status == 403
    for override in ("x-http-method-override", "DELETE"), ("x_original_url", "/admin/secret"):
        assert alice.get(origin.url("/administrators"), [override]).status == 403


def test_without_enforcement_a_closed_path_is_only_marked(lab, origin):
    gateway = terminating_gateway(lab, rule(origin, paths=PATHS, enforce=False))

    assert gateway.client("h2").get(origin.url("/admin/secret")).status == 200

    assert gateway.record()["wouldDeny"]


@pytest.mark.parametrize("source", [[], ["--live"]], ids=["file", "live"])
def test_explain_takes_a_url_and_a_method(lab, source):
    origin = ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin, paths=PATHS))

    def explain(target, *options):
        result = command(gateway.file, "explain", target, "--user", "alice", "--group", "staff", *options, *source)
        return result.returncode, result.stdout

    status, text = explain(f"https://{origin.authority}/x/..%2FAdmin")
    assert (status, "with GET /x/..%2FAdmin" in text, "opens /admin only to user:tina" in text) == (1, True, True)
    assert explain(f"https://{origin.authority}?/admin")[0] == 0
    assert explain(f"https://{origin.authority}/wiki", "--method", "delete")[0] == 1
    status, text = explain(origin.authority)
    assert (status, "`paths` keeps this identity from /admin, DELETE/PUT /." in text) == (0, True)


def test_replay_tells_which_logged_requests_new_paths_would_refuse(lab, origin):
    sealed = Listener(lab)
    gateway = terminating_gateway(lab, rule(origin), rule(sealed, terminate=False))
    client = client_inside(gateway.client("h2"), origin, "h2")
    for path in "/admin/secret", "/admin/status", "/administrators":
        client.get(origin.url(path))
    gateway.client("h2").tunnel(sealed.authority)
    gateway.stop()
    change_configuration(gateway.file, servers=[rule(origin, sealed, terminate=True, paths=PATHS)])

    report = json.loads(command(gateway.file, "check", "--replay", gateway.log, "--json").stdout)["replay"]

    assert sorted((each["verdict"], each["reason"], each["count"]) for each in report["groups"]) == [
        ("refused", "the rule's paths do not allow the identity", 1),
        ("undecided", "the log lacks the paths in the tunnel", 1),
    ]


def test_check_warns_where_another_entry_reaches_the_same_address(lab):
    origin = ClosedPort(lab)
    servers = [rule(origin, terminate=True, paths=PATHS), rule(origin, host="alias.test")]
    dns = on_loopback(NAME, "alias.test")
    file = write_configuration(lab, servers=servers, termination=termination_section(lab), dns=dns)

    assert f"alias.test also reaches 127.0.0.1, without the `paths` of the entry for {NAME}" in (
        command(file, "check").stderr
    )
