"""SCEP with two clients that we didn't write, run with the manual's commands."""

import json
import shutil

from cryptography.hazmat.primitives.serialization import Encoding

from harness.configuration import ADMIN_TOKEN, rule
from harness.devices import issue_key
from harness.forwarder import Forwarder
from harness.origins import Nginx
from harness.processes import run
from harness.scep import certificate_for, documented_commands, key_pem, proxy_client, rsa_key, scep_gateway


def client_folder(gateway, key):
    folder = gateway.lab.new_folder("client")
    shutil.copy(gateway.lab.pki.certificate("gateway-ca"), folder / "ca.pem")
    shutil.copy(gateway.scep_file, folder / "scep.pem")
    (folder / "device.key").write_bytes(key)
    return folder


def scepclient(gateway, folder, access_key):
    script = documented_commands("Clients")[0].replace(":8443", f":{gateway.port}")
    return run("env", f"KEY={access_key}", "sh", "-c", script, cwd=folder)


def scepclient_folder(gateway, key):
    # It reads only the PKCS #1 form.
    return client_folder(gateway, run("openssl", "rsa", "-traditional", stdin=key_pem(key).decode()).stdout.encode())


def status_through(gateway, origin, certificate, key):
    return proxy_client(gateway, certificate.read_bytes(), key.read_bytes()).get(origin.url()).status


def audited(gateway):
    entries = gateway.admin.api("GET", "audit?actor=device")["entries"]
    return [each["action"] for each in reversed(entries) if each["detail"].endswith(", by SCEP")]


def test_scepclient_enrols_with_a_key_from_the_api_and_renews_until_it_is_blocked(lab):
    origin = Nginx(lab)
    gateway = scep_gateway(lab, servers=[rule(origin, allow="app:com.example.managed")])
    fetch_key = documented_commands("A key for each device")[0].replace(":9090", f":{gateway.admin.port}")
    access_key = json.loads(run("env", f"TOKEN={ADMIN_TOKEN}", "sh", "-c", fetch_key).stdout)["accessKey"]
    folder = scepclient_folder(gateway, rsa_key())

    assert scepclient(gateway, folder, access_key).returncode == 0
    first = (folder / "client.pem").read_text()
    assert scepclient(gateway, folder, "").returncode == 0

    assert (folder / "client.pem").read_text() != first
    assert audited(gateway) == ["device.activate", "device.renew"]
    assert status_through(gateway, origin, folder / "client.pem", folder / "device.key") == 200
    (device,) = gateway.admin.api("GET", "devices")["devices"]
    assert (device["user"], device["groups"], device["name"]) == ("erin", ["staff"], "Erin iPhone")

    gateway.admin.api("POST", f"devices/{device['id']}/block")
    assert status_through(gateway, origin, folder / "client.pem", folder / "device.key") == 403
    assert "failInfo: badRequest" in scepclient(gateway, folder, "").stdout


def test_scepclient_needs_no_fingerprint_for_a_self_signed_certificate(lab):
    pair = lab.new_folder("scep")
    (pair / "scep.pem").write_bytes(certificate_for(rsa_key(1)).public_bytes(Encoding.PEM))
    (pair / "scep.key").write_bytes(key_pem(rsa_key(1)))
    gateway = scep_gateway(lab, {"scep": {"certificate": str(pair / "scep.pem"), "key": str(pair / "scep.key")}})
    folder = scepclient_folder(gateway, rsa_key())

    options = ["-server-url", f"https://localhost:{gateway.port}/scep", "-private-key", "./device.key"]
    challenge = issue_key(gateway)["accessKey"]
    result = run("env", "SSL_CERT_FILE=ca.pem", "scepclient", *options, "-challenge", challenge, cwd=folder)

    assert (result.returncode, audited(gateway)) == (0, ["device.activate"])


def test_strongswan_enrols_and_renews_with_a_new_key_until_its_user_is_disabled(lab):
    origin = Nginx(lab)
    gateway = scep_gateway(lab, servers=[rule(origin)])
    forwarder = Forwarder(gateway, certificate=None)
    folder = client_folder(gateway, key_pem(rsa_key()))
    # The test has its own forwarder and key.
    lines = documented_commands("Clients")[1].replace(":8080", f":{forwarder.port}").splitlines()
    script = "\n".join(line for line in lines if not line.startswith(("socat", "pki --gen")))

    result = run("env", f"KEY={issue_key(gateway)['accessKey']}", "sh", "-ec", script, cwd=folder)

    assert (result.returncode, "certificate is trusted" in result.stderr.lower()) == (0, True)
    assert status_through(gateway, origin, folder / "device.pem", folder / "device.key") == 200

    (folder / "next.key").write_bytes(key_pem(rsa_key(1)))
    renewal = (
        f"pki --scep --url {forwarder.url}/scep/pkiclient.exe --in next.key --dn CN=any --cert device.pem "
        "--key device.key --cacert-enc scep-ra.der --cacert-sig scep-ra.der --cacert scep-ca.der "
        "--cipher des3 --digest sha512 --outform pem >next.pem"
    )
    assert run("sh", "-c", renewal, cwd=folder).returncode == 0
    assert status_through(gateway, origin, folder / "next.pem", folder / "next.key") == 200
    assert audited(gateway) == ["device.activate", "device.renew"]

    gateway.admin.api("POST", "users/erin/disable")
    assert "badRequest" in run("sh", "-c", renewal, cwd=folder).stderr
