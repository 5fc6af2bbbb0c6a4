"""The console's channels page. test_console.py runs these scenarios in a network namespace."""

from harness.channels import Channel, channel_gateway
from harness.configuration import rule
from harness.console import MARKUP, column, sign_in, visit
from harness.devices import Device
from harness.gateway import Gateway
from harness.origins import ClosedPort

pytest_plugins = ["harness.console"]

USERS = "td.subject a"


def test_a_row_follows_its_channel_and_markup_stays_text(lab, tab):
    dead = ClosedPort(lab)
    gateway = channel_gateway(lab, servers=[rule(dead)])
    channel = Channel(Device(gateway, MARKUP, app=MARKUP), name=MARKUP)
    sign_in(tab, gateway, "channels")
    tab.expect(".badge", ["offline"])

    channel.send(bytes(1024), bytes(2048))
    channel.acknowledge(1)
    channel.events()
    channel.check(ping=dead.url())

    tab.expect(".badge", ["connected", "601 no connection"])
    assert tab.texts(column("Accepted")) + tab.texts(f"{column('Waiting')} small") == ["2", "2 KiB"]
    for selector in USERS, "td.subject small", column("Channel"):
        tab.expect_part(selector, MARKUP)
    assert tab.evaluate("document.querySelectorAll('[onerror], i').length") == 0
    channel.close()
    tab.expect(".summary", ["No channel matches."])


def test_channels_are_paged_and_filtered(lab, tab):
    gateway = channel_gateway(lab)
    erin = Device(gateway)
    frank = Device(gateway, "frank")
    for owner in [erin] * 50 + [frank]:
        Channel(owner)
    sign_in(tab, gateway, "channels")

    tab.expect(USERS, ["erin"] * 50)
    tab.click("[name=next]:enabled")
    tab.expect(USERS, ["frank"])
    tab.submit("[name=user]", "erin")
    tab.expect(".summary", ["Page 1: 50 channels"])
    visit(tab, gateway, f"channels?device={frank.id}")
    tab.expect(USERS, ["frank"])


def test_a_gateway_without_a_registry_says_so(lab, tab):
    sign_in(tab, Gateway(lab), "channels")

    tab.expect_part("#page .notice", "keeps no push channels")
