"""Choosing a threshold after a preview, and editing a profile."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from spamguard.checks.preferences import store
from spamguard.console.routing import throttled
from tests.support.console.mail import ANN, BOB, add_settings, arrive, scoring
from tests.support.console.site import POSTMASTER, html, text
from tests.support.profiles.mail import CHINESE, MINUTES, OFFER, grade, message, rate


def tag_at(console, user=ANN):
    return console.pipeline.policies.of(user).tag_at


@pytest.mark.both_engines
def test_a_preview_lists_what_would_have_changed_and_changes_nothing(console, home):
    add_settings(home, scoring(low=1, middle=4, high=6))
    for subject in ("low", "middle", "high"):
        arrive(console, message(OFFER, subject=subject), ANN)
    arrive(console, message(OFFER, subject="middle, for Bob"), BOB)
    client = console.client(ANN)
    lower, higher = (client.get(f"/preferences?points={points}") for points in (3.5, 8))
    assert text(lower, ".steps small") == "3 2 2 2 1 1 0 0 0"
    assert text(lower, "#preview :is(a, .badge)") == "middle Accepted Tagged"
    assert text(higher, "#preview :is(a, .badge)") == "high Tagged Accepted"
    assert tag_at(console) == 5


@pytest.mark.both_engines
def test_the_postmaster_sees_and_resets_a_users_threshold(console):
    console.client(ANN).submit("/preferences/threshold", points="3.5")
    assert (tag_at(console), tag_at(console, BOB)) == (3.5, 5)
    postmaster = console.client(POSTMASTER)
    assert f"{ANN} 3.5 5.0" in text(postmaster.get("/preferences"))
    assert "from 3.5 points" in text(postmaster.get("/preferences?user=ANN@example.com"))
    postmaster.submit("/preferences/threshold", user=ANN, reset="")
    assert tag_at(console) == 5


@pytest.mark.parametrize("points", ["", "0.9", "16", "nan", "-inf", "five"])
def test_a_threshold_out_of_range_is_refused(console, points):
    answer = console.client(ANN).submit("/preferences/threshold", points=points, back="/preferences")
    assert (text(answer, ".problem"), tag_at(console)) == ("Give a number from 1 to 15.", 5)


@pytest.mark.both_engines
def test_words_are_added_and_removed(console):
    client = console.client(ANN)
    client.submit("/preferences/words", words=" Parasol，柚木, ", stance="unwanted")
    assert [grade(message(one)) for one in (OFFER, CHINESE, MINUTES)] == ["spam", "spam", "ordinary"]
    for _ in range(2):  # As from a double click.
        answer = client.submit("/preferences/words", words="parasol", back="/preferences")
        assert (text(answer, "#named .chip span"), text(answer, ".problem")) == ("柚木", "")


@pytest.mark.parametrize(
    ("typed", "has_it", "lacks_it"),
    [
        ("Free  Money", "Get FREE\n money!", "Carefree moneybags get money for free."),
        ("end of the line", "The end of the line.", "The line has an end."),
        ("1,000 dollars", "Win 1,000 dollars", "Win 21,000 dollars"),
        ("“dear sir, madam”", "Dear Sir, Madam", "Dear Sir"),
        ("VIP 会员", "成为VIP会员吧", "会员不是VIP"),
        ("代开\u3000发票", "可以代开发票", "发票不能代开"),
    ],
)
def test_a_phrase_matches_as_one(console, typed, has_it, lacks_it):
    console.client(ANN).submit("/preferences/words", words=typed, stance="unwanted")
    assert [grade(message(f"{MINUTES} {one}")) for one in (has_it, lacks_it)] == ["spam", "ordinary"]


def test_unfit_and_too_many_words_are_refused(console, monkeypatch):
    monkeypatch.setattr(store, "MAX_WORDS", 2)
    for typed, problem in (
        ("parasol, the", "“the” is too common"),
        (" , ", "Give words"),
        ("x, y, z", "takes 2 words"),
    ):
        answer = console.client(ANN).submit(
            "/preferences/words", words=typed, stance="wanted", back="/preferences"
        )
        assert problem in text(answer, ".problem")


@pytest.mark.both_engines
def test_a_learned_word_is_struck_and_a_rating_taken_back(console):
    rate(ANN, 1, message(OFFER))
    client = console.client(ANN)
    assert "autumn" in text(client.get("/preferences"), "#learned .reject")
    answer = client.submit("/preferences/words", words="autumn", stance="struck", back="/preferences")
    assert "autumn" not in text(answer, "#learned")
    client.submit("/preferences/forget", digest=html(answer).css_first("[name=digest]").attrs["value"])
    assert grade(message(OFFER)) == "ordinary"


def test_one_accounts_changes_take_turns_and_hold_up_nobody_else(console):
    ann, bob = console.client(ANN), console.client("bob@example.com")
    with ThreadPoolExecutor(1) as pool:
        with throttled(ANN):
            waiting = pool.submit(ann.submit, "/preferences/threshold", points="7")
            assert "from 8 points" in text(bob.submit("/preferences/threshold", points="8"))
            assert "from 5 points" in text(console.client(ANN).get("/preferences"))
        assert "from 7 points" in text(waiting.result())
