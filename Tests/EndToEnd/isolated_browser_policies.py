"""Browsers that have only the printed policies and an exported identity. slow_browser_policies.py runs these."""

import json
import os
from pathlib import Path

import pytest

from harness.apple import gateway_ca
from harness.assertions import last_attempt
from harness.browser_certificates import CertificateDatabase
from harness.chromium import Chromium
from harness.commands import command, json_output
from harness.configuration import rule
from harness.devices import APP, authority, registry_gateway
from harness.firefox import Firefox
from harness.origins import GREETING, Nginx
from harness.termination import termination_section

GATEWAY_NAME = "gateway.test"


def install(path, text):
    assert os.path.ismount("/etc"), "this must run where /etc is private"
    assert os.path.ismount("/usr/lib/mozilla")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def printed(gateway, *words):
    result = command(gateway.file, "profile", *words)
    assert result.returncode == 0
    assert json.loads(result.stdout)
    return result.stdout


def start_chromium(gateway, archive, password, options):
    install("/etc/chromium/policies/managed/sallyport.json", printed(gateway, "chrome", *options))
    home = gateway.lab.new_folder("home")
    CertificateDatabase(home / ".pki/nssdb").add_archive(archive, password)
    return Chromium(gateway.lab, home)


def start_firefox(gateway, archive, password, options):
    folder = gateway.lab.new_folder("certificates")
    install("/etc/firefox/policies/policies.json", printed(gateway, "firefox", "--certificates", folder, *options))
    for file in folder.iterdir():
        install(f"/usr/lib/mozilla/certificates/{file.name}", file.read_text())
    return Firefox(gateway.lab, [], {}, archive=(archive, password))


@pytest.mark.parametrize(
    ("start", "pac_source"),
    [(start_chromium, "policy"), (start_chromium, "copy"), (start_firefox, "policy"), (start_firefox, "gateway")],
)
def test_a_browser_reaches_servers_and_the_portal(lab, own_pki, start, pac_source):
    install("/etc/hosts", f"127.0.0.1 localhost {GATEWAY_NAME}\n")
    own_pki.call("issue", "gateway-ca", "named", f"/CN={GATEWAY_NAME}", "serverAuth", f"DNS:{GATEWAY_NAME}")
    plain, sealed, terminated = Nginx(lab), Nginx(lab, "https"), Nginx(lab, "https")
    port = lab.reserve_port()
    url = f"https://{GATEWAY_NAME}:{port}"
    gateway = registry_gateway(
        lab,
        listen=f"127.0.0.1:{port}",
        public_url=url,
        tls=authority(lab, "named"),
        registry=gateway_ca(lab),
        portal={"pac": pac_source == "gateway", "extra_ca": own_pki.certificate("intranet-ca")},
        termination=termination_section(lab),
        # The wildcard covers the gateway's own name.
        servers=[rule(plain, sealed), rule(terminated, terminate=True), rule(plain, host="*.test")],
    )
    archive = lab.folder / "erin.p12"
    options = ["--app", APP, "--group", "staff", "--format", "pkcs12-legacy", "--out", archive]
    export = json_output(gateway, "device", "export", "erin", *options)
    (plain.files / "proxy.pac").write_text(command(gateway.file, "pac").stdout)
    pac_urls = {"gateway": f"{url}/proxy.pac", "copy": plain.url("/proxy.pac", "localhost")}
    pac = ["--pac-url", pac_urls[pac_source]] if pac_source in pac_urls else []
    tab = start(gateway, archive, export["password"], pac).new_tab(lab)

    for origin in plain, sealed, terminated:
        tab.load(origin.url())
        assert tab.evaluate("document.body.textContent").strip() == GREETING.decode().strip()
    tab.load(f"{url}/portal/")
    assert tab.evaluate("document.querySelector('#account h2').textContent") == "erin"

    records = gateway.final_records()
    assert {(record["user"], record["device"]) for record in records} == {("erin", export["device"])}
    reached = {last_attempt(record)["request"]["url"] for record in records if record["outcome"] == "ok"}
    assert {plain.url(), terminated.url()} <= reached
    assert sealed.authority in {last_attempt(record)["request"]["url"] for record in records}
