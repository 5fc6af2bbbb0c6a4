"""A user's desktop session: a home, a D-Bus session of its own, GNOME's keyring, and optionally `systemd --user`.

Also a TPM in software, for a session or a command to use.
"""

import json
import re
import shlex
import signal
import tempfile
from pathlib import Path

from harness.processes import ENVIRONMENT, SALLYPORT, Process, run
from harness.stores import PASSWORD
from harness.waiting import wait_until

UNIT = "sallyport-agent.service"
# It has no service folders, so nothing starts but what the test starts.
BUS_CONFIGURATION = """<busconfig><type>session</type><listen>unix:path={socket}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"""


class SoftwareTPM:
    """A TPM 2.0 (swtpm) on a Unix socket, without a resource manager. Programs find it by `variables`."""

    def __init__(self, lab):
        self._lab = lab
        self._state = lab.new_folder("tpm")
        # Below the lab's folder, the path of a socket could be longer than Linux allows.
        self._socket = Path(lab.enter_context(tempfile.TemporaryDirectory())) / "tpm"
        self.tcti = f"swtpm:path={self._socket}"
        self.variables = {"TPM2TOOLS_TCTI": self.tcti}
        self.start()

    def start(self):
        """Powers the TPM on. It has the seeds that it had before, and nothing that was loaded."""
        sockets = [f"--server=type=unixio,path={self._socket}", f"--ctrl=type=unixio,path={self._socket}.ctrl"]
        options = ["--tpm2", f"--tpmstate=dir={self._state}", "--flags=not-need-init,startup-clear"]
        self._process = Process(self._lab, "swtpm", "socket", *options, *sockets)
        wait_until(lambda: self._list("handles-persistent").returncode == 0, "the TPM")

    def stop(self):
        _end(self._process)

    def handles(self):
        """Returns all that takes up room in the TPM: objects, sessions and NV indices."""
        kinds = ["transient", "persistent", "loaded-session", "saved-session", "nv-index"]
        results = [self._list(f"handles-{kind}") for kind in kinds]
        assert [result.returncode for result in results] == [0] * len(kinds)
        return [line for result in results for line in result.stdout.splitlines()]

    def _list(self, capability):
        return run("tpm2_getcap", f"--tcti={self.tcti}", capability)


class Desktop:
    """A session whose programs see only its own variables. None of them holds a password, and there is no terminal."""

    def __init__(self, lab, home_name="home"):
        self.lab = lab
        self.home = lab.new_folder(home_name)
        self.unit = self.home / ".config/systemd/user" / UNIT
        # Below the lab's folder, the paths of sockets could be longer than Linux allows.
        self._runtime = Path(lab.enter_context(tempfile.TemporaryDirectory()))
        self.variables = {name: value for name, value in ENVIRONMENT.items() if name.endswith("SAN_OPTIONS")} | {
            "PATH": f"{SALLYPORT.parent}:/usr/bin:/bin",
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self._runtime),
            "XDG_CURRENT_DESKTOP": "GNOME",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self._runtime}/session-bus",
            "GSETTINGS_BACKEND": "keyfile",
            # It leads nowhere, which keeps the machine's own TPM out of use.
            "TPM2TOOLS_TCTI": f"swtpm:path={self._runtime}/no-tpm",
        }
        self._session = []
        self._keyring = None
        self.start_bus()
        self.start_keyring()

    def words(self, *command):
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        return ["env", "--ignore-environment", f"--chdir={self.home}", *variables, *command]

    def run(self, *command, stdin=""):
        return run("setsid", "--wait", *self.words(*command), stdin=stdin)

    def output(self, *command, stdin=""):
        result = self.run(*command, stdin=stdin)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start(self, *command):
        return Process(self.lab, *self.words(*command))

    def install(self, *options):
        """Runs `agent install`, with the password that a user would type."""
        return self.run(f"SALLYPORT_PASSWORD={PASSWORD}", "sallyport", "agent", "install", *options)

    def status(self):
        return json.loads(self.run("sallyport", "status", "--json").stdout)

    def saved_key(self):
        return self.run("secret-tool", "lookup", "application", "sallyport").stdout

    def start_unit_by_hand(self):
        """Runs the unit's command without a terminal, for a session that has no service manager."""
        text = self.unit.read_text().replace("%%", "%")
        words = shlex.split(text.partition("ExecStart=")[2].partition("\n")[0].replace("$$", "$"))
        variables = shlex.split(" ".join(re.findall("^Environment=(.*)", text, re.MULTILINE)))
        # A process that leads its group can't leave its session, but it can give up the session's terminal.
        detach = "import fcntl, os, sys, termios\n"
        detach += "try: fcntl.ioctl(os.open('/dev/tty', os.O_RDWR), termios.TIOCNOTTY)\nexcept OSError: pass\n"
        detach += "os.execv(sys.argv[1], sys.argv[1:])"
        agent = self.start(*variables, "python3", "-c", detach, *words)
        agent.wait_for_output("listening on")
        return agent

    def start_bus(self):
        file = self._runtime / "bus.conf"
        file.write_text(BUS_CONFIGURATION.format(socket=self._runtime / "session-bus"))
        bus = self.start("dbus-daemon", "--nofork", "--print-address", f"--config-file={file}")
        bus.wait_for_output("unix:")
        self._session.append(bus)

    def start_keyring(self, is_unlocked=True):
        """Starts the keyring in place of the one that runs. At a login, PAM unlocks it with the user's password."""
        self.stop_keyring()
        file = self._runtime / "login-password"
        file.write_text("the login password")
        daemon = f"exec gnome-keyring-daemon --foreground --components=secrets {'--unlock' * is_unlocked} <{file}"
        self._keyring = self.start("sh", "-c", daemon)
        wait_until(self._has_keyring, "the keyring")

    def stop_keyring(self):
        if self._keyring:
            _end(self._keyring)
            wait_until(lambda: not self._has_keyring(), "the keyring to leave the bus")
        self._keyring = None

    def start_service_manager(self):
        """Starts `systemd --user`. It needs the namespaces that slow_linux_laptop.py makes."""
        assert Path("/sys/fs/cgroup/test").is_dir(), "systemd would take over the machine's own control groups"
        self.unit.parent.mkdir(parents=True, exist_ok=True)
        for name in ("dbus.socket", "gnome-keyring-daemon.socket"):
            if not (self.unit.parent / name).is_symlink():
                (self.unit.parent / name).symlink_to("/dev/null")
        group = Path(tempfile.mkdtemp(dir="/sys/fs/cgroup"))
        manager = self.start("sh", "-c", f"echo $$ >{group}/cgroup.procs && exec /lib/systemd/systemd --user")
        self._session.append(manager)
        self.lab.callback(_end, manager)
        wait_until(lambda: self.systemctl("is-active", "default.target") == "active", "the service manager", 0.05)

    def systemctl(self, *words):
        return self.run("systemctl", "--user", *words).stdout.strip()

    def shut_down(self):
        """Ends the session's services. Only the files in the home are left."""
        self.stop_keyring()
        while self._session:
            _end(self._session.pop())

    def _has_keyring(self):
        bus = ["--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.NameHasOwner"]
        return "true" in self.output("dbus-send", "--session", "--print-reply", *bus, "string:org.freedesktop.secrets")


def _end(process):
    process.signal(signal.SIGTERM)
    process.wait_for_exit()
