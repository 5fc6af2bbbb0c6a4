"""The results of a workload, and their comparison with its target."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

GATEWAY = "sallyport"

Samples = dict[str, list[float]]


class BenchmarkError(Exception):
    """Raised when a response is wrong or a program fails, so that the workload has no figure."""


@dataclass(frozen=True)
class Row:
    """One figure for each contender. Wherever there is a target, lower is better.

    `at_most` bounds the subject's ratio to the lowest of `against`, or with `absolute` the subject's own figure.
    """

    name: str
    unit: str
    samples: Samples
    subject: str = GATEWAY
    against: Sequence[str] = ()
    at_most: float | None = None
    absolute: bool = False
    note: str = ""

    @property
    def medians(self) -> dict[str, float]:
        return {name: statistics.median(values) for name, values in self.samples.items()}

    @property
    def reference(self) -> str | None:
        medians = self.medians
        return min((name for name in self.against if name in medians), key=medians.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        # A difference of two measurements, such as added latency, can come out at zero or below.
        if self.reference is None or self.medians[self.reference] <= 0:
            return None
        return self.medians[self.subject] / self.medians[self.reference]

    @property
    def bound(self) -> float | None:
        """The highest figure that meets the target, in the row's unit."""
        if self.at_most is None or self.absolute:
            return self.at_most
        return None if self.reference is None else self.at_most * self.medians[self.reference]

    @property
    def met(self) -> bool | None:
        return None if self.bound is None else self.medians[self.subject] <= self.bound


def row_of_field(
    name: str, unit: str, found: Mapping[str, Sequence[object]], field: str, at_most: float | None = None
) -> Row:
    """Makes a row from one field of each contender's samples. `at_most` bounds the gateway's own figure."""
    samples = {contender: [getattr(sample, field) for sample in each] for contender, each in found.items()}
    return Row(name, unit, samples, at_most=at_most, absolute=True)
