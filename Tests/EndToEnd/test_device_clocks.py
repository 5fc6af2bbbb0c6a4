"""Devices get over a gateway's clock that is wrong for a while, and it lets nobody in who was shut out."""

import pytest

from harness.assertions import assert_refused
from harness.clock import DAY, HOUR, ShiftedClock
from harness.configuration import rule
from harness.devices import Device, issue_key, new_key, registry_gateway, request_for, try_activation
from harness.driver import Driver
from harness.observed_device import ObservedDevice
from harness.origins import Nginx

pytestmark = pytest.mark.unsanitized(reason="the sanitizers' library must be loaded first")


@pytest.fixture
def clock(lab):
    return ShiftedClock(lab)


def renewal_status(device):
    return device.call("POST", "renew", {"csr": request_for(new_key())}).status


def test_the_library_replaces_a_certificate_that_was_issued_two_hours_ahead(lab, clock):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)], environment=clock.environment)
    driver = Driver(lab)
    clock.set(2 * HOUR)
    activated = driver.activate(gateway)
    activated.lock()

    clock.set(0)

    device = ObservedDevice(driver.open_device(activated.store))
    assert device.session(plainHTTPHosts=["*"]).data(url=origin.url())["status"] == 200
    assert (device.first_state, device.has("state")) == ("authorized", False)
    assert gateway.admin.api("GET", "audit")["entries"][0]["action"] == "device.renew"


def test_a_postdated_certificate_can_be_renewed_and_opens_nothing(lab, clock):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)], environment=clock.environment)
    device = Device(gateway)
    clock.set(2 * HOUR)
    device.renew()

    clock.set(0)

    assert_refused(gateway, device.client().get(origin.url()), "unauthenticated")
    assert device.call("POST", "auth-token", {}).status == 403
    assert device.view()["state"] == "expired"
    device.apply_action("block")
    assert renewal_status(device) == 403
    device.apply_action("unblock")
    device.renew()
    assert device.client().get(origin.url()).status == 200


def test_beyond_the_grace_a_postdated_certificate_waits_for_the_clock(lab, clock):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, {"grace": "1d"}, servers=[rule(origin)], environment=clock.environment)
    clock.set(3 * DAY)
    device = Device(gateway)

    clock.set(0)
    assert renewal_status(device) == 503

    clock.set(3 * DAY)
    assert device.client().get(origin.url()).status == 200


def test_a_postdated_exported_identity_is_refused_until_its_time(lab, clock):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)], environment=clock.environment)
    clock.set(2 * HOUR)
    device = Device.exported(gateway, lifetime=DAY)

    clock.set(0)
    assert_refused(gateway, device.client("http/1.1").get(origin.url()), "unauthenticated")

    clock.set(2 * HOUR)
    assert device.client().get(origin.url()).status == 200


@pytest.mark.parametrize(
    "registry", [{"key_lifetime": "1h"}, {"certificate_lifetime": "30m", "grace": "30m"}], ids=["key", "certificate"]
)
def test_an_activation_is_not_repeated_after_its_key_or_its_certificate_has_run_out(lab, clock, registry):
    gateway = registry_gateway(lab, registry, environment=clock.environment)
    access_key = issue_key(gateway)["accessKey"]
    key = new_key()
    assert [try_activation(gateway, access_key, key=key).status for _ in range(2)] == [200, 200]

    clock.set(2 * HOUR)

    assert try_activation(gateway, access_key, key=key).status == 403
