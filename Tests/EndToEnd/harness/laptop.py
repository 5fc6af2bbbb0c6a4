"""A desktop with an activated device."""

from harness.activated_device import ActivatedDevice
from harness.configuration import rule
from harness.desktop import Desktop
from harness.devices import registry_gateway
from harness.origins import Nginx
from harness.waiting import wait_until


class Laptop(Desktop):
    """A desktop with an activated device, whose gateway lists `origin`."""

    def __init__(self, lab, home_name="home", **registry):
        super().__init__(lab, home_name)
        self.origin = Nginx(lab)
        self.gateway = registry_gateway(lab, registry, servers=[rule(self.origin)])
        self.device = ActivatedDevice(self.gateway)
        self.store = self.device.folder.rename(self.home / ".sallyport")
        self.address = f"127.0.0.1:{lab.reserve_port()}"

    def install(self, *options):
        return super().install("--listen", self.address, *options)

    def start_installed_agent(self):
        self.install().check_returncode()
        return self.start_unit_by_hand()

    def get(self):
        return self.output("curl", "--silent", "--proxy", self.address, self.origin.url())

    def wait_for_state(self, state):
        wait_until(lambda: self.status()["state"] == state, f"the state {state}", 0.05)

    def setting(self, key):
        return self.output("gsettings", "get", "org.gnome.system.proxy", key).strip()

    def ssh_proxy(self, *target):
        settings = self.output("ssh", "-G", "-F", ".ssh/config", *target)
        return "".join(line for line in settings.splitlines() if line.startswith("proxycommand"))

    def git_proxy(self, url):
        return self.run("git", "config", "--get-urlmatch", "http.proxy", url).stdout.strip()
