"""The kinds of traffic and disruption that a run must cover, named as `check_record` names them."""

from harness.clients import CLIENTS
from harness.soak.server import KINDS
from harness.soak.workload import EXITS, SERVERS_FOR, USERS

TRAFFIC = {
    *(f"user: {user}" for user in USERS),
    *(f"{operation} from {protocol}" for operation in [*SERVERS_FOR, "stored push"] for protocol in CLIENTS),
    *(f"{operation} to {server}" for operation, servers in SERVERS_FOR.items() for server in servers),
    *(f"{way} push to {server}" for way in ("relayed", "stored") for server in SERVERS_FOR["page"]),
    *(
        f"{operation}, {size}, {framing} length"
        for operation in ("download", "upload")
        for size in ("small", "large")
        for framing in ("with", "without")
    ),
}
DISRUPTIONS = {
    *(f"body without length cut off: {server}" for server in KINDS),
    *(f"client disconnected: {protocol}, {way}" for protocol, ways in EXITS.items() for way in [*ways, "silence"]),
    "client disconnected: with other streams open",
    "failed after kill: connection_refused",
    "failed after missing name: dns_error",
    "failed after silent DNS: dns_timeout",
    "failed after revoking reload: revoked",
    "failed after revoking reload: not_allowed",
    "disruption: harmless reload",
    "disruption: invalid reload",
}


def missing_from(coverage):
    return sorted((TRAFFIC | DISRUPTIONS) - coverage.keys())
