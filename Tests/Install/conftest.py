"""Tests of what users install: the Debian package, the image and the Swift package. They need root."""

import pytest

pytest.register_assert_rewrite("harness")

from harness.lab import Lab  # noqa: E402
from harness.pki import PKI  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "pki").mkdir()
    with Lab(tmp_path, PKI(tmp_path / "pki")) as lab:
        yield lab
