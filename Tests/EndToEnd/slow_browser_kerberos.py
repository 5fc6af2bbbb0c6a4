"""Kerberos sign-on for Chromium and Firefox, against Samba's Active Directory controller."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.processes import ENVIRONMENT, REPOSITORY


@pytest.mark.cpu_heavy
@pytest.mark.timeout(1000)
def test_kerberos_in_chromium_and_firefox():
    # Samba gives its files to other users, which it can't in the user namespace that `run_isolated` adds.
    namespace = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    runner = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    scenario = Path(__file__).with_name("isolated_browser_kerberos.py")

    # Below `tmp_path`, the paths of Samba's sockets would be longer than the 108 bytes that Linux allows.
    with tempfile.TemporaryDirectory() as folder:
        command = [*namespace, *runner, f"--basetemp={folder}/lab", scenario]
        assert subprocess.run(command, cwd=REPOSITORY, env=ENVIRONMENT).returncode == 0
