"""Devices that make claims, and the rules that judge them."""

from urllib.parse import urlencode

from harness.devices import Device

LIBRARY = "0.2.0"


def os_rule(action, **settings):
    """A rule that Debian 11 breaks."""
    return {"os_version": {"minimum": {"debian": 12}, "action": action, **settings}}


def claims(version):
    return {"libraryVersion": LIBRARY, "claims": {"osId": "debian", "osVersion": version, "debugger": False}}


def claiming_device(gateway, version, user="erin", **changes):
    return Device(gateway, user, **claims(version), **changes)


def report(device, version):
    """Makes the claims that the library makes at each connection, and returns the view."""
    return device.view("?" + urlencode({"libraryVersion": LIBRARY, "osId": "debian", "osVersion": version}))


def audited(gateway):
    """Returns what rules have done, oldest first."""
    entries = reversed(gateway.admin.api("GET", "audit")["entries"])
    return [(each["actor"], each["action"]) for each in entries if each["actor"].startswith("registry.compliance")]
