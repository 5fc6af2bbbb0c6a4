"""What all workloads of a run share: a scratch folder with credentials, and the division of the cores."""

import os
import secrets
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from options import Options
from rig.process import LOOPBACK, reserved_port


@dataclass(frozen=True)
class Lab:
    options: Options
    folder: Path
    cores: list[int]
    unused_port: int
    """A port on which nothing listens, for settings that must name an address but never use it."""
    token: str = field(default_factory=lambda: secrets.token_hex(24))

    @property
    def load_cores(self) -> list[int]:
        """The cores on which the origin and the load generator run."""
        return self.cores[:1]

    def proxy_cores(self, workers: int = 1) -> list[int]:
        return self.cores[-workers:]

    def write(self, name: str, text: str) -> str:
        path = self.folder / name
        path.write_text(text)
        return str(path)

    def tls(self, *, certificate: bool, x25519: bool = False, ca: str = "ca.pem") -> ssl.SSLContext:
        """Returns a client's TLS context. Its key share is the system's choice unless `x25519` is set."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.folder / ca)
        if certificate:
            context.load_cert_chain(self.folder / "device.both")
        if x25519:
            # Early releases of Python 3.11 can't name this group. It is OpenSSL's own first choice.
            with suppress(ssl.SSLError):
                context.set_ecdh_curve("X25519")
        return context

    def issue(self, name: str, subject: str, extension: str | None = None) -> None:
        """Writes NAME.pem, NAME.key and the two together as NAME.both. Without an extension it makes the CA."""
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", subject, "-out", f"{name}.pem"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        if extension:
            command += ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
            command += ["-addext", extension]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        self.write(f"{name}.both", "".join((self.folder / f"{name}.{part}").read_text() for part in ("pem", "key")))


@contextmanager
def open_lab(options: Options) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory(prefix="sallyport-bench-") as folder, reserved_port() as unused_port:
        lab = Lab(options, Path(folder), sorted(os.sched_getaffinity(0)), unused_port)
        lab.issue("ca", "/CN=Benchmark CA")
        lab.issue("server", "/CN=localhost", f"subjectAltName=DNS:localhost,IP:{LOOPBACK}")
        lab.issue("device", "/CN=alice/OU=staff", "extendedKeyUsage=clientAuth")
        os.sched_setaffinity(0, lab.load_cores)
        try:
            yield lab
        finally:
            os.sched_setaffinity(0, lab.cores)
