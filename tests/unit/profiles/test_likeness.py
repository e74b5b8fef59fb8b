"""Several reports make a taste, and the user can see it and edit it."""

import json
import time

import pytest

from tests.support.cli.commands import query, refusal, run
from tests.support.profiles.mail import (
    ANN,
    BOB,
    CHESS,
    CHINESE,
    GARDEN,
    MINUTES,
    grade,
    issue,
    message,
    rate,
    verdict,
)


def post(number, words=GARDEN, is_reply=True):
    fields = {"In_Reply_To": "<0@club.example>"} if is_reply else {}
    return issue(words, number, sender=f"{number}@else.example", List_Id="Club <club.example>", **fields)


def test_two_issues_of_a_newsletter_speak_for_the_next():
    rate(ANN, 1, issue(GARDEN, 1))
    assert grade(issue(GARDEN, 9)) == "ordinary"
    rate(ANN, 1, issue(GARDEN, 2))
    rate(BOB, 5, issue(GARDEN, 1), issue(GARDEN, 2))
    assert [grade(issue(GARDEN, 9), user) for user in (ANN, BOB, "cy")] == ["spam", "wanted", "ordinary"]
    assert grade(message(MINUTES)) == "ordinary"  # From the same sender.


def test_a_mild_rating_counts_less():
    rate(ANN, 2, issue(GARDEN, 1), issue(GARDEN, 2))
    assert grade(issue(GARDEN, 9)) == "ordinary"
    rate(ANN, 2, issue(GARDEN, 3))
    assert grade(issue(GARDEN, 9)) == "spam"


def test_mixed_reports_decide_nothing():
    rate(ANN, 1, issue(GARDEN, 1), issue(GARDEN, 2))
    rate(ANN, 5, issue(GARDEN, 3))
    assert grade(issue(GARDEN, 9)) == "ordinary"


def test_a_subject_is_learned_from_three_senders():
    new = issue(GARDEN, 9, sender="new@else.example")
    for number in range(3):
        assert grade(new) == "ordinary"
        rate(ANN, 1, issue(GARDEN, number, sender=f"{number}@shop.example"))
    assert (grade(new), grade(post(9)), grade(issue(CHESS, 9))) == ("spam", "ordinary", "ordinary")


@pytest.mark.parametrize(("is_reply", "expected"), [(True, "spam"), (False, "ordinary")])
def test_only_its_conversation_speaks_against_a_list(is_reply, expected):
    rate(ANN, 1, *[post(number, is_reply=is_reply) for number in range(3)])
    assert grade(post(9, CHESS)) == expected


def test_a_wanted_list_does_not_vouch_for_spam(home):
    rate(ANN, 5, post(1), post(2))
    assert (grade(post(9, CHESS)), grade(post(9, CHESS, is_reply=False))) == ("wanted", "ordinary")
    run("keywords", "add", *CHESS)
    assert grade(post(9, CHESS)) == "spam"


def test_a_faint_likeness_tips_mail_that_is_in_doubt():
    rate(ANN, 1, *[issue(GARDEN, number, sender=f"{number}@shop.example") for number in range(5)])
    faint = message(" ".join(GARDEN[:6] + CHESS), "new@else.example")
    assert grade(faint) == "ordinary"
    run("keywords", "add", "gambit", "--points", "2")
    assert (grade(faint), grade(faint, BOB)) == ("spam", "ordinary")


def test_reports_fade(monkeypatch):
    rate(ANN, 1, issue(GARDEN, 1), issue(GARDEN, 2))
    now = time.time()
    for days, expected in ((30, "spam"), (120, "ordinary")):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        assert (grade(issue(GARDEN, 9)), grade(issue(GARDEN, 1))) == (expected, "spam")


def test_show_ranks_the_words_that_tell():
    rate(ANN, 1, *[message(f"coupon weekly extra{number}") for number in range(4)])
    rate(ANN, 5, *[message(f"regatta weekly other{number}") for number in range(4)])
    shown = run("profile", "show", "--user", ANN, "--top", 1)
    rows = [line.split() for line in shown.splitlines() if line.startswith("    ")]
    # A word that splits eight messages evenly and without error: chi-square 8, and a gain of ln 2.
    assert rows == [["8.0", "0.693", "4", "0", "regatta"], ["8.0", "0.693", "0", "4", "coupon"]]
    assert "weekly" not in run("profile", "show", "--user", ANN)
    assert "0 wanted, 0 unwanted" in run("profile", "show")
    run("profile", "strike", "--user", ANN, "Coupon")
    assert run("profile", "show", "--user", ANN).split("Struck: ")[0].count("coupon") == 0


def test_show_with_one_kind_of_report_lists_the_commonest_words():
    rate(ANN, 1, message("coupon alpha", subject=""), message("coupon beta", subject=""))
    assert run("profile", "show", "--user", ANN, "--top", 1).endswith("coupon\n")


def test_the_settings_file_may_be_named_before_the_subcommand(tmp_path):
    assert "none.toml" in refusal("profile", "--config", tmp_path / "none.toml", "show")


def test_struck_words_count_for_nothing_until_reset():
    rate(ANN, 1, issue(GARDEN, 1), issue(GARDEN, 2))
    before = verdict(issue(GARDEN, 9))
    run("profile", "strike", "--user", ANN, *GARDEN, "news")
    assert grade(issue(GARDEN, 9)) == "ordinary"
    run("profile", "reset", "--user", ANN, *GARDEN, "news")
    assert verdict(issue(GARDEN, 9)) == before


def test_added_words(home):
    run("profile", "add", "--unwanted", "BOATHOUSE", "免费送货")
    run("profile", "add", "--user", ANN, "--wanted", "treasurer")
    assert (grade(message(MINUTES)), grade(message(MINUTES), BOB)) == ("wanted", "spam")
    assert (grade(message(CHINESE)), grade(issue(CHESS, 1))) == ("spam", "ordinary")
    assert "Added as wanted: treasurer" in run("profile", "show", "--user", ANN)
    assert "treasurer" in json.loads(run("user", "export", ANN)).values()
    run("user", "erase", ANN)
    assert query(home, "SELECT user_name FROM profiles UNION SELECT user_name FROM profile_words") == [("",)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "word"], "--wanted or --unwanted"),
        (["add", "--unwanted", "the"], "too common"),
        (["strike", "two words"], "not one word"),
        (["strike", "\udcff"], "not one word"),
        (["strike", "x" * 101], "too long"),
        (["strike", *[f"word{number}" for number in range(201)]], "takes 200 words"),
        (["reset", "word"], "neither added nor struck"),
        (["show", "--user", "a b"], "not an address"),
    ],
)
def test_refusals(arguments, cause):
    assert cause in refusal("profile", *arguments)


def test_explain_names_the_report(trained_home, tmp_path):
    rate(ANN, 1, message(MINUTES))
    (tmp_path / "mail").write_bytes(message(MINUTES))
    explained = run("explain", "--user", ANN, tmp_path / "mail")
    assert "Decided by: the second stage" in explained
    assert "UNWANTED: a near copy of mail that the recipient rated 1 of 5" in explained


def test_writers_behind_a_lists_own_address_are_different_senders():
    rate(ANN, 1, *[issue(GARDEN, number, sender="Pat via Club <club@club.example>") for number in (1, 2)])
    grades = [
        grade(issue(GARDEN, 9, sender=f"{name} via Club <club@club.example>")) for name in ("Pat", "Kim")
    ]
    assert grades == ["spam", "ordinary"]
