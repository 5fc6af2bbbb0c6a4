"""Checks that a record agrees with what its client saw, and that each failure has a cause."""

import time

from harness.streams import MiB


def check_record(transaction, record, disruptions):
    """Checks a transaction's record, and returns the kinds of traffic or disruption that it covers."""
    _compare(transaction, record)
    outcome = record["outcome"]
    if transaction.is_complete:
        # An upgraded connection lives on until the device has closed it too.
        assert outcome == "ok" or transaction.spec.operation == "upgrade", "it was complete, but not in the record"
        if outcome == "ok":
            return _kinds_of_traffic(transaction)
    if transaction.has_disconnected and outcome in _outcomes_of_exit(transaction):
        return [f"client disconnected: {transaction.protocol}, {transaction.exit}"]
    if transaction.was_dropped and outcome in ("ok", "client_closed"):
        return ["client disconnected: with other streams open"]
    if transaction.kind == "push" and not transaction.failure and outcome in ("ok", "push_cancelled", "client_closed"):
        return ["push that its device did not read"]
    return _find_cause(transaction, outcome, disruptions)


def _compare(transaction, record):
    spec = transaction.spec
    attempt = record["transactionMetrics"][-1]
    who = (record["kind"], record["user"], record["clientProtocol"])
    assert who == (transaction.kind, transaction.user, transaction.protocol), "the record is of somebody else"
    if transaction.status:
        # An extended CONNECT is recorded as the Upgrade that it stands for.
        status = 101 if (spec.operation, transaction.status) == ("upgrade", 200) else transaction.status
        assert attempt["response"]["status"] == status, "the record has another status"
    if transaction.answered_as:
        was_stored = transaction.answered_as != spec.name
        assert (attempt["resourceFetchType"] == "serverPush") == was_stored, "the record has another source"
    is_asset_unknown = spec.operation == "asset" and transaction.kind == "request" and not transaction.answered_as
    if record["outcome"] == "ok" and not _is_unframed(transaction) and not is_asset_unknown:
        answered = spec.for_asset(transaction.answered_as) if transaction.answered_as else spec
        counts = attempt["countOfRequestBodyBytesBeforeEncoding"], attempt["countOfResponseBodyBytesAfterDecoding"]
        assert counts == (spec.upload_size, answered.download_size), "the record counts other bytes"


def _is_unframed(transaction):
    """Returns whether the gateway can't tell a complete transfer, and so records any clean end as `ok`."""
    return transaction.spec.operation in ("tunnel", "upgrade")


def _outcomes_of_exit(transaction):
    return ["idle_timeout"] if transaction.exit == "silence" else ["ok", "client_closed"]


def _find_cause(transaction, outcome, disruptions):
    assert outcome != "ok" or _is_unframed(transaction), "it failed, but not in the record"
    # Unless the device saw it fail, it went on in the gateway after the device's part had ended.
    until = transaction.end if transaction.failure and not transaction.was_dropped else time.monotonic()
    disruption = next((each for each in disruptions if each.explains(transaction, outcome, until)), None)
    assert disruption, "no disruption explains the failure"
    disruption.failure_count += 1
    kinds = [f"failed after {disruption.kind}: {outcome}"]
    if outcome == "http_response_incomplete" and transaction.status and not transaction.spec.has_length:
        kinds.append(f"body without length cut off: {transaction.server}")
    return kinds


def _kinds_of_traffic(transaction):
    spec = transaction.spec
    operation = spec.operation
    if transaction.kind == "push":
        operation = "relayed push"
    elif transaction.answered_as not in (None, spec.name):
        operation = "stored push"
    kinds = [
        f"user: {transaction.user}",
        f"{operation} from {transaction.protocol}",
        f"{operation} to {transaction.server}",
    ]
    if operation in ("download", "upload"):
        size = "large" if max(spec.upload_size, spec.download_size) >= MiB else "small"
        kinds.append(f"{operation}, {size}, {'with' if spec.has_length else 'without'} length")
    return kinds
