"""The console's nodes page. test_console.py runs this scenario in a network namespace."""

from harness.cluster import start_nodes
from harness.console import sign_in

pytest_plugins = ["harness.console"]


def test_it_shows_which_nodes_serve_and_that_their_files_differ(lab, postgres, tab):
    lab.database = postgres.new_database(lab)
    first, second = start_nodes(lab, 2)
    sign_in(tab, first, "nodes")

    tab.expect(".badge", ["serving"] * 2)
    tab.expect("#page .notice", ["The nodes run different configurations."])

    second.kill()
    lab.database.sql(f"UPDATE nodes SET seen = seen - 60 WHERE name LIKE '% {second.address}'")

    tab.expect(".summary", ["1 of 2 nodes serving"])
    assert sorted(tab.texts(".badge")) == ["serving", "silent"]
