"""A real browser, which only ever runs where it can reach nothing but loopback."""

from pathlib import Path

import pytest

from harness.isolation import run_isolated


@pytest.mark.cpu_heavy
@pytest.mark.timeout(120)
def test_chromium_browses_over_http2_with_a_client_certificate(tmp_path):
    assert run_isolated(Path(__file__).with_name("isolated_chromium.py"), tmp_path / "isolated") == 0
