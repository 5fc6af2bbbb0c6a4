"""The workloads. Each module's docstring gives its method."""

from collections.abc import Callable

from results import Row
from rig.lab import Lab
from workloads import push

WORKLOADS: dict[str, Callable[[Lab], list[Row]]] = {
    "push": push.run,
}
