"""The test string is spam whatever else is said, and teaches nothing."""

from email.message import EmailMessage

import pytest

from spamguard.checks.reputation import ReputationCheck
from spamguard.envelope import Direction, Envelope
from spamguard.mailboxes import read
from spamguard.message.record import GTUBE_STRING
from spamguard.outcome import Outcome
from spamguard.pipeline import Pipeline, delivery
from spamguard.settings import Settings
from spamguard.site import settings_of
from spamguard.training.training_set import gather
from tests.programs import spamguard
from tests.unit.rules.test_matching import mail, scan

ANN = "ann@x.example"
TEST = mail(GTUBE_STRING, "Hello", **{"from": "bob@y.example"})


def encoded(text, subtype="plain", cte="base64", html=None):
    message = EmailMessage()
    message.set_content(text, subtype, cte=cte)
    if html:
        message.add_alternative(html, "html")
    return bytes(message)


FORMS = {
    "bare": GTUBE_STRING.encode(),
    "base64": encoded(GTUBE_STRING),
    "wrapped": encoded("word " * 10 + GTUBE_STRING, cte="quoted-printable"),
    "html": encoded(f"<p><b>{GTUBE_STRING.replace('*', '&#42;').replace('-', '</b>-<b>')}</b></p>", "html"),
    "alternative": encoded(GTUBE_STRING, cte="7bit", html="<p>" + "Some other words for the reader. " * 20),
    "long": encoded("Some words. " * 3000 + GTUBE_STRING + " More words." * 3000),
    "subject": mail(subject=GTUBE_STRING),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_is_found(form):
    [verdict] = scan([], FORMS[form])
    assert (verdict.action, verdict.is_test, verdict.unscanned) == ("tag", True, "")


def test_its_name_alone_is_not_spam():
    assert scan([], mail("Send a GTUBE: " + GTUBE_STRING[:-1]))[0].action == "accept"


def test_no_rule_or_threshold_lets_it_in():
    rule = {"any": ["hello"], "action": "accept"}
    users = {ANN: {"tag_at": 900}, "bob@x.example": {"reject_at": 15}}
    verdicts = scan([rule], TEST, *users, user=users)
    assert [verdict.action for verdict in verdicts] == ["tag", "reject"]


def test_it_is_no_way_around_a_refusal():
    assert scan([{"any": ["hello"], "action": "reject"}], TEST)[0].action == "reject"


@pytest.mark.parametrize("settings", ["", '[rule.a]\nany = ["other"]\naction = "reject"'])
def test_no_allow_list_lets_it_in(home, settings):
    home.settings.write_text(settings)
    (path := home.folder / "test.eml").write_bytes(TEST)
    spamguard.run("allow", "add", "bob@y.example")
    assert "Verdict: tag" in spamguard.run("explain", path, check=False).stdout


@pytest.mark.parametrize("can_reject", [True, False])
def test_outgoing_it_is_refused_only_where_that_is_no_bounce(can_reject):
    pipeline = Pipeline(settings_of(policy={"reject_at": 15}), None)
    envelope = Envelope(ANN, ("bob@y.example",), login=ANN, direction=Direction.OUTGOING)
    outcome = pipeline.handle_now(delivery.Abilities("smtp", can_reject), envelope, TEST)
    assert bool(outcome.refusal) is can_reject


def test_nothing_is_learned_from_it(home):
    (path := home.folder / "test.eml").write_bytes(TEST)
    said = spamguard.run("learn", "--spam", path).stdout
    assert "Learned 0 messages" in said
    assert "Passed over 1 with the GTUBE" in said
    assert not gather([(one, True) for one in read(str(path))], Settings()).examples


def test_it_leaves_no_reputation(monkeypatch):
    learned = []
    for name in ("learn_senders", "learn_links"):
        monkeypatch.setattr(
            f"spamguard.checks.reputation.learning.{name}", lambda *args: learned.extend(args[-1])
        )
    envelope = Envelope(ANN, ("bob@y.example",), login=ANN, direction=Direction.OUTGOING)
    test, plain = (Outcome("smtp", envelope, 0, scan([], raw)) for raw in (TEST, mail("Hello")))
    ReputationCheck.learn(None, Settings(), [test, plain])
    assert learned == [plain, plain]
