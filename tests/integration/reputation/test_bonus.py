"""Who earns a bonus and who does not, and which domains have a good record."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from spamguard import reports
from spamguard.checks.authentication.canonical import Header
from spamguard.checks.authentication.results import MethodResult, Results
from spamguard.checks.check import Judgement, Scan
from spamguard.checks.reputation import ReputationCheck, authenticated_author, has_good_record, store
from spamguard.checks.reputation.learning import MAX_RECIPIENTS
from spamguard.checks.reputation.store import RecordState, Reputations, domain_id
from spamguard.db.database import writing
from spamguard.db.revisions import Snapshots
from spamguard.durations import DAY_SECONDS
from spamguard.envelope import Direction, Envelope
from spamguard.message.parse import parse
from spamguard.outcome import Outcome
from spamguard.pipeline import feedback
from spamguard.pipeline.policy import Policies
from spamguard.settings import Settings
from spamguard.site import connect, settings_of
from spamguard.verdict import Action, Finding, Summary, Verdict
from tests.programs import spamguard
from tests.support.reputation.mail import ANN, BOB, PAT, SENT_ID, message, reply

pytestmark = pytest.mark.both_engines

WEEKS = (20, 15, 10, 5, 1)  # Days ago.
RECEIVED_ID = "<news.1@client.example>"


def dmarc(result="pass", domain="client.example"):
    return Results(dmarc=MethodResult(result, domain))


PASS = dmarc()


def scan_of(raw, results, *snapshots):
    stored, results = Snapshots(*snapshots), results and replace(results, author=Header(raw).author() or "")
    return Scan(envelope=Envelope(), stored=stored, message=parse(raw), raw=raw, authentication=results)


class Site:
    def __init__(self, connection):
        self.connection, self.settings, self.known = connection, Settings(), Reputations()

    def sends(self, *recipients, sender=ANN, login="ann", points=0.0, days_ago=0):
        envelope = Envelope(
            sender, recipients or (PAT,), direction=Direction.OUTGOING if login else Direction.INCOMING
        )
        self._record(envelope, Summary(message_id=SENT_ID), {"CLASSIFIER": points}, days_ago)

    def receives(self, days, author=PAT, **points):
        summary = Summary(message_id=RECEIVED_ID, authenticated_author=author)
        for days_ago in days:
            self._record(Envelope(author, (ANN,)), summary, points or {"CLASSIFIER": 0.0}, days_ago)

    def scan(self, raw, results=PASS):
        self.known = self.known.refreshed(self.connection)
        return scan_of(raw, results, self.known)

    def bonus(self, raw, results=PASS, to=ANN):
        judgements = [Judgement(Policies(self.settings).of(to))]
        found = ReputationCheck(self.settings, None).message(self.scan(raw, results), judgements)
        return sum(finding.points for findings in found for finding in findings)

    def counts(self):
        (record,) = store.find(self.connection, [domain_id("client.example")], 0).values()
        return record.good, record.days, record.spam

    def _record(self, envelope, summary, points, days_ago):
        score, findings = sum(points.values()), tuple(Finding(*item, "") for item in points.items())
        verdict = Verdict(Action.TAG if score >= 5 else Action.ACCEPT, score, 5.0, findings, summary=summary)
        verdicts = [verdict] * len(envelope.recipients)
        with writing(self.connection):
            finished = Outcome("milter", envelope, 1, verdicts, "", time.time() - days_ago * DAY_SECONDS)
            ReputationCheck.learn(self.connection, self.settings, [finished])


@pytest.fixture
def site(home):
    with connect(home) as connection:
        yield Site(connection)


def test_a_reply_counts_only_between_the_same_two_people(site):
    site.sends("Pat@Client.Example", sender="Ann+plans@example.com")
    assert (site.bonus(reply(f"Pat <{PAT}>")), site.bonus(reply(), None)) == (-2, -1)
    assert site.bonus(message(fields=f"References: <a@b>\r\n {SENT_ID} <c@d>\r\n")) == -2
    assert not site.bonus(message())
    assert not site.bonus(reply(), to=BOB)
    assert not site.bonus(reply("eve@client.example"))


@pytest.mark.parametrize(
    ("raw", "results"),
    [
        (reply(), dmarc("fail")),
        (reply(), dmarc("none")),
        (reply(), dmarc("temperror")),
        (reply(), dmarc(domain="spam.example")),
        (reply(f'"{PAT}" <eve@client.example>'), PASS),
        (reply(f"{PAT}, eve@client.example"), PASS),
        (reply(fields=f"List-Post: <mailto:{PAT}>\r\n"), PASS),
    ],
)
def test_a_doubtful_author_earns_nothing(site, raw, results):
    site.sends()
    site.receives(WEEKS)
    assert not site.bonus(raw, results)


def test_a_domains_record_is_for_all_of_its_authenticated_authors(site):
    for days_ago in WEEKS:
        site.receives([days_ago] * 2, f"{days_ago}@mail.client.example")
    assert site.counts() == (10, 5, 0)
    assert has_good_record(site.scan(message()))
    assert not has_good_record(site.scan(message(), None))
    assert not has_good_record(site.scan(message(), dmarc("fail")))
    assert not has_good_record(site.scan(message("pat@else.example"), dmarc(domain="else.example")))


@pytest.mark.parametrize(("points", "counts"), [(6.0, (5, 5, 0)), (20.0, (0, 0, 1))])
def test_only_certain_spam_ends_a_domains_record(site, points, counts):
    site.receives(WEEKS)
    assert has_good_record(site.scan(message()))
    site.receives([0], "eve@client.example", CLASSIFIER=points)
    assert site.counts() == counts
    assert has_good_record(site.scan(message())) == (points < 10)


def test_deferred_mail_is_no_part_of_a_record(site):
    site.receives(WEEKS)
    findings, summary = (Finding("CLASSIFIER", 20.0, ""),), Summary(authenticated_author=PAT)
    verdict = Verdict(Action.DEFER, 20.0, 5.0, findings, summary=summary)
    with writing(site.connection):
        deferred = Outcome("milter", Envelope(PAT, (ANN,)), 0, [verdict], at=time.time())
        ReputationCheck.learn(site.connection, site.settings, [deferred])
    assert site.counts() == (5, 5, 0)


def test_a_report_ends_a_domains_record_unless_the_message_was_forged(site):
    site.receives(WEEKS)
    for message_id, stands in (("<forged@client.example>", True), (RECEIVED_ID, False)):
        reported = message(fields=f"Message-ID: {message_id}\r\n") + message_id.encode()
        feedback.report(site.connection, site.settings, BOB, reported, reports.SPAM)
        assert has_good_record(site.scan(message())) == stands
    assert site.counts() == (0, 0, 1)


@pytest.mark.parametrize("how", [{"login": ""}, {"sender": ""}, {"points": 9.0}])
def test_only_a_users_own_good_mail_awaits_a_reply(site, how):
    site.sends(**how)
    site.sends(*[PAT] * (MAX_RECIPIENTS + 1))
    assert not Reputations().refreshed(site.connection).favours_any


def test_a_record_is_of_one_authenticated_address_with_one_user(site):
    site.receives(WEEKS)
    assert (site.bonus(message()), site.bonus(reply())) == (-1, -1)
    assert not site.bonus(reply(), None)
    assert not site.bonus(message(), to=BOB)
    assert not site.bonus(message("eve@client.example"))


@pytest.mark.parametrize("days", [[1] * 20, range(10, 0, -1), (60, 40, 20, 1)])
def test_a_record_takes_many_days_over_weeks(site, days):
    site.receives(days)
    assert not has_good_record(site.scan(message()))
    assert not site.bonus(message())


@pytest.mark.parametrize("points", [{"CLASSIFIER": 3.0, "KNOWN_REPLY": -2.0}, {"ALLOWED_SENDER": -5.0}])
def test_no_bonus_builds_a_record(site, points):
    site.receives(WEEKS, **points)
    assert not site.bonus(message())


def test_mail_that_only_its_bonus_saved_ends_the_record(site):
    site.receives(WEEKS)
    assert site.bonus(message())
    site.receives([0], CLASSIFIER=5.5, KNOWN_SENDER=-1.0)
    site.receives([0])
    assert not site.bonus(message())


@pytest.mark.parametrize(("reporter", "left"), [(ANN, 0), (reports.SITE, 0), (BOB, -2)])
def test_a_report_bars_the_author_while_it_stands(site, reporter, left):
    site.sends()
    site.receives(WEEKS)
    assert site.bonus(reply()) == -2
    feedback.report(site.connection, site.settings, reporter, message(), reports.SPAM)
    site.sends()
    site.receives(WEEKS)
    assert site.bonus(reply()) == left
    feedback.report(site.connection, site.settings, reporter, message(), None)
    site.sends()
    assert site.bonus(reply()) == -2


def test_maintain_expires_them(site, home):
    site.sends(days_ago=31)
    site.receives([days + 90 for days in WEEKS])
    site.sends(sender=BOB, days_ago=29)
    assert "Known senders 4 expired" in spamguard.run("maintain", home=home).stdout
    assert (site.bonus(reply()), site.bonus(reply(), to=BOB)) == (0, -2)


def test_strangers_are_bounded_and_push_out_nobody_known(site, monkeypatch):
    monkeypatch.setitem(store.MAX_RECORDS, RecordState.NEW_CORRESPONDENT, 10)
    site.receives(WEEKS)
    for number in range(30):
        site.receives([0], f"{number}@spam.example")
    assert 0 < store.count(site.connection, RecordState.NEW_CORRESPONDENT) <= 10
    assert site.bonus(message())


def test_a_worker_reads_only_what_is_new(site, monkeypatch):
    monkeypatch.setattr(store, "MAX_RECENT", 2)
    authors, sizes = [f"{number}@client.example" for number in range(5)], []
    for count, author in enumerate(authors, 1):
        site.sends(author)
        assert [site.bonus(reply(one)) for one in authors] == [-2] * count + [0] * (5 - count)
        sizes.append(len(site.known.settled))
    assert sizes == [1, 1, 1, 4, 4]
    assert site.known.refreshed(site.connection) is site.known


def test_nothing_is_noted_when_it_is_off(site):
    site.settings = settings_of(correspondents={"enabled": False})
    site.sends()
    site.receives(WEEKS)
    assert not store.count(site.connection, *RecordState)


@given(st.lists(st.sampled_from([*'<>"(),@ \\', PAT, "eve@spam.example", "=?utf-8?q?=22?=", "é"])))
def test_an_author_is_always_of_the_domain_that_passed(pieces):
    raw = message("".join(pieces))
    author = authenticated_author(scan_of(raw, PASS))
    assert not author or author.endswith("@client.example")
