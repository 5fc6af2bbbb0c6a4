"""Several gateways on one PostgreSQL database."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

from harness.channels import Sender, channel_gateway
from harness.waiting import wait_until


def start_nodes(lab, count, **overrides):
    """All at once."""
    # Started here, so that the threads don't each start one.
    _ = lab.dns
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: channel_gateway(lab, **overrides), range(count)))


def via_node(node, device):
    """The same device, connecting to another node."""
    visitor = copy.copy(device)
    visitor.gateway = node
    return visitor


def sender_via(node, channel):
    return Sender(node.backend, channel.token)


def key_ids(node):
    response = Sender(node.backend, "").request("GET", "", path="/.well-known/jwks.json")
    return [key["kid"] for key in json.loads(response.body)["keys"]]


def wait_for_state(device, state):
    def has_it():
        response = device.call("GET", "configuration")
        return response.status == 200 and json.loads(response.body)["state"] == state

    wait_until(has_it, f"the device to be {state}", interval=0.05)
