"""A gateway with a token for the helpdesk."""

import hashlib
import json

from harness.devices import registry_gateway

HELPDESK_TOKEN = "token-of-the-helpdesk"


def admin_token_entry(name, access, token):
    return {"name": name, "access": access, "sha256": hashlib.sha256(token.encode()).hexdigest()}


HELPDESK = admin_token_entry("hank", "helpdesk", HELPDESK_TOKEN)


def helpdesk_gateway(lab, admin=None, **overrides):
    return registry_gateway(lab, admin={"tokens": [HELPDESK]} | (admin or {}), **overrides)


def as_helpdesk(gateway, method, path, body=None):
    return gateway.admin.request(method, f"/api/v1/{path}", HELPDESK_TOKEN, body)


def helpdesk_key(gateway, user):
    response = as_helpdesk(gateway, "POST", "access-keys", {"user": user})
    assert response.status == 200, response
    return json.loads(response.body)
