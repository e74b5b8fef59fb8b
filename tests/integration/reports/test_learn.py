"""`spamguard learn`, and what holds for a report whichever way it came."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamguard.message.edit import tag_subject
from spamguard.pipeline import feedback
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.smtp.data import with_crlf
from tests.integration.lists.conftest import seasoned  # noqa: F401
from tests.programs import spamguard
from tests.support.cli.commands import query, refusal, run, verdicts, write_settings
from tests.support.lists.mail import found, message
from tests.support.lists.traffic import HOST, LINK, campaign
from tests.support.reports.mail import ANN, BOB, LETTER, OTHER, PATH, crlf, near_copy, standing

DELIVERY = b"Return-Path: <a@b.example>\nDelivered-To: ann@example.com\nReceived: by mx\nX-Spam-Flag: YES\n"
SAMPLES = [LETTER, near_copy(LETTER), OTHER, (spamguard.SPAM / "01-en.eml").read_bytes()]


def learn(*options, mail=LETTER):
    return run("learn", *options, "-", stdin=mail)


@pytest.mark.both_engines
def test_twice_is_once_relearning_flips_and_forgetting_removes(home):
    assert learn("--spam", "--user", ANN) == f"Learned 1 message as spam for {ANN}.\n"
    assert "1 had been learned already" in learn("--rating", 1, "--user", "Ann+x@Example.COM")
    assert standing(home) == [(ANN, 1)]
    learn("--ham", "--user", ANN)
    learn("--rating", 2, "--user", BOB)
    learn("--spam")
    assert standing(home) == [(ANN, 5), (BOB, 2), ("", 1)]
    assert learn("--forget", "--user", ANN) == f"Forgot 1 message for {ANN}.\n"
    assert "1 had not been reported" in learn("--forget", "--user", ANN)
    assert standing(home) == [(BOB, 2), ("", 1)]


@pytest.mark.parametrize("tag", ["***SPAM***", "(unwanted)", "[可疑]"])
def test_every_sample_is_recognised_after_delivery(home, tag):
    write_settings(home, f'[marks]\nsubject_tag = "{tag}"')
    paths = sorted(spamguard.SPAM.glob("*.eml"))[::3]
    run("learn", "--spam", *paths)
    for path in paths:
        learn("--forget", mail=crlf(DELIVERY + tag_subject(path.read_bytes(), tag)))
    assert standing(home) == []


@pytest.mark.both_engines
def test_bare_carriage_returns_and_two_subjects_do_not_hide_a_message(home):
    write_settings(home, '[marks]\nsubject_tag = "(unwanted)"')
    odd = b"Subject: First\n" + LETTER + b"one\rtwo\n"
    learn("--spam", mail=odd)
    assert learn("--forget", mail=tag_subject(with_crlf(odd), "(unwanted)")).startswith("Forgot 1 ")


def test_a_message_past_the_scanned_length_is_recognised_too(home):
    long = LETTER + b"".join(b"line %d\n" % number for number in range(Settings().scan.max_bytes // 8))
    learn("--spam", mail=long)
    assert learn("--forget", mail=crlf(DELIVERY + long)).startswith("Forgot 1 ")


def test_a_message_id_alone_does_not_make_two_messages_one(home):
    learn("--spam")
    learn("--ham", mail=LETTER + b"Send money.\n")
    assert standing(home) == [("", 1), ("", 5)]


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from([ANN, BOB, ""]), st.integers(1, 3), st.integers(1, 5)), max_size=6))
def test_forgetting_restores_scores_exactly(trained_home, steps):
    def scores():
        return [verdicts("--user", ANN, "-", stdin=raw) for raw in SAMPLES]

    learn("--spam", "--user", ANN)
    before = scores()
    for rate in (True, False):
        with connect(trained_home) as connection:
            for user, sample, rating in steps:
                feedback.report(connection, Settings(), user, SAMPLES[sample], rating if rate else None)
    assert scores() == before


@pytest.mark.both_engines
def test_a_report_past_the_bound_displaces_that_users_oldest(home):
    write_settings(home, "[reports]\nmax_per_user = 2")
    learn("--spam", "--user", BOB)
    for rating in (1, 2, 4):
        learn("--rating", rating, "--user", ANN, mail=near_copy(LETTER, rating))
    assert standing(home) == [(BOB, 1), (ANN, 2), (ANN, 4)]


@pytest.mark.both_engines
def test_old_reports_expire(home):
    learn("--spam", "--user", ANN)
    query(home, "UPDATE reports SET reported_at = reported_at - 366 * 86400")
    learn("--ham", "--user", ANN, mail=OTHER)
    with connect(home) as connection:
        assert feedback.expire(connection, Settings()) == 1
    assert standing(home) == [(ANN, 5)]


@pytest.mark.both_engines
def test_good_mail_vouches_for_its_links_to_its_reporter_until_it_is_forgotten(seasoned):  # noqa: F811
    def suspicious():
        return [user for user in (ANN, BOB) if "SPAM_LINK_HOST" in found(to=user, link=LINK + "/more")]

    campaign(seasoned, HOST)
    learn("--ham", "--user", ANN, mail=message(link=LINK))
    assert suspicious() == [BOB]
    learn("--forget", "--user", ANN, mail=message(link=LINK))
    assert suspicious() == [ANN, BOB]
    learn("--ham", mail=message(link=LINK))
    assert suspicious() == []


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([PATH], "Give one of"),
        (["--spam", "--forget", PATH], "Give one of"),
        (["--rating", 6, PATH], "1<=x<=5"),
        (["--spam", "--user", "", PATH], "not an address"),
        (["--spam", "missing.eml"], "missing.eml"),
    ],
)
def test_bad_input_is_refused_in_one_line(home, arguments, advice):
    assert advice in refusal("learn", *arguments)
    assert standing(home) == []
