"""Authentication delegation between separate processes: the commands, the agent and the library."""

import json
import shutil
import signal

import pytest

from harness.clock import HOUR, ShiftedClock
from harness.commands import json_output
from harness.configuration import rule
from harness.driver import raises_client_error
from harness.governed import NOTE
from harness.local_apps import CALENDAR, MAIL, NOTES, VIEWER, VOUCHES, Machine, assert_fails
from harness.origins import GREETING, Nginx
from harness.waiting import wait_until

shifts_the_clock = pytest.mark.unsanitized(reason="the sanitizers' library must be loaded first")


class Linked:
    """A running delegate, the mail app, and the notes app, whose store is linked to it."""

    def __init__(self, lab, environment=None, **settings):
        self.machine = Machine(lab, delegates=[MAIL], **settings)
        self.mail = self.machine.activate(MAIL)
        self.delegate = self.mail.delegate(**environment or {})
        self.notes = self.machine.activate(NOTES)

    def open_notes(self, **variables):
        """Returns a process of the library that the delegate has unlocked."""
        notes = self.notes.open(password=None, **variables)
        notes.device.unlockWithDelegate()
        assert notes.next("state") == "authorized"
        return notes


def assert_needs_its_password(app):
    assert_fails(app.read_note(password=None), "no terminal", "SALLYPORT_PASSWORD", status=2)
    assert app.read_note().stdout == NOTE


def wait_for_lock(app):
    """An app that is writing to its store locks once it has finished."""
    wait_until(lambda: app["state"] == "idle_locked", "the lock")


def stop(process, number=signal.SIGTERM):
    process.signal(number)
    return process.wait_for_exit()


def test_it_is_off_by_default_and_nothing_is_made_for_the_broker(lab):
    machine = Machine(lab)
    mail, notes = machine.activate(MAIL), machine.activate(NOTES)
    mail.agent()

    assert_fails(mail.run("delegate"), f"has not made the app {MAIL} an authentication delegate", "not_entitled")
    assert "delegates" not in notes.json("status")
    assert notes.json("service", "list") == {"services": []}
    assert_needs_its_password(notes)
    assert list(machine.runtime.iterdir()) == []


def test_one_unlock_serves_the_commands_but_not_those_that_take_the_password(lab):
    origin = Nginx(lab)
    linked = Linked(lab, servers=[rule(origin)], backend={"listen": f"127.0.0.1:{lab.reserve_port()}"})

    def run(*words, **options):
        return linked.notes.run(*words, password=None, **options)

    assert run("fetch", origin.url()).stdout == GREETING.decode()
    tunnelled = run("tunnel", origin.authority, stdin="GET / HTTP/1.0\r\n\r\n")
    assert tunnelled.stdout.endswith(GREETING.decode())
    assert run("diagnose", origin.authority).returncode == 0
    assert run("listen", "--count", "0").stdout.startswith("opened ")
    assert run("store", "put", "new", stdin="text").returncode == 0
    assert (run("store", "cat", "new").stdout, run("store", "rm", "new").returncode) == ("text", 0)
    assert "notes/" in run("store", "ls").stdout
    assert json.loads(run("status", "--json").stdout)["delegates"] == [MAIL]
    assert ["Delegates", MAIL] in [line.split() for line in run("status").stdout.splitlines()]
    for words in (["store", "password"], ["deactivate"], ["unlock", "--key", "any"]):
        assert_fails(run(*words, SALLYPORT_NEW_PASSWORD="another"), "no terminal", status=2)
    assert_fails(linked.notes.read_note(password="wrong"), "password")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_locks_the_delegate_and_the_apps_that_it_has_unlocked(lab, number):
    linked = Linked(lab)
    followed, independent = linked.open_notes(), linked.notes.open()

    assert stop(linked.delegate, number) == 0

    wait_for_lock(followed)
    assert (followed["isStoreUnlocked"], independent["state"]) == (False, "authorized")
    assert_fails(
        linked.notes.run("status", password=None), f"unlock the app {MAIL}, or set SALLYPORT_PASSWORD", status=2
    )
    waiting = followed.device.start("unlockWithDelegate", waiting=True)
    linked.mail.delegate()
    waiting.result()
    assert followed["state"] == "authorized"


def test_the_highest_of_three_ranks_that_runs_is_used(lab):
    ranks = [VIEWER, MAIL, CALENDAR]
    machine = Machine(lab, delegates=ranks)
    apps = [machine.activate(app) for app in ranks]
    delegates = [app.delegate() for app in apps]
    notes = machine.activate(NOTES).open(password=None)
    assert notes.device.authenticationDelegates() == ranks
    assert [app.json("status").get("delegates") for app in apps] == [None, ranks[:1], ranks[:2]]

    for delegate in delegates:
        notes.device.unlockWithDelegate()
        assert notes["state"] == "authorized"
        stop(delegate)
        wait_for_lock(notes)

    with raises_client_error("delegate_unavailable", " or ".join(ranks)):
        notes.device.unlockWithDelegate()


@shifts_the_clock
def test_activity_in_another_app_postpones_the_delegates_idle_lock(lab):
    clock = ShiftedClock(lab)
    linked = Linked(lab, clock.environment, registry={"idle_lock": "3h"})
    notes = linked.open_notes(**clock.environment)

    clock.set(2 * HOUR)
    notes.device.authToken()
    notes.device.finishLinking()
    notes.device.lock()
    clock.set(4 * HOUR)
    notes.device.unlockWithDelegate()

    clock.set(8 * HOUR)
    assert_needs_its_password(linked.notes)
    assert linked.delegate.wait_for_exit() == 0
    assert "the idle time has passed" in linked.delegate.output
    wait_for_lock(notes)


@pytest.mark.parametrize("end", ["killed", "deactivated", "deleted", "blocked", "wiped"])
def test_without_its_delegate_an_app_opens_with_its_own_password(lab, end):
    linked = Linked(lab)
    assert linked.notes.read_note(password=None).stdout == NOTE

    if end == "killed":
        stop(linked.delegate, signal.SIGKILL)
    elif end == "deleted":
        stop(linked.delegate)
        shutil.rmtree(linked.mail.folder)
    else:
        if end == "deactivated":
            linked.mail.run("deactivate").check_returncode()
        else:
            linked.mail.apply_action({"blocked": "block", "wiped": "wipe"}[end])
        assert linked.delegate.wait_for_exit() == 1

    assert_needs_its_password(linked.notes)
    assert linked.notes.json("status")["state"] == "authorized"


def test_a_delegate_that_is_activated_anew_unlocks_an_app_only_after_its_password(lab):
    linked = Linked(lab)
    stop(linked.delegate)
    linked.machine.activate(MAIL).delegate()

    assert_needs_its_password(linked.notes)
    linked.notes.json("status")

    assert linked.notes.read_note(password=None).stdout == NOTE


def test_a_reload_turns_it_on_and_off_in_running_apps(lab):
    machine = Machine(lab)
    mail, notes = machine.activate(MAIL), machine.activate(NOTES)
    mail.agent()
    running = notes.open()

    machine.set_delegates(MAIL)
    wait_until(running.device.authenticationDelegates, "the link")
    running.device.lock()
    running.device.unlockWithDelegate()
    command = mail.delegate()

    machine.set_delegates()
    wait_for_lock(running)
    wait_until(lambda: not running.device.authenticationDelegates(), "the link's removal")
    assert (command.wait_for_exit(), "no longer lists this app" in command.output) == (1, True)
    assert_needs_its_password(notes)


def test_a_block_a_lock_and_a_wipe_of_a_linked_store_hold(lab):
    notes = (linked := Linked(lab)).notes

    notes.apply_action("block")
    assert_fails(notes.read_note(password=None), "device_blocked")
    notes.apply_action("unblock")
    assert notes.read_note(password=None).stdout == NOTE

    notes.apply_action("lock")
    for _ in ("told by the gateway", "as the store remembers"):
        assert_fails(notes.read_note(password=None), "device_locked")
    key = json_output(linked.machine.gateway, "device", "unlock-key", notes.device_id)["unlockKey"]
    notes.run("unlock", "--key", key).check_returncode()
    assert notes.read_note(password=None).stdout == NOTE

    notes.apply_action("wipe")
    assert_fails(notes.read_note(password=None), "device_wiped")
    assert (list(notes.folder.iterdir()), linked.delegate.is_running) == ([], True)


def test_an_app_that_was_opened_while_it_was_blocked_locks_with_its_delegate(lab):
    linked = Linked(lab)
    linked.notes.apply_action("block")
    wait_until(lambda: linked.notes.open().first_state == "blocked", "the store to remember the block")
    notes = linked.notes.open(password=None)
    notes.device.unlockWithDelegate()
    assert (notes["state"], notes["isStoreUnlocked"]) == ("blocked", True)

    stop(linked.delegate)

    wait_for_lock(notes)


def test_another_users_delegate_is_not_linked(lab):
    machine = Machine(lab, delegates=[MAIL])
    machine.activate(MAIL, user="frank").delegate()
    notes = machine.activate(NOTES)

    assert "delegates" not in notes.json("status")
    assert_needs_its_password(notes)


def test_an_agent_locks_with_its_delegate_and_opens_when_that_is_unlocked_anew(lab):
    origin = Nginx(lab)
    linked = Linked(lab, servers=[rule(origin)])
    agent = linked.notes.agent(password=None)

    stop(linked.delegate)
    agent.process.wait_for_output(f"opens again for a request while the app {MAIL} is unlocked")
    refusal = agent.client().get(origin.url())
    assert (refusal.status, f"Start and unlock the app {MAIL}" in refusal.body.decode()) == (403, True)

    linked.mail.agent()
    agent.process.wait_for_output("authorised again")
    assert agent.client().get(origin.url()).body == GREETING


@shifts_the_clock
def test_after_its_own_idle_lock_an_agent_opens_only_for_a_request(lab):
    origin, clock = Nginx(lab), ShiftedClock(lab)
    linked = Linked(lab, registry={"idle_lock": "2h"}, servers=[rule(origin)])
    agent = linked.notes.agent(password=None, **clock.environment)

    clock.set(3 * HOUR)
    # A new view makes the agent look at its clock.
    linked.machine.gateway.reload(registry={"idle_lock": "1h"})
    agent.process.wait_for_output("the device has locked")

    assert json.loads(linked.notes.run("status", "--json").stdout)["state"] == "idle_locked"
    assert "authorised again" not in agent.process.output
    exchanges = [agent.client().send("GET", origin.url()) for _ in range(5)]
    assert [exchange.whole_response().body for exchange in exchanges] == [GREETING] * 5


def test_a_store_that_is_activated_for_another_user_loses_its_links(lab):
    linked = Linked(lab)

    linked.notes.activate("frank", words=["--replace"])

    assert_needs_its_password(linked.notes)


def test_a_lock_in_any_process_of_the_delegate_counts(lab):
    linked = Linked(lab)
    notes = linked.open_notes()

    stop(linked.mail.delegate())

    wait_for_lock(notes)


def test_the_files_of_an_app_that_the_gateway_has_given_up_can_still_be_read(lab):
    machine = Machine(lab, apps={VIEWER: VOUCHES}, delegates=[MAIL])
    machine.activate(MAIL).delegate()
    viewer, notes = machine.activate(VIEWER), machine.activate(NOTES)
    notes.activate_with(viewer, "--replace").check_returncode()

    viewer.apply_action("wipe")

    assert notes.read_note(password=None).stdout == NOTE
    assert_fails(notes.run("service", "list"), "the app that vouched for this one has ended")


def test_a_suspended_app_locks_with_its_delegate_when_it_resumes(lab):
    linked = Linked(lab)
    provider = linked.notes.provide(password=None)
    provider.freeze()

    assert stop(linked.delegate) == 0
    provider.thaw()

    provider.wait_for_output("idle_locked")
