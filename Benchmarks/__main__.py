"""The entry point: `python Benchmarks --help`."""

from options import parse
from report.table import table
from rig.lab import open_lab
from workloads import WORKLOADS

options = parse(WORKLOADS)
with open_lab(options) as lab:
    print(table([row for name in options.workloads for row in WORKLOADS[name](lab)]))
