"""The README's ten lines, built as a package of their own that depends on this one."""

import re
import shutil
import subprocess

import pytest

from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import GREETING, Nginx
from harness.processes import ENVIRONMENT, REPOSITORY, Process

CHEAPEST_BUILD = ["-c", "release", "-Xswiftc", "-Onone", "--disable-index-store", "-debug-info-format", "none"]


def copy_package(folder):
    """Copies the working tree's package, so that what is not committed yet is tested too."""
    for name in "Sources", "Tests":
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("EndToEnd", "Corpus"))
    shutil.copy(REPOSITORY / "Package.swift", folder)
    return str(folder)


def replace_once(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


@pytest.mark.timeout(900)
def test_a_package_fetches_through_a_gateway_with_a_clone_of_any_name(lab):
    manifest, program = re.findall(r"```swift\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)
    assert (manifest + program).count("\n") == 10
    server = Nginx(lab, "https", http2=True)
    package = lab.new_folder("hello")
    gateway = Gateway(lab, servers=[rule(server)])
    manifest = replace_once(manifest, "/srv/git/sallyport", copy_package(lab.folder / "another-name"))
    program = replace_once(program, "gateway.corp.example:8443", gateway.address)
    program = replace_once(program, "wiki.corp.example", server.authority)
    program = replace_once(program, "ca.pem", lab.pki.certificate("gateway-ca"))
    (package / "Sources/hello").mkdir(parents=True)
    (package / "Package.swift").write_text(manifest)
    (package / "Sources/hello/main.swift").write_text(program)

    caches = ["--disable-dependency-cache", "--manifest-cache", "local"]
    subprocess.run(["swift", "build", *caches, *CHEAPEST_BUILD], cwd=package, env=ENVIRONMENT, check=True)
    environment = {"SALLYPORT_TOKEN": STAFF_TOKEN, "SSL_CERT_FILE": lab.pki.certificate("intranet-ca")}
    hello = Process(lab, package / ".build/release/hello", environment=environment)

    assert (hello.wait_for_exit(), hello.output) == (0, f"200 {GREETING.decode()}\n")
    assert (gateway.record()["user"], gateway.record()["kind"]) == ("tina", "tunnel")
