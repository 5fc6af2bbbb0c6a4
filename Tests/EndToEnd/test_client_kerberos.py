"""The client answers Negotiate with tickets from a KDC behind the gateway."""

import base64
import contextlib
import json
import re
import time

import pytest

from harness.configuration import STAFF_TOKEN, on_loopback, rule
from harness.devices import registry_gateway
from harness.driver import PASSWORD, Driver, raises_client_error
from harness.kerberos import BASIC_PATH, KDC, REALM, BindingServer, KerberizedServer
from harness.lab import Lab
from harness.observed_device import answer_challenge, run_on_device, statuses
from harness.origins import NAME, ClosedPort, Origin
from harness.scripted import Listener
from harness.stores import Store
from harness.waiting import wait_until

USER = f"kim@{REALM}"
SECRET = "Tr0ub4dor&ä"
KIM = USER, SECRET


@pytest.fixture(scope="module")
def kdc(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("realm"), pki) as lab:
        kdc = KDC(lab)
        kdc.add_person("kim", SECRET)
        kdc.add_person("lee", "another one")
        yield kdc


def url_of(record):
    return record["transactionMetrics"][0]["request"]["url"]


class KerberosSetup:
    def __init__(self, lab, kdc, *others, kind=KerberizedServer):
        self.server = kind(lab, kdc)
        self.driver = Driver(lab)
        hosts = [NAME, "farm.test", "stranger.test"]
        rules = [kdc.rule, *(rule(self.server, *others, host=host) for host in hosts)]
        self.gateway = registry_gateway(lab, servers=rules, dns=on_loopback(*hosts))

    def session(self, through=None, **configuration):
        configuration = {"plainHTTPHosts": ["*"], "challengeHandler": True} | configuration
        return self.driver.session(through or self.gateway, **configuration)

    def name_after(self, session, *replies, path="/", host=NAME):
        """Whom the server accepts once the app has given these replies, which are then in `challenges`."""
        call = session.start("data", url=self.server.url(path, host))
        self.challenges = [answer_challenge(self.driver, reply) for reply in replies]
        self.result = call.result()
        return self.result["headers"]["x-name"] if self.result["status"] == 200 else self.result["status"]

    def fetch(self, *words, **options):
        proxy = (
            "--proxy",
            f"127.0.0.1:{self.gateway.port}",
            "--proxy-cacert",
            self.gateway.lab.pki.certificate("gateway-ca"),
        )
        way = () if "--store" in words else proxy
        return run_on_device("fetch", "--include", *way, *words, SALLYPORT_TOKEN=STAFF_TOKEN, **options)


@pytest.fixture
def site(lab, kdc):
    return KerberosSetup(lab, kdc)


def test_one_password_serves_every_server_and_the_kdc_is_reached_through_the_gateway(site, kdc):
    session = site.session()

    assert site.name_after(session, KIM) == USER
    assert (site.challenges[0]["method"], site.challenges[0]["host"], statuses(site.result)) == (
        "Negotiate",
        NAME,
        [401, 200],
    )
    assert site.name_after(session, host="farm.test") == USER
    requests = kdc.requests
    assert (site.name_after(session), statuses(site.result), kdc.requests) == (USER, [200], requests)

    # The login with its demand for proof, and a ticket for each server.
    tunnels = [record for record in site.gateway.final_records() if record["kind"] == "tunnel"]
    assert [(url_of(record), record["outcome"]) for record in tunnels] == [("corp.test:88", "ok")] * 4


def test_a_second_process_needs_no_password_and_the_store_holds_none(site, kdc):
    store = site.driver.activate(site.gateway).store
    by_name = "--kdc", f"{REALM}=corp.test:88"

    first = site.fetch("--store", store, "--user", USER, *by_name, site.server.url(), SALLYPORT_SERVER_PASSWORD=SECRET)
    second = site.fetch("--store", store, site.server.url(host="farm.test"))
    other = site.fetch(
        "--store", store, "--user", f"lee@{REALM}", site.server.url(), SALLYPORT_SERVER_PASSWORD="another one"
    )

    assert [re.findall("x-name: (.*)", each.stdout) for each in (first, second, other)] == [
        [USER],
        [USER],
        [f"lee@{REALM}"],
    ]
    login = Store(store).output("cat", ".sallyport/kerberos/login", SALLYPORT_PASSWORD=PASSWORD)
    assert sorted(json.loads(login)) == ["bytes", "clockOffset", "expiry", "kdcs", "user"]
    assert b"another one" not in login + base64.b64decode(json.loads(login)["bytes"])


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_it_reads_no_krb5_conf_looks_up_no_name_and_dials_only_the_gateway(site, lab):
    trace = lab.folder / "trace"
    launcher = "strace", "--follow-forks", "--seccomp-bpf", "--trace=openat,connect,sendto,sendmsg", "--output", trace

    result = site.fetch(
        "--user", "kim@corp.test", site.server.url(), launcher=launcher, SALLYPORT_SERVER_PASSWORD=SECRET
    )

    assert f"x-name: {USER}" in result.stdout
    assert set(re.findall(r"sin6?_port=htons\((\d+)\)", trace.read_text())) == {str(site.gateway.port)}
    assert "libkrb5" in trace.read_text()
    # The system's resolver reads the last three before it asks anybody.
    assert re.findall(r"krb5\.conf|resolv\.conf|host\.conf|/etc/hosts", trace.read_text()) == []


def test_the_app_hears_why_each_answer_failed(site):
    replies = ("kim", SECRET), (USER, "wrong"), (f"nobody@{REALM}", SECRET), KIM

    assert site.name_after(site.session(), *replies) == USER

    assert [challenge["failures"] for challenge in site.challenges] == [0, 1, 2, 3]
    none, form, password, name = (challenge["failure"] for challenge in site.challenges)
    assert (none, form) == (None, "the name must have the form user@REALM")
    assert password == f"cannot log in as {USER}: Preauthentication failed"
    assert "not found in Kerberos database" in name


def test_fetch_names_a_wrong_password_and_tries_it_once(site, kdc):
    requests = kdc.requests

    result = site.fetch("--fail", "--user", USER, site.server.url(), SALLYPORT_SERVER_PASSWORD="wrong")

    assert (result.returncode, kdc.requests - requests) == (1, 2)
    assert f"Negotiate: cannot log in as {USER}: Preauthentication failed" in result.stderr
    assert "--kdc takes REALM=HOST" in site.fetch("--kdc", "dc1", site.server.url()).stderr


def test_a_refused_method_gives_way_to_basic_or_to_the_401(site):
    device = site.driver.activate(site.gateway)
    assert site.name_after(site.session(device), "refuse") == 401
    assert site.name_after(site.session(device), "refuse", ("kim", "pw"), path=BASIC_PATH) == "Basic kim:pw"
    assert [challenge["method"] for challenge in site.challenges] == ["Negotiate", "Basic"]

    assert site.name_after(site.session(device), KIM, path=BASIC_PATH) == USER
    without = site.session(device, refusedAuthenticationMethods=["Negotiate"])
    assert site.name_after(without) == 401
    assert site.name_after(without, ("kim", "pw"), path=BASIC_PATH) == "Basic kim:pw"
    with raises_client_error("cancelled"):
        site.name_after(site.session(), "cancel")


def test_kdcs_are_tried_in_turn_and_remembered_with_the_login(lab, kdc):
    down = ClosedPort(lab)
    site = KerberosSetup(lab, kdc, down, Origin(kdc.port))
    device = site.driver.activate(site.gateway)
    kdcs = [down.authority, f"{NAME}:{kdc.port}"]

    assert site.name_after(site.session(device, kdcs={REALM: kdcs}), KIM) == USER
    assert site.name_after(site.session(device), host="farm.test") == USER

    tunnels = [url_of(record) for record in site.gateway.final_records() if record["kind"] == "tunnel"]
    assert [tunnels.count(each) for each in (*kdcs, "corp.test:88")] == [3, 4, 0]


def test_without_a_kdc_the_task_fails_with_the_cause_unless_basic_is_offered(site):
    session = site.session(kdcs={REALM: ["unlisted.test"]})

    with raises_client_error("kerberos_failed", f"cannot reach a KDC of {REALM}: unlisted.test:88: "):
        site.name_after(session, KIM)
    assert site.name_after(session, KIM, ("kim", "pw"), path=BASIC_PATH) == "Basic kim:pw"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"HTTP/1.1 400 Bad\r\n", "it is no KDC"),
        (b"\0\0\0\x09cut", "without an answer"),
        (b"\0\0\0\x03abc", "cannot log in"),
    ],
)
def test_what_is_no_kdc_fails_the_task(lab, kdc, reply, cause):
    impostor = Listener(lab)
    site = KerberosSetup(lab, kdc, impostor)
    call = site.session(kdcs={REALM: [impostor.authority]}).start("data", url=site.server.url())
    answer_challenge(site.driver, KIM)

    peer = impostor.accept()
    peer.read(int.from_bytes(peer.read(4)))
    peer.send(reply)
    # The client may have seen enough, and left.
    with contextlib.suppress(OSError):
        peer.finish()

    with raises_client_error("kerberos_failed", cause):
        call.result()


def test_a_server_that_the_kdc_does_not_know_costs_neither_a_password_nor_the_login(site):
    session = site.session()
    site.name_after(session, KIM)

    with raises_client_error("kerberos_failed", f"no ticket for HTTP/stranger.test@{REALM}"):
        site.name_after(session, host="stranger.test")
    assert site.name_after(session, host="farm.test") == USER


def test_a_ticket_that_the_server_no_longer_takes_is_fetched_anew_before_the_app_is_asked(site, kdc):
    session = site.session()
    site.name_after(session, KIM, host="farm.test")

    kdc.admin("cpw", "--random-key", "HTTP/farm.test")
    kdc.server_keytab.unlink()
    kdc.admin("ext_keytab", f"--keytab={kdc.server_keytab}", f"HTTP/{NAME}")
    assert (site.name_after(session, "refuse", host="farm.test"), statuses(site.result)) == (401, [401, 401])

    kdc.admin("cpw", "--random-key", "HTTP/farm.test")
    kdc.admin("ext_keytab", f"--keytab={kdc.server_keytab}", "HTTP/farm.test")
    assert (site.name_after(session, host="farm.test"), statuses(site.result)) == (USER, [401, 401, 200])


def test_the_app_is_asked_again_when_the_login_has_expired_or_been_removed(site, kdc):
    kdc.add_person("max", SECRET, ticket_life="4s")
    session = site.session()
    expiry = time.time() + 4
    assert site.name_after(session, (f"max@{REALM}", SECRET)) == f"max@{REALM}"

    def is_asked():
        call = session.start("data", url=site.server.url())
        wait_until(lambda: call.is_done or site.driver.has_event("challenge"), "an answer or a challenge")
        return not call.is_done and call

    call = wait_until(is_asked, "the login to expire", interval=0.2)
    assert time.time() > expiry - 3
    assert answer_challenge(site.driver, KIM)["failures"] == 0
    assert call.result()["headers"]["x-name"] == USER

    session.removeCredentials()
    assert site.name_after(session, "refuse") == 401


def test_tasks_that_are_challenged_together_ask_once(site, kdc):
    session = site.session()
    requests = kdc.requests
    calls = [session.start("data", url=site.server.url()) for _ in range(4)]
    wait_until(lambda: len(site.server.seen) == 4, "four challenges")

    answer_challenge(site.driver, KIM)

    assert [call.result()["headers"]["x-name"] for call in calls] == [USER] * 4
    assert kdc.requests - requests == 3


def test_a_token_is_bound_to_the_servers_certificate(lab, kdc):
    site = KerberosSetup(lab, kdc, kind=BindingServer)
    session = site.session()

    assert (site.name_after(session, KIM), site.name_after(session)) == (USER, USER)
