"""A rating holds for the sender that it was of: not for a forger, nor against the forger's victim."""

import pytest

from spamguard.checks.preferences import store
from spamguard.checks.reputation import store as reputations
from spamguard.checks.reputation.store import RecordState, TrackRecord, domain_id
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.reports import SITE
from spamguard.site import connect, load_settings
from tests.support.cli.commands import run, write_settings
from tests.support.profiles.mail import ANN, BOB, CHESS, GARDEN, MINUTES, grade, issue, message, rate, verdict

WATER, FORGER = "billing@river-water.example", "billing@river-pay.example"
TEXTS = (
    "Your bill for {month} is ready. Sign in to your account to see it, and settle the balance before "
    "the day that is shown there. Our help desk answers from Monday to Friday. Thank you for your custom.",
    "尊敬的用户，您{month}的水费账单已经生成，请登录账户查看明细，并在截止日期之前完成缴费。"
    "客服热线周一至周五为您服务，感谢您的支持与配合。",
)


def bill(sender=WATER, host="river-water.example", month="May", text=TEXTS[0], **fields):
    return message(f"{text.format(month=month)}\r\nhttps://{host}/pay", sender, "Your bill", **fields)


def checked(result, domain="river-water.example"):
    return {"Authentication_Results": f"mx.example.com; dmarc={result} (p=reject) header.from={domain}"}


@pytest.fixture
def front_server(home):
    write_settings(home, '[authentication]\ntrusted_authserv_ids = ["mx.example.com"]')


def has_finding(name, raw):
    return name in [finding.name for finding in verdict(raw, ANN).findings]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("user", [ANN, SITE])
@pytest.mark.parametrize(
    "forgery",
    [
        {"sender": FORGER, "host": "river-pay.example"},
        {"sender": FORGER},
        {"host": "river-pay.example"},
        {"host": "192.0.2.7"},
    ],
)
def test_rescuing_a_bill_does_not_admit_its_forgery(user, text, forgery):
    rate(user, 5, bill(text=text), bill(month="April", text=text))
    assert grade(bill(month="June", text=text)) == "wanted"
    assert not has_finding("WANTED", bill(text=text, **forgery))


def test_a_proven_sender_may_link_anywhere_and_a_disowned_one_is_never_wanted(front_server):
    rate(ANN, 5, bill())
    assert grade(bill(host="payments.example", **checked("pass"))) == "wanted"
    assert not has_finding("WANTED", bill(month="June", **checked("fail")))


def test_a_site_that_the_senders_good_mail_linked_to_is_familiar_for_that_sender_alone():
    rate(ANN, 5, bill(host="payments.example"), message(f"{MINUTES} https://club.example/", BOB))
    assert grade(bill(host="www.payments.example", month="June")) == "wanted"
    assert not has_finding("WANTED", bill(host="club.example", month="June"))


def test_a_subject_that_many_senders_made_wanted_is_not_wanted_from_a_stranger():
    rate(ANN, 5, *[issue(GARDEN, number, sender=f"{number}@shop.example") for number in range(4)])
    assert grade(issue(GARDEN, 9, sender="new@else.example")) == "ordinary"


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("user", [ANN, SITE])
@pytest.mark.parametrize("forger", [FORGER, WATER])
def test_reporting_a_forgery_spares_a_sender_whom_the_user_has_rated_good(user, forger, text):
    rate(ANN, 5, message(MINUTES, WATER))
    rate(user, 1, bill(forger, "river-pay.example", text=text))
    assert not has_finding("UNWANTED", bill(text=text))
    for sender in (WATER, "new@else.example"):
        assert has_finding("UNWANTED", bill(sender, "river-bills.example", "June", text))


@pytest.mark.parametrize(("domain", "is_spared"), [("river-water.example", True), ("gmail.com", False)])
@pytest.mark.parametrize("user", [ANN, SITE])
def test_it_spares_a_domain_with_a_good_record(home, front_server, domain, is_spared, user):
    real = bill(f"billing@{domain}", **checked("pass", domain))
    rate(user, 1, bill(FORGER, "river-pay.example"))
    assert grade(real) == "spam"
    with connect(home) as connection, writing(connection):
        reputations.put(connection, [TrackRecord(domain_id(domain), RecordState.GOOD_DOMAIN)])
    assert (grade(real) == "ordinary") == is_spared
    assert has_finding("UNWANTED", bill(f"billing@{domain}"))  # With nothing to prove it.


def test_a_good_senders_own_unwanted_mail_is_not_spared():
    rate(ANN, 5, message(MINUTES, WATER))
    rate(ANN, 1, bill())
    assert grade(bill(month="June")) == "spam"


def newsletter(words, *hosts, sender="news@shop.example"):
    links = "".join(f"https://{host}/{words[0]}\r\n" for host in hosts)
    return issue(words, 1, sender=sender, subject=words[0]) + links.encode()


@pytest.mark.parametrize("rating", [4, 5])
def test_one_correction_lets_the_next_issue_in_whatever_its_words(rating):
    run("keywords", "add", *GARDEN, *CHESS)
    hosts = "www.shop.example", "click.mailer.example"
    rate(ANN, rating, newsletter(GARDEN, *hosts))
    following = newsletter(CHESS, *hosts, "sponsor.example")
    assert (grade(following), grade(following, BOB)) == ("wanted", "spam")
    assert grade(newsletter(CHESS, *hosts, sender="news@else.example")) == "spam"
    assert grade(newsletter(CHESS, "www.shop.example", "else.example")) == "spam"
    assert grade(newsletter(CHESS, *hosts, "192.0.2.7")) == "spam"
    assert grade(newsletter(CHESS)) == "spam"


@pytest.mark.both_engines
def test_profiles_past_the_bound_are_read_when_needed(home, monkeypatch):
    users = [f"user{number}@example.com" for number in range(5)]
    for user in users:
        rate(user, 1, bill())
    with connect(home) as connection:
        monkeypatch.setattr(store, "MAX_HELD_BYTES", 2 * len(store.find(connection, users[0])))
        before = store.Profiles().refreshed(connection)
        rate(users[0], 1, message(MINUTES))
        rate(users[4], 5, bill())
        for profiles in (before, before.refreshed(connection)):
            assert 0 < sum(map(len, filter(None, profiles.by_user.values()))) <= store.MAX_HELD_BYTES
    pipeline = Pipeline.open(home, load_settings(home, None))
    verdicts = pipeline.scan(Envelope(recipients=(*users, BOB)), bill(month="June"))
    assert [one.action.value for one in verdicts] == ["tag"] * 4 + ["accept"] * 2
    assert verdicts[4].is_wanted
