"""Headless Firefox, driven over WebDriver BiDi."""

import contextlib
import itertools
import json
from urllib.parse import quote

from websockets.sync.client import connect

from harness.browser_certificates import CertificateDatabase
from harness.isolation import assert_only_loopback_exists
from harness.processes import Process
from harness.waiting import WAIT_TIMEOUT, wait_until

PREFERENCES = {
    # Firefox would take a machine that has only loopback to be offline.
    "network.manage-offline-status": False,
    # These spare processes that no scenario uses.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
}


class Firefox:
    """A running browser that takes WebDriver BiDi commands. It trusts the CAs in the files `authorities`.

    Its client certificate is the PKI's `identity`, or that in `archive`, which is a PKCS #12 file and its password.
    """

    def __init__(self, lab, authorities, preferences, identity=None, archive=None):
        # Firefox calls its maker's services whatever its preferences.
        assert_only_loopback_exists()
        home = lab.new_folder("home")
        profile = home / "profile"
        certificates = CertificateDatabase(profile)
        certificates.trust(*authorities)
        if identity:
            certificates.add_identity(lab.pki, identity)
        if archive:
            certificates.add_archive(*archive)
        settings = (PREFERENCES | preferences).items()
        (profile / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(to)});\n' for name, to in settings))

        port = lab.reserve_port()
        options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port]
        environment = {"HOME": str(home), "MOZ_CRASHREPORTER_DISABLE": "1"}
        Process(lab, "firefox-esr", *options, environment=environment).wait_for_output("WebDriver BiDi listening on")
        self._socket = lab.enter_context(connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None))
        self._sequence_numbers = itertools.count(1)
        self.events = []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["browsingContext.load"])

    @classmethod
    def with_proxy(cls, lab, authorities, address, identity):
        """Starts one that reaches the .test names through the gateway at `address`, with a client certificate."""
        # Only a PAC file can name a proxy that speaks TLS.
        pac = f'function FindProxyForURL(url, host) {{ return host.endsWith(".test") ? "HTTPS {address}" : "DIRECT" }}'
        preferences = {
            "network.proxy.type": 2,
            "network.proxy.autoconfig_url": f"data:application/x-ns-proxy-autoconfig,{quote(pac)}",
            "security.default_personal_cert": "Select Automatically",
        }
        return cls(lab, authorities, preferences, identity)

    @classmethod
    def without_proxy(cls, lab, authorities, hosts):
        """Starts one that has no credential, and for which `hosts` lead to 127.0.0.1."""
        # With `network.dns.forceResolve` in place of this, it would never share a connection between hosts.
        return cls(lab, authorities, {"network.proxy.type": 0, "network.dns.localDomains": ",".join(hosts)})

    def new_tab(self, lab):
        return FirefoxTab(lab, self)

    def call(self, method, **parameters):
        answer = self.try_call(method, **parameters)
        assert answer["type"] == "success", answer
        return answer["result"]

    def try_call(self, method, **parameters):
        serial = next(self._sequence_numbers)
        self._socket.send(json.dumps({"id": serial, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(WAIT_TIMEOUT))).get("id") != serial:
            self.events.append(message)
        return message


class FirefoxTab:
    """One tab of a running Firefox. Its methods do what those of Chromium's `Tab` do."""

    def __init__(self, lab, browser):
        self._browser = browser
        self._context = browser.call("browsingContext.create", type="tab")["context"]
        lab.callback(browser.call, "browsingContext.close", context=self._context)

    def load(self, url):
        error = self.try_load(url)
        assert error is None, error

    def try_load(self, url):
        answer = self._browser.try_call("browsingContext.navigate", context=self._context, url=url, wait="complete")
        return answer.get("message")

    @contextlib.contextmanager
    def navigating(self):
        def loads():
            # The events that have arrived are read on the way to an answer.
            self._browser.call("session.status")
            return sum(event["params"]["context"] == self._context for event in self._browser.events)

        before = loads()
        yield
        wait_until(lambda: loads() > before, "the next page to load")

    def evaluate(self, expression):
        # BiDi has a notation of its own for values, which JSON spares us.
        as_json = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        target = {"context": self._context}
        answer = self._browser.call("script.evaluate", expression=as_json, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def cookies(self):
        return self._browser.call("storage.getCookies")["cookies"]

    def clear_cookies(self):
        self._browser.call("storage.deleteCookies")
