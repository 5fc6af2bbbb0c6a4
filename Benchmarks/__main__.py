"""The entry point: `python Benchmarks --help`."""

import resource
import signal
import sys
from functools import partial

from options import Options, parse
from report.run import Run
from report.table import table
from rig.lab import open_lab
from rig.peers import PEERS
from workloads import WORKLOADS, deployment


def measure(options: Options) -> Run:
    run = Run(options)
    if options.deployment:
        run.attempt("deployment", partial(deployment.run, options.deployment, options.rounds, options.seconds))
    else:
        with open_lab(options) as lab:
            for name in options.workloads:
                run.attempt(name, partial(WORKLOADS[name].run, lab))
    return run


def main() -> int:
    options = parse({name: workload.summary for name, workload in WORKLOADS.items()}, PEERS)
    options.output.mkdir(parents=True, exist_ok=True)
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    # Unwinding is what stops the servers.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda received, _: sys.exit(128 + received))

    run = measure(options)
    run.save()
    if run.rows:
        print(table(run.rows))
    for name, reason in run.failures.items():
        print(f"{name} failed: {reason}", file=sys.stderr)
    print(f"Wrote results.json and chart.svg in {options.output}", file=sys.stderr)
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
