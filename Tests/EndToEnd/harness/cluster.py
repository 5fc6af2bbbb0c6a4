"""Several gateways on one PostgreSQL database."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

from harness.channels import Sender, channel_gateway
from harness.waiting import wait_until


def start_nodes(lab, count, **overrides):
    """Starts `count` gateways at the same time, and returns them."""
    # The name server starts on first use. Starting it here keeps each thread from starting its own.
    _ = lab.dns
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: channel_gateway(lab, **overrides), range(count)))


def via_node(node, device):
    """Returns a copy of the device that connects to `node`."""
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
