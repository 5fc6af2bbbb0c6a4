"""The program behind `make bench`. Its figures are not judged here."""

import json
import sys
from xml.etree import ElementTree

import pytest

from harness.processes import REPOSITORY, SALLYPORT, run

pytestmark = pytest.mark.unsanitized(reason="it tests the benchmarks")

# Stand-ins for the binary. They run in the benchmark's scratch folder, and spoil something before the gateway starts.
REFUSALS = 'sed -i s/group:staff/group:nobody/ "$3"'
SHORT_BODIES = "truncate --size=1000 files/small"
SHORT_QUEUES = 'sed -i s/10000000/1/ "$3"'
ALTERED_BODIES = "sed -i s/f/g/ files/small site/style.css"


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


def test_servers_that_start_together_get_different_ports():
    draw = f"import sys; sys.path.insert(0, '{REPOSITORY}/Benchmarks'); from rig.process import free_port; "
    result = run(sys.executable, "-c", draw + "print(min(len({free_port() for _ in range(50)}) for _ in range(100)))")

    assert result.stdout.strip() == "50"


def test_the_devices_workload_fills_a_registry_that_the_gateway_reads(tmp_path):
    result, document = bench(tmp_path, "devices")

    assert result.returncode == 0
    assert [row["name"] for row in document["rows"]] == ["devices", "devices-load"]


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
    gateway = tmp_path / "faulty"
    gateway.write_text(f'#!/bin/sh\n[ "$1" = serve ] && {fault}\nexec "{SALLYPORT}" "$@"\n')
    gateway.chmod(0o755)

    result, document = bench(tmp_path, *workloads, gateway=gateway)

    assert result.returncode == 1
    assert document["rows"] == []
    assert [name for name, reason in document["failures"].items() if "wrong response" in reason] == workloads
