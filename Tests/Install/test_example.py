"""The sample app in Examples, which `make test-example` has built, against a real gateway and server."""

import json
import subprocess
from pathlib import Path

from harness.channels import Sender, channel_gateway
from harness.configuration import rule
from harness.devices import issue_key
from harness.origins import Nginx
from harness.processes import ENVIRONMENT, REPOSITORY
from harness.waiting import WAIT_TIMEOUT, wait_until

NOTES = REPOSITORY / ".build/example/debug/notes"


def test_a_user_signs_in_gets_a_push_is_blocked_and_signs_out(lab):
    server = Nginx(lab, "https")
    gateway = channel_gateway(lab, servers=[rule(server)], apps=[{"id": "com.example.notes", "allow": ["everyone"]}])
    authorities = lab.folder / "ca.pem"
    authorities.write_text("".join(Path(lab.pki.certificate(ca)).read_text() for ca in ("gateway-ca", "intranet-ca")))
    subscription = server.files / "subscription.json"
    output = lab.folder / "output"

    def publish(*texts):
        (server.files / "notes.json").write_text(json.dumps([{"id": n, "text": text} for n, text in enumerate(texts)]))

    def wait_for_screen(text):
        wait_until(lambda: text in output.read_text().splitlines()[-1:], text)

    publish("Buy milk")
    command = [NOTES, lab.folder / "store", f"https://localhost:{gateway.port}", server.url(), authorities]
    with (
        output.open("w") as file,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file, text=True, bufsize=1, env=ENVIRONMENT) as app,
    ):
        print("sign-in erin", issue_key(gateway)["accessKey"], "secret", file=app.stdin)
        wait_for_screen('  "Buy milk"')

        wait_until(subscription.exists, "the app's subscription")
        publish("Buy milk", "Call Pat")
        Sender(**json.loads(subscription.read_text())).send(b"changed")
        wait_for_screen('  "Call Pat"')

        (device,) = gateway.admin.api("GET", "devices")["devices"]
        gateway.admin.api("POST", f"devices/{device['id']}/block")
        wait_for_screen("An administrator has blocked this device.")

        print("sign-out", file=app.stdin)
        wait_for_screen("The notes have been erased from this device. Type: sign-in USER ACCESS-KEY NEW-PASSWORD")
        app.stdin.close()
        assert app.wait(WAIT_TIMEOUT) == 0

    assert gateway.admin.api("GET", f"devices/{device['id']}")["state"] == "wiped"
