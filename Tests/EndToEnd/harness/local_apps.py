"""Several apps of one Unix user on one machine, each in processes of its own."""

import json
import subprocess
import tempfile
from pathlib import Path

from harness.agent import Agent, CommandCredentials
from harness.devices import APP, issue_key, registry_gateway
from harness.driver import Driver
from harness.observed_device import ObservedDevice
from harness.processes import SALLYPORT, Process, run
from harness.stores import PASSWORD, Store
from harness.vouching import NOTES, PAYROLL, VIEWER

MAIL = APP
CALENDAR = "com.example.calendar"
SERVICE = "com.example.transfer-file"
PROVIDES = {"local_services": [{"id": SERVICE, "version": "1.0"}]}
VOUCHES = {"easy_activation": True}


def listed(changes=None):
    """Returns the section `apps`, with more keys for some ids. The staff may use all but the payroll."""
    allowed = dict.fromkeys([MAIL, NOTES, VIEWER, CALENDAR], "group:staff") | {PAYROLL: "group:hr"}
    return [{"id": app, "allow": allow} | (changes or {}).get(app, {}) for app, allow in allowed.items()]


def assert_fails(result, *phrases, status=1):
    assert (result.returncode, result.stdout) == (status, ""), result
    assert all(phrase in result.stderr for phrase in phrases), result.stderr


class Machine:
    """A gateway, and a broker's folder that only this test's apps use."""

    def __init__(self, lab, apps=None, delegates=None, registry=None, **overrides):
        self.lab = lab
        registry = ({"authentication_delegates": delegates} if delegates else {}) | (registry or {})
        self.gateway = registry_gateway(lab, registry, apps=listed(apps), **overrides)
        # Below the lab's folder, the paths of sockets could be longer than Linux allows.
        self.runtime = Path(lab.enter_context(tempfile.TemporaryDirectory()))
        self.broker = self.runtime / "sallyport-broker"
        self.variables = {"XDG_RUNTIME_DIR": str(self.runtime)}

    def activate(self, app, user="erin"):
        """Returns an app that an access key has activated. Its password is cheap to check."""
        new = App(self, app)
        Store.from_fixture(new.folder)
        new.activate(user)
        return new

    def set_delegates(self, *apps):
        self.gateway.reload(registry={"authentication_delegates": apps or None})

    def set_apps(self, changes=None):
        self.gateway.reload(apps=listed(changes))

    def driver(self, **variables):
        return Driver(self.lab, environment=self.variables | variables)

    @property
    def sockets(self):
        return [file for file in self.broker.iterdir() if file.is_socket()]


class App:
    """One app's store, at first only a path. A command gets `password` in its environment, unless that is None."""

    def __init__(self, machine, app):
        self.machine = machine
        self.app = app
        self.folder = machine.lab.new_folder("app") / "store"
        self.device_id = None

    def credentials(self, password=PASSWORD, **variables):
        variables = self.machine.variables | variables | ({"SALLYPORT_PASSWORD": password} if password else {})
        return CommandCredentials(self.machine.lab, ["--store", self.folder], **variables)

    def run(self, *words, launcher=(), stdin="", **options):
        """Runs a command without a terminal."""
        return run(*self.credentials(**options).command_line(*words, launcher=["setsid", *launcher]), stdin=stdin)

    def json(self, *words, **options):
        result = self.run(*words, "--json", **options)
        result.check_returncode()
        return json.loads(result.stdout)

    def start(self, *words, until=None, launcher=(), **options):
        process = Process(self.machine.lab, *self.credentials(**options).command_line(*words, launcher=launcher))
        if until:
            process.wait_for_output(until)
        return process

    def activate(self, user="erin", program=SALLYPORT, words=(), **options):
        gateway = self.machine.gateway
        where = ["--gateway", f"https://{gateway.address}", "--proxy-cacert", gateway.lab.pki.certificate("gateway-ca")]
        who = ["--user", user, "--key", issue_key(gateway, user)["accessKey"], "--app", self.app]
        line = self.credentials(**options).command_line("activate", *where, *who, *words, "--json")
        self.device_id = json.loads(run(*(program if word == SALLYPORT else word for word in line)).stdout)["device"]

    def activate_with(self, voucher, *words, **options):
        result = self.run("activate", "--with", voucher.folder, "--app", self.app, "--json", *words, **options)
        if result.returncode == 0:
            self.device_id = json.loads(result.stdout)["device"]
        return result

    def delegate(self, **options):
        # Under nohup, the command would inherit that SIGHUP is ignored.
        return self.start("delegate", until="is ready", launcher=["env", "--default-signal=HUP"], **options)

    def provide(self, *words, **options):
        return self.start("service", "provide", SERVICE, *words, until="sallyport: providing", **options)

    def call(self, *words, **options):
        return self.run("service", "call", SERVICE, "transferFile", *words, **options)

    def agent(self, **options):
        return Agent(self.credentials(**options))

    def open(self, password=PASSWORD, **variables):
        """Opens the device in a new process of the library."""
        return ObservedDevice(self.machine.driver(**variables).open_device(self.folder, password))

    def read_note(self, **options):
        """Runs a command that prints the fixture's note."""
        return self.run("store", "cat", "notes/café.txt", **options)

    def put_random_file(self, path, size):
        """Returns the file's digest."""
        plain = self.machine.lab.new_folder("plain") / "file"
        with plain.open("wb") as file:
            subprocess.run(["head", f"--bytes={size}", "/dev/urandom"], stdout=file, check=True)
        self.run("store", "put", path, launcher=["sh", "-c", f'exec "$@" <"{plain}"', "sh"]).check_returncode()
        digest = run("sha256sum", plain).stdout.split()[0]
        plain.unlink()
        return digest

    def digest(self, path):
        return self.run("store", "cat", path, launcher=["sh", "-c", '"$@" | sha256sum', "sh"]).stdout.split()[0]

    def names(self, path):
        """Returns what a folder of the store holds, and nothing if there is no such folder."""
        return self.run("store", "ls", path).stdout.split()

    def apply_action(self, action):
        return self.machine.gateway.admin.api("POST", f"devices/{self.device_id}/{action}")

    @property
    def entry(self):
        return self.machine.gateway.admin.api("GET", f"devices/{self.device_id}")
