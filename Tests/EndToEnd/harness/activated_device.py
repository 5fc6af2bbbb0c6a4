"""An activated device, for the commands that take a store."""

from harness.agent import CommandCredentials
from harness.devices import APP, issue_key
from harness.processes import run
from harness.stores import PASSWORD, Store


class ActivatedDevice(CommandCredentials):
    """A store that `sallyport activate` has activated for the user erin. Its password is cheap to check."""

    def __init__(self, gateway):
        lab = gateway.lab
        self._gateway = gateway
        self.folder = Store.from_fixture(lab.new_folder("store")).folder
        super().__init__(lab, ["--store", self.folder], SALLYPORT_PASSWORD=PASSWORD)
        where = ["--gateway", f"https://{gateway.address}", "--proxy-cacert", lab.pki.certificate("gateway-ca")]
        who = ["--user", "erin", "--key", issue_key(gateway)["accessKey"], "--app", APP]
        run(*self.command_line("activate", *where, *who)).check_returncode()

    def apply_action(self, action):
        (device,) = self._gateway.admin.api("GET", "devices")["devices"]
        self._gateway.admin.api("POST", f"devices/{device['id']}/{action}")
