import collections
import resource
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from harness.clients import CLIENTS  # noqa: E402
from harness.lab import Lab  # noqa: E402
from harness.pki import PKI  # noqa: E402
from harness.postgres import Postgres  # noqa: E402
from harness.processes import ENVIRONMENT  # noqa: E402
from harness.sanitizers import IS_SANITIZED, SanitizerReports  # noqa: E402
from harness.scripted import H2cOrigin, Http1Origin  # noqa: E402


def pytest_configure():
    # Some scenarios hold more sockets than the usual soft limit of 1,024.
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def pytest_collection_modifyitems(items):
    if IS_SANITIZED:
        items[:] = [item for item in items if not item.get_closest_marker("unsanitized")]
    # The smallest files come last, so that all processes end together.
    sizes = collections.Counter(item.path for item in items)
    items.sort(key=lambda item: -sizes[item.path])


@pytest.fixture(scope="session", autouse=IS_SANITIZED)
def sanitizer_reports():
    with tempfile.TemporaryDirectory() as folder:
        sanitizer_reports = SanitizerReports(folder)
        yield sanitizer_reports
        assert not (text := sanitizer_reports.take()), text


@pytest.fixture(autouse=IS_SANITIZED)
def _no_sanitizer_reports(sanitizer_reports):
    yield
    assert not (text := sanitizer_reports.take()), text


@pytest.fixture(scope="session", autouse=True)
def _own_runtime_folder():
    """Keeps every program away from the broker of the user who runs the scenarios."""
    with tempfile.TemporaryDirectory() as folder:
        ENVIRONMENT["XDG_RUNTIME_DIR"] = folder
        yield


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    return PKI(tmp_path_factory.mktemp("pki"))


@pytest.fixture
def lab(tmp_path, pki):
    with Lab(tmp_path, pki) as lab:
        yield lab


@pytest.fixture
def own_pki(lab):
    """Gives the lab a PKI that the test may change."""
    lab.pki = lab.pki.copy_to(lab.new_folder("pki"))
    return lab.pki


@pytest.fixture(scope="session")
def postgres(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("postgres"), pki) as lab:
        yield Postgres(lab)


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request, lab):
    """Runs the scenario once for each kind of registry."""
    if request.param == "postgres":
        lab.database = request.getfixturevalue("postgres").new_database(lab)


def pytest_generate_tests(metafunc):
    """A scenario runs once for each `protocol` between the client and the gateway, or each `http1` route to it."""
    agent = ["agent"] if metafunc.definition.get_closest_marker("through_agent") else []
    own = {mark.args[0] for mark in metafunc.definition.iter_markers("parametrize") if isinstance(mark.args[0], str)}
    for name, ways in (("protocol", CLIENTS), ("http1", ["http/1.1"])):
        if name in metafunc.fixturenames and name not in own:
            metafunc.parametrize(name, [*ways, *agent])


@pytest.fixture(params=[Http1Origin, H2cOrigin], ids=lambda kind: f"to-{kind.protocol}")
def scripted_origin(request, lab):
    """Runs the scenario once for each HTTP version between the gateway and the server."""
    return request.param(lab)
