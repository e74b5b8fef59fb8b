"""A command that is killed at any moment leaves a state folder that opens, whole, and gathers no litter."""

import pytest

from spamguard.batches import MAX_ITEMS
from spamguard.classifier import live_models as models
from spamguard.classifier.model import Model
from spamguard.reports import SPAM
from spamguard.site import connect
from tests.soak.killing import killed_at_each_moment
from tests.support import released
from tests.support.cli.commands import labelled, query, run
from tests.support.mailboxes.samples import mbox
from tests.support.store.sites import contents, quarantined
from tests.support.training.samples import letters
from tests.support.upkeep.site import ANN, Site, loans

FILES = {"model", "model.previous", "spamguard.db", "training.lock", "upkeep.lock"}


@pytest.fixture
def site(home, tmp_path):
    site = Site(home, tmp_path)
    site.train("--model", "multinomial")
    return site


def outcome(home):
    """The models and the examples, as the next command to take its turn finds them."""
    assert query(home, "SELECT * FROM pragma_integrity_check") == [("ok",)]
    serving = Model.load(home.model).about.version
    with connect(home) as connection:
        assert models.origin_of(connection, serving), "`maintain` would never refit this model"
        with models.turn(home, connection):
            found = [Model.load(path) for path in (home.model, models.previous_path(home))]
        attempt = models.last_attempt(connection)
    assert {path.name for path in home.folder.iterdir()} <= FILES
    versions = tuple(model and model.about.version for model in found)
    return versions, query(home, "SELECT count(*) FROM examples")[0], attempt.inputs, attempt.outcome


def check_all_or_nothing(site, *arguments):
    before = outcome(site.home)
    outcomes = {outcome(home) for home in killed_at_each_moment(site.home, site.folder, *arguments)}
    after = outcome(site.home)
    assert after[0] != before[0]
    assert outcomes == {before, after}


def test_train(site):
    mail = labelled(site.folder, letters(10, False, first=100), loans(10))
    check_all_or_nothing(site, "train", *mail, "--model", "multinomial")


def test_maintain(site):
    site.report(ANN, loans(20), SPAM)
    check_all_or_nothing(site, "maintain")


def test_rollback(site):
    site.train("--model", "bernoulli")
    check_all_or_nothing(site, "model", "rollback")


def test_learn_keeps_whole_batches_and_can_be_repeated(site, monkeypatch):
    (path := site.folder / "reported").write_bytes(mbox(*loans(MAX_ITEMS + 5)))
    command, kept, repeated = ("learn", "--spam", "--user", ANN, path), set(), []

    def counts(home):
        return {table: len(rows) for table, rows in contents(home).items()}

    for home in killed_at_each_moment(site.home, site.folder, *command):
        kept.add(counts(home)["reports"])
        monkeypatch.setenv("SPAMGUARD_HOME", str(home.folder))
        run(*command)
        repeated.append(counts(home))
    assert kept == {0, MAX_ITEMS}
    assert repeated == [counts(site.home)] * len(repeated)


def test_migration(home, tmp_path):
    def state(home):
        return contents(home), query(home, "SELECT sql FROM sqlite_schema")

    released.unpack("0.1.0", tmp_path / "released", home)
    states = [state(killed) for killed in killed_at_each_moment(home, tmp_path, "block", "list")]
    assert len(states) > 5
    assert states == [state(home)] * len(states)
    assert len(quarantined(home)) == released.QUARANTINED
