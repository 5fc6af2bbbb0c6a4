"""`check --replay`, on logs that the gateway and Squid wrote."""

import gzip
import json

import pytest

from harness.commands import command
from harness.configuration import STAFF_TOKEN, change_configuration, on_loopback, rule, token_entry, write_configuration
from harness.gateway import Gateway
from harness.origins import NAME, Nginx
from harness.processes import run
from harness.squid import CREDENTIALS, Squid
from harness.tools import curl
from harness.waiting import wait_until

SQUID_LINE = "1700000000.123 5 10.0.0.1 TCP_TUNNEL/200 39 CONNECT app.test:443 {} HIER_DIRECT/127.0.0.1 -"


def replay(file, log, stdin=""):
    return json.loads(command(file, "check", "--replay", log, "--json", stdin=stdin).stdout)["replay"]


def sanitizer_reports(report):
    return sorted((each["verdict"], each["outcome"], each["count"], each["users"]) for each in report["groups"])


def test_our_own_log(lab):
    plain = Nginx(lab)
    secure = Nginx(lab, "https", versions="TLSv1.2")
    servers = [rule(plain), rule(secure)]
    gateway = Gateway(lab, servers=[rule(plain, enforce=False), rule(secure)], groups={"staff": "bob"})
    for certificate in ("alice", "bob", "bob"):
        gateway.client("h2", certificate=certificate).get(plain.url())
    gateway.client("h2", certificate=None, token=STAFF_TOKEN).get(plain.url())
    gateway.client("h2").get("http://unlisted.test/")
    curl(gateway, secure.url())
    gateway.records(6)

    def under(**changes):
        change_configuration(gateway.file, **changes)
        return sanitizer_reports(replay(gateway.file, gateway.log))

    assert under() == []
    assert under(groups=None) == [("wouldDeny", "not_allowed", 2, ["bob"])]
    assert under(servers=servers) == [("refused", "not_allowed", 2, ["bob"])]
    assert "Of 5 requests that passed, this file would refuse 2." in (
        command(gateway.file, "check", "--replay", gateway.log).stdout
    )
    moved = {"tokens": [token_entry(STAFF_TOKEN, "tina", groups="ops")]}
    assert under(groups={"staff": "bob"}, clients=moved) == [("refused", "not_allowed", 1, ["tina"])]
    assert under(clients={"tokens": None}, upstream={"blocked_protocols": "TLSv1.2"}) == [
        ("refused", "tls_protocol_blocked", 1, ["alice@corp.example"]),
        ("refused", "unauthenticated", 1, ["tina"]),
    ]


def openings(report):
    return sorted((each["verdict"], each["target"], each["users"]) for each in report["allowedGroups"])


def test_what_we_refused_and_the_file_would_allow(lab):
    origin = Nginx(lab)
    lab.dns.publish("moved.test", "127.0.0.1")
    others = [rule(origin, host="moved.test"), rule(origin, host="secure.test", tls="required")]
    gateway = Gateway(lab, servers=[rule(origin), *others], dns=on_loopback(NAME, "new.test", "secure.test"))
    gateway.client("h2", certificate="bob").get(origin.url())
    gateway.client("h2", certificate=None).get(origin.url())
    for host in ("new.test", "moved.test", "secure.test"):
        gateway.client("h2").get(origin.url(host=host))
    gateway.records(5)
    alice = ["alice@corp.example"]
    # Only DNS knows whether this name still has an address that is prohibited.
    moved = ("possiblyAllowed", f"http://moved.test:{origin.port}", alice)

    assert openings(replay(gateway.file, gateway.log)) == [moved]
    change_configuration(gateway.file, servers=[rule(origin, host="*.test", allow="everyone")])
    report = replay(gateway.file, gateway.log)

    assert openings(report) == [
        ("allowed", f"http://{origin.authority}", ["bob"]),
        ("allowed", f"http://new.test:{origin.port}", alice),
        ("allowed", f"http://secure.test:{origin.port}", alice),
        moved,
    ]
    assert (report["replayed"], report["passedOver"], report["groups"]) == (0, 5, [])
    result = command(gateway.file, "check", "--replay", gateway.log)
    assert result.returncode == 0
    assert "Of 4 that were refused, it would allow 3." in result.stdout


@pytest.mark.parametrize("log_format", ["squid", "common", "combined"])
def test_a_log_that_squid_wrote(lab, log_format):
    origin = Nginx(lab)
    squid = Squid(lab, log_format=log_format)
    # A client chooses these, and they must not pass for the result.
    headers = ["--user-agent", 'odd" TCP_DENIED:HIER_NONE "\\', "--referer", "http://a.test/ TCP_DENIED:X"]
    through = ["curl", "--disable", "--silent", *headers, "--proxy", squid.url]
    run(*through, origin.url())
    for options in ([origin.url()], ["--proxytunnel", origin.url()], [origin.url(host="sub.app.test")]):
        run(*through, "--proxy-user", CREDENTIALS, *options)
    run(*through, "--proxy-user", CREDENTIALS, origin.url(host="127.0.0.2"))
    wait_until(lambda: squid.log.read_text().count("\n") >= 5, "Squid's log")
    file = write_configuration(lab, servers=[rule(origin)])

    report = replay(file, squid.log)

    assert (report["replayed"], report["withoutGroups"], report["unreadable"]) == (3, 3, 0)
    assert [each[:3] for each in sanitizer_reports(report)] == [
        ("refused", "not_allowed", 1),
        ("undecided", "not_allowed", 1),
        ("undecided", "not_allowed", 1),
    ]
    assert "lacks the groups of 3" in command(file, "check", "--replay", squid.log).stdout
    change_configuration(file, groups={"staff": "gateway"})
    assert [each["target"] for each in replay(file, squid.log)["groups"]] == [f"http://sub.{origin.authority}"]
    assert (report["refusedThen"], openings(report)) == (1, [])
    for allow, verdict in (("user:gateway", "allowed"), ("group:ops", "possiblyAllowed")):
        change_configuration(file, servers=[rule(origin, host="127.0.0.2", allow=allow)])
        assert openings(replay(file, squid.log)) == [(verdict, f"http://127.0.0.2:{origin.port}", ["gateway"])]


def test_stdin_with_odd_users_and_lines_that_cannot_be_read(lab):
    file = write_configuration(lab, servers=[{"host": "app.test", "allow": "user:CORP\\zoë b"}])
    lines = [SQUID_LINE.format("CORP\\\\zo%c3%ab b"), "{", "", "x" * (2 << 20), SQUID_LINE.format("-")]

    report = replay(file, "-", stdin="\ufeff" + "\r\n".join(lines))

    assert (report["replayed"], report["withoutUser"], report["firstUnreadableLines"]) == (2, 1, [2, 4])
    assert [(each["verdict"], each["reason"]) for each in report["groups"]] == [("undecided", "the log names no user")]


@pytest.mark.parametrize(
    ("contents", "phrase"), [(None, "No such file"), (b"prose\n", "no line is"), (gzip.compress(b"x", mtime=0), "zcat")]
)
def test_what_is_no_log_is_an_error(lab, contents, phrase):
    log = lab.folder / "log"
    if contents:
        log.write_bytes(contents)
    result = command(write_configuration(lab), "check", "--replay", log)
    assert result.returncode == 2
    assert phrase in result.stderr
