"""What every test gets: repeatable randomness, a private state folder, no DNS, and no silent skips in CI."""

import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from spamguard.home import Home
from tests.programs import postgresql, spamguard
from tests.support.cli.commands import run

# Here, since shared fixtures start before a test's own. A test of DNS turns it on, with its own resolver.
os.environ["SPAMGUARD_OFFLINE"] = "1"

ENGINES = ["sqlite", "postgresql"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "both_engines: run once more, with `home` on PostgreSQL")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_engines") or "browse" in metafunc.fixturenames:
        metafunc.parametrize("home", ENGINES, indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = _fail_if_skipped_in_ci((yield))
    # Addresses may hold lone surrogates, which cannot be sent from one test process to another.
    report.sections = [
        (name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections
    ]
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    """CI installs every program that the tests need, so a skip there would hide a broken set-up."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        _file, _line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {reason}"
    return report


@pytest.fixture(autouse=True)
def home(request, tmp_path_factory, monkeypatch):
    """An empty state folder of this test's own, which $SPAMGUARD_HOME names."""
    home = Home(tmp_path_factory.mktemp("home"))
    monkeypatch.setenv("SPAMGUARD_HOME", str(home.folder))
    if getattr(request, "param", None) == "postgresql":
        yield _on_postgresql(home, request.getfixturevalue("_emptied_site"))
        assert not home.database.exists(), "the test fell back on SQLite"
    else:
        yield home


@pytest.fixture(scope="session")
def sample_home(tmp_path_factory):
    """A state folder trained once on corpus/. It is shared: to change it, use `trained_home`."""
    home = Home(tmp_path_factory.mktemp("sample"))
    spamguard.run("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM, home=home)
    return home


@pytest.fixture
def trained_home(home, sample_home):
    """This test's own state folder, as training on corpus/ leaves it."""
    shutil.copytree(sample_home.folder, home.folder, dirs_exist_ok=True)
    if home.database_url:
        run("move")
    return home


@pytest.fixture(scope="session")
def postgresql_server():
    """It is shared: a test that stops or freezes it does so in a `with` block, which puts that right."""
    with postgresql.serve() as server:
        yield server


@pytest.fixture(scope="session")
def _shared_database(postgresql_server):
    return postgresql_server.new_database()


@pytest.fixture
def postgresql_url(_shared_database):
    """An empty site on the shared server. It is a schema, which is far quicker to make than a database."""
    return postgresql.new_schema(_shared_database)


@pytest.fixture(scope="session")
def _reused_site(_shared_database):
    return postgresql.new_schema(_shared_database)


@pytest.fixture
def _emptied_site(_reused_site):
    """Quicker still, since its tables stay."""
    postgresql.empty(_reused_site)
    return _reused_site


@pytest.fixture
def postgresql_home(home, postgresql_url):
    """This test's state folder, on PostgreSQL. Its settings file says so: add to that, do not replace it."""
    return _on_postgresql(home, postgresql_url)


@pytest.fixture(params=ENGINES)
def any_home(request, home):
    """`home`, and then `postgresql_home`."""
    return home if request.param == "sqlite" else request.getfixturevalue("postgresql_home")


def _on_postgresql(home, url):
    home.settings.write_text(f'[store]\nurl = "{url}"\n')
    return Home(home.folder, url)
