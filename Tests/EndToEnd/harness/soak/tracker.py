"""Matching of transactions with their records."""

import collections
import contextlib
import json
import threading
import time
import traceback

from harness.soak.record_checks import check_record
from harness.waiting import WAIT_TIMEOUT


class Tracker:
    """The open transactions of a soak, with its faults and counts. A checked transaction is forgotten."""

    def __init__(self):
        self.faults = []
        self.coverage = collections.Counter()
        self.transaction_count = 0
        self.record_count = 0
        self.byte_count = 0
        self.unrecorded_count = 0
        # The latest disruptions. Far fewer than these happen while a transaction waits to be checked.
        self.disruptions = collections.deque(maxlen=200)
        self._open = {}
        self._records = {}
        self._partial_line = b""
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def collecting_faults(self, subject):
        try:
            yield
        except Exception:
            self.faults.append(f"{traceback.format_exc()}in {subject}")

    def open(self, transaction):
        with self._lock:
            self._open[transaction.key] = transaction

    def open_transactions(self):
        with self._lock:
            return list(self._open.values())

    def count(self, *kinds):
        with self._lock:
            self.coverage.update(kinds)

    def read(self, log):
        """Reads the records that have been appended to the open log file."""
        *lines, self._partial_line = (self._partial_line + log.read()).split(b"\n")
        for record in map(json.loads, lines):
            self.record_count += 1
            key = record["traceId"], record["kind"] == "push"
            if key in self._open and key not in self._records:
                self._records[key] = record
            else:
                self.faults.append(f"a second record, or one of no transaction: {record}")

    def check_finished(self, timeout=WAIT_TIMEOUT):
        """Checks each transaction that has ended, once it has a record or has waited `timeout` for one."""
        for transaction in self.open_transactions():
            if transaction.end is None:
                continue
            record = self._records.pop(transaction.key, None)
            if not record and time.monotonic() < transaction.end + timeout:
                continue
            with self._lock:
                del self._open[transaction.key]
            # A page that fails early has no push.
            if not record and not transaction.must_have_record and transaction.kind == "push":
                continue
            self.transaction_count += 1
            self.byte_count += transaction.bytes_moved
            with self.collecting_faults((transaction, record)):
                if record:
                    self.count(*check_record(transaction, record, list(self.disruptions)))
                else:
                    assert not transaction.must_have_record, "it has no record"
                    self.unrecorded_count += 1
