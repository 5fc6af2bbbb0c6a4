"""`check`, and errors that give the file, the line and the fix."""

import shutil

import pytest

from harness.configuration import write_configuration
from harness.gateway import Gateway
from harness.processes import SALLYPORT, run

SMALLEST = """\
listen: 127.0.0.1:8443
tls: {certificate: gateway.pem, key: gateway.key}
clients: {ca: clients-ca.pem}
servers:
  - host: app.test
    allow: everyone
"""

# What is replaced, what replaces it, the line of the error, and a word that the error must hold.
FAULTS = {
    "misspelt key": ("clients:", "timeout: {}\nclients:", 3, "timeouts"),
    "misspelt nested key": ("    allow:", "    prots: 80\n    allow:", 6, "ports"),
    "repeated key": ("servers:", "listen: 127.0.0.1:8444\nservers:", 4, "listen"),
    "no allow": ("    allow: everyone\n", "", 5, "allow"),
    "audience without a kind": ("everyone", "staff", 6, "group:"),
    "duration without a unit": ("servers:", "timeouts: {connect: 10}\nservers:", 4, "ms, s, m, h, d"),
    "size with an unknown unit": ("servers:", "limits: {head_size: 64 bananas}\nservers:", 4, "KiB"),
    "port out of range": ("    allow:", "    ports: 70000\n    allow:", 6, "70000"),
    "wildcard in the middle": ("app.test", "app.*.test", 5, "app.*.test"),
    "unknown TLS version": ("servers:", "upstream: {blocked_protocols: TLSv9}\nservers:", 4, "TLSv1.0"),
    "short digest": ("clients-ca.pem", "clients-ca.pem, tokens: [{user: a, sha256: abc}]", 3, "token new"),
    "missing file": ("clients-ca.pem", "absent.pem", 3, "absent.pem"),
    "a key for a CA": ("clients-ca.pem", "gateway.key", 3, "gateway.key"),
    "another certificate's key": ("gateway.key", "alice.key", 2, "matching key"),
    "a tab for indentation": ("    allow", "\tallow", 6, "tab"),
    "registry": ("servers:", "registry: {database: state.db}\nservers:", 4, "registry"),
    "identity": ("    allow:", "    identity: assertion\n    allow:", 6, "identity"),
}


@pytest.fixture
def file(lab):
    """The path of a configuration file beside the certificates, so that it can name them by relative paths."""
    return shutil.copytree(lab.pki.folder, lab.folder / "etc") / "gateway.yaml"


def test_four_sections_are_enough(file):
    file.write_text(SMALLEST)

    result = run(SALLYPORT, "check", "--config", file)

    assert result.returncode == 0
    assert "warning" not in result.stderr.lower()


@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_points_at_its_line(file, fault):
    old, new, line, hint = FAULTS[fault]
    file.write_text(SMALLEST.replace(old, new))

    result = run(SALLYPORT, "check", "--config", file)

    assert (result.returncode, result.stdout) == (2, "")
    assert f"gateway.yaml:{line}:" in result.stderr
    assert hint in result.stderr.replace(str(file.parent), "")


@pytest.mark.parametrize("section", ["listen", "tls", "clients", "servers"])
@pytest.mark.parametrize("command", ["check", "serve"])
def test_a_missing_section_is_named(lab, command, section):
    file = write_configuration(lab, **{section: None})

    result = run(SALLYPORT, command, "--config", file.name, cwd=file.parent)

    assert result.returncode == 2
    assert section in result.stderr


def test_an_open_version_below_a_blocked_one_gets_a_warning(lab):
    gateway = Gateway(lab, upstream={"blocked_protocols": ["SSLv3", "TLSv1.1"]})

    result = run(SALLYPORT, "check", "--config", gateway.file)

    assert result.returncode == 0
    assert "TLSv1.0" in result.stderr
    assert "TLSv1.0" in gateway.process.output
