"""The console's logs page. test_console.py runs these scenarios in a network namespace."""

from harness.console import MARKUP, assert_is_text, column, confirm_action, sign_in
from harness.device_logs import PART, UploadingDevice, logs_gateway
from harness.devices import Device
from harness.helpdesk import HELPDESK, HELPDESK_TOKEN, admin_token_entry
from harness.waiting import wait_until

pytest_plugins = ["harness.console"]

BUTTONS = "td.action button"


def test_a_log_is_asked_for_followed_downloaded_and_deleted(lab, tab):
    gateway = logs_gateway(lab)
    device = UploadingDevice(gateway, app=MARKUP, name=MARKUP)
    folder = lab.new_folder("downloads")
    tab.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
    sign_in(tab, gateway, "logs?user=erin")
    text = MARKUP.encode().ljust(PART + 1)

    confirm_action(tab, "Ask for the log of")
    tab.expect(".badge", ["requested"])
    name = device.view()["logs"]["request"]
    device.begin(name, len(text))
    device.send(name, 0, text[:PART])
    tab.expect(".badge", ["partial"])
    device.send(name, PART, text[PART:])
    tab.expect(".badge", ["complete"])
    tab.click("button[aria-label^=Download]")

    (file,) = wait_until(lambda: list(folder.glob("*.log")), "the download")
    wait_until(lambda: file.read_bytes() == text, "the file's content")
    assert_is_text(tab, "td.subject")
    confirm_action(tab, "Delete")
    tab.expect(".badge", [])


def test_detail_is_started_and_ended(lab, tab):
    gateway = logs_gateway(lab, {"max_detail": "10m"})
    device = UploadingDevice(gateway)
    sign_in(tab, gateway, f"logs?device={device.id}")

    confirm_action(tab, "Start detail")
    tab.expect_part(column("Detail"), "until")
    confirm_action(tab, "End detail")

    tab.expect(column("Detail"), ["off"])


def test_no_button_is_shown_that_cannot_work(lab, tab):
    gateway = logs_gateway(lab, admin={"tokens": [HELPDESK, admin_token_entry("rita", "read-only", "reader")]})
    UploadingDevice(gateway).upload("u", b"text\n")
    Device(gateway, libraryVersion="0.1.0")

    sign_in(tab, gateway, "logs?user=erin", token=HELPDESK_TOKEN)
    tab.expect(BUTTONS, ["Ask for log", "Start detail", "Download"])
    tab.expect_part("#page", "logs need 0.2.0")
    gateway.reload(registry={"device_logs": False})
    tab.expect(BUTTONS, ["Download"])
    tab.expect_part(".hint", "registry.device_logs")
    tab.click("#sign-out")
    tab.submit("#token", "reader")

    tab.expect(".badge", ["complete"])
    assert tab.texts(BUTTONS) == []
