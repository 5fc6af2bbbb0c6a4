"""The script behind `make run`."""

import re

from harness.processes import REPOSITORY, SALLYPORT, Process, is_listening, run
from harness.scripted import Listener


def start_demo(lab, ports):
    environment = {name: str(value) for name, value in ports.items()}
    environment |= {"SALLYPORT_BINARY": str(SALLYPORT), "DNS_PORT": str(lab.dns.port)}
    return Process(lab, REPOSITORY / "Scripts/demo.sh", lab.folder / "a demo", environment=environment)


def reserve_ports(lab):
    return {f"{name}_PORT": lab.reserve_port() for name in ("GATEWAY", "ADMIN", "WIKI", "LEGACY")}


def test_the_demo_shows_three_outcomes_and_serves_until_control_c(lab):
    ports = reserve_ports(lab)
    demo = start_demo(lab, ports)
    demo.wait_for_output("Serving until Ctrl-C")

    assert re.findall(r"record: +(\w+)", demo.output) == ["ok", "not_allowed", "tls_protocol_blocked"]
    assert re.search(r"timings: .*tls [\d.]+ ms, wait [\d.]+ ms", demo.output)
    line_to_paste = re.search(r"curl .*?\n\n", demo.output, re.DOTALL)[0]
    assert run("bash", "-c", line_to_paste).stdout == "Hello from the intranet.\n"

    demo.press_control_c()

    assert demo.wait_for_exit() == 0
    assert [port for port in ports.values() if is_listening(port)] == []


def test_the_demo_names_a_port_that_is_taken(lab):
    taken = Listener(lab).port

    demo = start_demo(lab, reserve_ports(lab) | {"ADMIN_PORT": taken})

    assert demo.wait_for_exit() == 1
    assert f"Port {taken} is taken" in demo.output
    assert "ADMIN_PORT" in demo.output
