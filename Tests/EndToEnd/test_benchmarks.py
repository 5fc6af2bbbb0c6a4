"""The program behind `make bench`. Its figures are not checked here."""

import json
import sys
from xml.etree import ElementTree

import pytest

from harness.origins import Nghttpd
from harness.processes import REPOSITORY, SALLYPORT, run

pytestmark = [pytest.mark.cpu_heavy, pytest.mark.unsanitized(reason="it tests the benchmarks")]

# Commands for a wrapper of the binary. Each breaks something in the benchmark's folder before the gateway starts.
REFUSALS = 'sed -i s/group:staff/group:nobody/ "$3"'
SHORT_BODIES = "truncate --size=1000 files/small"
SHORT_QUEUES = 'sed -i s/10000000/1/ "$3"'
ALTERED_BODIES = "sed -i s/f/g/ files/small site/style.css"

# Python programs that take the gateway's configuration file as their argument. Both start by reading its ports.
READ_PORTS = """
import json, os, socket, sys
settings = json.load(open(sys.argv[1]))
sections = {"devices": settings, "admin": settings["admin"], "backend": settings["backend"]}
addresses = {name: ("127.0.0.1", int(section["listen"].split(":")[1])) for name, section in sections.items()}
"""
# Says for each port whether another program could bind it.
PORT_PROBE = f"""{READ_PORTS}
for name, address in addresses.items():
    try:
        socket.socket().bind(address)
        print(name, "free")
    except OSError:
        print(name, "held")
"""
# Listens in the gateway's place, and exits at the first byte from a client.
CRASHING_GATEWAY = f"""{READ_PORTS}
listeners = {{name: socket.create_server(address) for name, address in addresses.items()}}
while not (connection := listeners["devices"].accept()[0]).recv(1):
    connection.close()
print("out of order", flush=True)
os._exit(3)
"""


def bench(folder, *workloads, gateway=SALLYPORT, peers="none"):
    flags = [f"--gateway={gateway}", f"--peers={peers}", f"--output={folder}", "--rounds=1", "--seconds=0.1"]
    result = run(sys.executable, REPOSITORY / "Benchmarks", *workloads, *flags)
    return result, json.loads((folder / "results.json").read_text())


def test_a_run_prints_a_table_and_writes_json_and_a_chart(tmp_path):
    result, document = bench(tmp_path, "h2-h1", "push", peers="nginx")

    assert result.returncode == 0
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["row", "h2-h1", "push"]
    requests, push = document["rows"]
    assert requests["ratio"] == requests["medians"]["sallyport"] / requests["medians"]["nginx"]
    assert requests["met"] == (requests["ratio"] <= requests["at_most"])
    assert push["reference"] == "push off"
    assert document["hardware"]["cores"] >= 1
    assert document["versions"]["sallyport"].startswith("sallyport ")
    assert {"h2-h1", "nginx", "push on"} <= set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


def wrapper_script(folder, fault):
    gateway = folder / "faulty"
    gateway.write_text(f'#!/bin/sh\n[ "$1" = serve ] && {fault}\nexec "{SALLYPORT}" "$@"\n')
    gateway.chmod(0o755)
    return gateway


def test_no_other_program_can_take_a_port_before_the_gateway_listens(tmp_path):
    probe = tmp_path / "rival.py"
    probe.write_text(PORT_PROBE)
    gateway = wrapper_script(tmp_path, f'"{sys.executable}" "{probe}" "$3" >>"{tmp_path}/ports"')

    result, _ = bench(tmp_path, "notify", gateway=gateway)

    assert result.returncode == 0
    assert set((tmp_path / "ports").read_text().splitlines()) == {"devices held", "admin held", "backend held"}


def test_a_gateway_that_ends_during_a_workload_is_quoted(tmp_path):
    crashing = tmp_path / "quitter.py"
    crashing.write_text(CRASHING_GATEWAY)

    result, document = bench(
        tmp_path, "notify", gateway=wrapper_script(tmp_path, f'exec "{sys.executable}" "{crashing}" "$3"')
    )

    assert result.returncode == 1
    assert document["failures"]["notify"].endswith("faulty ended with status 3: out of order")


def test_the_devices_workload_fills_a_registry_that_the_gateway_reads(tmp_path):
    result, document = bench(tmp_path, "devices")

    assert result.returncode == 0
    assert [row["name"] for row in document["rows"]] == ["devices", "devices-load"]


def test_the_console_workload_finds_what_each_page_asks_for(tmp_path):
    result, document = bench(tmp_path, "console", "--users=50")

    assert result.returncode == 0
    assert {"console-search", "console-person", "console-month"} <= {row["name"] for row in document["rows"]}


@pytest.mark.parametrize(
    ("workload", "rows"), [("overload", ["overload"]), ("unread", ["unread-failed", "unread-after"])]
)
def test_the_overload_workloads_give_their_rows(tmp_path, workload, rows):
    result, document = bench(tmp_path, workload)

    assert result.returncode == 0
    assert [row["name"] for row in document["rows"] if row["at_most"] is not None] == rows


def test_the_client_workload_makes_each_kind_of_request(tmp_path):
    result, document = bench(tmp_path, "client")

    assert result.returncode == 0
    kinds = ["request", "device", "cookie", "revalidated", "hit"]
    expected = [f"client-{kind}-{scheme}" for scheme in ("https", "http") for kind in kinds]
    assert [row["name"] for row in document["rows"]] == expected


def test_the_client_workload_notices_a_wrong_body(tmp_path):
    (tmp_path / "ClientBenchmark").symlink_to(SALLYPORT.with_name("ClientBenchmark"))

    _, document = bench(tmp_path, "client", gateway=wrapper_script(tmp_path, "sed -i s/f/g/ files/small"))

    assert document["rows"] == []
    assert "WrongResponse(status: 200)" in document["failures"]["client"]


def test_the_transfer_workload_sends_a_file_between_two_apps(tmp_path):
    result, document = bench(tmp_path, "transfer", "--file-size=1")

    assert result.returncode == 0
    assert [row["name"] for row in document["rows"]] == [
        "transfer",
        "transfer-sender-growth",
        "transfer-receiver-growth",
    ]


def test_the_transfer_workload_notices_a_wrong_file(tmp_path):
    (tmp_path / "TransferBenchmark").symlink_to(SALLYPORT.with_name("TransferBenchmark"))
    gateway = tmp_path / "faulty"
    gateway.write_text(f'#!/bin/sh\n[ "$2" = cat ] && echo extra\nexec "{SALLYPORT}" "$@"\n')
    gateway.chmod(0o755)

    _, document = bench(tmp_path, "transfer", "--file-size=1", gateway=gateway)

    assert document["rows"] == []
    assert "differs from the original" in document["failures"]["transfer"]


def test_a_load_ends_although_a_handshake_outlasts_it(lab):
    origin = Nghttpd(lab)
    command = ["h2load", "--duration=100ms", origin.url(host="127.0.0.1")]
    script = f"from clients.generators import _run; print(_run({command}, 0, {{}}))"
    origin.process.freeze()

    result = run(sys.executable, "-c", script, cwd=REPOSITORY / "Benchmarks")

    assert "0 succeeded, 0 failed" in result.stdout
    assert "had_late_clients=True" in result.stdout


def test_the_notify_workload_reads_back_what_it_counts(tmp_path):
    result, document = bench(tmp_path, "notify")

    assert result.returncode == 0
    assert [row["name"] for row in document["rows"]] == ["notify", "notify-p99"]


@pytest.mark.parametrize(
    ("fault", "workloads"),
    [
        (REFUSALS, ["h2-h1", "open", "push"]),
        (SHORT_BODIES, ["h2-h1"]),
        (ALTERED_BODIES, ["h1-h1", "open", "push"]),
        (SHORT_QUEUES, ["notify"]),
    ],
    ids=["refusals", "short-bodies", "altered-bodies", "short-queues"],
)
def test_wrong_responses_fail_and_give_no_figure(tmp_path, fault, workloads):
    result, document = bench(tmp_path, *workloads, gateway=wrapper_script(tmp_path, fault))

    assert result.returncode == 1
    assert document["rows"] == []
    assert [name for name, reason in document["failures"].items() if "wrong response" in reason] == workloads
