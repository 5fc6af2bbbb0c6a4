"""A network namespace that holds nothing but loopback, for programs that can't be kept from calling out."""

import json
import subprocess
import sys

from harness.processes import ENVIRONMENT, REPOSITORY


def assert_only_loopback_exists():
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"], env=ENVIRONMENT))
    names = [link["ifname"] for link in links if link]
    assert names == ["lo"], f"this must run in a loopback-only network namespace, but sees {names}"


def run_isolated(scenario, folder):
    """Runs pytest on `scenario` in a new namespace, so that its servers and gateway are in there too."""
    namespace = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    # The inner run times out first, so that it still ends the processes that it started.
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--timeout=45", f"--basetemp={folder}"]
    return subprocess.run([*namespace, *pytest, scenario], cwd=REPOSITORY, env=ENVIRONMENT).returncode
