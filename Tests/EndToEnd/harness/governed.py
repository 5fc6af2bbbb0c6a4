"""A device under a password policy, used through the commands."""

import json
import shutil

from harness.agent import CommandCredentials
from harness.commands import json_output
from harness.devices import APP, issue_key
from harness.processes import run
from harness.stores import PASSWORD, Store

NOTE = "Meet at noon.\n"


def set_policy(gateway, **policy):
    registry = json.loads(gateway.file.read_text())["registry"]
    gateway.reload(registry=registry | {"store_password": policy})


class GovernedDevice:
    """A store for the user erin. Unless `is_new`, it is a copy of the fixture, whose password is cheap to check."""

    def __init__(self, gateway, is_new=False, **variables):
        self.gateway = gateway
        self.folder = gateway.lab.new_folder("store")
        self.variables = {"SALLYPORT_PASSWORD": PASSWORD} | variables
        self.access_key = issue_key(gateway)["accessKey"]
        self.id = None
        if not is_new:
            Store.from_fixture(self.folder)

    @classmethod
    def activated(cls, gateway, **options):
        device = cls(gateway, **options)
        device.activate().check_returncode()
        return device

    def credentials(self, **variables):
        """A variable that is None is unset."""
        variables = {name: value for name, value in (self.variables | variables).items() if value is not None}
        return CommandCredentials(self.gateway.lab, ["--store", self.folder], **variables)

    def run(self, *words, launcher=(), stdin="", **variables):
        return run(*self.credentials(**variables).command_line(*words, launcher=launcher), stdin=stdin)

    def activate(self, **variables):
        where = ["--gateway", f"https://{self.gateway.address}"]
        trust = ["--proxy-cacert", self.gateway.lab.pki.certificate("gateway-ca")]
        who = ["--user", "erin", "--key", self.access_key, "--app", APP]
        result = self.run("activate", *where, *trust, *who, "--json", **variables)
        if result.returncode == 0:
            self.id = json.loads(result.stdout)["device"]
        return result

    def recover(self, key, password, **options):
        words = ["unlock", "--key", key, "--forgot-password"]
        return self.run(*words, SALLYPORT_PASSWORD=None, SALLYPORT_NEW_PASSWORD=password, **options)

    def has_note(self, password=PASSWORD):
        """Whether the password opens the store, and the fixture's note is in it."""
        return self.run("store", "cat", "notes/café.txt", SALLYPORT_PASSWORD=password).stdout == NOTE

    def is_authorized(self, **variables):
        return self.run("status", **variables).returncode == 0

    def copy(self):
        twin = object.__new__(GovernedDevice)
        twin.__dict__ = self.__dict__ | {"folder": self.gateway.lab.new_folder("copy")}
        shutil.copytree(self.folder, twin.folder, dirs_exist_ok=True)
        return twin

    def apply_action(self, action):
        return self.gateway.admin.api("POST", f"devices/{self.id}/{action}")

    def unlock_key(self):
        return json_output(self.gateway, "device", "unlock-key", self.id)["unlockKey"]

    @property
    def entry(self):
        return self.gateway.admin.api("GET", f"devices/{self.id}")

    @property
    def key_state(self):
        return json.loads((self.folder / "key-state").read_bytes()[32:])

    @property
    def audited_actions(self):
        entries = self.gateway.admin.api("GET", "audit?subject=erin")["entries"]
        return [entry["action"] for entry in entries if entry.get("subject") == self.id]
