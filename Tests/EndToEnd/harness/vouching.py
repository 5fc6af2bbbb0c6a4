"""Devices that vouch for other apps, with raw requests."""

from harness.devices import APP, Device, new_key, request_for

NOTES = "com.example.notes"
VIEWER = "com.example.viewer"
PAYROLL = "com.example.payroll"
# The first two may vouch, and erin is not entitled to the last.
APPS = [
    {"id": APP, "allow": "group:staff", "easy_activation": True},
    {"id": NOTES, "allow": "group:staff", "easy_activation": True, "versions": {"minimum": "1.0"}},
    {"id": VIEWER, "allow": "group:staff"},
    {"id": PAYROLL, "allow": "group:hr"},
]


def try_vouching(voucher, app=NOTES, key=None, **changes):
    body = {"app": app, "appVersion": "1.0", "csr": request_for(key or new_key())}
    return voucher.call("POST", "vouch", body | changes)


def vouched_device(voucher, app=NOTES, key=None, **changes):
    key = key or new_key()
    return Device.from_response(voucher.gateway, try_vouching(voucher, app, key, **changes), key)


def entry_of(device):
    return device.gateway.admin.api("GET", f"devices/{device.id}")


def states_of(*devices):
    """Returns what the gateway tells each device."""
    return [device.view()["state"] for device in devices]
