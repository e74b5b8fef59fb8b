"""`spamguard evaluate`, on the sample corpus."""

import json
import os
import shutil

import pytest
from click.testing import CliRunner
from selectolax.lexbor import LexborHTMLParser

from spamguard.cli import main
from spamguard.evaluation.index import read_index
from spamguard.site import connect
from tests.programs.spamguard import HAM, SPAM
from tests.support.classifier.models import switch_off_starter

GOOD, JUNK = sorted(HAM.iterdir()), sorted(SPAM.iterdir())
BOTH = ("--ham", HAM, "--spam", SPAM)
QUICK = ("--model", "bernoulli")


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def evaluate(*arguments):
    return json.loads(run("evaluate", "--json", *arguments))


def refusal(*arguments):
    """The one line. Any training would have announced itself before it."""
    result = CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 1
    [line] = result.output.splitlines()
    return line


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def index(tmp_path):
    lines = [f"{path.parent.name} {os.path.relpath(path, tmp_path)}\n" for path in JUNK + GOOD]
    (tmp_path / "index").write_text("".join(lines))
    return tmp_path / "index"


def test_an_index_gives_the_same_as_train_and_score(index):
    report = evaluate("--index", index, "--train", 15, "--list", 1000)
    learned = run("train", *(f"--{path.parent.name}={path}" for path in GOOD[:15] + JUNK[:15]))
    assert report["model"]["version"] in learned
    ham, spam = (
        [json.loads(line)["score"] for line in run("score", "--json", *paths[15:]).splitlines()]
        for paths in (GOOD, JUNK)
    )
    assert report["confusion"] in report["thresholds"]
    for row in report["thresholds"]:
        assert row["ham_flagged"] == sum(score >= row["threshold"] for score in ham)
        assert row["spam_missed"] == sum(score < row["threshold"] for score in spam)
    assert [one["score"] for one in report["missed_spam"]] == sorted(score for score in spam if score < 5)


def test_an_account_is_split_by_time_with_each_message_once(tmp_path, home):
    for folder, words in (("Inbox", "agenda for the meeting"), ("Junk", "cheap pills for sale")):
        (tmp_path / folder).mkdir()
        for name, day in enumerate([9, 8, 1, 1, 2, 3, 4]):
            mail = f"Date: {day} Mar 2024 10:00 +0000\nSubject: day {day}\n\n{words}\n"
            (tmp_path / folder / f"{name}.eml").write_text(mail)
    home.settings.write_text("[policy]\ntag_at = 1000")
    report = evaluate(tmp_path, "--train", 4, *QUICK, "--select", "chi2", "--features", 50)
    assert report["model"]["kind"] == "bernoulli"
    assert report["tested"] == {"ham": 2, "spam": 2, "unlabelled": 0, "learned": 0}
    assert {one["subject"] for one in report["missed_spam"]} == {"day 8", "day 9"}


def test_a_trial_makes_no_state_folder(home):
    home.folder.rmdir()
    text = run("evaluate", *BOTH, *QUICK)
    assert all(part in text for part in ("Confusion matrix", "Precision", "1-AUC", "5 (tag)"))
    assert not home.folder.exists()


def test_live_counts_what_was_learned_and_changes_nothing(trained_home, tmp_path):
    (tmp_path / "new.eml").write_text("Subject: lunch\n\nAt noon?\n")
    before = contents(trained_home.folder)
    report = evaluate("--live", *BOTH, "--ham", tmp_path)
    assert report["tested"]["ham"] == len(GOOD) + 1
    assert report["tested"]["learned"] == len(GOOD + JUNK)
    assert contents(trained_home.folder) == before


def test_live_sees_what_a_writer_has_not_yet_checkpointed(trained_home):
    with connect(trained_home) as connection:
        connection.execute("UPDATE model_origins SET lessons = x''")
        assert evaluate("--live", *BOTH)["tested"]["learned"] == 0


def test_live_with_a_model_alone(home, sample_home):
    shutil.copy(sample_home.model, home.model)
    assert "no database" in run("evaluate", "--live", HAM)
    assert list(home.folder.iterdir()) == [home.model]


def test_live_lists_what_a_user_would_have_had_flagged(trained_home, tmp_path):
    trained_home.settings.write_text('[user."bob@example.com"]\ntag_at = 900\nreject_at = 950')
    inbox = shutil.copytree(SPAM, tmp_path / "inbox")
    report = evaluate("--live", inbox, "--list", 1000)
    verdicts = map(json.loads, run("score", "--json", inbox).splitlines())
    flagged = {verdict["source"] for verdict in verdicts if verdict["action"] == "tag"}
    assert {one["source"] for one in report["flagged_unlabelled"]} == flagged != set()
    assert (report["tested"]["unlabelled"], report["measures"]) == (len(JUNK), {})
    for_bob = run("evaluate", "--live", inbox, "--user", "Bob@example.com")
    assert "At 900 points it would have flagged 0 of" in for_bob
    assert "950 (reject)" in for_bob


def test_mail_stays_text_in_the_page_and_the_terminal(trained_home, tmp_path):
    subject = "<script>alert(1)</script><img src=x> 发票 {{ 1 }}"
    mail, file = tmp_path / "<u>\udcff.eml", tmp_path / "report.html"
    mail.write_text(f"From: \x1b[2J<iframe>\nSubject: {subject}\n\nHello\n", encoding="utf-8")
    trained_home.settings.write_text("[policy]\ntag_at = -1000")
    text = run("evaluate", "--live", "--ham", mail, "--spam", SPAM, "--html", file)
    assert subject in text
    assert "\\x1b[2J" in text
    page = LexborHTMLParser(file.read_bytes())
    assert subject in page.body.text()
    assert not page.css("script, iframe, u, link, [src], [href]")
    assert len(page.css("figure > svg")) == 2


def test_an_index_as_people_save_it(index):
    clean = read_index(index)
    lines = [
        line.replace("ham ", " HAM\t").replace("spam ", "Spam  ") for line in index.read_text().splitlines()
    ]
    index.write_text(" \r\n\r\n".join(["# March", *lines]), encoding="utf-8-sig")
    assert read_index(index) == clean


@pytest.mark.parametrize(
    "line", ["maybe index", "ham", "ham absent", "ham .", "ham a\0", "ham " + "x" * 9000]
)
def test_a_bad_index_line_is_named(index, line):
    index.write_text(f"\nham {GOOD[0]}\n{line}\n")
    assert "Line 3 of" in refusal("--index", index)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Name the mail"),
        (("--index", "index", *BOTH), "Name the mail"),
        (("--index", "absent"), "Cannot read the index"),
        (("--index", os.devnull), "is empty"),
        (("--ham", HAM), "add --spam"),
        ((HAM,), "no spam"),
        (("--index", "index", "--train", 2), "raise --train"),
        (("--index", "index", "--train", 5000), "lower --train"),
        *(((*BOTH, "--train", size), "--train cannot be") for size in ("0", "-3", "2.5", "nan", "inf")),
        ((*BOTH, "--html", "absent/report.html"), "Cannot write"),
        ((*BOTH, "--html", "."), "Cannot write"),
        ((*BOTH, "--html", "index"), "not an .html file"),
        (("--live", HAM), "no model"),
        (("--live", HAM, *QUICK), "--model"),
    ],
)
def test_bad_input_gets_one_line(index, home, monkeypatch, arguments, words):
    switch_off_starter(home)
    monkeypatch.chdir(index.parent)
    assert words in refusal(*arguments)
