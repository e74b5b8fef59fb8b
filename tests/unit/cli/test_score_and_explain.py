"""`spamguard score` and `spamguard explain`, on a model of the sample."""

import os
import re
import sys

import pytest
from click.testing import CliRunner

from spamguard.classifier.model import Model
from spamguard.cli import main
from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.settings import Settings
from tests.programs import spamguard
from tests.support.classifier.models import switch_off_starter
from tests.support.cli.commands import run, verdicts

ENGLISH, CHINESE = (min(spamguard.SPAM.glob(f"*-{language}.eml")) for language in ("en", "zh"))
GOOD = min(spamguard.HAM.glob("*-en.eml"))
ESCAPES = "\x1b[2J\x1b]0;title\x07\x9b31m\u202e"

pytestmark = pytest.mark.usefixtures("trained_home")


def sections(explanation):
    """Each section's rows of points and text, by its title."""
    found = {}
    for block in explanation.split("\n\n")[1:]:
        title, *rows = block.splitlines()
        found[title.partition(" (")[0]] = [(float(row.split()[0]), row.split(maxsplit=1)[1]) for row in rows]
    return found


def test_json_has_the_source_the_exact_score_and_the_action(home):
    pipeline = Pipeline.open(home, Settings())
    assert [(line["source"], line["score"], line["action"]) for line in verdicts(GOOD, ENGLISH, CHINESE)] == [
        (str(path), pipeline.scan(Envelope(), path.read_bytes())[0].score, action)
        for path, action in ((GOOD, "accept"), (ENGLISH, "tag"), (CHINESE, "tag"))
    ]


def test_a_folder_gets_a_line_for_each_message():
    lines = [line.split(maxsplit=2) for line in run("score", spamguard.HAM).splitlines()]
    assert [source for *_, source in lines] == sorted(map(str, spamguard.HAM.iterdir()))
    assert all(float(score) < 5 and action == "accept" for score, action, _ in lines)


def test_standard_input_scores_like_a_file():
    assert verdicts("-", stdin=ENGLISH.read_bytes())[0]["score"] == verdicts(ENGLISH)[0]["score"]


def test_a_users_thresholds_apply(home):
    home.settings.write_text('[user."bob@example.com"]\ntag_at = 900\n')
    assert verdicts(ENGLISH)[0]["action"] == "tag"
    assert verdicts("--user", "Bob+news@Example.com", ENGLISH)[0]["action"] == "accept"
    assert "Verdict: accept" in run("explain", "--user", "bob@example.com", ENGLISH)


def test_a_fault_is_reported_after_the_other_messages_are_scored(monkeypatch):
    monkeypatch.setattr(Model, "points_of", lambda _, mail: [-99 / one.subject.isascii() for one in mail])
    result = CliRunner().invoke(main, ["score", str(CHINESE), str(ENGLISH)])
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["unscanned", "accept"]
    assert result.exit_code == 1


@pytest.mark.parametrize(("path", "loaded"), [(ENGLISH, set()), (CHINESE, {"rjieba"})])
def test_scoring_imports_only_what_it_needs(home, path, loaded):
    command = (sys.executable, "-X", "importtime", "-m", "spamguard")
    imported = set(re.findall(r"\| +(\w+)", spamguard.run("score", path, home=home, command=command).stderr))
    assert "numpy" in imported
    assert imported & {"sklearn", "scipy", "jieba", "rjieba"} == loaded


@pytest.mark.parametrize("path", [GOOD, ENGLISH, CHINESE], ids=lambda path: path.name)
@pytest.mark.parametrize("is_trained", [True, False])
def test_the_explanation_adds_up_to_the_score(home, path, is_trained):
    if not is_trained:
        home.model.unlink()
    (verdict,) = verdicts(path)
    classifier = next(one["points"] for one in verdict["findings"] if one["name"] == "CLASSIFIER")
    explanation = run("explain", path)
    assert f"{verdict['score']:.2f} points" in explanation
    for title, total in (("Findings", verdict["score"]), ("Classifier", classifier)):
        assert sum(points for points, _ in sections(explanation)[title]) == pytest.approx(total, abs=0.05)


def test_the_explanation_speaks_in_words_and_header_names():
    found = sections(run("explain", "--top", 500, CHINESE))
    assert all(points > 0 for points, _ in found["Most like spam"])
    texts = "\n".join(text for _, text in found["Most like spam"])
    assert re.search(r"words +注册  \(in \d+ spam, \d+ good\)", texts)
    assert "from: " in texts
    assert len(sections(run("explain", "--top", 3, GOOD))["Most like good mail"]) == 3


@pytest.mark.parametrize("path", [GOOD, ENGLISH, CHINESE], ids=lambda path: path.name)
def test_every_item_of_evidence_has_a_label(path):
    found = sections(run("explain", "--top", 500, path))
    rows = found.get("Most like spam", []) + found.get("Most like good mail", [])
    assert rows
    assert [text for _, text in rows if len(text.split()) < 2] == []


def test_explain_needs_no_database(home):
    home.database.unlink()
    assert "Most like spam" in run("explain", ENGLISH)
    assert not home.database.exists()


@pytest.mark.parametrize("command", [("score",), ("explain", "--top", 500)])
def test_no_terminal_escape_gets_through(tmp_path, command):
    raw = ENGLISH.read_bytes()
    for place in (b"From: ", b"Subject: ", b"Message-ID: <", b"<p>", b'href=3D"http://'):
        raw = raw.replace(place, place + ESCAPES.encode())
    (tmp_path / os.fsdecode(ESCAPES.encode() + b"\xff.eml")).write_bytes(raw)
    output = run(*command, tmp_path)
    assert "title" in output
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("change", "outcome", "decider", "status"),
    [
        (("keywords", "add", "other"), "unscanned", "no tier", 1),
        (("keywords", "add", "pills", "--points", 3), "tag", "attachments, whose points tipped it", 1),
        (("block", "add", "spam.example"), "tag", "tier 1", 0),
    ],
)
def test_without_a_model_lists_and_rules_still_judge(home, change, outcome, decider, status):
    home.model.unlink()
    switch_off_starter(home)
    run(*change)
    raw = "From: a@spam.example\nSubject: Pills\n\nHello\n"
    scored, explained = (CliRunner().invoke(main, [command, "-"], raw) for command in ("score", "explain"))
    assert scored.stdout.split()[1] == outcome
    assert decider in explained.stdout
    for result in (scored, explained):
        assert (result.exit_code, "spamguard train" in result.stderr) == (status, bool(status))
