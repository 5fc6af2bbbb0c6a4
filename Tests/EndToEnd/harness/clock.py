"""A wall clock that a test can set for one program."""

import struct
from pathlib import Path

from harness.processes import run

HOUR = 3600
DAY = 24 * HOUR


class ShiftedClock:
    """The clock of the programs that are started with `environment`. It is right at first."""

    def __init__(self, lab):
        folder = lab.new_folder("clock")
        library = folder / "shift_clock.so"
        source = Path(__file__).with_name("shift_clock.c")
        run("clang", "-shared", "-fPIC", "-O", source, "-o", library).check_returncode()
        self._shift = folder / "shift"
        self._shift.write_bytes(bytes(8))
        self.environment = {"LD_PRELOAD": str(library), "CLOCK_SHIFT": str(self._shift)}

    def set(self, seconds_ahead):
        # The programs have the file mapped, so it must not be truncated.
        with self._shift.open("r+b") as file:
            file.write(struct.pack("q", seconds_ahead))
