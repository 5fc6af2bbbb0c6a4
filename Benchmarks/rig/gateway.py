"""The gateway under test."""

import hashlib
import json
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from clients.admin import read_page
from results import BenchmarkError
from rig.lab import Lab
from rig.process import LOOPBACK, WAIT_TIMEOUT, reserved_port, serve
from rig.proxy import Proxy, Upstream

ORIGIN_NAME = "origin.bench.test"
PROVIDER_NAME = "id.bench.test"
CONFIGURATION = "sallyport.json"
TERMINATION_CA = {"certificate": "termination-ca.pem", "key": "termination-ca.key"}

Entry = Mapping[str, object]


@dataclass(frozen=True)
class Gateway(Proxy):
    admin_port: int
    backend_port: int
    launched_at: float

    def metric(self, name: str) -> float:
        """Returns the sum of a metric over its labels."""
        lines = read_page(self.admin_port, "/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))


def rule(host: str, port: int) -> dict[str, object]:
    return {"host": host, "ports": [port], "allow": ["group:staff"]}


def token_entry(user: str, token: str) -> Entry:
    return {"user": user, "groups": ["staff"], "sha256": hashlib.sha256(token.encode()).hexdigest()}


def run_command(lab: Lab, *words: str) -> str:
    """Runs one of the gateway's commands on the configuration that was written last, and returns its output."""
    command = [str(lab.options.gateway), *words, "--config", str(lab.folder / CONFIGURATION)]
    result = subprocess.run(command, cwd=lab.folder, capture_output=True, text=True, timeout=WAIT_TIMEOUT)
    if result.returncode:
        raise BenchmarkError(f"{' '.join(words)} failed: {result.stderr.strip()}")
    return result.stdout


@contextmanager
def start_gateway(
    lab: Lab,
    upstream: Upstream,
    *,
    workers: int = 1,
    log: str = "none",
    push: bool = True,
    rule_keys: Entry | None = None,
    other_rules: Sequence[Entry] = (),
    other_tokens: Sequence[Entry] = (),
    registry: Path | str | None = None,
    apps: Sequence[Entry] = (),
    history: bool = True,
    ldap: Mapping[str, str] | None = None,
    sign_in: bool = False,
    launcher: Sequence[str] = (),
    limits: Mapping[str, int] | None = None,
) -> Iterator[Gateway]:
    with reserved_port() as port, reserved_port() as admin_port, reserved_port() as backend_port:
        tokens = [*other_tokens, token_entry("alice", lab.token)]
        rules = [*other_rules, {**rule(upstream.host, upstream.port), "push": push, **(rule_keys or {})}]
        hosts = dict.fromkeys([ORIGIN_NAME, PROVIDER_NAME], LOOPBACK)
        configuration = {
            "listen": f"{LOOPBACK}:{port}",
            "workers": workers,
            "tls": {"certificate": "server.pem", "key": "server.key"},
            "clients": {"ca": "ca.pem", "tokens": tokens},
            "upstream": {"ca": "ca.pem"},
            "servers": rules,
            "dns": {"servers": [f"{LOOPBACK}:{lab.unused_port}"], "hosts": hosts},
            "admin": {"listen": f"{LOOPBACK}:{admin_port}", "token_file": lab.write("admin.token", lab.token)},
            "log": {"transactions": log},
            "limits": limits or {},
        }
        if registry:
            # The lab's authority then signs devices, and so can't be that of other clients.
            configuration["registry"] = {"database": str(registry), "ca": {"certificate": "ca.pem", "key": "ca.key"}}
            configuration["clients"] = {"tokens": tokens}
            configuration["backend"] = {"listen": f"{LOOPBACK}:{backend_port}"}
            configuration["channels"] = {"per_device": 100_000, "queue_length": 10_000_000, "queue_size": "64GiB"}
        if apps:
            configuration["apps"] = apps
        if not history:
            configuration["history"] = "off"
        if ldap:
            configuration["directory"] = {"ldap": ldap}
        if sign_in:
            configuration["public_url"] = f"https://localhost:{port}"
            configuration["directory"] = {"oidc": _absent_provider(lab)}
        if needs_ca := any(entry.get("terminate") is True for entry in rules):
            configuration["termination"] = {"ca": TERMINATION_CA}
        path = lab.write(CONFIGURATION, json.dumps(configuration, indent=1))
        if needs_ca:
            _make_termination_ca(lab)
        command = [*launcher, str(lab.options.gateway), "serve", "--config", path]
        ports = [port, admin_port, backend_port] if registry else [port, admin_port]
        launched_at = time.monotonic()
        with serve(command, ports, lab.folder, lab.proxy_cores(workers)) as process:
            yield Gateway(
                process,
                port,
                upstream,
                forward=True,
                admin_port=admin_port,
                backend_port=backend_port,
                launched_at=launched_at,
            )


def _absent_provider(lab: Lab) -> Entry:
    """Returns the settings of a provider that isn't there, since no workload signs in."""
    issuer = f"https://{PROVIDER_NAME}:{lab.unused_port}"
    secret = lab.write("oidc.secret", lab.token)
    return {"issuer": issuer, "client_id": "sallyport", "client_secret_file": secret, "ca": "ca.pem"}


def _make_termination_ca(lab: Lab) -> None:
    # An earlier one is constrained to the names of its own configuration.
    for name in TERMINATION_CA.values():
        (lab.folder / name).unlink(missing_ok=True)
    run_command(lab, "termination-ca")
