"""`init`, `token new`, `serve` and the command line itself."""

import hashlib
import json
import re
import stat

import pytest
import yaml

from harness.configuration import on_loopback, rule, write_configuration
from harness.gateway import Gateway
from harness.origins import GREETING, Nginx
from harness.processes import SALLYPORT, Process, run
from harness.scripted import Listener


def sallyport(*arguments, cwd=None):
    return run(SALLYPORT, *arguments, cwd=cwd)


def new_token(user):
    """Returns a new token and its entry for `clients.tokens`, as a person would copy them from the output."""
    result = sallyport("token", "new", user)
    assert result.returncode == 0
    (entry,) = yaml.safe_load(re.search(r"- \{.*\}", result.stdout)[0])
    (token,) = (word for word in result.stdout.split() if hashlib.sha256(word.encode()).hexdigest() == entry["sha256"])
    return token, entry


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("command", ["init", "serve", "check", "token new"])
def test_every_command_has_help_with_an_example(lab, command):
    result = sallyport(*command.split(), "--help", cwd=lab.folder)

    assert result.returncode == 0
    assert "example" in result.stdout.lower()
    assert f"sallyport {command}" in result.stdout


@pytest.mark.parametrize("arguments", ["frobnicate", "serve --frobnicate", "check --config", "token new", "check"])
def test_wrong_usage_exits_with_2_and_says_so_on_stderr(lab, arguments):
    result = sallyport(*arguments.split(), cwd=lab.folder)

    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


def test_init_writes_what_check_accepts_and_keeps_secrets_private(lab):
    assert sallyport("init", cwd=lab.folder).returncode == 0

    assert sallyport("check", cwd=lab.folder).returncode == 0
    text = (lab.folder / "sallyport.yaml").read_text()
    assert "# " in text
    keys = [file for file, content in contents(lab.folder).items() if b"PRIVATE KEY" in content]
    assert keys
    for secret in (*keys, lab.folder / yaml.safe_load(text)["admin"]["token_file"]):
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600


def test_init_never_overwrites(lab):
    sallyport("init", lab.folder)
    (lab.folder / "sallyport.yaml").unlink()
    before = contents(lab.folder)

    assert sallyport("init", lab.folder).returncode == 1
    assert contents(lab.folder) == before


def test_a_gateway_serves_from_what_init_wrote(lab):
    origin = Nginx(lab)
    port = lab.reserve_port()
    folder = lab.folder / "new" / "gateway"
    assert sallyport("init", folder, "--host", "gateway.test").returncode == 0
    token, entry = new_token("tina")

    settings = yaml.safe_load((folder / "sallyport.yaml").read_text())
    settings["listen"] = f"127.0.0.1:{port}"
    settings["admin"]["listen"] = f"127.0.0.1:{lab.reserve_port()}"
    settings["clients"]["tokens"] = [entry]
    settings["servers"] = [rule(origin, allow="user:tina")]
    settings["dns"] = {"servers": lab.dns.address, **on_loopback("app.test")}
    (folder / "sallyport.yaml").write_text(json.dumps(settings))
    Process(lab, SALLYPORT, "serve", "--config", folder / "sallyport.yaml").wait_for_output("listening on")

    proxy = ["--proxy", f"https://gateway.test:{port}", "--resolve", f"gateway.test:{port}:127.0.0.1"]
    trust = ["--proxy-cacert", folder / settings["clients"]["ca"]]
    result = run("curl", "--disable", "-sS", *proxy, *trust, "--proxy-user", f"tina:{token}", origin.url())
    assert result.stdout == GREETING.decode()


def test_a_new_token_is_random_and_works(lab):
    origin = Nginx(lab)
    token, entry = new_token("tina")
    other_token, _ = new_token("tina")
    gateway = Gateway(lab, servers=[rule(origin, allow="user:tina")], clients={"tokens": [entry]})

    assert len(token) >= 32
    assert gateway.client("h2", certificate=None, token=token).get(origin.url()).status == 200
    assert gateway.client("h2", certificate=None, token=other_token).get(origin.url()).status == 407


def test_token_new_speaks_json():
    printed = json.loads(sallyport("token", "new", "tina", "--json").stdout)

    assert printed["user"] == "tina"
    assert printed["sha256"] == hashlib.sha256(printed["token"].encode()).hexdigest()


@pytest.mark.parametrize("listener", ["devices", "admin"])
def test_serve_exits_with_1_when_a_port_is_taken(lab, listener):
    taken = f"127.0.0.1:{Listener(lab).port}"
    file = write_configuration(lab, **({"listen": taken} if listener == "devices" else {"admin": {"listen": taken}}))

    result = sallyport("serve", "--config", file)

    assert result.returncode == 1
    assert taken in result.stderr


def test_a_second_gateway_does_not_silently_share_the_port(lab):
    first = Gateway(lab, workers=2)

    result = sallyport("serve", "--config", write_configuration(lab, listen=first.address, workers=2))

    assert result.returncode == 1
    assert first.address in result.stderr
