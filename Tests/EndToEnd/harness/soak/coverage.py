"""What a run must have examples of, in the words of the verdicts."""

from harness.clients import CLIENTS
from harness.soak.choices import EXITS, SERVERS_FOR, USERS
from harness.soak.server import KINDS

TRAFFIC = {
    *(f"user: {user}" for user in USERS),
    *(f"{verb} from {protocol}" for verb in [*SERVERS_FOR, "stored push"] for protocol in CLIENTS),
    *(f"{verb} to {server}" for verb, servers in SERVERS_FOR.items() for server in servers),
    *(f"{way} push to {server}" for way in ("relayed", "stored") for server in SERVERS_FOR["page"]),
    *(
        f"{verb}, {size}, {framing} length"
        for verb in ("download", "upload")
        for size in ("small", "large")
        for framing in ("with", "without")
    ),
}
DISRUPTIONS = {
    *(f"body without length cut off: {server}" for server in KINDS),
    *(f"device vanished: {protocol}, {way}" for protocol, ways in EXITS.items() for way in [*ways, "silence"]),
    "device vanished: with other streams open",
    "failed after kill: connection_refused",
    "failed after missing name: dns_error",
    "failed after silent DNS: dns_timeout",
    "failed after revoking reload: revoked",
    "failed after revoking reload: not_allowed",
    "disruption: harmless reload",
    "disruption: invalid reload",
}


def missing_from(examples):
    return sorted((TRAFFIC | DISRUPTIONS) - examples.keys())
