"""One worker stands still, and the rest of the gateway does not wait for it."""

import time

import pytest

from harness.assertions import assert_revoked
from harness.clock import HOUR, ShiftedClock
from harness.cluster import via_node
from harness.configuration import rule
from harness.devices import Device, registry_gateway
from harness.postgres import Postgres
from harness.scripted import Listener
from harness.threads import stalled_worker
from harness.upgrades import ServiceManager
from harness.waiting import wait_until


def wait_for_ticks():
    """Outlasts the housekeeping tick that may have been under way when the worker was stopped."""
    time.sleep(1)


def test_the_other_worker_learns_what_another_process_has_written(lab):
    origin = Listener(lab)
    device = Device(registry_gateway(lab))
    gateway = registry_gateway(lab, servers=[rule(origin)])
    tunnel, peer = via_node(gateway, device).tunnel(origin)

    with stalled_worker(gateway):
        wait_for_ticks()
        device.apply_action("block")

        assert_revoked(gateway, tunnel, peer, "blocked")


@pytest.mark.unsanitized(reason="the sanitizers' library must be loaded first")
def test_the_other_worker_ends_what_has_expired(lab):
    origin = Listener(lab)
    clock = ShiftedClock(lab)
    device = Device.exported(registry_gateway(lab), lifetime=HOUR)
    device.gateway.stop()
    gateway = registry_gateway(lab, servers=[rule(origin)], environment=clock.environment)
    tunnel, peer = via_node(gateway, device).tunnel(origin)

    with stalled_worker(gateway):
        wait_for_ticks()
        clock.set(2 * HOUR)

        assert_revoked(gateway, tunnel, peer, "expired")


def test_the_heartbeat_and_the_outage_limit_go_on_and_only_the_watchdog_waits(lab):
    server = Postgres(lab)
    lab.database = server.new_database(lab)
    systemd = ServiceManager(lab)
    gateway = registry_gateway(lab, {"outage_limit": "2s"}, environment=systemd.environment)

    def wait_for_heartbeat():
        lab.database.sql("DELETE FROM nodes")
        wait_until(lambda: lab.database.sql("SELECT count(*) FROM nodes") == "1", "a heartbeat", interval=0.2)

    with stalled_worker(gateway):
        wait_for_heartbeat()
        wait_for_heartbeat()
        systemd.take_all()
        server.crash()

        wait_until(lambda: gateway.admin.get("/readyz").status == 503, "the node to give up")
        assert systemd.take_all() == []

    assert systemd.expect("WATCHDOG") == {"WATCHDOG": "1"}
