"""`dns.search`: a short name is judged, recorded and reached as its full name."""

import json

import pytest

from harness.assertions import assert_refused, last_attempt
from harness.client_steps import App
from harness.commands import command, json_output
from harness.configuration import on_loopback, rule
from harness.gateway import Gateway
from harness.origins import GREETING, NAME, Nginx
from harness.scripted import Http1Origin, Listener
from harness.termination import client_inside, termination_section
from harness.tools import curl
from harness.udp import Flow, UdpServer, udp_rule

SEARCH = {"search": "test"}
SHORT = NAME.removesuffix(".test")


def logged_url(record):
    return last_attempt(record)["request"]["url"]


def test_the_server_and_the_record_get_the_full_name(lab, protocol):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)], dns=SEARCH)
    page = origin.url("/page", host=SHORT)

    sent = gateway.client(protocol).send("GET", page, [("origin", origin.url("", host=SHORT)), ("referer", page)])
    exchange = origin.next_exchange()
    headers = exchange.read_request().headers
    exchange.respond()

    assert sent.whole_response().status == 200
    assert (headers["host"], headers["origin"]) == (origin.authority, origin.url(""))
    assert headers["referer"] == logged_url(gateway.record()) == origin.url("/page")


def test_a_short_name_gets_past_no_refusal_and_is_not_looked_up(lab, protocol):
    origin = Nginx(lab)
    lab.dns.publish("docs.test", "127.0.0.1")
    servers = [rule(origin, host=host, networks="127.0.0.0/8") for host in ("*", "*.test")]
    servers += [rule(origin, host="payroll.test", **{"except": "group:staff"})]
    gateway = Gateway(lab, servers=servers, deny="vault.test", dns=SEARCH)
    client = gateway.client(protocol)

    for host in ("vault", "VAULT.", "payroll"):
        assert_refused(gateway, client.get(origin.url(host=host)), "not_allowed")
        assert_refused(gateway, client.try_tunnel(f"{host}:{origin.port}"), "not_allowed")
    assert client.get(origin.url(host="docs")).body == GREETING
    assert {name for _, name, _ in lab.dns.queries} == {"docs.test"}


def test_the_name_in_a_client_hello_is_completed_too(lab):
    origin = Nginx(lab, "https")
    gateway = Gateway(lab, servers=[rule(origin), rule(origin, host="*")], deny="vault.test", dns=SEARCH)

    assert curl(gateway, "--insecure", origin.url(host=SHORT)).stdout == GREETING.decode()
    curl(gateway, "--insecure", "--connect-to", f"::{origin.authority}", origin.url(host="vault"))

    assert [(each["outcome"], logged_url(each)) for each in gateway.records(2)] == [
        ("ok", origin.authority),
        ("sni_mismatch", origin.authority),
    ]


def test_a_terminated_tunnel_shows_a_certificate_for_the_short_name(lab, protocol):
    origin = Nginx(lab, "https")
    entry = rule(origin, terminate=True, paths=[{"prefix": "/admin", "allow": []}])
    gateway = Gateway(lab, servers=[entry], termination=termination_section(lab, NAME, SHORT), dns=SEARCH)

    inside = client_inside(gateway.client("h2"), origin, protocol, host=SHORT)

    assert inside.get(origin.url(host=SHORT)).headers["x-server-name"] == NAME
    assert_refused(gateway, inside.get(origin.url("/admin", host=SHORT)), "not_allowed")


def test_a_udp_flow(lab):
    server = UdpServer(lab)
    gateway = Gateway(lab, servers=[udp_rule(server)], dns=SEARCH)
    flow = Flow(gateway.client("h2"), server.port, host=SHORT)

    flow.send(b"hello")

    assert server.receive() == b"hello"
    flow.finish()
    assert logged_url(gateway.record()) == f"{NAME}:{server.port}"


@pytest.mark.parametrize("search", ["other", None])
def test_a_reload_ends_a_tunnel_only_if_its_name_now_stands_for_another_server(lab, search):
    origin = Listener(lab)
    hosts = on_loopback(NAME, SHORT, f"{SHORT}.other")
    gateway = Gateway(lab, servers=[rule(origin, host="*", networks="127.0.0.0/8")], dns=SEARCH | hosts)
    tunnel = gateway.client("h2").tunnel(f"{SHORT}:{origin.port}")
    server = origin.accept()

    gateway.reload(dns={"search": ["test", "other"]})
    tunnel.send(b"still open\n")
    assert server.read_through(b"\n") == b"still open\n"
    gateway.reload(dns={"search": search})

    assert gateway.record()["outcome"] == "revoked"


def test_explain_and_replay_agree_with_traffic(lab):
    gateway = Gateway(lab, servers=[{"host": NAME, "allow": "everyone"}], dns=SEARCH)
    line = f"1.0 5 10.0.0.1 TCP_MISS/200 39 GET http://{SHORT}/ - HIER_NONE/- -"

    for where in ([], ["--live"]):
        explanation = json_output(gateway, "explain", f"http://{SHORT}/", "--user", "tina", *where)
        assert explanation["rule"] == NAME
        assert explanation["notes"][0] == f"`dns.search` completes {SHORT} to {NAME}."
    report = json.loads(command(gateway.file, "check", "--replay", "-", "--json", stdin=line).stdout)["replay"]
    assert (report["replayed"], report["refused"]) == (1, 0)


def test_the_client_library_has_a_short_name_signed_on(lab):
    origin = Nginx(lab, "https", extra="add_header x-assertion $http_sallyport_assertion;")
    app = App(lab, origin, on_device=True)
    app.gateway.reload(servers=[rule(origin, identity="assertion", tls="required")], dns=SEARCH)

    response = app.session.data(url=origin.url(host=SHORT))

    assert response["headers"]["x-assertion"].count(".") == 2
