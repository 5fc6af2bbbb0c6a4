"""The configuration's JSON Schema, and small configurations with which to compare it with the loader."""

import json

from jsonschema import Draft7Validator

from harness.sources import source_path

SCHEMA_FILE = source_path("sallyport.schema.json")
SCHEMA = json.loads(SCHEMA_FILE.read_text())
VALIDATOR = Draft7Validator(SCHEMA)
# It stands for every key of a mapping whose keys are the operator's own.
ANY_NAME = "name.test"

PAIR = {"certificate": "absent.pem", "key": "absent.key"}
KERBEROS = {"keytab": "absent.keytab", "principal": "sallyport@CORP.TEST"}
# The least that each section needs to pass `check --no-secrets`, by the end of its path. Add a section here if it has
# required keys.
REQUIRED_KEYS = {
    "": {
        "listen": "127.0.0.1:8443",
        "tls": PAIR,
        "clients": {"ca": "ca.pem"},
        "servers": [],
        "kerberos": KERBEROS,
        "termination": {"ca": PAIR},
    },
    "admin": {"listen": "127.0.0.1:9090"},
    "admin.sign_in": {"url": "https://console.test", "full": "group:admins"},
    "admin.tokens": {"name": "ann", "access": "full", "sha256": "a" * 64},
    "apps": {"id": "app", "allow": "everyone"},
    "apps.overrides": {"allow": "everyone", "config": {}},
    "apps.servers": {"address": "a.test"},
    "apps.services": {"id": "service"},
    "apps.local_services": {"id": "service"},
    "backend": {"listen": "127.0.0.1:17080", "tls": PAIR},
    "backend.clients": {},
    "client_certificate": PAIR,
    "clients": {"ca": "ca.pem"},
    "clients.ca": {"file": "ca.pem"},
    "clients.tokens": {"user": "ann", "sha256": "a" * 64},
    "cluster": {"address": "a.test"},
    "directory.scim": {"token_file": "scim.token"},
    "kerberos": KERBEROS,
    "oidc": {"issuer": "https://id.test", "client_id": "sallyport", "client_secret_file": "absent.secret"},
    "ldap": {"url": "ldaps://a.test", "bind_dn": "cn=a", "password_file": "absent.password", "base": "dc=test"},
    "paths": {"prefix": "/admin", "allow": "everyone"},
    "registry": {"database": "postgres://127.0.0.1/sallyport", "ca": PAIR},
    "registry.ca": PAIR,
    "registry.compliance.last_contact": {"within": "30d"},
    "registry.compliance.os_version": {"minimum": {"debian": 12}},
    "registry.scep": PAIR,
    "registry.store_password": {"max_attempts": 10},
    "servers": {"host": "a.test", "ports": [80, 443], "allow": "everyone", "tls": "optional", "terminate": True},
    "terminate": PAIR,
    "termination": {"ca": PAIR},
    "termination.ca": PAIR,
    "tls": PAIR,
    "via": {"url": "http://parent.test"},
}


def alternatives(node):
    """Yields a schema and all that it refers to for the same value, or for an item if the value is a list."""
    yield node
    nested = [*node.get("anyOf", []), *node.get("allOf", [])]
    if "items" in node:
        nested.append(node["items"])
    if "$ref" in node:
        nested.append(SCHEMA["definitions"][node["$ref"].removeprefix("#/definitions/")])
    for each in nested:
        yield from alternatives(each)


def keys_of(node):
    """Returns the schema of each key of a section. It is empty for a value that has no fixed keys."""
    closed = [each for each in alternatives(node) if each.get("additionalProperties") is False]
    return {key: value for each in closed for key, value in each["properties"].items()}


def keywords_of(node):
    return {word for each in alternatives(node) for word in each.get("enum", []) if word is not None}


def settings(node=SCHEMA, path=()):
    """Yields the path and the schema of every key below `node`, however deep."""
    children = keys_of(node)
    for each in alternatives(node):
        if isinstance(each.get("additionalProperties"), dict):
            children[ANY_NAME] = each["additionalProperties"]
    for key, child in children.items():
        yield (*path, key), child
        yield from settings(child, (*path, key))


def configuration_with(path, value, section=()):
    """Returns a configuration that has `value` at `path`, and is valid but for that."""
    if not path:
        return value
    endings = [".".join(section[start:]) for start in range(len(section))] or [""]
    required = next((REQUIRED_KEYS[ending] for ending in endings if ending in REQUIRED_KEYS), {})
    if not section and path[0] in ("directory", "portal"):
        required = required | {"registry": REQUIRED_KEYS["registry"], "public_url": "https://gateway.test"}
    if (*section, path[0]) == ("servers", "only"):
        required = required | {"terminate": False}
    if required is PAIR and path[0] not in PAIR:
        required = {"pkcs12": "absent.p12"}
    return required | {path[0]: configuration_with(path[1:], value, (*section, path[0]))}
