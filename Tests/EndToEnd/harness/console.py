"""The console in a browser. Scenarios load this as a plugin, for its fixtures."""

import pytest

from harness.chromium import Chromium
from harness.configuration import ADMIN_TOKEN
from harness.lab import Lab

MARKUP = "<img/src=x/onerror=alert(1)><i>"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("browser"), pki) as lab:
        yield Chromium(lab, lab.new_folder("home"))


@pytest.fixture
def tab(lab, chromium):
    tab = chromium.new_tab(lab)
    tab.emulate(1200, 800)
    yield tab
    # Chromium also logs each call that the API turns down, or that finds the gateway gone.
    assert [each for each in tab.errors() if each.get("source") != "network" or "/api/" not in each["url"]] == []


def visit(tab, gateway, page=""):
    tab.open(f"http://127.0.0.1:{gateway.admin.port}/#{page}")


def sign_in(tab, gateway, page="", token=ADMIN_TOKEN):
    visit(tab, gateway, page)
    tab.submit("#token", token)
    tab.box("#page h1")


def search(tab, text):
    tab.submit("#search input", text)


def confirm_action(tab, label):
    tab.click(f"button[aria-label^='{label}']")
    tab.click("dialog [value=perform]")


def take_keys(tab):
    tab.expect_part("dialog", "only this once")
    keys = tab.texts("dialog .secret")
    tab.click("dialog [value=done]")
    tab.expect("dialog", [])
    return keys


def column(title):
    return f"td[data-title='{title}']"


def assert_is_text(tab, selector):
    tab.expect_part(selector, MARKUP)
    assert tab.evaluate("document.querySelectorAll('[onerror], i').length") == 0
