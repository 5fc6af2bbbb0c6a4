"""A running gateway with every feature on, after traffic that fills every record field and metric label."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.channels import Channel, channel_gateway
from harness.configuration import rule
from harness.devices import APP, Device
from harness.kerberos import KDC
from harness.lab import Lab
from harness.origins import Nginx
from harness.pki import PKI

TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
RESOLVED_HOST = "wiki.app.test"


class SampleGateway:
    def __init__(self, lab: Lab, binary: Path) -> None:
        self.binary = binary
        secure_origin = Nginx(lab, "https")
        kerberos_origin = Nginx(lab)
        kdc = KDC(lab)
        lab.dns.publish(RESOLVED_HOST, "127.0.0.1")
        servers = [
            rule(secure_origin, host=RESOLVED_HOST, allow="group:ops", enforce=False, networks="127.0.0.0/8"),
            rule(kerberos_origin, identity="kerberos", tls="optional"),
        ]
        self.gateway = channel_gateway(
            lab,
            binary=binary,
            environment=kdc.environment,
            servers=servers,
            apps=[{"id": APP, "allow": "everyone"}],
            kerberos=kdc.settings,
        )
        self.device = Device(self.gateway)
        Channel(self.device).send(b"a message")
        statuses = [
            self.device.client().get(secure_origin.url(host=RESOLVED_HOST), [("traceparent", TRACEPARENT)]).status,
            self.gateway.client("h2").get(kerberos_origin.url()).status,
            self.gateway.client("http/1.1", certificate=None).get(kerberos_origin.url()).status,
        ]
        if statuses != [200, 200, 407]:
            raise RuntimeError(f"the sample requests got the statuses {statuses}")
        self.records: list[dict[str, Any]] = self.gateway.records(len(statuses))
        self.metrics_page: str = self.gateway.admin.get("/metrics").body.decode()


@contextmanager
def start_sample_gateway(binary: Path, folder: Path) -> Iterator[SampleGateway]:
    with Lab(folder, PKI(folder / "pki")) as lab:
        yield SampleGateway(lab, binary)
