"""The client leaves a gateway that is draining, or has lost the cluster's database, for its next one."""

import ssl

import pytest

from harness.configuration import STAFF_TOKEN, rule
from harness.devices import registry_gateway
from harness.driver import Driver, raises_client_error
from harness.frames import GOAWAY, SETTINGS, Frame
from harness.gateway import Gateway
from harness.observed_device import ObservedDevice
from harness.origins import Nginx
from harness.postgres import PASSWORD, USER
from harness.scripted import Listener
from harness.waiting import wait_until

PLAIN = {"plainHTTPHosts": ["*"], "cacheCapacity": 0}


class Nodes:
    """Two nodes on one database. The first has a role of its own there, whose access can be revoked."""

    def __init__(self, lab, postgres):
        self.plain = Nginx(lab)
        self.secure = Nginx(lab, "https")
        self.driver = Driver(lab)
        self.postgres = postgres
        lab.database = postgres.new_database(lab)
        self.role = f"node_of_{lab.database.name}"
        servers = [rule(self.plain, self.secure)]
        self.second = registry_gateway(lab, servers=servers)
        postgres.sql(f"CREATE ROLE {self.role} LOGIN PASSWORD '{PASSWORD}' IN ROLE {USER}")
        url = lab.database.url.replace(f"//{USER}:", f"//{self.role}:")
        self.first = registry_gateway(lab, {"database": url, "outage_limit": "2s"}, servers=servers)
        urls = [f"https://localhost:{node.port}" for node in (self.first, self.second)]
        self.address = self.driver.address_of(self.first, urls=urls)

    def cut_off_first(self):
        backends = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{self.role}'"
        self.postgres.sql(f"ALTER ROLE {self.role} NOLOGIN; {backends}")
        wait_until(lambda: self.first.admin.get("/readyz").status == 503, "the node to give up")


@pytest.fixture
def nodes(lab, postgres):
    return Nodes(lab, postgres)


def test_devices_activations_and_tokens_go_on_at_the_next_node(nodes):
    driver = nodes.driver
    first = nodes.first
    second = nodes.second
    device = ObservedDevice(driver.activate(first, gateway=nodes.address))
    sessions = [device.session(**PLAIN), *(driver.session(nodes.address, token=STAFF_TOKEN, **PLAIN) for _ in range(2))]
    for session in sessions:
        session.data(url=nodes.plain.url())

    nodes.cut_off_first()

    sessions.append(driver.session(nodes.address, token=STAFF_TOKEN, **PLAIN))
    origins = nodes.plain, nodes.plain, nodes.secure, nodes.plain
    statuses = [session.data(url=origin.url())["status"] for session, origin in zip(sessions, origins, strict=True)]
    assert statuses == [200] * 4
    assert ObservedDevice(driver.activate(second, gateway=nodes.address))["isReachable"]
    device.apply_action(second, "block")
    assert (device.next("state"), device.has("reachability")) == ("blocked", False)


def test_a_post_is_not_repeated_and_a_device_without_any_node_is_unreachable_until_one_recovers(nodes):
    device = ObservedDevice(nodes.driver.activate(nodes.first))
    session = nodes.driver.session(nodes.address, token=STAFF_TOKEN, **PLAIN)
    session.data(url=nodes.plain.url())

    nodes.cut_off_first()

    with raises_client_error("registry_unavailable"):
        session.data(url=nodes.plain.url(), method="POST", body=b"once")
    # Nginx takes no POST for a file.
    assert session.data(url=nodes.plain.url(), method="POST", body=b"again")["status"] == 405
    assert (device.next("reachability"), device["state"]) == (False, "authorized")
    with raises_client_error("registry_unavailable"):
        device.session(**PLAIN).data(url=nodes.plain.url())
    waiting = device.session(waitsForConnectivity=True, **PLAIN).start("data", url=nodes.plain.url())
    nodes.postgres.sql(f"ALTER ROLE {nodes.role} LOGIN")
    assert (waiting.result()["status"], device.next("reachability")) == (200, True)


def test_a_gateway_that_takes_a_connection_only_to_send_it_away_is_passed_over(lab):
    origin = Nginx(lab)
    draining = Listener(lab)
    driver = Driver(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    address = driver.address_of(gateway, urls=[f"https://localhost:{each.port}" for each in (draining, gateway)])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.pki.certificate("gateway"), lab.pki.key("gateway"))
    context.set_alpn_protocols(["h2"])

    call = driver.session(address, token=STAFF_TOKEN, **PLAIN).start("data", url=origin.url())
    connection = lab.own(context.wrap_socket(draining.accept().socket, server_side=True))
    connection.sendall(bytes(Frame(SETTINGS)) + bytes(Frame(GOAWAY, 0, bytes(8))))

    assert call.result()["status"] == 200
