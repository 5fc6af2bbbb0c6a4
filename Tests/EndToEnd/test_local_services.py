"""Services between the apps on one machine, in separate processes."""

import json
import re
import signal

import pytest

from harness.driver import ClientError
from harness.governed import NOTE
from harness.local_apps import MAIL, NOTES, PROVIDES, SERVICE, VIEWER, Machine, assert_fails
from harness.processes import run
from harness.stores import PASSWORD
from harness.waiting import wait_until

MIB = 1 << 20
SERVICE_OF_NOTES = {"service": SERVICE, "version": "1.0", "app": NOTES}
uses_strace = pytest.mark.unsanitized(reason="LeakSanitizer does not work under strace")


@pytest.fixture
def machine(lab):
    return Machine(lab, apps={NOTES: PROVIDES})


@pytest.fixture
def mail(machine):
    return machine.activate(MAIL)


@pytest.fixture
def notes(machine):
    return machine.activate(NOTES)


def library_provider(app):
    """Returns a process of the library that provides the service. The test answers each request."""
    provider = app.open()
    provider.device.provideService(service=SERVICE, version="1.0")
    return provider


def start_call(app, *words):
    return app.start("service", "call", SERVICE, "transferFile", *words)


def killed_at_call(lab, system_call, number):
    """Returns a launcher that sends SIGKILL at one thread's `number`th such call, and the file of its trace."""
    trace = lab.new_folder("trace") / "calls"
    injection = f"--inject={system_call}:signal=KILL:when={number}"
    return ["strace", "--follow-forks", f"--output={trace}", f"--trace={system_call}", injection], trace


def large_files(app):
    """Returns the store's files on the disk that are larger than any of the fixture's."""
    return run("find", app.folder, "-type", "f", "-size", "+1100k", "-ignore_readdir_race").stdout.split()


def bytes_in(trace):
    return sum(int(count) for count in re.findall(r" = (\d+)$", trace.read_text(), re.MULTILINE))


def test_the_commands_find_a_service_and_send_it_files_while_the_gateway_is_down(machine, mail, notes):
    digests = [mail.put_random_file(path, size) for path, size in [("out/report.pdf", 3 * MIB + 1), ("out/none", 0)]]
    assert mail.json("service", "list") == {"services": [SERVICE_OF_NOTES | {"running": False}]}
    assert_fails(mail.call(), "provider_missing")
    machine.gateway.stop()

    provider = notes.provide("--save-in", "From/Mail")
    assert mail.run("service", "list", SERVICE).stdout.splitlines()[1].split() == [SERVICE, "1.0", NOTES, "yes"]
    answer = mail.call("--file", "out/report.pdf", "--file", "out/none", "--parameters", "for you")

    report, empty = json.loads(answer.stdout)["files"]
    assert re.fullmatch(r"From/Mail/\w+/report\.pdf", report)
    assert [notes.digest(report), notes.digest(empty)] == digests
    assert f'{MAIL} "transferFile" "for you" "{report}" "{empty}"\n' in provider.output
    provider.signal(signal.SIGTERM)
    assert (provider.wait_for_exit(), machine.sockets) == (0, [])


def test_an_answer_brings_files_and_another_apps_text_stays_text(mail, notes):
    digest = notes.put_random_file("scan.png", MIB)
    provider = library_provider(notes)

    call = start_call(mail, "--file", "notes/café.txt", "--save-in", "Answers")
    request, answer = provider.driver.question("request")
    assert (request["app"], request["method"]) == (MAIL, "transferFile")
    assert provider.device.storedFile(path=request["files"][0]) == NOTE.encode()
    answer({"parameters": b"one\x1b[2J\ntwo\n", "files": ["scan.png"]})

    assert call.wait_for_exit() == 0
    first, second, saved = call.output.splitlines()
    assert (first.isprintable(), first[:3], second) == (True, "one", "two")
    assert mail.digest(re.fullmatch(r'sallyport: saved "(Answers/\w+/scan.png)"', saved)[1]) == digest

    call = start_call(mail)
    provider.driver.question("request")[1]({"error": {"code": "no_\x07room", "message": "it is\x1b[2J full"}})
    assert (call.wait_for_exit(), call.output.rstrip("\n").isprintable()) == (1, True)
    assert re.search(r"it is.* full \(service_failed, no_.*room\)", call.output)


def test_a_provider_prints_one_line_for_any_request_and_keeps_to_its_limit(mail, notes):
    name = "\u0301odd\n\x1b[2J"
    mail.run("store", "put", name, stdin="small").check_returncode()
    mail.put_random_file("large", 1025)
    provider = notes.provide("--max-size", "1KiB")

    (path,) = json.loads(mail.json("service", "call", SERVICE, "a\nb", "--file", name, "--parameters", "c\nd")["text"])[
        "files"
    ]
    assert_fails(mail.call("--file", "large"), "too_large")
    assert_fails(mail.call("--file", "absent"), "absent")

    assert re.fullmatch(rf"Inbox/\w+/{re.escape(name)}", path)
    assert [line.isprintable() for line in provider.output.splitlines()] == [True, True]


def test_among_several_providers_the_one_that_runs_is_called(lab):
    machine = Machine(lab, apps={NOTES: PROVIDES, VIEWER: {"local_services": [{"id": SERVICE, "version": "2.0"}]}})
    mail, notes, viewer = (machine.activate(app) for app in (MAIL, NOTES, VIEWER))

    def answerer(*words):
        return mail.json("service", "call", SERVICE, "transferFile", *words)["app"]

    viewer.provide()
    assert answerer() == VIEWER
    notes.provide()
    assert_fails(mail.call(), f"1.0 of {NOTES}", f"2.0 of {VIEWER}", status=2)
    assert (answerer("--app", NOTES), answerer("--service-version", "2.0")) == (NOTES, VIEWER)
    assert_fails(mail.call("--app", NOTES, "--service-version", "2.0"), "not_entitled")


def test_it_is_off_until_a_reload_and_ends_with_either_apps_entitlement(lab):
    machine = Machine(lab)
    caller = (mail := machine.activate(MAIL)).open()
    provider = machine.activate(NOTES).provide("--service-version", "1.0")
    assert "its requests are refused" in provider.output
    assert_fails(mail.call(), "not_entitled")

    def outcome():
        try:
            caller.device.callService(**SERVICE_OF_NOTES, method="transferFile")
        except ClientError as error:
            return error.code
        return "answered"

    for change in ({NOTES: {}}, {NOTES: PROVIDES | {"allow": "group:hr"}}, {MAIL: {"allow": "group:hr"}}):
        machine.set_apps({NOTES: PROVIDES})
        wait_until(lambda: outcome() == "answered", "an answer")
        machine.set_apps({NOTES: PROVIDES} | change)
        wait_until(lambda: outcome() == "not_entitled", "a refusal")


def test_the_provider_refuses_a_caller_that_has_not_heard_of_its_lost_entitlement(machine, mail, notes):
    provider = library_provider(notes)
    provider.device.authToken()
    unreachable = ["--via", f"127.0.0.1:{machine.lab.reserve_port()}"]

    machine.set_apps({NOTES: PROVIDES | {"config": {"changed": True}}, MAIL: {"allow": "group:hr"}})
    wait_until(lambda: provider["configuration"]["settings"] == {"changed": True}, "the provider's new view")

    assert_fails(mail.call(*unreachable), f"has refused: the user may not use the app {MAIL}", "not_entitled")
    assert not provider.driver.has_event("request")


def test_an_app_of_another_user_of_the_gateway_is_refused(machine, notes):
    notes.provide()

    assert_fails(machine.activate(MAIL, user="frank").call("--file", "notes/café.txt"), "same user", "not_entitled")
    assert notes.names("Inbox") == []


def test_a_provider_that_is_locked_silent_or_killed_in_its_handler_gives_a_named_error(mail, notes):
    provider = notes.open(password=None)
    provider.device.provideService(service=SERVICE, version="1.0")
    assert_fails(mail.call(), "provider_locked")
    provider.device.unlock(password=PASSWORD)
    provider.device.lock()
    assert_fails(mail.call(), "provider_locked")
    provider.device.unlock(password=PASSWORD)

    call = start_call(mail, "--file", "notes/café.txt")
    provider.driver.question("request")
    assert_fails(mail.call("--timeout", "1s"), "timed_out")
    provider.driver.kill()

    assert (call.wait_for_exit(), "provider_died" in call.output) == (1, True)
    assert_fails(mail.call(), "provider_missing")


def test_a_providing_command_follows_a_block_its_delegate_and_a_wipe(machine, mail, notes):
    machine.set_delegates(VIEWER)
    delegate = (viewer := machine.activate(VIEWER)).delegate()
    notes.json("status")
    provider = notes.provide(password=None)

    delegate.signal(signal.SIGTERM)
    provider.wait_for_output(f"idle_locked; it opens again for a request while the app {VIEWER} is unlocked")
    delegate.wait_for_exit()
    assert_fails(mail.call(), "provider_locked")
    viewer.delegate()
    assert mail.call().returncode == 0

    notes.apply_action("block")
    provider.wait_for_output("is now blocked")
    assert_fails(mail.call(), "blocked", "provider_locked")
    notes.apply_action("wipe")
    assert provider.wait_for_exit() == 1


@uses_strace
def test_a_provider_that_is_killed_in_the_middle_of_a_file_keeps_none_of_it(lab, mail, notes):
    mail.put_random_file("large", 32 * MIB)
    launcher, trace = killed_at_call(lab, "recvfrom", 150)
    provider = notes.provide(launcher=launcher)

    assert_fails(mail.call("--file", "large"), "provider_died")

    assert (provider.wait_for_exit(), 2 * MIB < bytes_in(trace) < 32 * MIB) == (-signal.SIGKILL, True)
    assert (notes.names("Inbox"), len(large_files(notes)), len(notes.names(".sallyport/inbox"))) == ([], 1, 1)
    notes.provide()
    mail.call("--file", "notes/café.txt").check_returncode()
    assert (large_files(notes), notes.names(".sallyport/inbox")) == ([], [])


@uses_strace
def test_a_caller_that_is_killed_in_the_middle_of_a_file_leaves_nothing_behind(lab, mail, notes):
    mail.put_random_file("large", 32 * MIB)
    provider = notes.provide()
    launcher, trace = killed_at_call(lab, "sendto", 150)

    killed = mail.call("--file", "notes/café.txt", "--file", "large", launcher=launcher)

    assert (killed.returncode, 2 * MIB < bytes_in(trace) < 32 * MIB) == (-signal.SIGKILL, True)
    wait_until(lambda: not notes.names(".sallyport/inbox"), "the files' removal")
    assert (notes.names("Inbox"), large_files(notes), MAIL in provider.output) == ([], [], False)
    assert mail.call().returncode == 0


@uses_strace
def test_no_plaintext_is_on_the_socket_or_on_disk(lab, machine, mail, notes):
    secret = "the merger is on Monday. "
    mail.run("store", "put", "confidential.txt", stdin=secret * 10_000).check_returncode()
    provider = library_provider(notes)
    trace = lab.new_folder("trace") / "calls"
    calls = "--trace=sendto,sendmsg,recvfrom,recvmsg,write,writev,pwrite64,pwritev"
    launcher = ["strace", "--follow-forks", f"--output={trace}", "--string-limit=1000000", calls]

    call = mail.start("service", "call", SERVICE, "echoTheFile", "--file", "confidential.txt", launcher=launcher)
    request, answer = provider.driver.question("request")
    stored = [file.read_bytes() for file in notes.folder.rglob("*") if file.is_file()]
    answer({"files": request["files"]})

    assert call.wait_for_exit() == 0
    sent = "".join(line for line in trace.read_text().splitlines() if "write(2, " not in line)
    assert ("authenticate" in sent, bytes_in(trace) > 2 * len(secret) * 10_000) == (True, True)
    assert [word for word in ("merger", "confidential", "echoTheFile") if word in sent] == []
    stored += [file.read_bytes() for top in (mail.folder, machine.runtime) for file in top.rglob("*") if file.is_file()]
    assert not any(b"merger" in content or b"confidential" in content for content in stored)


@pytest.mark.cpu_heavy
@pytest.mark.unsanitized(reason="the sanitizers keep freed memory")
def test_memory_is_flat_for_a_file_that_goes_there_and_back(mail, notes):
    caller, provider = mail.open(), library_provider(notes)
    peaks = []

    for size in (8 * MIB, 256 * MIB):
        digest = mail.put_random_file("file", size)
        call = caller.device.start("callService", **SERVICE_OF_NOTES, method="echo", files=["file"])
        request, answer = provider.driver.question("request")
        answer({"files": request["files"]})
        assert mail.digest(call.result()["files"][0]) == digest
        peaks.append((caller.driver.peak_memory, provider.driver.peak_memory))

    print(f"peak memory of the caller and the provider: {peaks}")
    assert all(large - small < 8 * MIB for small, large in zip(*peaks, strict=True)), peaks
    mail.run("store", "rm", "Inbox", "--recursive")
    mail.run("store", "rm", "file")


def test_a_suspended_provider_is_named_at_once(mail, notes):
    provider = notes.provide()
    provider.freeze()

    assert_fails(mail.call(), "is suspended", "provider_busy")
