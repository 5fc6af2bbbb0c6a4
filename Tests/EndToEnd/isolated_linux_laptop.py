"""The scenario that slow_linux_laptop.py runs in namespaces of its own."""

import re
from pathlib import Path

from harness.chromium import Chromium, trust_authorities
from harness.configuration import rule
from harness.desktop import UNIT, Desktop
from harness.firefox import Firefox
from harness.git_server import GitServer, git
from harness.local_apps import MAIL, NOTES, Machine
from harness.origins import GREETING, NAME, Nginx, Origin
from harness.postgres import Postgres
from harness.processes import ENVIRONMENT, is_listening, run
from harness.provider import PROVIDER_NAME, Browser, Provider, sign_in_gateway
from harness.ssh_server import SSHServer
from harness.stores import PASSWORD
from harness.waiting import wait_until


def log_in(desktop, *options, variables=()):
    login = desktop.start(*variables, "sallyport", "login", "--no-browser", *options)
    login.wait_for_output("&state=")
    Browser(desktop.lab).visit(re.search(r"https://\S+", login.output)[0])
    assert login.wait_for_exit() == 0


def page_in(browser, lab, url):
    tab = browser.new_tab(lab)
    tab.load(url)
    return tab.evaluate("document.body.innerText").strip()


def test_the_browser_git_ssh_and_psql_work_also_after_a_reboot(lab, monkeypatch):
    site, repositories, shell, database = Nginx(lab, "https"), GitServer(lab, "https"), SSHServer(lab), Postgres(lab)
    original = lab.new_folder("original")
    git("init", "--initial-branch=main", cwd=original)
    git("commit", "--allow-empty", "--message=Begin", cwd=original)
    git("push", repositories.repository, "main", cwd=original)
    # The pattern also covers the identity provider.
    servers = [rule(site, repositories, shell, Origin(database.port), host="*.test")]
    gateway = sign_in_gateway(lab, Provider(lab), servers=servers)
    desktop = Desktop(lab, home_name="a 100% $HOME's")
    desktop.start_service_manager()
    # What a company's laptop has already: the intranet's CA, and the user's ssh key.
    authority = lab.pki.certificate("intranet-ca")
    desktop.output("git", "config", "--global", "http.sslCAInfo", authority)
    (desktop.home / "known_hosts").write_text(f"[{NAME}]:{shell.port} {shell.public_host_key}")
    local_port = lab.reserve_port()

    trust = ["--proxy-cacert", lab.pki.certificate("gateway-ca")]
    log_in(desktop, gateway.url, *trust, variables=[f"SALLYPORT_PASSWORD={PASSWORD}"])
    installed = desktop.install(f"--forward={local_port}={NAME}:{database.port}")
    print(installed.stdout)
    assert "The agent is running on 127.0.0.1:3128" in installed.stdout

    def use_git_ssh_and_psql(folder):
        desktop.output("git", "clone", repositories.url("/project.git"), folder)
        assert desktop.output("git", "-C", folder, "log", "--format=%s") == "Begin\n"
        # ssh looks for its settings in the account's home, and not in HOME.
        own = ["-F", ".ssh/config", "-i", shell.user_key, "-oUserKnownHostsFile=known_hosts", "-oBatchMode=yes"]
        assert desktop.output("ssh", *own, f"-p{shell.port}", NAME, "cat", stdin="hello") == "hello"
        connection = f"host={NAME} hostaddr=127.0.0.1 port={local_port} user=admin dbname=postgres"
        assert desktop.output("psql", "-XAt", connection, "-c", "SELECT 6 * 7") == "42\n"

    use_git_ssh_and_psql("before")

    desktop.shut_down()
    assert not is_listening(3128)
    desktop.start_bus()
    desktop.start_service_manager()
    assert desktop.status()["state"] == "password_required"
    desktop.start_keyring()
    wait_until(lambda: desktop.status()["state"] == "authorized", "the agent to get its key", 0.1)

    use_git_ssh_and_psql("after")
    print(desktop.output("sallyport", "status"))
    variables = Path(f"/proc/{desktop.systemctl('show', '--value', '-pMainPID', UNIT)}/environ").read_text()
    assert "SALLYPORT_" not in variables

    # The browsers get the desktop's variables, and no proxy setting of their own.
    with monkeypatch.context() as patch:
        for name in ("XDG_CURRENT_DESKTOP", "GSETTINGS_BACKEND"):
            patch.setitem(ENVIRONMENT, name, desktop.variables[name])
        patch.setitem(ENVIRONMENT, "XDG_CONFIG_HOME", str(desktop.home / ".config"))
        home = lab.new_folder("browser")
        trust_authorities(lab.pki, home)
        assert page_in(Chromium(lab, home, ["--password-store=basic"]), lab, site.url()) == GREETING.decode().strip()
        assert page_in(Firefox(lab, [authority], {}), lab, site.url()) == GREETING.decode().strip()

    # Signing in again takes no password, and the browser goes to the provider without the agent.
    log_in(desktop)
    script = desktop.output("curl", "--silent", "http://127.0.0.1:3128/proxy.pac")
    lookups = (
        f"console.log(['{NAME}', '{PROVIDER_NAME}'].map(host => FindProxyForURL(`https://${{host}}/`, host)) + '')"
    )
    assert run("node", stdin=script + lookups).stdout == "PROXY 127.0.0.1:3128,DIRECT\n"

    gateway.admin.api("POST", f"devices/{desktop.status()['device']}/wipe")
    wait_until(lambda: desktop.systemctl("is-active", UNIT) == "inactive", "the unit to stay down", 0.1)
    desktop.output("sallyport", "agent", "uninstall")
    assert desktop.systemctl("show", "--value", "-pLoadState", UNIT) == "not-found"
    assert {record["user"] for record in gateway.final_records()} == {"erin@corp.example"}


def test_the_installed_agent_meets_a_delegate_at_the_sessions_broker(lab):
    machine, desktop = Machine(lab, delegates=[MAIL]), Desktop(lab)
    machine.variables["XDG_RUNTIME_DIR"] = desktop.variables["XDG_RUNTIME_DIR"]
    mail, notes = machine.activate(MAIL), machine.activate(NOTES)
    desktop.start_service_manager()
    desktop.install("--store", notes.folder, "--no-client-settings").check_returncode()

    mail.delegate()

    wait_until(lambda: desktop.status().get("delegates") == [MAIL], "the agent's link", 0.1)
    assert desktop.systemctl("is-active", UNIT) == "active"
