"""git, set up as docs/clients.md says."""

import pytest

from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.git_server import GitServer, git
from harness.http1 import CHUNKED
from harness.streams import MiB
from harness.traffic import random_bytes


def proxy_options(gateway, user):
    pki = gateway.lab.pki
    settings = {"proxySSLCAInfo": pki.certificate("gateway-ca"), "sslCAInfo": pki.certificate("intranet-ca")}
    if user == "tina":
        settings["proxy"] = f"https://tina:{STAFF_TOKEN}@{gateway.address}"
    else:
        settings["proxy"] = f"https://{gateway.address}"
        settings |= {"proxySSLCert": pki.certificate("alice"), "proxySSLKey": pki.key("alice")}
    return [word for name, value in settings.items() for word in ("-c", f"http.{name}={value}")]


@pytest.mark.parametrize(("scheme", "kind"), [("http", "request"), ("https", "tunnel")])
@pytest.mark.parametrize("user", ["alice@corp.example", "tina"], ids=["certificate", "token"])
def test_what_git_pushes_can_be_cloned(lab, scheme, kind, user):
    server = GitServer(lab, scheme)
    gateway = Gateway(lab, servers=[rule(server)])
    original = lab.new_folder("original")
    copy = lab.new_folder("copy")
    # git sends a pack of more than a MiB in chunks.
    (original / "data").write_bytes(random_bytes(2 * MiB))
    git("init", "--initial-branch=main", cwd=original)
    git("add", "data", cwd=original)
    git("commit", "--message=Add data", cwd=original)

    git(*proxy_options(gateway, user), "push", server.url("/project.git"), "main", cwd=original)
    git(*proxy_options(gateway, user), "clone", server.url("/project.git"), copy)

    assert (copy / "data").read_bytes() == random_bytes(2 * MiB)
    assert any(CHUNKED in request.headers.pairs for request in server.requests)
    admitted = [record for record in gateway.final_records() if record["outcome"] != "unauthenticated"]
    assert {(record["kind"], record["user"]) for record in admitted} == {(kind, user)}
