"""Many generated configurations of Squid, imported and compared with the real one."""

import re
import time
from pathlib import Path

import pytest

from harness.squid_import import check_generated_policies

# Fifty policies leave about 6,000 of Squid's ports in TIME_WAIT for a minute, and Linux has 28,000.
MOST_PORTS_IN_TIME_WAIT = 10_000


def ports_in_time_wait():
    return int(re.search(r" tw (\d+)", Path("/proc/net/sockstat").read_text())[1])


@pytest.mark.timeout(600)
@pytest.mark.parametrize("first_seed", range(100, 400, 50))
def test_no_generated_policy_opens_more_than_squid(lab, first_seed):
    while ports_in_time_wait() > MOST_PORTS_IN_TIME_WAIT:
        time.sleep(1)

    check_generated_policies(lab, range(first_seed, first_seed + 50))
