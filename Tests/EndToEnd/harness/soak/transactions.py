"""The clients' transactions, and the disruptions that may affect them."""

import math
import time
from dataclasses import dataclass, field

from harness.soak.transfer_specs import TransferSpec


@dataclass
class Transaction:
    """One transaction as its client planned and saw it."""

    spec: TransferSpec
    # As in the record: request, tunnel or push.
    kind: str
    user: str
    protocol: str
    server: str
    host: str
    # How the client plans to abandon it, and after how many bytes of the bodies.
    exit: str | None = None
    exit_after: int = 0

    start: float = field(default_factory=time.monotonic)
    end: float | None = None
    bytes_moved: int = 0
    status: int | None = None
    # The name in the response, where a stored push may answer.
    answered_as: str | None = None
    is_complete: bool = False
    failure: str | None = None
    has_disconnected: bool = False
    # Whether its client dropped the connection, to abandon this stream or another.
    was_dropped: bool = False
    # False where nothing shows that it reached the gateway.
    must_have_record: bool = True

    @property
    def key(self):
        return self.spec.name, self.kind == "push"

    @property
    def is_in_download(self):
        spec = self.spec
        return self.end is None and 0 < self.bytes_moved - spec.upload_size < spec.download_size / 2


@dataclass
class Disruption:
    """One injected fault, with the period in which it explains failures."""

    kind: str
    # The outcomes that it can cause, and the attributes of the transactions that it can affect.
    outcomes: set[str]
    scope: dict[str, str]
    start: float = field(default_factory=time.monotonic)
    end: float = math.inf
    failure_count: int = 0

    def explains(self, transaction, outcome, until):
        is_in_scope = all(getattr(transaction, name) == value for name, value in self.scope.items())
        return outcome in self.outcomes and is_in_scope and self.start <= until and transaction.start <= self.end
