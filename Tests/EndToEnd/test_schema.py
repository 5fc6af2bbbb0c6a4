"""The JSON Schema of the configuration, held against the loader.

The loader shows what it knows in its errors: it answers a key or keyword that resembles none with a list of all.
"""

import json
import re
import shutil
import textwrap

import pytest
import yaml
from jsonschema import Draft7Validator

from harness import manual
from harness.commands import command
from harness.processes import REPOSITORY, SALLYPORT, run
from harness.schema import (
    ANY_NAME,
    SCHEMA,
    SCHEMA_FILE,
    VALIDATOR,
    configuration_with,
    keys_of,
    keywords_of,
    settings,
)

UNKNOWN = "z" * 24
SETTINGS = dict(settings())
# One value of each kind that the loader reads.
SAMPLES = [None, [], "word", ["word"], 100, "100", True, "Off", "10 S", "1mib"]

for_each_section = pytest.mark.parametrize("section", SCHEMA["properties"])


@pytest.fixture
def check(tmp_path, pki):
    """A function that runs the loader on a configuration's text, and returns its error or None."""
    for name in "ca.pem", "clients-ca.pem", "intranet-ca.pem", "staff-ca.pem", "partner-ca.pem", "word":
        shutil.copy(pki.certificate("clients-ca"), tmp_path / name)
    for name in "blocked-domains.txt", "ads.hosts":
        (tmp_path / name).write_text("ads.test\n")

    def check(text):
        file = tmp_path / "sallyport.yaml"
        file.write_text(text if isinstance(text, str) else json.dumps(text))
        result = command(file, "check", "--no-secrets")
        assert result.returncode in (0, 2)
        return result.stderr if result.returncode else None

    return check


def settings_in(section):
    return [(path, node) for path, node in SETTINGS.items() if path[0] == section]


def listed_in(error, pattern):
    found = re.search(pattern, error or "")
    return set(found[1].split(", ")) if found else set()


def keys_in(error):
    return listed_in(error, rf'unknown key "{UNKNOWN}".*; use (?:one of )?(.*)')


def completed(fragment):
    """Returns YAML text with whichever required keys it lacks."""
    present = yaml.safe_load(fragment)
    section = next((key for key in ("directory", "portal") if key in present), "servers")
    required = configuration_with((section,), [])
    return fragment + "\n" + "".join(f"{key}: {json.dumps(required[key])}\n" for key in required if key not in present)


def schema_errors(text):
    # Editors read YAML 1.2, in which a date is text.
    document = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in VALIDATOR.iter_errors(document)]


def test_the_command_prints_a_sound_schema_that_describes_every_key():
    assert run(SALLYPORT, "schema").stdout == SCHEMA_FILE.read_text()
    Draft7Validator.check_schema(SCHEMA)
    assert [path for path, node in SETTINGS.items() if path[-1] != ANY_NAME and "description" not in node] == []


def test_both_know_the_same_sections(check):
    assert keys_in(check({UNKNOWN: 1})) == set(keys_of(SCHEMA))


@for_each_section
def test_both_know_the_same_keys(check, section):
    for path, node in settings_in(section):
        error = check(configuration_with(path, {UNKNOWN: 1}))

        # An error about anything else would hide the keys at this path.
        assert error is None or ".".join(path) in error, f"add what {path} needs to REQUIRED_KEYS"
        assert keys_in(error) == set(keys_of(node)), path


@for_each_section
def test_both_know_the_same_keywords_in_any_letter_case(check, section):
    for path, node in settings_in(section):
        error = check(configuration_with(path, UNKNOWN))
        known = listed_in(error, r"not a known value; use (?:one of )?(.*)") or listed_in(error, r"list from \[(.*)\]")

        # The loader lists no keywords for a key that takes a number too.
        assert known == keywords_of(node) or path == ("workers",), path
        for word in keywords_of(node):
            for spelling in word, word.swapcase():
                document = configuration_with(path, spelling)
                assert (check(document), VALIDATOR.is_valid(document)) == (None, True), (path, spelling)
        if keywords_of(node):
            assert not VALIDATOR.is_valid(configuration_with(path, UNKNOWN)), path


@for_each_section
def test_the_schema_refuses_no_kind_of_value_that_the_loader_takes(check, section):
    for path, _ in settings_in(section):
        documents = (configuration_with(path, sample) for sample in SAMPLES)
        refused = [document for document in documents if not VALIDATOR.is_valid(document)]

        assert [document for document in refused if check(document) is None] == [], path


@for_each_section
def test_both_take_the_defaults_and_have_the_same_ranges(check, section):
    for path, node in settings_in(section):
        verdicts = [(node["default"], True)] if "default" in node else []
        if "maximum" in node:
            least, most = node["minimum"], node["maximum"]
            verdicts += [(least - 1, False), (least, True), (most, True), (most + 1, False)]
        for value, is_valid in verdicts:
            document = configuration_with(path, value)
            assert (check(document) is None, VALIDATOR.is_valid(document)) == (is_valid, is_valid), (path, value)


@pytest.mark.parametrize("heading", ["Timeouts", "Limits"])
def test_the_defaults_are_those_of_the_manual(heading):
    rows = manual.table("configuration.md", heading)
    documented = {key.strip("`"): default.strip("`") for key, default, *_ in rows if " " not in default}
    keys = keys_of(SCHEMA["properties"][heading.lower()])

    assert {key: str(node["default"]) for key, node in keys.items() if "default" in node} == documented


def test_what_init_writes_names_the_schema_and_is_valid(tmp_path):
    run(SALLYPORT, "init", tmp_path).check_returncode()
    text = (tmp_path / "sallyport.yaml").read_text()
    with_examples = re.sub(r"^# (?=\w+:( [\[{].*)?$|  )", "", text, flags=re.MULTILINE)

    named = re.match(r"# yaml-language-server: \$schema=(\S+)\n", text)[1]

    assert (tmp_path / named).read_text() == SCHEMA_FILE.read_text()
    assert schema_errors(text) == []
    assert {"apps", "backend", "groups", "deny", "timeouts"} <= yaml.safe_load(with_examples).keys()
    assert schema_errors(with_examples) == []


def test_the_examples_of_the_manual_pass_both(check):
    pages = "".join(page.read_text() for page in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")])
    blocks = [textwrap.dedent(block) for block in re.findall(r"```yaml\n(.*?) *```", pages, re.DOTALL)]
    # A block without any of our keys is another program's configuration.
    examples = [block for block in blocks if any(key in SCHEMA["properties"] for key in yaml.safe_load(block))]

    assert len(examples) >= 12
    for example in examples:
        text = completed(example.replace("HASH", "a" * 64))
        assert (check(text), schema_errors(text)) == (None, []), example


@pytest.mark.parametrize(
    "fragment",
    [
        "servers: {host: a.test, ports: 443, allow: Group:staff, cluster: b.test, enforce: No}",
        "servers: [&one {host: a.test, allow: [EVERYONE], tls: Upgrade}, {<<: *one, host: b.test, ports: ['1 - 9']}]",
        "servers: [{host: a.test, allow: [], via: 'HTTP://parent.test/', client_certificate: {pkcs12: a, key: ~}}]",
        "servers:\nadmin:\nregistry:\nlimits: {memory: ~}",
        f"clients: {{tokens: {{user: 1234, groups: no, sha256: {'A' * 64}, expires: 2030-12-31}}}}",
        "clients:\nregistry: {database: a.db, ca: {pkcs12: ca.p12}, library_versions: 1.2}",
        "upstream: {ca: [System, ca.pem], blocked_protocols: [ssl3, TLS 1.0, tls1_1]}",
        "limits: {bandwidth_per_identity: 10 MiB/s, request_rate_per_identity: 50/s, head_size: 2048B}",
        "listen: '[::]:8443'\ndns: {hosts: {a.test: [10.0.0.1, 'fd00::1']}}",
        "apps: {id: a, allow: everyone, config: {any: [{thing: 1}]}, services: [b, {id: c, version: 2}]}",
    ],
)
def test_every_way_of_writing_a_value_passes_both(check, fragment):
    text = completed(fragment)

    assert (check(text), schema_errors(text)) == (None, [])


@pytest.mark.parametrize(
    "fragment",
    [
        "wokers: 2",
        "workers: 0",
        "listen:",
        "listen: localhost:8443",
        "listen: 8443",
        "clients:",
        "tls:",
        "tls: {certificate: a.pem}",
        "tls: {certificate: a.pem, key: a.key, pkcs12: a.p12}",
        "tls: {certificate: a.pem, key: a.key, password_file: a}",
        "servers: [a.test]",
        "servers: [{host: a.test}]",
        "servers: [{host: a.test, allow: [staff]}]",
        "servers: [{host: a.test, allow: [group: staff]}]",
        "servers: [{host: a.test, allow: everyone, prots: 80}]",
        "servers: [{host: a.test, allow: everyone, ports: [70000]}]",
        "servers: [{host: a.test, allow: everyone, ports: []}]",
        "servers: [{host: a.test, allow: everyone, enforce: maybe}]",
        "servers: [{host: a.test, allow: everyone, via: 'http://ann:secret@parent.test'}]",
        "clients: {tokens: [{user: ann, sha256: abc}]}",
        "upstream: {blocked_protocols: [TLSv1.3]}",
        "timeouts: {connect: 10}",
        "limits: {head_size: 64KB}",
        "admin: {token_file: admin.token}",
    ],
)
def test_a_typical_mistake_fails_both(check, fragment):
    text = completed(fragment)

    assert check(text)
    assert schema_errors(text)
