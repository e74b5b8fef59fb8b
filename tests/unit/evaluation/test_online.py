"""`evaluate --online`."""

import json

import pytest

from tests.support.cli.commands import labelled, refusal, run
from tests.support.training.samples import letters
from tests.support.upkeep.site import ANN, loans

GOOD, SPAM = letters(100, False), letters(40, True) + loans(60, first=40)
OPTIONS = ("--train", 40, "--model", "svm")


@pytest.mark.parametrize("user", [(), ("--user", ANN)])
def test_corrections_beat_the_frozen_model_and_leave_no_state(home, tmp_path, user):
    mail = (*labelled(tmp_path, GOOD, SPAM), *OPTIONS, *user, "--json")
    frozen = json.loads(run("evaluate", *mail))
    report = json.loads(run("evaluate", *mail, "--online", "--refit-every", 30))
    assert report["online"]["frozen"] == frozen["confusion"]
    learning, corrected = report["online"]["learning"], report["confusion"]
    assert learning["corrections"] == corrected["spam_missed"] < frozen["confusion"]["spam_missed"] / 2
    assert user or learning["new_models"] >= 1  # A user's corrections may act through the profile alone.
    assert corrected["ham_flagged"] == 0
    assert report["missed_spam"][0]["source"].startswith(str(tmp_path))
    assert not list(home.folder.iterdir())


def test_a_report_acts_before_any_refit(tmp_path):
    (spam,) = loans(1)
    copies = [spam.replace(b"<0@", b"<copy%d@" % number) for number in range(5)]
    lines = []
    for label, mail in (("ham", GOOD[:41]), ("spam", SPAM[:40] + copies)):
        for number, raw in enumerate(mail):
            (tmp_path / f"{label}{number}").write_bytes(raw)
            lines.append(f"{label} {label}{number}\n")
    (tmp_path / "index").write_text("".join(lines))
    options = ("--index", tmp_path / "index", *OPTIONS, "--online", "--refit-every", 100, "--user", ANN)
    rows = [line.split() for line in run("evaluate", *options).splitlines()]
    assert ["Frozen", "model", "0", "5", "5"] in rows
    assert ["Corrected", "0", "1", "1"] in rows


def test_options_that_do_not_go_together():
    assert "--online" in refusal("evaluate", "mbox", "--live", "--online")
    assert "--online" in refusal("evaluate", "mbox", "--refit-every", 5)
