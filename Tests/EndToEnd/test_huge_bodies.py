"""Bodies that overflow any 32-bit count, in flat memory. Each direction meets both HTTP versions."""

import subprocess

import pytest

from harness.assertions import last_attempt
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import Nghttpd
from harness.processes import ENVIRONMENT
from harness.sanitizers import memory_bound
from harness.streams import GiB, MiB

SIZE = 5 * GiB
MAX_MEMORY_GROWTH = 24 * MiB
LONGEST_TRANSFER = 240

pytestmark = [pytest.mark.cpu_heavy, pytest.mark.timeout(LONGEST_TRANSFER + 30)]


@pytest.fixture
def origin(lab):
    """An nghttpd with a sparse file. It discards uploads, and resets one that differs from its stated length."""
    origin = Nghttpd(lab, "http", ["--window-bits=24", "--connection-window-bits=24"])
    huge = origin.files / "huge"
    with huge.open("wb") as sparse:
        sparse.truncate(SIZE)
    lab.callback(huge.unlink)
    return origin


def transfer(lab, origin, *arguments):
    """Runs curl, and returns its byte count and the gateway's record of the attempt."""
    gateway = Gateway(lab, servers=[rule(origin, protocol="h2c")])
    pki = lab.pki
    proxy = ["--proxy", f"https://{gateway.address}", "--proxy-cacert", pki.certificate("gateway-ca")]
    proxy += ["--proxy-cert", pki.certificate("alice"), "--proxy-key", pki.key("alice")]
    command = ["curl", "--disable", "--silent", "--show-error", "--fail", "--output", "/dev/null", *proxy, *arguments]
    memory_before = gateway.process.peak_memory

    counted = subprocess.check_output(command, env=ENVIRONMENT, timeout=LONGEST_TRANSFER)

    assert gateway.process.peak_memory - memory_before < memory_bound(MAX_MEMORY_GROWTH)
    record = gateway.record()
    assert record["outcome"] == "ok"
    return int(counted), last_attempt(record)


def test_a_5_gib_upload(lab, origin):
    upload = ["--upload-file", origin.files / "huge", "--write-out", "%{size_upload}", origin.url("/index.html")]

    counted, attempt = transfer(lab, origin, *upload)

    assert counted == attempt["countOfRequestBodyBytesBeforeEncoding"] == SIZE


def test_a_5_gib_download(lab, origin):
    counted, attempt = transfer(lab, origin, "--write-out", "%{size_download}", origin.url("/huge"))

    assert counted == attempt["countOfResponseBodyBytesAfterDecoding"] == SIZE
