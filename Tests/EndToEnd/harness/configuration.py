"""The configuration that scenarios start from."""

import hashlib
import json

from harness.origins import NAME

WORKERS = 2
ADMIN_TOKEN = "admin-token-of-the-end-to-end-tests"
STAFF_TOKEN = "staff-token-of-the-end-to-end-tests"


def rule(*origins, host=NAME, allow="group:staff", **settings):
    """Returns an entry of `servers` that allows the ports of `origins`."""
    return {"host": host, "ports": [origin.port for origin in origins], "allow": allow, **settings}


def on_loopback(*names):
    """Returns a `dns` section that maps these names to 127.0.0.1 without a lookup."""
    return {"hosts": dict.fromkeys(names, "127.0.0.1")}


def token_entry(token, user, groups="staff", **settings):
    return {"user": user, "groups": groups, "sha256": hashlib.sha256(token.encode()).hexdigest(), **settings}


def write_configuration(lab, **overrides):
    """Writes a configuration file and returns its path. Overrides are merged into their sections.

    An override of None removes its key.
    """
    settings = {
        "listen": f"127.0.0.1:{lab.reserve_port()}",
        # The kernel gives each connection to a random worker. Pools, the DNS cache, member health and some limits are
        # per worker, so a scenario that expects two connections to share one of those must ask for `workers=1`.
        "workers": WORKERS,
        "tls": {"certificate": lab.pki.certificate("gateway"), "key": lab.pki.key("gateway")},
        "clients": {"ca": lab.pki.certificate("clients-ca"), "tokens": [token_entry(STAFF_TOKEN, "tina")]},
        "upstream": {"ca": lab.pki.certificate("intranet-ca")},
        "servers": [{"host": NAME, "ports": lab.reserve_port(), "allow": "group:staff"}],
        "dns": {"servers": lab.dns.address, **on_loopback(NAME)},
        "admin": {"listen": f"127.0.0.1:{lab.reserve_port()}", "token_file": "admin.token"},
        "log": {"transactions": "transactions.log"},
        "timeouts": {"drain": "20ms"},
    }
    folder = lab.new_folder("gateway")
    (folder / "admin.token").write_text(ADMIN_TOKEN + "\n")
    file = folder / "sallyport.yaml"
    file.write_text(json.dumps(settings))
    change_configuration(file, **overrides)
    return file


def change_configuration(file, **overrides):
    settings = json.loads(file.read_text())
    for key, value in overrides.items():
        settings[key] = _without_nones(settings.get(key, {}) | value) if isinstance(value, dict) else value
    draft = file.with_suffix(".new")
    draft.write_text(json.dumps(_without_nones(settings), indent=2))
    draft.replace(file)


def _without_nones(section):
    return {key: value for key, value in section.items() if value is not None}
