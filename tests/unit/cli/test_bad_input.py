"""Bad input gets one line that says what to do, and the model and the examples stay as they were."""

import errno
import os

import pytest

from tests.programs import spamguard
from tests.support.classifier.models import switch_off_starter
from tests.support.cli.commands import labelled, query, refusal, run, verdicts
from tests.support.training.samples import letters

QUICK = ("train", "--model", "bernoulli")
MESSAGE = min(spamguard.SPAM.iterdir())


@pytest.fixture
def unharmed(trained_home):
    """A trained state folder that the test must leave as it found it."""

    def state():
        model = trained_home.model.stat()
        rows = [query(trained_home, f"SELECT * FROM {table}") for table in ("examples", "words")]
        return model.st_ino, model.st_mtime_ns, rows, list(trained_home.folder.glob(".*"))

    before = state()
    yield trained_home
    assert state() == before


@pytest.fixture
def new_mail(tmp_path):
    return labelled(tmp_path, letters(4, False), letters(4, True))


@pytest.mark.parametrize("command", [("train",), ("train", "--ham"), ("score",), ("explain",)])
def test_a_missing_path(unharmed, tmp_path, command):
    assert "nowhere" in refusal(*command, tmp_path / "nowhere")


@pytest.mark.parametrize("make", ["mkdir", "touch"])
def test_an_empty_mailbox_after_good_ones(unharmed, new_mail, tmp_path, make):
    getattr(tmp_path / "empty", make)()
    assert "holds no mail" in refusal("train", *new_mail, "--spam", tmp_path / "empty")


@pytest.mark.parametrize(("given", "lacking"), [("--ham", "--spam"), ("--spam", "--ham")])
def test_only_one_class(unharmed, given, lacking):
    assert f"add {lacking}" in refusal("train", "--afresh", given, spamguard.HAM)


def test_the_same_mailbox_as_both_classes(unharmed):
    assert "add --spam" in refusal("train", "--afresh", "--ham", spamguard.HAM, "--spam", spamguard.HAM)


def test_nothing_to_train_on(home):
    assert "PATH" in refusal("train")
    assert not home.model.exists()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--model", "bayes"), "bernoulli"),
        (("--select", "best"), "chi2"),
        (("--features", 10), "--select"),
        (("--select", "ig", "--features", 0), "--features"),
    ],
)
def test_a_wrong_option(options, named):
    assert named in refusal("train", *options)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("ham_bugdet = 0.01", "ham_bugdet"),
        ("ham_budget = 0", "ham_budget"),
        ("false_positive_cost = nan", "false_positive_cost"),
        ('dictionary = "words.txt"', "jieba"),
        ('segmenter = "jieba"\ndictionary = "/nowhere/words.txt"', "classifier.dictionary"),
    ],
)
def test_a_wrong_setting(unharmed, new_mail, setting, named):
    unharmed.settings.write_text(f"[classifier]\n{setting}\n")
    assert named in refusal("train", *new_mail)


@pytest.mark.parametrize(
    "step",
    [
        "spamguard.training.fitting.calibrate",
        "spamguard.classifier.examples.Examples.set_word_counts",
        "os.fsync",  # Of the model file.
    ],
)
def test_a_run_that_fails_midway_leaves_no_trace(unharmed, new_mail, monkeypatch, step):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(step, fail)
    assert os.strerror(errno.ENOSPC) in refusal(*QUICK, "--afresh", *new_mail)


@pytest.mark.parametrize("command", ["score", "explain"])
def test_a_user_who_is_no_address(trained_home, command):
    assert "--user" in refusal(command, "--user", "Ann <ann@example.com>", MESSAGE)


def test_a_damaged_model_is_rebuilt_as_the_error_says(trained_home):
    before = verdicts(MESSAGE)
    os.truncate(trained_home.model, 1000)
    for command in ("score", "explain"):
        assert "run `spamguard train`" in refusal(command, MESSAGE)
    run("train")
    assert verdicts(MESSAGE) == before


def test_a_damaged_database_stops_training_but_not_scoring(trained_home, new_mail):
    before = verdicts(MESSAGE)
    trained_home.database.write_bytes(b"not a database" * 100)
    assert "damaged" in refusal("train", *new_mail)
    assert verdicts(MESSAGE) == before


def test_a_damaged_example(trained_home):
    """SQLite keeps no checksums, so it hands over a damaged record as if all were well."""
    query(trained_home, "UPDATE examples SET record = substr(record, 1, 40) WHERE id = 7")
    assert "damaged" in refusal(*QUICK)


def test_the_real_command_prints_one_line_and_no_traceback(home):
    switch_off_starter(home)
    result = spamguard.run("score", MESSAGE, home=home, check=False)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
