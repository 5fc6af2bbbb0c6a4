"""`agent install` and `status`, with GNOME's keyring. slow_linux_laptop.py adds systemd, browsers, ssh and psql."""

import json

import pytest

from harness.agent import AS_NOBODY
from harness.configuration import rule
from harness.devices import APP
from harness.laptop import Laptop
from harness.origins import GREETING
from harness.processes import run
from harness.stores import PASSWORD
from harness.waiting import wait_until

OWN_SSH_SETTINGS = b"""Host build
  HostName db.corp.test
Host home
  HostName nas.private.test
Host *.private.test
  ForwardAgent yes
Host near.corp.test
  ProxyJump bastion.test
# caf\xe9
"""


def test_install_points_each_program_at_the_users_servers_and_uninstall_undoes_it(lab):
    laptop = Laptop(lab, home_name="josé's 100% $HOME")
    listed = {"host": "*.corp.test", "ports": [22, 443], "allow": "group:staff"}
    closed = {"host": "payroll.test", "allow": "group:hr"}
    laptop.gateway.reload(servers=[rule(laptop.origin), listed, closed])
    ssh_config = laptop.home / ".ssh/config"
    ssh_config.parent.mkdir()
    ssh_config.write_bytes(OWN_SSH_SETTINGS)
    ssh_config.chmod(0o644)
    laptop.output("gsettings", "set", "org.gnome.system.proxy", "autoconfig-url", "http://old.test/wpad.dat")

    assert "It is not running" in laptop.install().stdout
    # The second run finds the key, and adds nothing twice.
    laptop.output("sallyport", "agent", "install", "--listen", laptop.address)

    verdict = laptop.run("systemd-analyze", "--user", "--man=no", "verify", laptop.unit)
    assert (verdict.returncode, laptop.unit.name in verdict.stderr) == (0, False)
    assert PASSWORD not in laptop.saved_key() + laptop.unit.read_text()
    assert laptop.saved_key() not in laptop.unit.read_text()
    assert (laptop.setting("mode"), laptop.setting("autoconfig-url")) == (
        "'auto'",
        f"'http://{laptop.address}/proxy.pac'",
    )
    assert laptop.git_proxy("https://git.eu.corp.test/a.git") == f"http://{laptop.address}"
    assert laptop.git_proxy("https://payroll.test/a.git") == laptop.git_proxy("https://other.test/a.git") == ""
    assert "tunnel" in laptop.ssh_proxy("build")
    assert laptop.ssh_proxy("-p2222", "build") == laptop.ssh_proxy("other.test") == ""
    assert laptop.ssh_proxy("near.corp.test") == ""
    assert "forwardagent no" in laptop.output("ssh", "-G", "-F", ".ssh/config", "home")

    laptop.gateway.reload(servers=[rule(laptop.origin), closed, {"host": "new.test", "allow": "group:staff"}])
    agent = laptop.start_unit_by_hand()
    wait_until(lambda: laptop.git_proxy("https://new.test/a.git"), "the agent to rewrite the settings")
    pac = ["curl", "--silent", f"http://{laptop.address}/proxy.pac"]
    assert laptop.get() == GREETING.decode()
    assert (f"PROXY {laptop.address}" in run(*pac).stdout, "payroll" in run(*pac).stdout) == (True, False)
    assert "This is a proxy" in run(*pac, "--header", "Host: rebound.test").stdout
    assert "only the user who runs it" in run(*AS_NOBODY, *pac).stdout

    assert "still runs on" in laptop.run("sallyport", "agent", "uninstall").stderr
    agent.close()

    assert (laptop.setting("autoconfig-url"), ssh_config.stat().st_mode & 0o777) == (
        "'http://old.test/wpad.dat'",
        0o644,
    )
    assert (laptop.saved_key(), laptop.setting("mode"), ssh_config.read_bytes()) == ("", "'none'", OWN_SSH_SETTINGS)
    assert "include" not in laptop.output("git", "config", "--global", "--list")
    assert not list((laptop.home / ".config").rglob("*sallyport*"))
    assert "no terminal to ask for a password" in laptop.run("sallyport", "status").stderr


def test_a_catch_all_keeps_its_ports_and_a_later_choice_of_the_user_stays(lab):
    laptop = Laptop(lab)
    laptop.gateway.reload(servers=[{"host": "*", "ports": [22, 443], "allow": "group:staff"}])
    laptop.install().check_returncode()
    ssh_config = laptop.home / ".ssh/config"
    ssh_config.write_text("Host a\n" + ssh_config.read_text() + "Port 22\nHost late\n  HostName 127.0.0.1\n")
    laptop.output("gsettings", "set", "org.gnome.system.proxy", "mode", "manual")

    laptop.install().check_returncode()

    urls = ["https://git.example.test/a", "http://git.example.test/a", "https://localhost/a"]
    assert [bool(laptop.git_proxy(url)) for url in urls] == [True, False, False]
    assert [bool(laptop.ssh_proxy(host)) for host in ("b.test", "localhost", "late")] == [True, False, False]
    assert ssh_config.read_text().startswith("Host a\nMatch all\nPort 22\nHost late\n")
    assert laptop.setting("mode") == "'manual'"


def test_an_idle_lock_revokes_the_key_and_refuses_another(lab):
    laptop = Laptop(lab)
    agent = laptop.start_installed_agent()
    key = laptop.saved_key()

    laptop.gateway.reload(registry={"idle_lock": "1h"})

    agent.wait_for_output("the administrator demands the store's password (idle_lock)")
    assert "started again, with the store's password" in laptop.get()
    listing = laptop.run(f"SALLYPORT_PASSWORD={key}", "sallyport", "store", "ls", "--store", laptop.store)
    assert "the password is wrong" in listing.stderr
    agent.close()
    laptop.output("sallyport", "agent", "uninstall")
    refused = laptop.install()
    assert (refused.returncode, "(idle_lock)" in refused.stderr) == (1, True)
    assert (laptop.unit.exists(), laptop.saved_key()) == (False, "")


def test_a_wipe_leaves_no_key_and_no_names(lab):
    laptop = Laptop(lab)
    agent = laptop.start_installed_agent()

    laptop.device.apply_action("wipe")

    assert agent.wait_for_exit() == 1
    assert (list(laptop.store.iterdir()), laptop.saved_key(), laptop.git_proxy(laptop.origin.url())) == ([], "", "")
    assert laptop.setting("mode") == "'none'"
    laptop.output("sallyport", "agent", "uninstall")


@pytest.mark.parametrize("missing", ["keyring", "port", "gateway"])
def test_an_install_that_cannot_work_changes_nothing(lab, missing):
    laptop = Laptop(lab)
    if missing == "keyring":
        laptop.stop_keyring()
    if missing == "gateway":
        laptop.gateway.stop()

    result = laptop.install(*[f"--forward={laptop.origin.port}=db.test:5432"] * (missing == "port"))

    assert (result.returncode, missing in result.stderr) == (1, True)
    assert not any(path.exists() for path in (laptop.unit, laptop.home / ".ssh", laptop.store / "saved-key"))


def test_status_without_an_agent_and_a_desktop_that_has_its_own_proxy(lab):
    laptop = Laptop(lab)
    laptop.output("gsettings", "set", "org.gnome.system.proxy", "mode", "manual")
    assert "has a proxy setting already" in laptop.install().stdout
    assert laptop.setting("mode") == "'manual'"

    status = json.loads(laptop.output("sallyport", "status", "--json"))
    assert "the installed agent is not running" in status["problem"]
    expected = {"state": "authorized", "user": "erin", "app": APP, "reachable": True, "keyring": True}
    assert (status.items() >= expected.items(), "agent" in status) == (True, False)

    listing = laptop.run("sallyport", "store", "ls", "--store", laptop.store)
    assert "no terminal to ask for a password" in listing.stderr
    unlock = laptop.run(f"SALLYPORT_PASSWORD={laptop.saved_key()}", "sallyport", "unlock", "--key", "any")
    assert "takes the store's password" in unlock.stderr

    laptop.device.apply_action("block")
    result = laptop.run("sallyport", "status")
    assert (result.returncode, "an administrator has blocked this device" in result.stdout) == (1, True)
