"""Terminated and published servers in Chromium and Firefox, which run where they can reach nothing but loopback."""

from pathlib import Path

import pytest

from harness.isolation import run_isolated


@pytest.mark.cpu_heavy
@pytest.mark.timeout(180)
@pytest.mark.parametrize("servers", ["terminated", "published"])
def test_in_chromium_and_firefox(tmp_path, servers):
    assert run_isolated(Path(__file__).with_name(f"isolated_browser_{servers}.py"), tmp_path / "isolated") == 0
