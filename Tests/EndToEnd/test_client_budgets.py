"""What a warm request of the client library may cost, in system calls."""

import json
import re
from pathlib import Path

import pytest

from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import GREETING, Nginx
from harness.processes import SALLYPORT, run

pytestmark = pytest.mark.unsanitized(reason="it counts the system calls of the release build")

REPEATS = 200
# The app's call wakes the network thread once. Any more means that the request has left that thread and come back.
WAKE_UPS = 1
# The allowance for the start of the process, and for what happens now and then.
SLACK = 0.5


def test_a_request_stays_on_the_network_thread(lab):
    origin = Nginx(lab, "https", http2=True)
    gateway = Gateway(lab, servers=[rule(origin)])
    folder = lab.new_folder("app")
    (folder / "body").write_bytes(GREETING)
    authorities = [Path(lab.pki.certificate(name)).read_text() for name in ("gateway-ca", "intranet-ca")]
    (folder / "ca.pem").write_text("".join(authorities))
    plan = {"gateway": f"https://localhost:{gateway.port}", "caFile": "ca.pem", "token": STAFF_TOKEN}
    plan |= {"firstURL": origin.url(), "url": origin.url(), "bodyFile": "body", "warmUpCount": 0, "count": REPEATS}
    (folder / "plan.json").write_text(json.dumps(plan))

    strace = ["strace", "--follow-forks", "--decode-fds=path", "--trace=write", "--output=trace"]
    run(*strace, SALLYPORT.with_name("ClientBenchmark"), "plan.json", cwd=folder).check_returncode()

    wake_ups = re.findall(r"write\(\d+<anon_inode:\[eventfd\]>", (folder / "trace").read_text())
    assert 0 < len(wake_ups) / REPEATS < WAKE_UPS + SLACK
