"""The console's compliance page. test_console.py runs these scenarios in a network namespace."""

from harness.compliance import claiming_device, os_rule
from harness.console import MARKUP, column, sign_in, visit
from harness.devices import Device, registry_gateway

pytest_plugins = ["harness.console"]


def test_the_page_follows_the_rules_and_markup_stays_text(lab, tab):
    gateway = registry_gateway(lab)
    claiming_device(gateway, "11", MARKUP)
    Device(gateway, "frank", libraryVersion="0.1.0")
    sign_in(tab, gateway, "compliance")
    tab.expect_part("p.rules", "No rule is set")

    gateway.reload(registry={"compliance": os_rule("block", reason=MARKUP)})

    tab.expect_part("p.rules", "os_version (block)")
    assert sorted(tab.texts("td .badge")) == ["unknown", "violating"]
    visit(tab, gateway, "compliance?status=violating")
    tab.expect("td .badge", ["violating"])
    tab.expect_part(column("Violations"), MARKUP)
    assert tab.evaluate("document.querySelectorAll('[onerror], i').length") == 0
    visit(tab, gateway, "devices?user=frank")
    tab.expect("td .badge", ["not entitled"])
    visit(tab, gateway, "devices")
    tab.expect_part("tbody", "not compliant")
