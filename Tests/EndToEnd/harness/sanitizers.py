"""Support for `make sanitize`, which runs the scenarios against programs built with a sanitizer."""

import math
import os
import shutil
from pathlib import Path

from harness.processes import ENVIRONMENT

IS_SANITIZED = "SALLYPORT_SANITIZER" in os.environ


def memory_bound(size):
    """Returns `size`, or no bound under a sanitizer, which keeps freed blocks and shadow memory."""
    return math.inf if IS_SANITIZED else size


class SanitizerReports:
    """A folder that collects the reports of every program that the harness starts from now on."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.chmod(0o777)
        options = f"log_path={self._folder}/finding"
        ENVIRONMENT.update(ASAN_OPTIONS=f"{options}:detect_leaks=1", TSAN_OPTIONS=options, SWIFT_BACKTRACE="enable=no")
        suppressions = shutil.copy(Path(__file__).with_name("leaks.supp"), self._folder)
        ENVIRONMENT["LSAN_OPTIONS"] = f"suppressions={suppressions}:print_suppressions=0"

    def take(self):
        files = sorted(self._folder.glob("finding*"))
        text = "".join(file.read_text(errors="replace") for file in files)
        for file in files:
            file.unlink()
        return text
