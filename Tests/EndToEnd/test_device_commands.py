"""`access-key`, `device`, `user`, `audit`, `backup` and named admin tokens, against a running gateway."""

import csv
import json
import re
import stat
import textwrap

import pytest
import yaml

from harness.commands import command, json_output
from harness.configuration import change_configuration, rule, write_configuration
from harness.devices import APP, Device, authority, issue_key, registry_gateway, try_activation
from harness.origins import GREETING, Nginx
from harness.processes import REPOSITORY, SALLYPORT, Process, run
from harness.tools import curl

ODD_NAME = "CORP/Zoë %2F?+\u202e"


@pytest.fixture
def gateway(lab, either_database):
    return registry_gateway(lab)


def with_variable(assignment, gateway, *arguments):
    return run("env", assignment, SALLYPORT, *arguments, "--config", gateway.file)


def test_a_single_key_is_all_of_stdout_and_activates(gateway):
    key = command(gateway.file, "access-key", "new", "erin", "--group", "staff", "--app", APP, "--lifetime", "2h")

    (listed,) = json_output(gateway, "access-key", "list")["accessKeys"]
    assert (listed["groups"], listed["app"], "accessKey" in listed) == (["staff"], APP, False)
    assert (int(listed["expires"][11:13]) - int(listed["created"][11:13])) % 24 == 2
    assert try_activation(gateway, key.stdout.removesuffix("\n")).status == 200
    assert command(gateway.file, "access-key", "revoke", listed["id"]).returncode == 1


def test_several_keys_are_csv_and_one_can_be_revoked(gateway):
    printed = command(gateway.file, "access-key", "new", "erin", 'Doe, "J"').stdout
    erin, doe = csv.DictReader(printed.splitlines())

    assert command(gateway.file, "access-key", "revoke", erin["id"]).returncode == 0

    assert try_activation(gateway, erin["accessKey"]).status == 403
    assert try_activation(gateway, doe["accessKey"], user=doe["user"]).status == 200
    assert [key["state"] for key in json_output(gateway, "access-key", "list", "--user", "erin")["accessKeys"]] == [
        "revoked"
    ]


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffUser,Groups\r\nZoë,"ops, users"\r\n"Doe, ""J""",\r\n,\r\n'.encode(),
        'Full name;Groups;E-mail\rZ;"ops\nusers";Zoë\rD;;"Doe, ""J"""'.encode(),
        '\ufeffuser\tgroup\r\nZoë\tops;users\r\nDoe, "J"\r\n'.encode("utf-16-le"),
        'Zoë,users,ops\n\n "Doe, ""J""" \n'.encode(),
        'sep=,\nuser,groups\nZoë,users,ops\n"Doe, ""J"""\n'.encode(),
    ],
)
def test_users_come_from_a_file_as_spreadsheets_save_it(lab, gateway, content):
    (lab.folder / "users.csv").write_bytes(content)

    keys = json_output(gateway, "access-key", "new", "--from", lab.folder / "users.csv", "--group", "all")["accessKeys"]

    assert [(key["user"], key["groups"]) for key in keys] == [("Zoë", ["all", "ops", "users"]), ('Doe, "J"', ["all"])]


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "no user"),
        (b'a\n"b\nc', "line 2 leaves a quote open"),
        (b"a,staff\n,staff", "line 2 has no user"),
        (b"Zo\xeb", "UTF-8"),
        (b"who,groups\na,b", "no column named user"),
        (b"a\nb\x1b", "control character"),
    ],
)
def test_a_bad_file_issues_nothing(lab, gateway, content, phrase):
    (lab.folder / "users.csv").write_bytes(content)

    result = command(gateway.file, "access-key", "new", "--from", lab.folder / "users.csv")

    assert (result.returncode, result.stdout, phrase in result.stderr) == (2, "", True)
    assert json_output(gateway, "access-key", "list") == {"accessKeys": []}


def test_a_directorys_export_can_be_tried_and_says_who_has_a_key_already(lab, gateway):
    export = """\
        #TYPE Selected.Microsoft.ActiveDirectory.Management.ADUser
        SamAccountName,Department,Enabled,MemberOf
        erin,Sales,True,"CN=Staff,OU=Groups,DC=corp,DC=test"
        gone,Sales,FALSE,
    """
    file = lab.folder / "export.csv"
    file.write_text(textwrap.dedent(export))
    importing = ["access-key", "new", "--from", file]

    tried = command(gateway.file, *importing, "--dry-run", "--groups-column", "Department", "--group", "all")
    assert tried.stdout.splitlines() == ["USER  GROUPS", "erin  Sales, all"]
    assert json_output(gateway, "access-key", "list") == {"accessKeys": []}

    first, second = (command(gateway.file, *importing, "--json") for _ in range(2))
    assert [(key["user"], key["groups"]) for key in json.loads(first.stdout)["accessKeys"]] == [("erin", ["Staff"])]
    assert ('enabled: "gone"' in first.stderr, "unused key" in first.stderr) == (True, False)
    assert re.search('unused key already.*"erin"', second.stderr)


def test_lists_follow_their_pages(gateway):
    users = [f"user{number}" for number in range(1100)]
    json_output(gateway, "access-key", "new", "--from", "-", stdin="\n".join(users))

    assert sorted(key["user"] for key in json_output(gateway, "access-key", "list")["accessKeys"]) == sorted(users)
    assert len({entry["id"] for entry in json_output(gateway, "audit", "--limit", "1050")["entries"]}) == 1050


@pytest.mark.parametrize(
    "words",
    [
        "access-key new",
        "access-key new a --from -",
        "access-key new a --user-column b",
        "access-key new --from - --no-header --user-column b",
        "access-key new a --lifetime 7",
        "access-key new a --lifetime 9999d",
        "device block",
        "device wipe a --user b",
        "device list --state gone",
        "user groups a",
        "user groups a --none --group b",
        "audit --limit 0",
        "token new a --admin some",
    ],
)
def test_wrong_usage(gateway, words):
    result = command(gateway.file, *words.split())

    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


def test_actions_apply_to_one_device_or_all_of_a_user(gateway):
    first = Device(gateway, ODD_NAME)
    second = Device(gateway, ODD_NAME)
    other = Device(gateway)

    def states():
        return [device.view()["state"] for device in (first, second, other)]

    table = command(gateway.file, "device", "block", "--user", ODD_NAME).stdout
    assert first.id in table
    assert "\\u202E" in table
    assert states() == ["blocked", "blocked", "active"]
    assert json_output(gateway, "device", "unblock", first.id)["state"] == "active"
    json_output(gateway, "device", "lock", first.id)
    json_output(gateway, "device", "wipe", other.id)
    assert states() == ["locked", "blocked", "wiped"]
    key = command(gateway.file, "device", "unlock-key", first.id).stdout.strip()
    assert first.call("POST", "unlock", {"unlockKey": key}).status == 200

    listed = json_output(gateway, "device", "list", "--user", ODD_NAME, "--app", APP, "--state", "blocked")["devices"]
    assert [device["id"] for device in listed] == [second.id]
    assert json_output(gateway, "audit", "--subject", other.id)["entries"][0]["action"] == "device.wipe"
    assert command(gateway.file, "device", "block", "unknown").returncode == 1


def test_user_commands_say_what_they_touched(gateway):
    device = Device(gateway, ODD_NAME)
    issue_key(gateway, ODD_NAME)

    assert json_output(gateway, "user", "groups", ODD_NAME, "--group", "ops")["accessKeys"] == 1
    assert device.view()["groups"] == ["ops"]
    json_output(gateway, "user", "groups", ODD_NAME, "--none")
    assert device.view()["groups"] == []
    disabled = command(gateway.file, "user", "disable", ODD_NAME)
    assert re.search("1 device, 0 tokens.*1 unused access key", disabled.stdout)
    assert (device.view()["state"], disabled.stderr) == ("user_disabled", "")
    json_output(gateway, "user", "enable", ODD_NAME)
    assert device.view()["state"] == "active"

    assert command(gateway.file, "user", "disable", "tina").stderr == ""
    assert command(gateway.file, "user", "disable", "Tina").stderr == ""
    assert "check the spelling" in command(gateway.file, "user", "disable", "tinna").stderr


def test_an_exported_identity_gets_through(lab):
    origin = Nginx(lab)
    file = lab.folder / "erin.p12"
    gateway = registry_gateway(lab, servers=[rule(origin)])
    export = ["device", "export", "erin", "--app", APP, "--group", "staff", "--out"]

    password = command(gateway.file, *export, file).stdout.strip()

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    identity = ["--proxy-cert-type", "P12", "--proxy-cert", f"{file}:{password}"]
    assert curl(gateway, *identity, origin.url(), certificate=None).stdout == GREETING.decode()
    assert gateway.record()["user"] == "erin"

    assert with_variable("SALLYPORT_PASSWORD=pässword", gateway, *export, lab.folder / "own.p12").stdout == ""
    opening = ["openssl", "pkcs12", "-in", lab.folder / "own.p12", "-noenc", "-passin"]
    assert "PRIVATE KEY" in run(*opening, "pass:pässword").stdout
    assert run(*opening, "pass:other").returncode == 1


def test_a_failed_export_leaves_neither_device_nor_file(lab):
    gateway = registry_gateway(lab, apps=[{"id": APP, "allow": "user:erin"}])
    taken = lab.folder / "taken.p12"
    taken.write_text("mine")

    for user, file in [("erin", taken), ("erin", lab.folder / "no/folder.p12"), ("bob", lab.folder / "bob.p12")]:
        assert command(gateway.file, "device", "export", user, "--app", APP, "--out", file).returncode == 1

    assert (taken.read_text(), list(lab.folder.glob("*.p12"))) == ("mine", [taken])
    assert json_output(gateway, "device", "list") == {"devices": []}


def test_named_tokens_need_no_token_file(gateway):
    printed = [
        run(SALLYPORT, "token", "new", name, "--admin", access).stdout.splitlines()
        for name, access in [("olga", "full"), ("rita", "read-only")]
    ]
    gateway.reload(admin={"tokens": [yaml.safe_load(entry)[0] for _, entry in printed]})
    (gateway.file.parent / "admin.token").unlink()
    olga, rita = (f"SALLYPORT_ADMIN_TOKEN={token}" for token, _ in printed)

    assert with_variable(olga, gateway, "user", "disable", "tina").returncode == 0
    assert "read-only" in with_variable(rita, gateway, "user", "enable", "tina").stderr
    assert re.search("olga +user.disable +tina", with_variable(rita, gateway, "audit", "--actor", "olga").stdout)
    for token, status in [("wrong", 1), ("", 2), ("a\nb", 2)]:
        result = with_variable(f"SALLYPORT_ADMIN_TOKEN={token}", gateway, "audit")
        assert (result.returncode, "SALLYPORT_ADMIN_TOKEN" in result.stderr) == (status, True)


@pytest.mark.parametrize(("options", "state"), [([], "gateway/state"), (["--state", "my: state"], "my: state")])
def test_the_manuals_activation_works_after_init(lab, options, state):
    folder = lab.folder / "gateway"
    port = str(lab.reserve_port())
    assert "access-key new" in run(SALLYPORT, "init", "gateway", *options, cwd=lab.folder).stderr
    file = folder / "sallyport.yaml"
    file.write_text(
        re.sub(":(8443|9090)", lambda old: f":{port if old[1] == '8443' else lab.reserve_port()}", file.read_text())
    )
    Process(lab, SALLYPORT, "serve", "--config", file).wait_for_output("listening on")
    steps = re.search(r"```sh\n(.*?)```", (REPOSITORY / "docs/devices.md").read_text(), re.DOTALL)[1]
    issue, activate = steps.replace(":8443", f":{port}").split("\n", 1)

    key = run("bash", "-c", f'PATH="{SALLYPORT.parent}:$PATH"; {issue}', cwd=folder).stdout.strip()
    run("bash", "-c", activate.replace("KEY", key), cwd=folder).check_returncode()

    assert run("openssl", "verify", "-CAfile", "device-ca.pem", "erin.pem", cwd=folder).returncode == 0
    assert (lab.folder / state / "sallyport.db").exists()


def test_the_examples_that_init_comments_out_are_valid(lab):
    run(SALLYPORT, "init", lab.folder)
    file = lab.folder / "sallyport.yaml"
    examples = re.findall(r"^# (?:apps|backend):\n(?:#  .*\n)+", file.read_text(), re.MULTILINE)
    file.write_text(file.read_text() + re.sub("^# ", "", "".join(examples), flags=re.MULTILINE))

    summary = json.loads(command(file, "check", "--json").stdout)

    assert (len(examples), summary["apps"], summary["registry"]) == (2, 1, str(lab.folder / "state/sallyport.db"))


def test_explain_agrees_with_the_gateway_about_devices(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, clients=None, servers=[rule(origin)], apps=[{"id": APP, "allow": "group:staff"}])
    device = Device(gateway)

    def outcome(*options):
        result = command(gateway.file, "explain", origin.url(), "--user", "erin", *options, "--json")
        explanation = json.loads(result.stdout)
        assert result.returncode == (explanation["outcome"] != "ok")
        return explanation["outcome"]

    def real_outcome():
        response = device.client().get(origin.url())
        return "ok" if response.status == 200 else gateway.record_of(response)["outcome"]

    assert outcome("--live") == outcome("--live", "--app", APP) == real_outcome() == "ok"
    assert outcome("--app", APP, "--group", "staff") == "ok"
    assert outcome("--app", "other", "--group", "staff") == outcome("--app", APP, "--group", "ops") == "not_entitled"
    json_output(gateway, "user", "groups", "erin", "--none")
    assert outcome("--live", "--app", APP) == real_outcome() == "not_entitled"
    json_output(gateway, "user", "disable", "erin")
    assert outcome("--live") == real_outcome() == "user_disabled"


def test_replay_knows_devices(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    Device(gateway).client().get(origin.url())
    gateway.client("h2").get(origin.url())
    gateway.records(2)
    file = write_configuration(lab, servers=[rule(origin)])

    def under(**changes):
        change_configuration(file, **changes)
        report = json.loads(command(file, "check", "--replay", gateway.log, "--json").stdout)["replay"]
        return sorted((each["outcome"], *each["users"]) for each in report["groups"])

    assert under() == [("unauthenticated", "erin")]
    assert under(registry={"database": "new.db", "ca": authority(lab)}) == []
    assert under(apps=[{"id": APP, "allow": "group:ops"}]) == [("not_entitled", "erin")]
    assert under(apps=None, clients=None) == [("unauthenticated", "alice@corp.example")]
