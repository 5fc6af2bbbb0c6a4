"""Many generated configurations of Squid, imported and compared with the real one."""

import pytest

from harness.squid_import import check_generated_policies


@pytest.mark.timeout(600)
@pytest.mark.parametrize("first_seed", range(100, 400, 50))
def test_no_generated_policy_opens_more_than_squid(lab, first_seed):
    check_generated_policies(lab, range(first_seed, first_seed + 50))
