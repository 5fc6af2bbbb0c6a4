"""A new process takes over the listening sockets, and tells systemd."""

import contextlib
import json
import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.assertions import assert_carries_both_ways, assert_ends_cleanly, assert_revoked
from harness.commands import command
from harness.configuration import change_configuration, rule
from harness.gateway import Gateway
from harness.load import Load
from harness.origins import Nginx
from harness.processes import SALLYPORT, is_listening
from harness.scripted import Listener, open_tunnel
from harness.upgrades import LONG_DRAIN, ServiceManager, is_reaped, own_successor, upgrade
from harness.waiting import wait_until


def has_exited(process):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" in Path(f"/proc/{process}/status").read_text()
    return True


def install(lab, source):
    """Replaces the binary as a package manager does: it writes a new file, and renames that over the old."""
    shutil.copy(source, lab.folder / "sallyport.new")
    return (lab.folder / "sallyport.new").replace(lab.folder / "sallyport")


def wait_for_takeover(gateway, count):
    """Waits until that many processes have taken over from the first, and returns the id of the last."""

    def successors():
        return re.findall(r"process (\d+) has taken over", gateway.process.output)

    wait_until(lambda: len(successors()) == count, "another process to take over")
    return own_successor(gateway, int(successors()[-1]))


def test_the_new_binary_serves_while_the_old_one_finishes_its_tunnel(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, binary=install(lab, SALLYPORT), servers=[rule(origin)], timeouts=LONG_DRAIN)
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    binary = install(lab, SALLYPORT)
    successor = upgrade(gateway)

    assert Path(f"/proc/{successor}/exe").samefile(binary)
    assert gateway.admin.get("/readyz").status == 200
    assert_carries_both_ways(tunnel, peer)
    assert_ends_cleanly(tunnel, peer)
    assert gateway.process.wait_for_exit() == 0
    assert_ends_cleanly(gateway.client(protocol).tunnel(origin.authority), origin.accept())
    assert [record["outcome"] for record in gateway.records(2)] == ["ok", "ok"]


@pytest.mark.cpu_heavy
def test_ten_upgrades_under_load_lose_no_request(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN, workers=2)
    processes = []

    with Load(gateway, origin) as load:
        for number in range(10):
            load.wait_for_more(50)
            change_configuration(gateway.file, workers=1 + number % 3)
            processes.append(upgrade(gateway))
        load.wait_for_more(50)

    assert load.failures == []
    assert gateway.process.wait_for_exit() == 0
    wait_until(lambda: all(map(has_exited, processes[:-1])), "the old processes to exit")
    assert {record["outcome"] for record in gateway.records(load.answered)} == {"ok"}


@pytest.mark.parametrize("fault", ["configuration", "binary", "missing binary"])
def test_a_failed_upgrade_leaves_the_old_process_serving(lab, fault):
    origin = Nginx(lab)
    binary = install(lab, SALLYPORT)
    gateway = Gateway(lab, binary=binary, servers=[rule(origin)])
    valid = gateway.file.read_text()
    if fault == "configuration":
        gateway.file.write_text("{")
    elif fault == "binary":
        install(lab, shutil.which("false"))
    else:
        binary.unlink()

    gateway.process.signal(signal.SIGUSR2)

    gateway.process.wait_for_output("the upgrade failed")
    assert gateway.admin.metric("sallyport_upgrade_failures_total") == 1
    assert gateway.client("h2").get(origin.url()).status == 200
    gateway.file.write_text(valid)
    install(lab, SALLYPORT)
    upgrade(gateway)
    assert gateway.process.wait_for_exit() == 0


def test_a_successor_that_dies_is_reaped_and_replaced(lab):
    origin = Listener(lab)
    systemd = ServiceManager(lab)
    environment = {"NOTIFY_SOCKET": systemd.environment["NOTIFY_SOCKET"]}
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN, environment=environment)
    tunnel, peer = open_tunnel(gateway, origin)
    first = upgrade(gateway)

    os.kill(first, signal.SIGKILL)

    second = wait_for_takeover(gateway, 2)
    assert is_reaped(first)
    assert f"process {first}, which had taken over, was ended by signal 9" in gateway.process.output
    assert [int(systemd.expect("MAINPID")["MAINPID"]) for _ in range(3)] == [first, gateway.process.id, second]
    assert_ends_cleanly(*open_tunnel(gateway, origin))
    assert_carries_both_ways(tunnel, peer)
    assert_ends_cleanly(tunnel, peer)
    assert gateway.process.wait_for_exit() == 0


@pytest.mark.parametrize("has_systemd", [True, False], ids=["systemd", "alone"])
def test_a_successor_that_cannot_be_replaced_makes_the_old_process_fail(lab, has_systemd):
    origin = Listener(lab)
    environment = ServiceManager(lab).environment if has_systemd else None
    binary = install(lab, SALLYPORT)
    gateway = Gateway(lab, binary=binary, servers=[rule(origin)], timeouts=LONG_DRAIN, environment=environment)
    tunnel, peer = open_tunnel(gateway, origin)
    successor = upgrade(gateway)
    install(lab, shutil.which("false"))
    gateway._exit_status = 1

    os.kill(successor, signal.SIGKILL)

    gateway.process.wait_for_output("the new process exited with status 1; giving up")
    # Where nothing would start the gateway again, ending the tunnel early would gain nothing.
    if not has_systemd:
        assert_carries_both_ways(tunnel, peer)
        assert_ends_cleanly(tunnel, peer)
    assert gateway.process.wait_for_exit() == 1


def test_a_successor_that_is_stopped_is_reaped_and_not_replaced(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN)
    tunnel, peer = open_tunnel(gateway, origin)
    successor = upgrade(gateway)

    os.kill(successor, signal.SIGTERM)

    wait_until(lambda: is_reaped(successor), "the successor to be reaped")
    assert_ends_cleanly(tunnel, peer)
    assert gateway.process.wait_for_exit() == 0
    assert not is_listening(gateway.port)


def test_a_process_in_between_that_dies_is_not_replaced(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN)
    tunnel, peer = open_tunnel(gateway, origin)
    between = upgrade(gateway)
    # Every worker of the first process has closed its listener by the time that it has reloaded.
    gateway.process.wait_for_output("reloaded")
    open_tunnel(gateway, origin)
    upgrade(gateway)

    os.kill(between, signal.SIGKILL)

    wait_until(lambda: is_reaped(between), "the process in between to be reaped")
    assert_ends_cleanly(tunnel, peer)
    assert gateway.process.wait_for_exit() == 0
    assert "starting another" not in gateway.process.output


def test_a_revocation_reaches_a_tunnel_that_an_earlier_process_still_carries(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN)
    tunnel = gateway.client("h2").tunnel(origin.authority)
    peer = origin.accept()
    between = upgrade(gateway)
    upgrade(gateway)
    wait_until(lambda: has_exited(between), "the process in between to exit")
    assert_carries_both_ways(tunnel, peer)

    gateway.reload(servers=[])

    assert_revoked(gateway, tunnel, peer, "no rule lists")


def test_a_reload_during_an_upgrade_reaches_the_new_process(lab):
    origin = Nginx(lab)
    script = lab.folder / "slow"
    binary = install(lab, SALLYPORT)
    gateway = Gateway(lab, binary=binary, servers=[rule(origin)])
    # The new process reads the file as it is now, and only once the test has reloaded.
    earlier = shutil.copy(gateway.file, gateway.file.with_name("earlier.yaml"))
    gate = lab.folder / "gate"
    os.mkfifo(gate)
    script.write_text(f"#!/bin/sh\nread line <{gate}\nexec {SALLYPORT} serve --config {earlier}\n")
    script.chmod(0o755)
    install(lab, script)

    with ThreadPoolExecutor() as pool:
        upgrading = pool.submit(upgrade, gateway)
        with gate.open("w"):
            gateway.reload()
        upgrading.result()

    wait_until(lambda: f"reloaded {earlier}" in gateway.process.output, "the new process to reload")


@pytest.mark.parametrize("init", [[], ["timeout", "--foreground", "60"]], ids=["process 1", "its command"])
def test_an_upgrade_that_would_end_the_container_is_refused(lab, init):
    origin = Nginx(lab)
    container = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc", *init]
    gateway = Gateway(lab, launcher=container, servers=[rule(origin)])
    try:
        result = command(gateway.file, "upgrade")

        assert (result.returncode, "process 1" in result.stderr) == (1, True)
        assert gateway.client("h2").get(origin.url()).status == 200
    finally:
        # unshare passes no SIGTERM on.
        gateway.kill()


def test_an_upgrade_moves_to_a_new_address(lab):
    origin = Nginx(lab)
    port = lab.reserve_port()
    gateway = Gateway(lab, servers=[rule(origin)])

    change_configuration(gateway.file, listen=f"127.0.0.1:{port}")
    upgrade(gateway)

    assert gateway.client("h2", port=port).get(origin.url()).status == 200
    wait_until(lambda: not is_listening(gateway.port), "the old address to close")
    assert gateway.admin.api("POST", "reload")["needsRestart"] == []


@pytest.mark.parametrize("abstract", [False, True], ids=["path", "abstract"])
def test_systemd_is_notified_of_each_step(lab, abstract, monkeypatch):
    monkeypatch.chdir(lab.folder)
    name = f"@sallyport-test-{lab.reserve_port()}" if abstract else "notify"
    systemd = ServiceManager(lab, name)
    gateway = Gateway(lab, environment=systemd.environment)
    assert systemd.expect("READY")["STATUS"] == "Serving"
    assert systemd.expect("WATCHDOG") == {"WATCHDOG": "1"}

    valid = json.loads(gateway.file.read_text())
    gateway.file.write_text("{")
    gateway.process.signal(signal.SIGHUP)
    assert int(systemd.expect("RELOADING")["MONOTONIC_USEC"]) > 0
    assert systemd.expect("READY")["STATUS"].startswith("Serving the old configuration: ")

    gateway.file.write_text(json.dumps(valid))
    successor = upgrade(gateway)
    assert systemd.expect("MAINPID")["MAINPID"] == str(successor)
    assert gateway.process.wait_for_exit() == 0
    os.kill(successor, signal.SIGTERM)
    assert systemd.expect("STOPPING") == {"STOPPING": "1"}
