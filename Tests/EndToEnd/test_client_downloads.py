"""The client library's downloads, and how they resume."""

import pytest

from harness.client_steps import App, ClosingOrigin, assert_no_plaintext
from harness.driver import raises_client_error
from harness.origins import Nginx
from harness.traffic import random_bytes
from harness.waiting import wait_until

CONTENT = b"0123456789"
TAG = ("etag", '"one"')


@pytest.fixture
def origin(lab):
    return ClosingOrigin(lab)


@pytest.fixture
def file(lab):
    return lab.new_folder("downloads") / "file"


def names_beside(file):
    return sorted(path.name for path in file.parent.iterdir())


def begin_download(session, origin, file, fields=(TAG,)):
    """Returns when four bytes are on disk."""
    call = session.start("download", url=origin.url(), to=file)
    served = origin.begin([*fields, ("content-length", "10")], CONTENT[:4])
    part = file.with_suffix(".part")
    wait_until(lambda: part.exists() and part.stat().st_size == 4, "the first bytes")
    return call, served


def break_download(session, origin, file, fields=(TAG,)):
    call, served = begin_download(session, origin, file, fields)
    served.abort()
    with raises_client_error("connection_terminated"):
        call.result()


def test_a_download_from_nginx_resumes_in_another_process(lab, file):
    server = Nginx(lab, "https", http2=True, extra="if ($http_range = '') { set $limit_rate 100k; }")
    content = random_bytes(3_000_000)
    part = file.with_suffix(".part")
    (server.files / "big").write_bytes(content)
    app = App(lab, server)
    app.session.start("download", url=server.url("/big"), to=file)
    wait_until(lambda: part.exists() and part.stat().st_size, "the first bytes")
    app.driver.kill()
    had = part.stat().st_size

    task = App(lab, server).session.make("task", url=server.url("/big"))
    response = task.download(to=file)

    assert (response["status"], response["expectedLength"]) == (206, len(content) - had)
    assert (file.read_bytes(), names_beside(file)) == (content, ["file"])
    assert task.progress()["received"] == task.progress()["toReceive"] == len(content)


def test_a_download_into_the_store_resumes_and_is_encrypted(lab, origin):
    app = App(lab, origin, on_device=True)
    content = b"confidential" * 2
    place = {"device": app.device, "path": "report"}
    call = app.session.start("download", url=origin.url(), to=place)
    origin.begin([TAG, ("content-length", "24")], content[:12]).connection.close()
    with raises_client_error("connection_terminated"):
        call.result()
    had = len(app.device.storedFile(path="report.part"))

    call = app.session.start("download", url=origin.url(), to=place)
    origin.answer(206, [TAG, ("content-range", f"bytes {had}-23/24")], content[had:])
    call.result()

    assert app.device.storedFile(path="report") == content
    assert_no_plaintext(app.device.store, b"confidential")


def test_a_cancelled_download_keeps_the_old_file_and_asks_for_the_rest(lab, origin, file):
    session = App(lab, origin).session
    file.write_bytes(b"old")
    call, _ = begin_download(session, origin, file)
    call.cancel()
    with raises_client_error("cancelled"):
        call.result()
    assert file.read_bytes() == b"old"

    call = session.start("download", url=origin.url(), to=file)
    fields = origin.answer(206, [TAG, ("content-range", "bytes 4-9/10")], CONTENT[4:]).headers
    call.result()

    assert (fields["range"], fields["if-range"], file.read_bytes()) == ("bytes=4-", '"one"', CONTENT)


def test_no_bytes_of_two_versions_are_joined(lab, origin, file):
    session = App(lab, origin).session

    for wrong in (
        None,
        (206, [("etag", '"two"'), ("content-range", "bytes 4-9/10")], b"xxxxxx"),
        (206, [TAG, ("content-range", "bytes 5-9/10")], b"xxxxx"),
        (206, [TAG, ("content-range", "bytes 4-7/10")], b"xxxx"),
        (206, [TAG, ("content-range", "bytes 4-9/10")], b"xx"),
        (416, [], b""),
    ):
        break_download(session, origin, file)
        call = session.start("download", url=origin.url(), to=file)
        if wrong:
            origin.answer(*wrong)
        assert ("range" in origin.answer(body=b"anew").headers) == (wrong is None)
        call.result()
        assert (file.read_bytes(), names_beside(file)) == (b"anew", ["file"])


def test_only_the_same_url_with_a_strong_validator_resumes(lab, origin, file):
    session = App(lab, origin).session
    for fields in [], [("etag", 'W/"weak"')]:
        break_download(session, origin, file, fields)
        assert names_beside(file) == []

    break_download(session, origin, file)
    call = session.start("download", url=origin.url("/other"), to=file)
    assert "range" not in origin.answer(body=b"other").headers
    call.result()
    assert file.read_bytes() == b"other"


def test_what_is_not_the_whole_file_leaves_none(lab, origin, file):
    session = App(lab, origin).session

    call = session.start("download", url=origin.url(), to=file)
    origin.answer(404, body=b"not here")
    assert call.result()["status"] == 404

    call = session.start("download", url=origin.url(), to=file)
    origin.answer(206, [("content-range", "bytes 0-3/10")], CONTENT[:4])
    with raises_client_error("http_protocol_error", "a part of the file"):
        call.result()
    assert names_beside(file) == []


@pytest.mark.parametrize("place", ["plain", "secure"])
def test_a_second_download_to_one_place_does_not_spoil_the_first(lab, origin, file, place):
    app = App(lab, origin, on_device=place == "secure")
    names = [file, file.parent / ".." / file.parent.name / "file"]
    if app.device:
        names = [{"device": app.device, "path": path} for path in ("file", "/file")]
    task = app.session.make("task", url=origin.url())
    first = task.start("download", to=names[0])
    served = origin.begin([TAG, ("content-length", "10")], CONTENT[:4])
    wait_until(lambda: task.progress()["received"], "the first bytes")

    second = app.session.start("download", url=origin.url("/other"), to=names[1])
    origin.answer(body=b"other")
    with raises_client_error("local_error", "another download"):
        second.result()

    served.send(CONTENT[4:])
    first.result()
    assert (app.device.storedFile(path="file") if app.device else file.read_bytes()) == CONTENT


def test_a_link_is_written_through_and_stays_a_link(lab, origin, file):
    target = lab.folder / "target"
    target.write_bytes(b"much longer than the new one")
    file.symlink_to(target)

    call = App(lab, origin).session.start("download", url=origin.url(), to=file)
    origin.answer(body=CONTENT)
    call.result()

    assert (file.is_symlink(), target.read_bytes()) == (True, CONTENT)


def test_a_full_disk_ends_a_download_although_the_server_is_silent(lab, origin):
    call = App(lab, origin).session.start("download", url=origin.url(), to="/dev/full")
    origin.begin([("content-length", "10")], CONTENT[:4])

    with raises_client_error("local_error", "/dev/full"):
        call.result()
