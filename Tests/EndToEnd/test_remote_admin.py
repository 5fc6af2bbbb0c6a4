"""`--admin URL`, with which commands reach a gateway whose configuration they don't have.

Tests/sallyport/AdminURLTests.swift tests the refusal of plaintext to another machine, without a connection.
"""

import json

import pytest

from harness.commands import command
from harness.configuration import ADMIN_TOKEN, token_entry
from harness.devices import APP, authority, registry_gateway
from harness.gateway import Gateway
from harness.processes import SALLYPORT, Process, run


def remote(lab, url, *words, token=ADMIN_TOKEN, variables=()):
    """Runs a command in a folder whose sallyport.yaml can't be used."""
    folder = lab.new_folder("laptop")
    (folder / "sallyport.yaml").write_text("admin: [")
    login = "--unset=SALLYPORT_ADMIN_TOKEN" if token is None else f"SALLYPORT_ADMIN_TOKEN={token}"
    return run("env", login, *variables, SALLYPORT, *words, "--admin", url, cwd=folder)


def url_of(gateway, start="http://127.0.0.1"):
    return f"{start}:{gateway.admin.port}"


def assert_failed(result, status, phrase):
    assert (result.returncode, result.stdout) == (status, "")
    assert phrase in result.stderr


def test_operator_commands_work_without_a_configuration(lab):
    gateway = registry_gateway(lab)
    gateway.client("h2").get("http://unlisted.test/")
    gateway.record()

    def output(*words):
        result = remote(lab, url_of(gateway), *words, "--json")
        assert result.returncode == 0
        return json.loads(result.stdout)

    key = output("access-key", "new", "erin")["id"]
    assert [each["id"] for each in output("access-key", "list")["accessKeys"]] == [key]
    assert output("access-key", "revoke", key)["state"] == "revoked"
    device = output("device", "export", "erin", "--app", APP, "--out", lab.folder / "erin.p12")["device"]
    assert [each["id"] for each in output("device", "list")["devices"]] == [device]
    for action, state in ("block", "blocked"), ("unblock", "active"), ("lock", "locked"):
        assert output("device", action, device)["state"] == state
    assert output("device", "unlock-key", device)["unlockKey"]
    assert output("user", "groups", "erin", "--group", "ops")["devices"] == 1
    assert output("user", "disable", "erin") == {"user": "erin", "devices": 1, "accessKeys": 0}
    assert "disabled" in remote(lab, url_of(gateway), "explain", "app.test", "--user", "erin").stdout
    assert "1 device, any token" in remote(lab, url_of(gateway), "user", "enable", "erin").stdout
    assert output("device", "wipe", device)["state"] == "wipe_pending"
    assert output("reload") == {"warnings": [], "needsRestart": []}
    assert output("audit", "--limit", "1")["entries"][0]["action"] == "reload"
    assert output("tail", "--no-follow")["outcome"] == "not_allowed"


def test_only_commands_that_work_on_local_files_lack_the_option():
    listing = run(SALLYPORT, "--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    names = [line.strip().split("  ")[0] for line in listing.splitlines()]
    helps = {name: run(SALLYPORT, *name.split(), "--help").stdout for name in names}

    local = {name for name, text in helps.items() if "[--config FILE]" in text and "[--admin URL]" not in text}

    profiles = {f"profile {kind}" for kind in ("apple", "apple-declaration", "chrome", "firefox")}
    assert local == {
        "serve",
        "check",
        "import",
        "pac",
        "token new",
        "termination-ca",
        "backup",
        "restore",
        "migrate",
        *profiles,
    }


def test_the_token_may_be_in_a_file_which_wins_over_the_environment(lab):
    entry = {"name": "helpdesk", "access": "read-only", "sha256": token_entry("own", "")["sha256"]}
    gateway = registry_gateway(lab, admin={"tokens": [entry]})
    file = lab.folder / "helpdesk.token"
    file.write_text("own\r\n")
    url = url_of(gateway, "http://localhost") + "/"

    assert remote(lab, url, "device", "list", "--admin-token-file", file, token=None).returncode == 0
    assert_failed(remote(lab, url, "reload", "--admin-token-file", file), 1, "403")
    assert_failed(command(gateway.file, "reload", "--admin-token-file", file), 1, "403")


def test_https_is_verified_by_authority_and_name(lab):
    gateway = Gateway(lab, admin={"tls": authority(lab, "gateway")})
    url = url_of(gateway, "https://localhost")
    ours, other = lab.pki.certificate("gateway-ca"), lab.pki.certificate("intranet-ca")
    as_system = [f"SSL_CERT_FILE={ours}"]

    assert remote(lab, url, "reload", "--admin-cacert", ours).stdout == "Reloaded.\n"
    assert remote(lab, url, "reload", variables=as_system).stdout == "Reloaded.\n"
    assert_failed(remote(lab, url, "reload"), 1, "is not trusted")
    assert_failed(remote(lab, url, "reload", "--admin-cacert", other, variables=as_system), 1, "is not trusted")
    assert_failed(remote(lab, url, "reload", "--admin-cacert", lab.pki.key("gateway")), 2, "--admin-cacert")
    assert_failed(remote(lab, url_of(gateway), "reload"), 1, "write https://")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_forwarded_port_needs_the_name_of_the_certificate(lab, host):
    gateway = Gateway(lab, admin={"tls": authority(lab, "misnamed-server")})
    words = [url_of(gateway, f"https://{host}"), "reload", "--admin-cacert", lab.pki.certificate("intranet-ca")]

    assert_failed(remote(lab, *words), 1, "mismatch")
    assert_failed(remote(lab, *words, "--admin-server-name", "other.test"), 1, "mismatch")
    assert remote(lab, *words, "--admin-server-name", "elsewhere.test").stdout == "Reloaded.\n"


def test_an_expired_certificate_is_refused(lab):
    gateway = Gateway(lab, admin={"tls": authority(lab, "expired-server")})
    trust = ["--admin-cacert", lab.pki.certificate("intranet-ca")]

    assert_failed(remote(lab, url_of(gateway, "https://127.0.0.1"), "reload", *trust), 1, "expired")


def test_the_configuration_still_finds_a_listener_whose_key_is_in_an_archive(lab):
    archive = lab.folder / "admin.p12"
    pair = ["-in", lab.pki.certificate("server"), "-inkey", lab.pki.key("server")]
    run("openssl", "pkcs12", "-export", *pair, "-passout", "pass:", "-out", archive).check_returncode()
    gateway = Gateway(lab, admin={"tls": {"pkcs12": str(archive)}})

    assert command(gateway.file, "reload").stdout == "Reloaded.\n"


def test_a_failed_call_says_why(lab):
    gateway = Gateway(lab)
    closed = f"http://127.0.0.1:{lab.reserve_port()}"

    assert_failed(remote(lab, url_of(gateway), "reload", token="wrong"), 1, "token in SALLYPORT_ADMIN_TOKEN")
    assert_failed(remote(lab, url_of(gateway, "https://127.0.0.1"), "reload"), 1, "that it has admin.tls")
    assert_failed(remote(lab, closed, "upgrade"), 1, "nothing listens")
    dry_run = remote(lab, closed, "access-key", "new", "erin", "--dry-run")
    assert (dry_run.returncode, "nothing listens" in dry_run.stderr) == (1, True)


@pytest.mark.parametrize(
    ("url", "words", "token", "phrase"),
    [
        ("{}", "reload", "secret", "takes https://HOST:PORT"),
        ("http://{}/api/v1", "reload", "secret", "without a path"),
        ("http://admin:secret@{}", "reload", "secret", "no user or password"),
        ("http://{}", "reload", None, "needs a token"),
        ("http://{}", "reload", "", "not to one line"),
        ("http://{}", "reload --admin-token-file secret", None, "cannot read the file"),
        ("http://{}", "reload --admin-token-file /dev/null", None, "does not hold one line"),
        ("http://{}", "reload --config sallyport.yaml", "secret", "either --admin or --config"),
        ("http://{}", "reload --admin-cacert ca.pem", "secret", "https:// URL"),
        ("https://{}", "reload --admin-cacert ca.pem", "secret", "cannot read"),
        ("https://{}", "reload --admin-server-name a:1", "secret", "takes a name"),
        ("http://{}", "backup copy.db", "secret", 'unknown option "--admin"'),
    ],
)
def test_wrong_usage_is_explained_without_the_token(lab, url, words, token, phrase):
    result = remote(lab, url.format(f"127.0.0.1:{lab.reserve_port()}"), *words.split(), token=token)

    assert_failed(result, 2, phrase)
    assert "secret" not in result.stderr


def test_tail_follows_across_a_restart(lab):
    gateway = Gateway(lab)
    environment = {"SALLYPORT_ADMIN_TOKEN": ADMIN_TOKEN}
    tail = Process(lab, SALLYPORT, "tail", "--admin", url_of(gateway), environment=environment)
    gateway.client("h2").get("http://first.test/")
    tail.wait_for_output("first.test")

    gateway.stop()
    tail.wait_for_output("nothing listens")
    Process(lab, SALLYPORT, "serve", "--config", gateway.file).wait_for_output("listening on")
    gateway.client("h2").get("http://second.test/")

    tail.wait_for_output("second.test")
