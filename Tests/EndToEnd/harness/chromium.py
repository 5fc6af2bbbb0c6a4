"""Headless Chromium, set up as docs/clients.md says."""

import json

from harness.browser_certificates import CertificateDatabase
from harness.devtools import Tab
from harness.isolation import assert_only_loopback_exists
from harness.processes import Process


class Chromium:
    """A running browser that takes DevTools commands."""

    def __init__(self, lab, home, options=()):
        # Chromium probes outside addresses whatever its flags.
        assert_only_loopback_exists()
        self.port = lab.reserve_port()
        # Chromium's sandbox refuses to run as root, which the namespace makes everyone.
        basics = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"]
        basics += ["--disable-background-networking", f"--user-data-dir={home / 'profile'}"]
        basics += [f"--remote-debugging-port={self.port}"]
        process = Process(lab, "chromium", *basics, *options, "about:blank", environment={"HOME": str(home)})
        process.wait_for_output("DevTools listening on")

    @classmethod
    def with_proxy(cls, lab, authorities, address, identity):
        """Starts one that goes through the gateway at `address`, with a client certificate."""
        home = lab.new_folder("home")
        proxy = f"https://{address}"
        _trust(home, authorities).add_identity(lab.pki, identity)
        _select_certificate_without_asking(home / "profile", proxy)
        # Chromium drops its connection to the proxy each time that it selects the certificate. Its own downloads would
        # select it at the same time as the page does, so they go around the proxy, and then get nowhere.
        return cls(lab, home, [f"--proxy-server={proxy}", "--proxy-bypass-list=<-loopback>;*.com"])

    @classmethod
    def without_proxy(cls, lab, authorities, hosts):
        """Starts one that has no credential, and for which `hosts` lead to 127.0.0.1."""
        home = lab.new_folder("home")
        _trust(home, authorities)
        rules = ",".join(f"MAP {host} 127.0.0.1" for host in hosts)
        return cls(lab, home, ["--no-proxy-server", f"--host-resolver-rules={rules}"])

    def new_tab(self, lab):
        return Tab(lab, self.port)


def open_in_chromium(gateway, url):
    lab = gateway.lab
    Chromium.with_proxy(lab, _usual_authorities(lab.pki), gateway.address, "alice").new_tab(lab).open(url)


def trust_authorities(pki, home):
    _trust(home, _usual_authorities(pki))


def _usual_authorities(pki):
    return [pki.certificate("gateway-ca"), pki.certificate("intranet-ca")]


def _trust(home, authorities):
    certificates = CertificateDatabase(home / ".pki/nssdb")
    certificates.trust(*authorities)
    return certificates


def _select_certificate_without_asking(profile, proxy):
    exceptions = {"auto_select_certificate": {f"{proxy},*": {"setting": {"filters": [{}]}}}}
    (profile / "Default").mkdir(parents=True)
    (profile / "Default/Preferences").write_text(
        json.dumps({"profile": {"content_settings": {"exceptions": exceptions}}})
    )
