#!/usr/bin/env bash
# Runs the Python tests in two phases, so that the CPU-heavy ones can't delay those that depend on timing.
# Both phases always run, and a failure in either fails the script.
# Usage: run-scenarios.sh PYTEST [ARGUMENT...]
set -euo pipefail

# The exit status of pytest when its arguments select no test, as `-k` may for one phase.
NO_TESTS=5

status=$NO_TESTS
for phase in 'not cpu_heavy' cpu_heavy; do
  echo "Running the tests that are $phase"
  phase_status=0
  "$@" --numprocesses 4 --dist loadfile --no-loadscope-reorder -m "$phase" || phase_status=$?
  if ((phase_status != NO_TESTS && (status == 0 || status == NO_TESTS))); then
    status=$phase_status
  fi
done
exit "$status"
