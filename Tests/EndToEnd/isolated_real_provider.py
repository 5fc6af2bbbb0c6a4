"""The scenarios that test_portal.py runs in a network namespace. Its name keeps pytest from collecting it outside.

They share one provider, gateway and browser, and each has a person of its own.
"""

import base64
import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness.agent import CommandCredentials
from harness.apple import Profile
from harness.chromium import Chromium, trust_authorities
from harness.configuration import on_loopback, rule
from harness.devices import Device, registry_gateway
from harness.lab import Lab
from harness.origins import NAME, Nghttpd
from harness.processes import Process, run
from harness.provider import PROVIDER_NAME
from harness.real_provider import LemonLDAP
from harness.stores import PASSWORD, Store
from harness.waiting import wait_until

PEOPLE = {"erin": ["staff", "Research and development"], "finn": ["staff"], "lars": ["staff"], "olga": ["operators"]}
COMMAND = "sallyport activate --gateway {gateway} --user {user} --key {key} --app sallyport --store ~/.sallyport"
LONG_HOST = f"{'a' * 60}.{'b' * 60}.corp.test"


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("shared"), pki) as lab:
        yield lab


@pytest.fixture(scope="module")
def url(shared_lab):
    return f"https://localhost:{shared_lab.reserve_port()}"


@pytest.fixture(scope="module")
def provider(shared_lab, url):
    return LemonLDAP(shared_lab, PEOPLE, f"{url}/portal/callback")


@pytest.fixture(scope="module")
def origin(shared_lab):
    origin = Nghttpd(shared_lab, "http")
    (origin.files / "hello").write_text("hello")
    return origin


@pytest.fixture(scope="module")
def gateway(shared_lab, url, provider, origin):
    admin_port = shared_lab.reserve_port()
    console = {"url": f"http://127.0.0.1:{admin_port}", "full": ["group:operators"]}
    hosts = ["wiki.corp.test", "*.docs.corp.test", LONG_HOST]
    gateway = registry_gateway(
        shared_lab,
        listen=f"127.0.0.1:{urlsplit(url).port}",
        public_url=url,
        dns=on_loopback(NAME, PROVIDER_NAME),
        directory={"oidc": provider.settings(allow=["group:operators"])},
        portal={"support": "mailto:help@corp.example"},
        admin={"listen": f"127.0.0.1:{admin_port}", "sign_in": console},
        servers=[rule(origin, protocol="h2c"), *({"host": host, "allow": "group:staff"} for host in hosts)],
    )
    gateway.url = url
    return gateway


@pytest.fixture(scope="module")
def chromium(shared_lab):
    home = shared_lab.new_folder("home")
    trust_authorities(shared_lab.pki, home)
    return Chromium(shared_lab, home, [f"--host-resolver-rules=MAP {PROVIDER_NAME} 127.0.0.1"])


@pytest.fixture
def tab(lab, chromium, gateway):
    tab = chromium.new_tab(lab)
    tab.call("Network.clearBrowserCookies")
    tab.emulate(375, 700)
    yield tab
    # A breach of the content security policy would be among these.
    assert [each for each in tab.errors() if each.get("url", "").startswith(gateway.url)] == []


def new_store(lab):
    """Returns the options and the password of a store whose password is cheap to check."""
    options = ["--store", Store.from_fixture(lab.new_folder("store")).folder]
    return CommandCredentials(lab, options, SALLYPORT_PASSWORD=PASSWORD)


def follow(tab, selector):
    with tab.navigating():
        tab.click(selector)


def photograph(lab, tab, title, scheme="light"):
    """Waits for a page, checks that it fits a phone, and returns the file with a picture of all of it."""
    tab.expect("h1", [title])
    wait_until(lambda: tab.evaluate("document.readyState") == "complete", "the page to load")
    tab.emulate(375, tab.evaluate("Math.ceil(document.body.getBoundingClientRect().height)"), scheme)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 375
    assert not any(tab.each("section, li, pre", "node.scrollWidth > node.clientWidth"))
    backgrounds = {"light": "rgb(244, 246, 249)", "dark": "rgb(15, 19, 25)"}
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == backgrounds[scheme]
    file = lab.new_folder("picture") / "page.png"
    file.write_bytes(base64.b64decode(tab.call("Page.captureScreenshot")["data"]))
    tab.emulate(375, 700)
    return file


def test_a_person_signs_in_adds_a_device_by_its_qr_code_and_reports_it_lost(lab, provider, gateway, origin, tab):
    store = new_store(lab)
    tab.open(gateway.url)
    photograph(lab, tab, "Welcome")
    follow(tab, "#sign-in")
    provider.log_in(tab, "erin")
    tab.expect("#account h2", ["erin@corp.example"])
    assert tab.texts(".tag") == ["Research and development", "staff"]

    with tab.navigating():
        tab.submit("#add-device input[name=name]", "Erin's phone")
    picture = photograph(lab, tab, "Set up your device", "dark")
    scanned = urlsplit(run("zbarimg", "--quiet", "--raw", "--nodbus", picture).stdout.strip())
    assert (scanned.scheme, scanned.netloc) == ("sallyport", "activate")
    values = dict(parse_qsl(scanned.query))
    options = [f"--{name}={value}" for name, value in values.items()]
    tab.click("#command")
    assert tab.evaluate("getSelection().toString()").strip() == COMMAND.format(**values)
    trust = ["--proxy-cacert", lab.pki.certificate("gateway-ca")]
    run(*store.command_line("activate", *options, "--app", "com.example.mail", *trust)).check_returncode()
    assert run(*store.command_line("fetch", origin.url("/hello"))).stdout == "hello"

    client = Device(gateway, "erin@corp.example", groups=(), name="W" * 64, os="Debian 13").client()
    for url in (f"http://x.{LONG_HOST}/", "http://payroll.corp.test/"):
        assert client.get(url).status == 403
    gateway.wait_for_pending_reads()
    follow(tab, "#done")
    photograph(lab, tab, "Your access")
    photograph(lab, tab, "Your access", "dark")
    assert tab.texts("#refusals b") == ["payroll.corp.test:80", f"x.{LONG_HOST}:80"]

    position = tab.texts("#devices b").index("Erin's phone") + 1
    follow(tab, f"#devices li:nth-child({position}) a")
    photograph(lab, tab, "Report a lost device")
    follow(tab, "button.danger")
    photograph(lab, tab, "The device is blocked")
    refused = run(*store.command_line("fetch", origin.url("/hello")))
    assert (refused.stdout, "blocked" in refused.stderr) == ("", True)
    tab.open(gateway.url)
    tab.expect("h1", ["Welcome"])


def test_a_person_gets_an_apple_profile_by_its_qr_code(lab, provider, gateway, tab):
    downloads = lab.new_folder("downloads")
    tab.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(downloads))
    tab.open(f"{gateway.url}/portal/sign-in?fresh=1")
    provider.log_in(tab, "erin")
    follow(tab, "#apple-profile")
    picture = photograph(lab, tab, "Set up your Apple device")
    tab.clear_cookies()

    tab.open(run("zbarimg", "--quiet", "--raw", "--nodbus", picture).stdout.strip())
    photograph(lab, tab, "Install your profile")
    tab.click("form button")

    file = downloads / "sallyport.mobileconfig"
    wait_until(file.exists, "the download")
    assert Profile(file.read_bytes()).url.startswith(gateway.url)


def test_a_person_signs_in_afresh_and_signs_out(provider, gateway, tab):
    tab.open(f"{gateway.url}/portal/sign-in?fresh=1")
    provider.log_in(tab, "finn")
    tab.expect("#account h2", ["finn@corp.example"])
    tab.expect("#add-device button", ["Get an access key", "Set up an iPhone, iPad or Mac"])
    assert tab.evaluate("document.cookie") == ""

    follow(tab, "#account button")

    tab.expect("h1", ["Welcome"])


def test_an_administrator_signs_in_to_the_console(provider, gateway, tab):
    tab.open(f"http://127.0.0.1:{gateway.admin.port}/#servers")

    follow(tab, "#sign-in-provider")
    provider.log_in(tab, "olga")

    tab.expect("#page h1", ["Servers"])


def test_the_login_command_enrols_a_device(lab, provider, gateway, origin, tab):
    store = new_store(lab)
    trust = ["--proxy-cacert", lab.pki.certificate("gateway-ca")]
    login = Process(lab, *store.command_line("login", gateway.url, "--no-browser", "--json", *trust))

    login.wait_for_output("/portal/login?")
    tab.open(re.search(r"https://\S+", login.output)[0])
    provider.log_in(tab, "lars")

    assert login.wait_for_exit() == 0
    assert json.loads(login.output[login.output.index("{") :])["user"] == "lars@corp.example"
    assert run(*store.command_line("fetch", origin.url("/hello"))).stdout == "hello"
