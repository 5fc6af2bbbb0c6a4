"""Backups, audit logs and `sallyport restore`."""

import json

from harness.commands import command
from harness.devices import database_of, registry_gateway


def audited_gateway(lab, *devices, name="audit.log", **overrides):
    """Starts a gateway whose audit log is in the lab's folder `logs`, and points the devices at it."""
    (lab.folder / "logs").mkdir(exist_ok=True)
    gateway = registry_gateway(lab, log={"audit": str(audit_log(lab, name))}, **overrides)
    for device in devices:
        device.gateway = gateway
    return gateway


def audit_log(lab, name="audit.log"):
    return lab.folder / "logs" / name


def lines_of(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def back_up(gateway, name="backup.db"):
    file = gateway.lab.folder / name
    assert command(gateway.file, "backup", file).returncode == 0
    return file


def lose_registry(lab):
    if lab.database:
        lab.database.sql("DROP SCHEMA sallyport CASCADE")
    else:
        for file in database_of(lab).parent.iterdir():
            file.unlink()


def restore(gateway, backup, *arguments):
    """Runs a restore that must succeed, and returns its JSON output."""
    result = command(gateway.file, "restore", backup, "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refused_restore(gateway, backup, *arguments):
    """Runs a restore that must fail, and returns its message."""
    result = command(gateway.file, "restore", backup, *arguments)
    assert (result.returncode, result.stdout) == (1, ""), result
    return result.stderr


def items(report, name):
    return {(item["subject"], item["detail"]) for item in report[name]}
