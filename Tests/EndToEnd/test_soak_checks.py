"""Tests of the soak's own checks: each must report the fault that it is there for."""

import io
import json

import pytest

from harness.soak.bodies import Body
from harness.soak.tracker import Tracker
from harness.soak.transactions import Disruption, Transaction
from harness.soak.transfer_specs import TransferSpec
from harness.streams import Stream

SPEC = TransferSpec("01" * 16, "download", 0, 1000, has_length=False, is_slow=False)
CONTENT = SPEC.download().content
CUT_OFF = {"is_complete": False, "failure": "reset"}
INCOMPLETE = "http_response_incomplete"


class Recording(Stream):
    def __init__(self, content):
        super().__init__()
        self._fetch = io.BytesIO(content).read


def record(size=1000, status=200, **changes):
    counts = {"countOfRequestBodyBytesBeforeEncoding": 0, "countOfResponseBodyBytesAfterDecoding": size}
    who = {"traceId": SPEC.name, "kind": "request", "user": "tina", "clientProtocol": "h2"}
    return who | {"outcome": "ok", "transactionMetrics": [{"response": {"status": status}, **counts}]} | changes


def kill(server="h2c", start=11, end=13):
    return Disruption("kill", {INCOMPLETE, "ok"}, {"server": server}, start, end)


def faults(records, disruptions=(), **changes):
    tracker = Tracker()
    seen = {"start": 10, "end": 12, "status": 200, "is_complete": True} | changes
    tracker.open(Transaction(SPEC, "request", "tina", "h2", "h2c", "app.test", **seen))
    tracker.disruptions.extend(disruptions)
    tracker.read(io.BytesIO("".join(json.dumps(each) + "\n" for each in records).encode()))
    tracker.check_finished(timeout=0)
    return tracker.faults


def test_what_is_right_passes():
    SPEC.download().expect(Recording(CONTENT))
    assert faults([record()]) == []
    assert faults([record(outcome=INCOMPLETE)], [kill()], **CUT_OFF) == []


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (CONTENT[:500] + bytes([CONTENT[500] ^ 1]) + CONTENT[501:], "is wrong"),
        (CONTENT + b"!", "is wrong"),
        (Body("02" * 16, "download", 1000).content, "is wrong"),
        (CONTENT[:-1], "looked complete"),
    ],
    ids=["one bit", "too long", "another's", "too short"],
)
def test_a_wrong_body_is_noticed(content, complaint):
    with pytest.raises(AssertionError, match=complaint):
        SPEC.download().expect(Recording(content))


@pytest.mark.parametrize(
    ("records", "complaint"),
    [
        ([], "it has no record"),
        ([record(), record()], "a second record"),
        ([record(), record(traceId="02" * 16)], "one of no transaction"),
        ([record(user="tom")], "of somebody else"),
        ([record(status=502)], "another status"),
        ([record(size=999)], "other bytes"),
        ([record(outcome=INCOMPLETE)], "complete, but not in the record"),
    ],
)
def test_a_wrong_record_is_noticed(records, complaint):
    (fault,) = faults(records, [kill()])
    assert complaint in fault


@pytest.mark.parametrize(
    ("outcome", "disruption", "complaint"),
    [
        (INCOMPLETE, kill(server="https"), "no disruption explains"),
        (INCOMPLETE, kill(start=8, end=9), "no disruption explains"),
        (INCOMPLETE, kill(start=13, end=14), "no disruption explains"),
        ("dns_error", kill(), "no disruption explains"),
        ("client_closed", kill(), "no disruption explains"),
        ("ok", kill(), "failed, but not in the record"),
    ],
)
def test_a_failure_without_a_reason_is_noticed(outcome, disruption, complaint):
    (fault,) = faults([record(outcome=outcome)], [disruption], **CUT_OFF)
    assert complaint in fault
