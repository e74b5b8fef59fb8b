"""Which bounces are tagged, and above all which are not."""

import time

import pytest

from spamguard.verdict import Action
from tests.integration.outgoing.conftest import Worker, names
from tests.support.cli.commands import run
from tests.support.outgoing.mail import BOB, bounce, letter, spam

PAT = "pat@far.example"
AT_ONCE = {"wait_days": 0}
COMPLETE = AT_ONCE | {"complete_domains": ["example.com"]}


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("spamguard.checks.backscatter.RECORDING_SECONDS", 0.01)


def having_sent(worker, raw=None):
    worker.send(raw or letter(), PAT)
    worker.poll()
    return worker


def is_tagged(worker, raw, *recipients, **options):
    outcome = worker.receive(raw, *recipients, **options)
    assert "CHECK_FAILED" not in names(outcome)
    return "BACKSCATTER" in names(outcome) and outcome.verdicts[0].action is Action.TAG


@pytest.mark.both_engines
def test_nothing_is_tagged_until_a_users_mail_has_passed_for_a_week(worker, monkeypatch):
    one, now = worker(), time.time()
    assert not is_tagged(one, bounce(spam()))
    for days, expected in ((0, False), (6, False), (8, True)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        assert is_tagged(having_sent(one), bounce(spam())) is expected


@pytest.mark.parametrize(
    "returned",
    [
        letter(),
        spam(top="Received: by mx.example.com (Postfix, from userid 33)\n"),
        spam(top="DKIM-Signature: v=1; d=example.com; s=shop\n"),
        spam(has_id=False),
    ],
    ids=["no spam", "our server", "our signature", "no id"],
)
def test_a_bounce_of_mail_that_left_by_another_way_is_not_tagged(worker, returned):
    assert not is_tagged(having_sent(worker(backscatter=AT_ONCE)), bounce(returned))


def test_nor_is_one_from_a_network_that_the_user_allows(worker):
    run("allow", "add", "--user", "ann@example.com", "0.0.0.0/1", "128.0.0.0/1")
    assert not is_tagged(having_sent(worker(backscatter=AT_ONCE)), bounce(spam()))


def test_nor_is_one_for_a_user_whose_mail_we_never_see_or_see_without_ids(worker):
    one = having_sent(worker(backscatter=AT_ONCE))
    assert not is_tagged(one, bounce(spam(BOB), BOB), BOB)
    assert not is_tagged(having_sent(one, letter(has_id=False)), bounce(spam()))


def test_where_all_mail_passes_through_us_an_unknown_id_is_enough(worker):
    one = having_sent(worker(backscatter=COMPLETE))
    assert is_tagged(one, bounce(letter(BOB), BOB), BOB)
    assert not is_tagged(one, bounce(letter()), "SRS0=x=y=far.example=pat@example.com")
    assert not is_tagged(one, bounce(letter()), sender=PAT)
    assert not is_tagged(worker(backscatter=COMPLETE | {"enabled": False}), bounce(letter()))


def test_a_real_bounce_is_accepted_whatever_it_would_score(worker):
    one = having_sent(worker(policy={"tag_at": -2.0, "reject_at": -1.0}), sent := spam())
    assert one.receive(bounce(sent)).refusal  # It was refused, so it was never sent.
    lenient = having_sent(worker(), sent)
    one.poll()
    assert one.receive(bounce(sent)).verdicts[0].action is Action.ACCEPT
    assert one.receive(bounce(sent, author="ceo@far.example")).refusal
    assert "REAL_BOUNCE" not in names(lenient.receive(bounce(sent), BOB))


def test_a_block_still_holds_for_a_real_bounce(worker):
    run("block", "add", "mx.example.org")
    one = having_sent(worker(), sent := letter())
    assert one.receive(bounce(sent)).verdicts[0].action is Action.TAG


def test_a_bounce_that_is_quicker_than_the_news_of_its_message(worker):
    behind = having_sent(worker(backscatter=COMPLETE))
    having_sent(worker(backscatter=COMPLETE), sent := spam())
    assert "REAL_BOUNCE" in names(behind.receive(bounce(sent)))


def test_nothing_is_tagged_while_the_database_is_away(worker, postgresql_home, postgresql_server):
    one = having_sent(Worker(postgresql_home, backscatter=COMPLETE))
    with postgresql_server.stopped():
        assert not is_tagged(one, bounce(spam()))
