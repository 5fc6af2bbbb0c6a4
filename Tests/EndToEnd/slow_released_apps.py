"""Stores that the released program has made and activated, among this one's apps."""

from harness.local_apps import MAIL, NOTES, VIEWER, VOUCHES, App, Machine
from harness.processes import run
from harness.stores import PASSWORD
from slow_released_node import RELEASED


def released(app, *words, stdin=""):
    return run("env", f"SALLYPORT_PASSWORD={PASSWORD}", RELEASED, *words, "--store", app.folder, stdin=stdin)


def test_a_released_store_vouches_is_a_delegate_and_is_linked(lab):
    machine = Machine(lab, apps={MAIL: VOUCHES}, delegates=[MAIL])
    mail, notes, viewer = (App(machine, app) for app in (MAIL, NOTES, VIEWER))
    for app in (mail, notes):
        app.activate(program=RELEASED)
    released(notes, "store", "put", "note", stdin="kept").check_returncode()

    viewer.activate_with(mail).check_returncode()
    mail.delegate()
    assert notes.json("status")["delegates"] == [MAIL]

    assert viewer.json("status", password=None)["state"] == "authorized"
    assert notes.run("store", "cat", "note", password=None).stdout == "kept"
    assert "the store has format 2" in released(notes, "store", "cat", "note").stderr
    machine.set_delegates()
    assert "delegates" not in notes.json("status")
    assert released(notes, "store", "cat", "note").stdout == "kept"
