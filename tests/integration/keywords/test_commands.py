"""Keeping lists, and what they add to a score."""

import pytest

from spamguard.envelope import Envelope
from tests.programs import spamguard
from tests.support.classifier.models import open_without_starter
from tests.support.cli.commands import labelled, refusal, run, write_settings

pytestmark = pytest.mark.both_engines

FILLER = "Some ordinary words. " * 40


def mail(subject="Hello", body="Hello"):
    return f"Subject: {subject}\nContent-Type: text/html; charset=utf-8\n\n{body}\n".encode()


def scores(home, raw, *recipients):
    engine = open_without_starter(home)
    return [verdict.score for verdict in engine.scan(Envelope(recipients=recipients), raw)]


@pytest.mark.parametrize(
    ("raw", "points"),
    [
        (mail("Cheap pills", "cheap pills " * 99), 2),
        (mail("", "cheap<br>pills"), 1.5),
        (mail(body=FILLER + "cheap pills, cheap pills"), 1),
        (mail(body='<a href="http://shop.example/cheap%20pills">here</a>'), 1),
        (mail(body='<a href="http://a.example/cheap"></a><a href="pills"></a>'), 0),
        (mail("cheap", "pills"), 0),
    ],
)
def test_a_keyword_counts_once_by_its_best_place(home, raw, points):
    run("keywords", "add", "cheap pills")
    assert scores(home, raw) == [points]


def test_the_total_is_bounded_both_ways(home):
    write_settings(home, "[keywords]\nmax_points = 3")
    run("keywords", "add", "cheap", "cheap pills")
    run("keywords", "add", "agenda", "--points", "-9")
    assert scores(home, mail("cheap pills")) == [3]
    assert scores(home, mail("agenda")) == [-3]


def test_the_most_specific_owner_sets_the_points(home):
    write_settings(home, '[group.sales]\nmembers = ["ann@a.example", "bob@a.example"]')
    for points, *owner in (
        (1,),
        (2, "--domain=A.example"),
        (0.5, "--group=sales"),
        (0, "--user=Ann@a.example"),
    ):
        run("keywords", "add", "offer", "--points", points, *owner)
    everyone = "ann@a.example", "bob@a.example", "cy@a.example", "di@b.example"
    assert scores(home, mail("offer"), *everyone) == [0, 1, 4, 2]
    assert len(run("keywords", "list").splitlines()) == 4
    assert run("keywords", "list", "--group=sales").split() == ["group:sales", "0.5", "offer"]


def test_an_export_is_read_back_unchanged():
    run("keywords", "add", "#1 pick", "we are #1", "win $1,000", "发票", '"price: 5"', "--points", "-0.25")
    exported = run("keywords", "export")
    run("keywords", "import", "-", "--user=ann", stdin=exported)
    assert run("keywords", "export", "--user=ann") == exported
    assert len(exported.splitlines()) == 5


def test_an_edited_file_replaces_one_owners_list():
    run("keywords", "add", "kept", "changed", "dropped")
    run("keywords", "add", "dropped", "--user=ann")
    edited = "\ufeff# Ours\r\nkept\r\n\r\n changed\t2 \r\nwin $1,000  # new\r\n"
    report = run("keywords", "import", "--replace", "-", stdin=edited.encode())
    assert "1 added, 1 changed, 1 removed, 1 already there" in report
    assert run("keywords", "export") == "changed = 2\nkept = 1\nwin $1,000 = 1\n"
    assert run("keywords", "export", "--user=ann") == "dropped = 1\n"


@pytest.mark.parametrize(
    "line",
    [
        "pills = many",
        "pills = nan",
        "pills = 1,5",
        "pills, 888, casino",
        "pills   2",
        "= 2",
        "\x1b[0mx",
        "x" * 101,
    ],
)
def test_a_bad_line_is_named_and_nothing_changes(tmp_path, line):
    run("keywords", "add", "old")
    (tmp_path / "list").write_text(f"good\n\n{line}\n")
    assert "line 3" in refusal("keywords", "import", "--replace", tmp_path / "list")
    assert run("keywords", "export") == "old = 1\n"


def test_what_is_left_out_or_lacks_points_is_pointed_out(home):
    said = run("keywords", "import", "-", stdin="Keyword,Points,Note\npills,2.5,from Bob\n")
    assert "a total: Keyword,Points,Note" in said and "Columns other than" in said
    assert run("keywords", "export") == "pills = 2.5\n"
    assert "'Ours'" in spamguard.run("keywords", "import", "-", stdin=b"Ours\npills = 2", home=home).stderr


def test_several_on_a_line_and_adding_again():
    run("keywords", "add", 'casino, poker，"buy now, pay later"', "--points", "3")
    assert "Changed poker = 3 to poker = 1" in run("keywords", "add", "poker")
    assert "1 already there" in run("keywords", "add", "poker")
    run("keywords", "remove", "buy now, pay later", "casino; poker")
    assert run("keywords", "export") == ""


def test_removing():
    run("keywords", "add", "risk free", "pills")
    assert "'pils' is not a keyword" in refusal("keywords", "remove", "pills", "pils")
    assert "remove --all" in refusal("keywords", "import", "--replace", "-")
    run("keywords", "remove", "RISK-FREE")
    assert run("keywords", "export") == "pills = 1\n"
    run("keywords", "remove", "--all")
    assert run("keywords", "list") == ""


def test_suggestions_are_counted_as_keywords_match_and_can_be_imported(tmp_path):
    assert "spamguard train" in refusal("keywords", "suggest")
    marks = ["replica watches"] * 6 + ["代开发票"] * 5 + ["casino"] * 4 + ["meeting"] * 5 + ["rare"]
    spam = [mail(f"Offer {n}", f"everywhere {mark}") for n, mark in enumerate(marks + [""] * 19)]
    spam.append(mail("Offer", '<a href="http://x.example/replica">x</a>'))
    ham = [mail(f"Notes {n}", "meeting") for n in range(40)]
    ham.append(mail("Notes", '<a href="http://x.example/casino">x</a>'))
    run("train", *labelled(tmp_path, ham, spam))
    suggested = run("keywords", "suggest")
    assert "# 7 spam (17.1%), 0 good" in suggested
    run("keywords", "import", "-", stdin=suggested.encode())
    [english, chinese] = run("keywords", "export").splitlines()
    assert english == "replica = 1"
    assert chinese.removesuffix(" = 1") in "代开发票"
    assert "replica" not in run("keywords", "suggest")


def test_where_groups_disagree_the_lenient_one_wins(home):
    write_settings(home, '[group.a]\nmembers = ["ann"]\n[group.b]\nmembers = ["ann"]')
    run("keywords", "add", "offer", "--points", 2, "--group=a")
    run("keywords", "add", "offer", "--points", 0.5, "--group=b")
    assert scores(home, mail("offer"), "ann") == [1]


@pytest.mark.parametrize("typed", ["viagra | cialis", "viagra | cialis,2", "代开｜发票"])
def test_a_bar_between_words_is_a_phrase_only_in_quotation_marks(typed, tmp_path):
    assert "put commas between keywords" in refusal("keywords", "add", typed)
    run("keywords", "add", '"Acme | News"')
    (tmp_path / "saved").write_text(run("keywords", "export"))
    run("keywords", "remove", "Acme | News")
    run("keywords", "import", tmp_path / "saved")
    assert "Acme | News" in run("keywords", "list")


@pytest.mark.parametrize("phrase", ["pill*", "pills|tablets"])
def test_a_pattern_is_refused_as_it_is_in_a_rule(phrase):
    assert "looks like a pattern" in refusal("keywords", "add", phrase)


def test_export_writes_a_file_as_the_other_lists_do(tmp_path):
    run("keywords", "add", "发票")
    run("keywords", "export", tmp_path / "list")
    assert (tmp_path / "list").read_bytes() == "发票 = 1\n".encode()
