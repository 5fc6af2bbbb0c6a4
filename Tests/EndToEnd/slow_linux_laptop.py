"""A Linux laptop from `login` to after a reboot, under a real `systemd --user`. It needs root."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.processes import ENVIRONMENT, REPOSITORY, run

# systemd manages every process in its control group, and runs only where /run says that it has booted the machine.
SET_UP = """
ip link set lo up
mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/system
mount -t tmpfs tmpfs /sys/fs
mkdir /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /sys/fs/cgroup/test
echo $$ >/sys/fs/cgroup/test/cgroup.procs
"$@"
"""


@pytest.mark.cpu_heavy
@pytest.mark.timeout(600)
def test_a_laptop_needs_no_glue():
    hierarchy = run("findmnt", "--noheadings", "--first-only", "--types=cgroup2", "--output=TARGET").stdout.strip()
    assert hierarchy, "this needs cgroup v2"
    group = Path(tempfile.mkdtemp(prefix="sallyport-test-", dir=hierarchy))
    enter = ["sh", "-ec", f'echo $$ >{group}/cgroup.procs; exec "$@"', "sh"]
    namespaces = ["unshare", "--cgroup", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    runner = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--timeout=500"]
    scenario = Path(__file__).with_name("isolated_linux_laptop.py")

    try:
        with tempfile.TemporaryDirectory() as folder:
            command = [*enter, *namespaces, "sh", "-ec", SET_UP, "sh", *runner, f"--basetemp={folder}/lab", scenario]
            assert subprocess.run(command, cwd=REPOSITORY, env=ENVIRONMENT).returncode == 0
    finally:
        for each, _, _ in reversed(list(os.walk(group))):
            Path(each).rmdir()
