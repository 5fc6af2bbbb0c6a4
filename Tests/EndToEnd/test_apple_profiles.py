"""`device export --format` and `profile apple`, read with plistlib and used as a device would."""

import json

import pytest

from harness.apple import SCEP, AppleDevice, Profile, assert_is_declaration, assert_shape, der_of, gateway_ca
from harness.assertions import assert_refused
from harness.commands import command, json_output
from harness.configuration import ADMIN_TOKEN, rule, write_configuration
from harness.devices import APP, Device, authority, issue_key, registry_gateway
from harness.origins import GREETING, NAME, Nginx
from harness.processes import SALLYPORT, run
from harness.scep import SCEPClient, scep_gateway
from harness.scripted import Listener
from harness.termination import termination_section

EXPORT = ["device", "export", "erin", "--app", APP, "--group", "staff"]
PUBLIC_URL = "https://gateway.corp.test:8443"


def export(gateway, kind="mobileconfig", *options):
    file = gateway.lab.new_folder("export") / "erin"
    return json_output(gateway, *EXPORT, "--out", file, "--format", kind, *options), file


def listing(*hosts):
    return [{"host": host, "allow": "everyone"} for host in hosts]


def fleet_file(lab, *hosts, **overrides):
    registry = {"database": "registry.db", "ca": authority(lab), **gateway_ca(lab)}
    settings = {"public_url": PUBLIC_URL, "servers": listing(*hosts), "registry": registry}
    return write_configuration(lab, **settings | overrides)


def test_a_device_reaches_servers_with_nothing_but_its_profile(lab):
    plain, sealed, terminated = Nginx(lab), Nginx(lab, "https"), Nginx(lab, "https")
    gateway = registry_gateway(
        lab,
        registry=gateway_ca(lab),
        portal={"extra_ca": lab.pki.certificate("intranet-ca")},
        termination=termination_section(lab),
        servers=[rule(plain, sealed), rule(terminated, terminate=True)],
    )
    result, file = export(gateway)
    profile = Profile(file.read_bytes())
    device = AppleDevice(lab, profile)

    assert [device.fetch(origin.url()) for origin in (plain, sealed, terminated)] == [GREETING] * 3

    authorities = [lab.pki.certificate("gateway-ca"), lab.termination_ca, lab.pki.certificate("intranet-ca")]
    assert profile.roots == list(map(der_of, authorities))
    assert (result, file.stat().st_mode & 0o777) == ({"device": device.id, "file": str(file)}, 0o600)
    assert {(record["user"], record["device"]) for record in gateway.final_records()} == {("erin", device.id)}


def test_it_is_listed_blocked_and_ended_like_any_device(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, gateway_ca(lab), servers=[rule(origin)])
    profile = Profile(export(gateway, "mobileconfig", "--name", "Phone")[1].read_bytes())
    device = AppleDevice(lab, profile)
    tunnel = device.tunnel(origin.authority)
    assert [(each["id"], each["name"]) for each in json_output(gateway, "device", "list")["devices"]] == [
        (device.id, "Phone")
    ]

    json_output(gateway, "device", "block", device.id)
    assert tunnel.read_until_closed() == b""
    assert_refused(gateway, AppleDevice(lab, profile).try_tunnel(origin.authority), "device_blocked")

    json_output(gateway, "device", "unblock", device.id)
    json_output(gateway, "user", "disable", "erin")
    assert_refused(gateway, AppleDevice(lab, profile).try_tunnel(origin.authority), "user_disabled")


def test_a_chosen_password_stays_out_of_a_profile_that_is_made_without_the_configuration(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, gateway_ca(lab), servers=[rule(origin)])
    folder = lab.new_folder("laptop")
    variables = [f"SALLYPORT_ADMIN_TOKEN={ADMIN_TOKEN}", "SALLYPORT_PASSWORD=chosen-wörd"]
    options = ["--format", "mobileconfig", "--out", "erin", "--admin", f"http://127.0.0.1:{gateway.admin.port}"]

    result = run("env", *variables, SALLYPORT, *EXPORT, *options, cwd=folder)

    assert (result.returncode, result.stdout) == (0, "")
    assert "name those that devices need in portal.extra_ca" in result.stderr
    profile = Profile((folder / "erin").read_bytes())
    assert "Password" not in profile.identity
    assert profile.roots == [der_of(lab.pki.certificate("gateway-ca"))]
    assert AppleDevice(lab, profile, "chosen-wörd").fetch(origin.url()) == GREETING


def test_each_format_has_its_ciphers(lab):
    gateway = registry_gateway(lab)

    def description(file, password):
        # This runs without OpenSSL's legacy provider.
        result = run("openssl", "pkcs12", "-info", "-noout", "-in", file, "-passin", f"pass:{password}")
        assert result.returncode == 0
        return result.stderr

    def exported(kind):
        result, file = export(gateway, kind)
        return description(file, result["password"])

    identity = Profile(export(gateway)[1].read_bytes()).identity
    (lab.folder / "inner.p12").write_bytes(identity["PayloadContent"])

    for text in exported("pkcs12-legacy"), description(lab.folder / "inner.p12", identity["Password"]):
        assert ("MAC: sha1," in text, text.count("pbeWithSHA1And3-KeyTripleDES-CBC")) == (True, 2)
    text = exported("pkcs12")
    assert ("MAC: sha256, Iteration 100000" in text, text.count("AES-256-CBC, Iteration 100000")) == (True, 2)


@pytest.mark.parametrize(("kind", "status", "phrase"), [("mobileconfig", 1, "everything"), ("pem", 2, "pkcs12-legacy")])
def test_no_device_is_enrolled_if_there_can_be_no_file(lab, kind, status, phrase):
    gateway = registry_gateway(lab, servers=listing("10.0.0.0/8"))

    result = command(gateway.file, *EXPORT, "--out", lab.folder / "erin", "--format", kind)

    assert (result.returncode, phrase in result.stderr) == (status, True)
    assert not (lab.folder / "erin").exists()
    assert gateway.admin.api("GET", "devices")["devices"] == []


@pytest.mark.usefixtures("either_database")
def test_only_devices_without_a_client_that_renews_are_expiring(lab):
    gateway = scep_gateway(lab, {"scep_lifetime": "29d"})
    managed = SCEPClient(gateway)
    managed.enrol(issue_key(gateway)["accessKey"])
    soon, blocked, _ = (Device.exported(gateway, days * 86400) for days in (29, 29, 31))
    blocked.apply_action("block")
    Device(gateway)

    listed = gateway.admin.api("GET", "devices")["devices"]

    assert {device["id"] for device in listed if device["isExpiring"]} == {soon.id, managed.id}
    gateway.reload(registry={"scep_lifetime": "31d"})
    managed.enrol()
    assert [device["id"] for device in gateway.admin.api("GET", "devices?expiring=true")["devices"]] == [soon.id]


def test_the_profile_for_an_mdm_enrols_by_scep_and_is_always_the_same(lab):
    file = fleet_file(lab, "wiki.corp.test")

    result = command(file, "profile", "apple")

    profile = Profile(result.stdout.encode())
    scep = profile.identity["PayloadContent"]
    assert profile.url == PUBLIC_URL + "/.well-known/masque/udp/{target_host}/{target_port}/"
    assert (scep["URL"], scep["Keysize"], scep["KeyIsExtractable"]) == (f"{PUBLIC_URL}/scep", 2048, False)
    assert scep["Challenge"] == "REPLACE-WITH-ACCESS-KEY"
    assert "registry.scep is not set" in result.stderr
    assert command(file, "profile", "apple").stdout == result.stdout
    other = Profile(command(file, "profile", "apple", "--host", "other.test").stdout.encode())
    assert (other.url.startswith("https://other.test:8443/"), other.identifier == profile.identifier) == (True, False)


def test_the_listed_names_are_matched_and_what_is_left_out_is_said(lab):
    servers = listing("wiki.other.test", "*.corp.test", "10.0.0.0/8", "192.0.2.7", "*", "a.www.corp.test")
    servers += [{"host": NAME, "allow": "everyone", "identity": "assertion", "tls": "required"}]
    servers += [{"host": "voice.test", "allow": "everyone", "udp_ports": 3478}]
    direct = ["cdn.corp.test", "www.corp.test", "*.www.corp.test", "unrelated.test"]
    file = fleet_file(lab, servers=servers, direct=direct)

    result = command(file, "profile", "apple")

    profile = Profile(result.stdout.encode())
    inside = ["wiki.other.test", "a.b.corp.test", "a.www.corp.test", NAME, "voice.test"]
    outside = ["gateway.corp.test", "corp.test", "cdn.corp.test", "www.corp.test", "other.test", "example.test"]
    assert [host for host in inside + outside if profile.relays(host)] == inside
    assert profile.relay["ExcludedDomains"] == ["cdn.corp.test", "gateway.corp.test"]
    assert "since servers are listed among them: *.www.corp.test\n" in result.stderr
    for phrase in (
        "addresses: 10.0.0.0/8, 192.0.2.7\n",
        "everything: *\n",
        f"`terminate`: {NAME}\n",
        "can't match ports",
    ):
        assert phrase in result.stderr


@pytest.mark.parametrize("kind", ["apple", "apple-declaration"])
@pytest.mark.parametrize("hosts", [[], ["*"], ["10.0.0.0/8"], ["gateway.corp.test"]], ids=str)
def test_there_is_no_profile_without_a_name_to_match(lab, kind, hosts):
    result = command(fleet_file(lab, *hosts), "profile", kind)

    assert (result.returncode, result.stdout) == (1, "")
    assert "would relay everything" in result.stderr


def test_the_declarations_say_the_same_and_refer_only_to_each_other(lab):
    file = fleet_file(lab, "*.corp.test", "wiki.other.test")
    profile = Profile(command(file, "profile", "apple").stdout.encode())

    output = json.loads(command(file, "profile", "apple-declaration", "--asset-url", "https://mdm.test/a/").stdout)

    for declaration in output["declarations"]:
        assert_is_declaration(declaration)
    payloads = {each["Identifier"]: each["Payload"] for each in output["declarations"]}

    def content_of(asset):
        reference = payloads[asset]["Reference"]
        assert reference["DataURL"].rpartition("/")[0] == "https://mdm.test/a"
        assert output["assets"][reference["DataURL"]]["contentType"] == reference["ContentType"]
        return output["assets"][reference["DataURL"]]["content"]

    (active,) = [each["StandardConfigurations"] for each in payloads.values() if "StandardConfigurations" in each]
    root, relay = (payloads[identifier] for identifier in active)
    (hop,) = relay["Relays"]
    (lab.folder / "root.pem").write_text(content_of(root["CredentialAssetReference"]))
    assert [der_of(lab.folder / "root.pem")] == profile.roots
    credential = content_of(hop["IdentityAssetReference"])
    assert_shape(credential, SCEP)
    assert credential | {"KeyIsExtractable": False} == profile.identity["PayloadContent"]
    assert hop["HTTP2RelayURL"] == profile.url
    for key in "MatchDomains", "ExcludedDomains", "ExcludedFQDNs":
        assert relay[key] == profile.relay[key]
    assert command(file, "profile", "apple-declaration", "--asset-url", "http://mdm.test").returncode == 2


def test_without_gateway_ca_the_issuer_is_looked_for_and_else_missed_aloud(lab):
    missing = command(fleet_file(lab, NAME, registry=None), "profile", "apple")
    file = fleet_file(lab, NAME, registry=None, upstream={"ca": lab.pki.certificate("gateway-ca")})
    found = command(file, "profile", "apple")

    assert (Profile(missing.stdout.encode()).roots, "registry.gateway_ca" in missing.stderr) == ([], True)
    assert Profile(found.stdout.encode()).roots == [der_of(lab.pki.certificate("gateway-ca"))]
    assert "not included" not in found.stderr


def test_a_cas_name_stays_text(lab):
    name = "<a> & \x01 \ufffe ]]>"
    files = ["-keyout", lab.folder / "odd.key", "-out", lab.folder / "odd.pem"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    run("openssl", "req", "-x509", "-utf8", "-subj", f"/CN={name}", *key, *files).check_returncode()
    gateway = registry_gateway(lab, portal={"extra_ca": str(lab.folder / "odd.pem")})

    assert der_of(lab.folder / "odd.pem") in Profile(export(gateway)[1].read_bytes()).roots
