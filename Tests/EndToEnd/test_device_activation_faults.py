"""`sallyport activate` can be run again with the same access key after the device's disk was full."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from harness.devices import APP, issue_key, registry_gateway
from harness.observed_device import run_on_device
from harness.relay import FailingRelay
from harness.small_disk import mount_tmpfs
from harness.stores import PASSWORD, Store
from harness.waiting import wait_until


def test_a_disk_that_is_full_before_the_request_or_before_the_answer_costs_no_key(lab):
    gateway = registry_gateway(lab)
    relay = FailingRelay(gateway)
    folder = lab.new_folder("small")
    disk = mount_tmpfs(lab, folder, mib=4).path_in_namespace(folder)
    store = Store.from_fixture(disk / "store")
    filler = disk / "filler"
    way = "--gateway", relay.gateway.address, "--proxy-cacert", lab.pki.certificate("gateway-ca")
    who = "--user", "erin", "--app", APP, "--key", issue_key(gateway)["accessKey"]

    def activate():
        return run_on_device("activate", *way, *who, "--store", store.folder, SALLYPORT_PASSWORD=PASSWORD)

    def fill_disk():
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(4 << 20))

    def device_ids():
        return [device["id"] for device in gateway.admin.api("GET", "devices")["devices"]]

    fill_disk()
    assert ("the disk is full" in activate().stderr, device_ids()) == (True, [])

    filler.unlink()
    relay.is_forwarding.clear()
    with ThreadPoolExecutor() as pool:
        second = pool.submit(activate)
        wait_until(lambda: relay.connection_count, "the device to connect")
        fill_disk()
        relay.is_forwarding.set()
    assert "the disk is full" in second.result().stderr
    (device,) = device_ids()

    filler.unlink()
    assert activate().stdout == f"Activated as the device {device} of erin.\n"
    assert device_ids() == [device]
