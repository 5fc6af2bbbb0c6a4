"""The sample Examples/TransferFile, which `make test-example` has built, as two processes with a real gateway."""

import re
import subprocess

import yaml

from harness.devices import issue_key, registry_gateway
from harness.processes import ENVIRONMENT, REPOSITORY
from harness.waiting import WAIT_TIMEOUT, wait_until

PROGRAM = REPOSITORY / ".build/example/debug/transfer-file"
README = REPOSITORY / "Examples/TransferFile/README.md"


class App:
    """The sample, running as one app. It is killed when its test ends."""

    def __init__(self, lab, gateway, name):
        self._output = lab.new_folder(name) / "output"
        self._seen = 0
        command = [PROGRAM, f"com.example.{name}", lab.folder / f"{name}-store", f"https://localhost:{gateway.port}"]
        with self._output.open("w") as output:
            self._process = subprocess.Popen(
                [*command, lab.pki.certificate("gateway-ca")],
                stdin=subprocess.PIPE,
                stdout=output,
                text=True,
                env=ENVIRONMENT | {"XDG_RUNTIME_DIR": str(lab.folder)},
            )
        lab.own(self)

    def type(self, line):
        print(line, file=self._process.stdin, flush=True)

    def has_said(self, text):
        """Returns whether the text has come since the last one that was found."""
        position = self._output.read_text().find(text, self._seen)
        if position >= 0:
            self._seen = position + len(text)
        return position >= 0

    def expect(self, text):
        wait_until(lambda: self.has_said(text), repr(text))

    def wait_until_listed(self, text):
        """Repeats `apps`, whose answer depends on what the app learns in the background."""
        wait_until(lambda: self.type("apps") or self.has_said(text), repr(text), interval=0.05)

    def quit(self):
        self._process.stdin.close()
        assert self._process.wait(WAIT_TIMEOUT) == 0

    def close(self):
        self._process.kill()
        self._process.stdin.close()
        print(f"--- {self._output.parent.name} exited with {self._process.wait()}\n{self._output.read_text()}")


def test_one_app_activates_and_unlocks_another_and_sends_it_a_file(lab):
    (settings,) = re.findall(r"```yaml\n(.*?)```", README.read_text(), re.DOTALL)
    gateway = registry_gateway(lab, **yaml.safe_load(settings))
    mail = App(lab, gateway, "mail")
    viewer = App(lab, gateway, "viewer")

    mail.type(f"activate erin {issue_key(gateway)['accessKey']} first-password")
    mail.expect("The app is unlocked.")
    viewer.type("activate second-password")
    mail.expect("asks to be activated as com.example.viewer.")
    mail.type("yes")
    viewer.expect("The app is unlocked.")

    mail.type("write plan.txt Buy milk")
    mail.wait_until_listed("com.example.viewer takes files, and is running.")
    mail.type("send plan.txt com.example.viewer")
    viewer.expect('Received "plan.txt" from com.example.mail.')

    viewer.wait_until_listed("com.example.mail can unlock this app.")
    viewer.quit()
    mail.type("send plan.txt com.example.viewer")
    mail.expect("The other app is not running.")

    viewer = App(lab, gateway, "viewer")
    viewer.expect("Another app has unlocked this one.")
    mail.type("lock")
    viewer.expect("The app is locked.")
    viewer.type("unlock second-password")
    viewer.type("show plan.txt")
    viewer.expect('"Buy milk"')
    viewer.type("send plan.txt com.example.mail")
    viewer.expect("The other app is locked.")
