"""The registry beside other processes that write to it."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.channels import Channel, channel_gateway
from harness.devices import Device, issue_key, registry_gateway
from harness.processes import Process
from harness.registry_sql import write_lock
from harness.streams import KiB

# The bytes of the -shm file that SQLite locks, by its WAL file format.
WRITE_LOCK = "120"
CHECKPOINT_LOCK = "121"


@pytest.mark.usefixtures("either_database")
def test_the_jobs_behind_a_held_lock_fail_together(lab):
    gateway = registry_gateway(lab)

    def issue(_):
        return gateway.admin.request("POST", "/api/v1/access-keys", body={"user": "erin"})

    # If each waited for its own timeout, these clients would give up.
    with write_lock(lab), ThreadPoolExecutor(20) as pool:
        responses = list(pool.map(issue, range(20)))

    assert {(response.status, b"lock" in response.body) for response in responses} == {(503, True)}
    assert issue(0).status == 200


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_no_write_can_overlap_a_checkpoint_of_another_process(lab):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    trace = lab.folder / "trace"
    strace = Process(lab, "strace", "-fy", "-s0", "-e", "trace=pwrite64,fcntl", "-o", trace, "-p", gateway.process.id)
    strace.wait_for_output("attached")

    # These fill the log until a checkpoint is due, and a key is followed by one at once.
    channel.send(*[bytes(256 * KiB)] * 20)
    issue_key(gateway)
    gateway.stop()

    strace.wait_for_exit()
    held = set()
    locks_by_file = {}
    for line in trace.read_text().splitlines():
        if lock := re.search(r"-shm>, F_SETLK, \{l_type=(\w+),.* l_start=(120|121),", line):
            held = held | {lock[2]} if lock[1] == "F_WRLCK" else held - {lock[2]}
        elif written := re.search(r"pwrite64\(.*/(sallyport.db(-wal)?)>", line):
            locks_by_file.setdefault(written[1], set()).add(frozenset(held))
    both = {frozenset([WRITE_LOCK, CHECKPOINT_LOCK])}
    assert locks_by_file == {"sallyport.db": both, "sallyport.db-wal": both}
