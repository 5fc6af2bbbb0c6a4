"""The current build keeps everything that the lists of the release name."""

import dataclasses

import pytest

from compatibility import commands, swift_api
from compatibility.configuration_keys import list_configuration_keys
from compatibility.lists import Entry, read_list, removals_and_changes
from compatibility.metrics import list_metrics
from compatibility.record_fields import list_record_fields
from compatibility.routes import list_routes
from compatibility.sample_gateway import start_sample_gateway
from compatibility.symbol_graph import Extractor
from harness.processes import REPOSITORY, SALLYPORT

pytestmark = [
    pytest.mark.cpu_heavy,
    pytest.mark.timeout(300),
    pytest.mark.unsanitized(reason="a sanitizer changes no interface"),
]

# For each list, an entry that no build has, and one that the build has in another form.
WRONG_ENTRIES = {
    "commands": ("serve --verbose | flag without a value", "serve --config | flag without a value"),
    "configuration-keys": ("timeouts.lunch | key", "timeouts.connect | key | accepts size"),
    "metrics": ("sallyport_lunches_total | counter {}", "sallyport_transactions_total | counter {kind, rule}"),
    "record-fields": ("transactionMetrics[].lunch | string", "wouldDeny | string"),
    "routes": ("admin /api/v1/lunch | route | GET", "admin /api/v1/reload | route | GET"),
}


@pytest.fixture(scope="module")
def extractor(tmp_path_factory):
    return Extractor(SALLYPORT.with_name("Modules"), REPOSITORY / "Sources", tmp_path_factory.mktemp("swift"))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with start_sample_gateway(SALLYPORT, tmp_path_factory.mktemp("sample")) as sample:
        yield sample


@pytest.fixture(scope="module")
def current(sample):
    """The current build's form of each list, other than those of the Swift API."""
    return {
        "commands": commands.list_commands(SALLYPORT),
        "configuration-keys": list_configuration_keys(SALLYPORT, sample.gateway.file, read_list("configuration-keys")),
        "metrics": list_metrics(sample.metrics_page),
        "record-fields": list_record_fields(sample.records),
        "routes": list_routes(sample, {entry.name for entry in read_list("routes")}),
    }


def compare(name, released, current):
    comparison = commands.incompatibilities if name == "commands" else removals_and_changes
    return comparison(released, current[name])


@pytest.mark.parametrize("product", swift_api.PRODUCTS)
def test_the_swift_api_is_kept(extractor, product):
    released = read_list(product)

    problems = swift_api.incompatibilities(released, swift_api.list_api(extractor, product, released))

    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("name", WRONG_ENTRIES)
def test_the_released_entries_are_kept(current, name):
    problems = compare(name, read_list(name), current)

    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("name", WRONG_ENTRIES)
def test_a_removed_entry_and_a_changed_one_are_reported(current, name):
    removed, changed = map(Entry.parse, WRONG_ENTRIES[name])

    problems = compare(name, current[name] | {removed, changed}, current)

    assert sorted(problem.partition(" -> ")[0] for problem in problems) == [
        f"changed: {changed}",
        f"removed: {removed}",
    ]


def test_a_new_flag_is_reported_only_if_it_is_required(current):
    optional = Entry.parse("serve --lunch | flag with a value | optional")
    required = dataclasses.replace(optional, capabilities=frozenset())
    released = current["commands"]

    assert commands.incompatibilities(released, released | {optional}) == []
    assert commands.incompatibilities(released, released | {required}) == [f"new required argument: {required}"]


def test_a_path_that_a_listener_does_not_serve_is_no_route(sample):
    candidates = [
        "admin /lunch",
        "admin /api/v1/lunch/{id}",
        "admin /api/v1/devices/{id}/lunch",
        "admin /api/v1/users/{user}/devices/lunch",
        "backend /healthz",
        "backend /GNP1.0?method=lunch",
        "device /.well-known/sallyport/lunch",
        "device /.well-known/sallyport/push/channels/{token}/lunch",
    ]

    assert list_routes(sample, candidates) == set()
