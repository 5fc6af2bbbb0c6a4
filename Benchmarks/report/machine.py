"""The hardware and the versions that a run's figures belong to."""

import os
import platform
import re
import shutil
import ssl
import subprocess
from pathlib import Path

from options import Options
from rig.process import ENVIRONMENT, WAIT_TIMEOUT


def hardware() -> dict[str, object]:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30), 1),
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "kernel": platform.release(),
        "load_average_before": round(os.getloadavg()[0], 2),
    }


def versions(options: Options) -> dict[str, str]:
    found = {"python": platform.python_version(), "openssl": ssl.OPENSSL_VERSION}
    if options.deployment:
        return found
    commands = {"sallyport": [str(options.gateway), "--version"]}
    commands |= {name: [name, "--version"] for name in ("h2load", "nghttpd")}
    commands |= {name: [name, "-v"] for name in ("wrk", "nginx", *options.peers)}
    installed = {name: words for name, words in commands.items() if shutil.which(words[0], path=ENVIRONMENT["PATH"])}
    return found | {name: _first_line(words) for name, words in installed.items()}


def _first_line(command: list[str]) -> str:
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=WAIT_TIMEOUT)
    return (result.stdout or result.stderr).partition("\n")[0]
