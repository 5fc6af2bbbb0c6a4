"""`profile chrome` and `profile firefox` in the real browsers, which read their policies from /etc."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.processes import ENVIRONMENT, REPOSITORY

# What is written to these folders stays in the namespace.
SETUP = """
set -e
ip link set lo up
mount -t tmpfs tmpfs "$LAYERS"
for folder in /etc /usr/lib/mozilla; do
  mkdir -p "$LAYERS/upper$folder" "$LAYERS/work$folder"
  mount -t overlay overlay -o "lowerdir=$folder,upperdir=$LAYERS/upper$folder,workdir=$LAYERS/work$folder" "$folder"
done
exec "$@"
"""


@pytest.mark.cpu_heavy
@pytest.mark.timeout(600)
def test_policies_in_chromium_and_firefox(tmp_path):
    (tmp_path / "layers").mkdir()
    namespace = ["unshare", "--net", "--mount", "--propagation", "private", "sh", "-c", SETUP, "sh"]
    runner = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'lab'}"]
    scenario = Path(__file__).with_name("isolated_browser_policies.py")
    environment = ENVIRONMENT | {"LAYERS": str(tmp_path / "layers")}

    assert subprocess.run([*namespace, *runner, scenario], cwd=REPOSITORY, env=environment).returncode == 0
