"""The binary's commands, run against one configuration."""

import json

from harness.processes import SALLYPORT, run


def command(file, *arguments, stdin=""):
    return run(SALLYPORT, *arguments, "--config", file, stdin=stdin)


def json_output(gateway, *arguments, stdin=""):
    """Runs a command with --json, checks that it succeeds, and returns its parsed output."""
    result = command(gateway.file, *arguments, "--json", stdin=stdin)
    assert result.returncode == 0
    return json.loads(result.stdout)
