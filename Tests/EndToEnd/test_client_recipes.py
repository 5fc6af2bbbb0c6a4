"""The code blocks of docs/clients.md, run as written but for their addresses."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from harness.configuration import STAFF_TOKEN, rule
from harness.forwarder import Forwarder
from harness.gateway import Gateway
from harness.git_server import GitServer, git
from harness.origins import GREETING, Nginx
from harness.processes import REPOSITORY, run

ALICE, TINA = "alice@corp.example", "tina"
KINDS = {"http": "request", "https": "tunnel"}
each_scheme = pytest.mark.parametrize("scheme", KINDS)
each_credential = pytest.mark.parametrize(("block", "user"), [(0, ALICE), (1, TINA)], ids=["certificate", "token"])


class Reader:
    """Someone with a gateway in front of `origin`, and a folder with the files that the page names."""

    def __init__(self, lab, origin):
        self.origin = origin
        self.gateway = Gateway(lab, servers=[rule(origin)])
        self.folder = lab.new_folder("reader")
        shutil.copy(lab.pki.certificate("gateway-ca"), self.folder / "ca.pem")
        shutil.copy(lab.pki.certificate("intranet-ca"), self.folder / "intranet-ca.pem")
        shutil.copy(lab.pki.certificate("alice"), self.folder / "client.pem")
        shutil.copy(lab.pki.key("alice"), self.folder / "client.key")
        self.shell("cat ca.pem intranet-ca.pem > both-cas.pem")

    def recipe(self, heading, block=0):
        section = (REPOSITORY / "docs/clients.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
        code = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[block]
        code = code.replace("gateway.corp.example:8443", self.gateway.address)
        code = code.replace("https://wiki.corp.example/", self.origin.url())
        assert "corp.example" not in code, "a recipe must stay on loopback"
        return code

    def shell(self, script):
        # Without the developer's variables and home, whose settings would override the recipe's.
        variables = [f"PATH={Path(sys.executable).parent}:/usr/bin:/bin", f"HOME={self.folder}"]
        variables += [f"SALLYPORT_TOKEN={STAFF_TOKEN}"]
        result = run("env", "--ignore-environment", *variables, "sh", "-ec", script, cwd=self.folder)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def expect_seen_as(self, user):
        admitted = [record for record in self.gateway.final_records() if record["outcome"] != "unauthenticated"]
        assert {(record["kind"], record["user"]) for record in admitted} == {(KINDS[self.origin.scheme], user)}


@each_credential
def test_curl(lab, block, user):
    reader = Reader(lab, Nginx(lab, "https"))

    assert reader.shell(reader.recipe("curl", block)) == GREETING.decode()
    reader.expect_seen_as(user)


@each_credential
def test_git(lab, block, user):
    server, original = GitServer(lab, "https"), lab.new_folder("original")
    git("init", "--initial-branch=main", cwd=original)
    git("commit", "--allow-empty", "--message=Begin", cwd=original)
    git("push", server.repository, "main", cwd=original)
    reader = Reader(lab, server)

    reader.shell(reader.recipe("git", block))

    assert git("log", "--format=%s", cwd=reader.folder / "project") == "Begin\n"
    reader.expect_seen_as(user)


def test_python(lab):
    reader = Reader(lab, Nginx(lab, "https"))
    (reader.folder / "fetch.py").write_text(reader.recipe("Python"))

    assert reader.shell("python fetch.py") == GREETING.decode()
    reader.expect_seen_as(TINA)


@each_scheme
def test_go(lab, scheme):
    reader = Reader(lab, Nginx(lab, scheme, http2=scheme == "https"))
    (reader.folder / "fetch.go").write_text(reader.recipe("Go"))

    assert reader.shell("GOPROXY=off go run fetch.go") == GREETING.decode()
    reader.expect_seen_as(TINA)


@each_scheme
def test_java_through_the_forwarder(lab, scheme):
    reader = Reader(lab, Nginx(lab, scheme, http2=scheme == "https"))
    shutil.copy(Path(__file__).with_name("recipes") / "Fetch.java", reader.folder)
    port = Forwarder(reader.gateway).port

    output = reader.shell(reader.recipe("Java").replace("proxyPort=3128", f"proxyPort={port}"))

    assert output == GREETING.decode() * 2
    reader.expect_seen_as(ALICE)
