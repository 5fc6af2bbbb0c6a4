"""From a fresh clone to an installed service. A clone has only what is committed."""

import re
import shutil
import subprocess

import pytest
from machine import Machine

from harness import manual
from harness.origins import GREETING
from harness.processes import REPOSITORY, run

# The first test waits for a build.
pytestmark = pytest.mark.timeout(900)

UNIT = "/lib/systemd/system/sallyport.service"
LOG = "/var/log/sallyport/transactions.log"
CURL = """cd /etc/sallyport; curl -sS --proxy https://localhost:443 --proxy-cacert ca.pem \
    --proxy-cert client.pem --proxy-key client.key http://127.0.0.1:8000/"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", REPOSITORY.as_uri(), folder).check_returncode()
    # The other scenarios run the optimised code, and optimising it again would take minutes.
    flags = "SWIFT_FLAGS=-Xswiftc -Onone -debug-info-format none"
    subprocess.run(["make", "package", flags], cwd=folder, check=True)
    return folder


@pytest.fixture
def machine(lab, clone):
    """A machine on which the package has been installed by the documented steps."""
    machine = Machine(lab)
    (package,) = clone.glob(".build/*.deb")
    shutil.copy(package, machine.path("/tmp"))
    steps = re.search(r"```sh\n(.*?)```", manual.section("deployment.md", "Installing the package"), re.DOTALL)[1]
    said = machine.run(steps.replace("sudo ", ""))
    assert all(step in said for step in steps.splitlines()[1:])
    return machine


def setting(machine, name):
    return re.findall(rf"^{name}=(.*)$", machine.path(UNIT).read_text(), re.MULTILINE)


def as_service(machine, command):
    (user,) = setting(machine, "User")
    (group,) = setting(machine, "Group")
    capability = setting(machine, "AmbientCapabilities")[0].lower().replace("cap_", "-all,+")
    rights = " ".join(f"--{kind}={capability}" for kind in ("inh-caps", "ambient-caps", "bounding-set"))
    return f"setpriv --reuid={user} --regid={group} --init-groups --no-new-privs {rights} {command}"


def start_service(machine):
    """Starts the service on port 443 under strace, with a web server at the address that `init` lists."""
    machine.run(f"""
        sed -i -e 's|0.0.0.0:8443|127.0.0.1:443|' -e 's|transactions: stdout|transactions: {LOG}|' /etc/sallyport/*.yaml
        install -d -o sallyport -g sallyport -m 750 /var/log/{setting(machine, "LogsDirectory")[0]}
        install -d -o sallyport -g sallyport -m 700 /var/lib/{setting(machine, "StateDirectory")[0]}
        install -o sallyport /dev/null /run/calls""")
    machine.path("/tmp/index.html").write_bytes(GREETING)
    machine.start("/usr/bin/python3 -u -m http.server -b 127.0.0.1 -d /tmp 8000").wait_for_output("Serving HTTP")
    traced = as_service(machine, f"strace -D -f -o /run/calls {setting(machine, 'ExecStart')[0]}")
    machine.start(f"exec 2>>/run/journal; echo process $$ is started >&2; exec {traced}")
    machine.wait_for_text("/run/journal", "listening on")


def main_process(machine):
    return machine.run("systemctl show --property=MainPID --value sallyport.service").strip()


def system_calls(group):
    names = re.findall(r"^ +(@?[\w-]+)$", run("systemd-analyze", "syscall-filter", group).stdout, re.MULTILINE)
    return {call for name in names for call in (system_calls(name) if name.startswith("@") else [name])}


def assert_the_unit_permits_what_was_traced(machine):
    trace = machine.path("/run/calls").read_text()
    allowed, denied = setting(machine, "SystemCallFilter")
    made = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    families = set(re.findall(r"socket(?:pair)?\((AF_\w+)", trace))

    assert {"bind", "socketpair", "execve"} <= made
    assert made - (system_calls(allowed) - system_calls(denied.removeprefix("~"))) == set()
    assert families <= set(setting(machine, "RestrictAddressFamilies")[0].split())
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)


def test_a_clone_builds_and_runs(lab, clone):
    binary = clone / ".build/static/release/sallyport"

    assert run(binary, "init", lab.folder).returncode == 0
    assert "is valid" in run(binary, "check", cwd=lab.folder).stdout
    _, version, _, commit, *_ = run(binary, "--version").stdout.split()
    assert commit == run("git", "rev-parse", "--short=12", "HEAD", cwd=clone).stdout.strip() + ";"
    assert len(list(clone.glob(f".build/sallyport_{version}_*.deb"))) == 1
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""


def test_the_package_is_complete_and_its_unit_is_sound(machine):
    assert "swift" not in machine.run("ldd /usr/bin/sallyport")
    assert ".symtab" not in machine.run("readelf --sections /usr/bin/sallyport")
    dependencies = machine.run("dpkg-query --show --showformat='${Depends}' sallyport")
    libraries = "libmimalloc libsqlite3 libgssapi-krb5 libkrb5 libpsl libcjose libqrencode zlib1g"
    for library in libraries.split():
        assert library in dependencies
    assert machine.run("dpkg --verify sallyport") == ""
    assert all(command in machine.run("man sallyport") for command in ("token new", "sallyport diagnose"))
    assert "serve" in machine.run("HOME=/tmp fish -c 'complete --do-complete \"sallyport se\"'")
    machine.run("zsh -fc 'autoload compinit; compinit -u -D; [[ $_comps[sallyport] ]]'")
    machine.run("bash -c '. /usr/share/bash-completion/completions/sallyport; complete -p sallyport'")
    machine.run("promtool check config /usr/share/doc/sallyport/examples/prometheus.yaml")

    assert machine.run(f"systemd-analyze verify {UNIT} 2>&1") == ""
    # An exposure of 2.0 out of 10.
    machine.run(f"systemd-analyze security --offline=true --threshold=20 {UNIT}")


def test_the_service_serves_through_reload_rotation_and_upgrade_until_it_is_removed(machine):
    def reads(user, file):
        return machine.attempt(f"runuser -u {user} -- test -r /etc/sallyport/{file}").returncode == 0

    secrets = ["admin.token", "ca.key", "client.key", "device-ca.key", "gateway.key"]
    assert [file for file in secrets if reads("sallyport", file)] == ["admin.token", "device-ca.key", "gateway.key"]
    assert [file for file in [*secrets, "ca.pem"] if reads("nobody", file)] == ["ca.pem"]

    start_service(machine)
    assert machine.run(CURL) == GREETING.decode()
    machine.wait_for_text(LOG, "first-user")

    machine.run("cd /etc/sallyport; sallyport access-key new erin && sallyport backup /tmp/copy.db")
    assert machine.run("stat -c %U /var/lib/sallyport/* | sort -u") == "sallyport\n"

    first = main_process(machine)
    for command in setting(machine, "ExecReload"):
        machine.run(as_service(machine, command.replace("$MAINPID", first)))
    machine.wait_for_text("/run/journal", "reloaded")

    machine.run("logrotate --force /etc/logrotate.d/sallyport")
    machine.wait_for_text(f"{LOG}.1", "first-user")
    machine.wait_for_text("/var/log/sallyport/audit.log.1", "access-key.new")
    machine.wait_for_text(LOG, "")
    machine.run(f"{CURL}index.html")
    machine.wait_for_text(LOG, "index.html")

    machine.run("dpkg --install sallyport_*.deb")
    assert main_process(machine) != first
    assert machine.run(f"readlink /proc/{main_process(machine)}/exe") == "/usr/bin/sallyport\n"
    assert machine.run(CURL) == GREETING.decode()
    assert "erin" in machine.run("cd /etc/sallyport; sallyport access-key list")
    assert_the_unit_permits_what_was_traced(machine)

    machine.run("dpkg --purge sallyport")
    machine.wait_for_text("/run/journal", "draining; signal again")
    left = ["/usr/bin/sallyport", "/etc/logrotate.d/sallyport", "/var/log/sallyport", "/etc/sallyport/gateway.key"]
    assert [path for path in left if machine.path(path).exists()] == ["/etc/sallyport/gateway.key"]
