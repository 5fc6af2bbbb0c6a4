"""The binary's commands, run against one configuration."""

from harness.processes import SALLYPORT, run


def command(file, *arguments, stdin=""):
    return run(SALLYPORT, *arguments, "--config", file, stdin=stdin)
