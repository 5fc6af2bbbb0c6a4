"""Mixed traffic while servers are killed, clients disconnect, DNS fails and the configuration reloads.

SOAK_SECONDS sets its length, and SOAK_SEED its choices.
"""

import os

import pytest

from harness.lab import Lab
from harness.soak.coverage import missing_from
from harness.soak.run import OVERTIME, Soak
from harness.streams import MiB

SECONDS = int(os.environ.get("SOAK_SECONDS", "60"))
SEED = os.environ.get("SOAK_SEED", "1")
# The allocator and the workers' spare buffers keep some of the busiest moment so far.
MEMORY_TOLERANCE = 8 * MiB

pytestmark = [pytest.mark.cpu_heavy, pytest.mark.timeout(SECONDS + OVERTIME + 180)]


@pytest.fixture(scope="module")
def soak(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("soak"), pki) as lab:
        return Soak(lab, SECONDS, SEED)


def test_every_byte_failure_and_record_is_accounted_for(soak, capsys):
    with capsys.disabled():
        print(f"\n{soak}")

    if soak.tracker.faults:
        pytest.fail("\n\n".join(soak.tracker.faults[:10]), pytrace=False)


def test_every_kind_of_traffic_and_disruption_happened(soak):
    assert missing_from(soak.tracker.coverage) == []


def test_descriptors_are_back_where_they_began(soak):
    assert soak.warm.descriptors == soak.end.descriptors == soak.cold.descriptors


@pytest.mark.unsanitized(reason="a sanitizer keeps what is freed")
def test_memory_is_back_where_it_was_when_warm(soak):
    assert soak.end.memory <= soak.warm.memory + MEMORY_TOLERANCE
