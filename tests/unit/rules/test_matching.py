"""What a rule matches, for whom, and which of several decides."""

from email.message import EmailMessage

import msgspec
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from spamguard.checks.rules.settings import MAX_RULE_POINTS
from spamguard.envelope import Envelope
from spamguard.pipeline import UNREAD, Pipeline
from spamguard.site import settings_of, settings_type

FIELDS = ("subject", "body", "links", "attachments", "from", "reply-to", "to", "cc", "list-id", "mail-from")
GROUPS = {"sales": {"members": ["ann@x.example"]}, "staff": {"members": ["ann@x.example", "bob@x.example"]}}


def mail(body="", subject="", attachment=None, **headers):
    message = EmailMessage()
    for name, value in {"subject": subject, **headers}.items():
        message[name] = value
    message.set_content(body)
    if attachment:
        message.add_attachment(b"1", "application", "pdf", filename=attachment)
    return bytes(message)


def scan(rules, raw, *recipients, sender="", **tables):
    named = {f"r{number}": rule for number, rule in enumerate(rules)}
    settings = msgspec.convert({"rule": named, "group": GROUPS, **tables}, settings_type())
    verdicts = Pipeline(settings, None).scan(Envelope(sender, recipients), raw)
    assert "CHECK_FAILED" not in [finding.name for verdict in verdicts for finding in verdict.findings]
    return verdicts


def matches(rule, raw, **options):
    return scan([rule | {"points": 1}], raw, **options)[0].score == 1


@pytest.mark.parametrize(
    ("phrase", "body", "expected"),
    [
        ("gift card", "A GIFT\n  Card!", True),
        ("gift card", "gift cards", False),
        ("cialis", "a specialist", False),
        ("viagra", "Ｖ\u200bｉágrа", True),
        ("发票", "代开发*票吗", True),
        ("$$$", "earn $$$", True),
        ("\u3164", "any \u3164 text", False),
    ],
)
def test_words_match_as_keywords_do(phrase, body, expected):
    assert matches({"any": [phrase]}, mail(body)) is expected


WORDS = st.sets(st.sampled_from(["red", "green", "blue", "grey", "pink", "tan"]), max_size=3)


@given(WORDS, WORDS, WORDS, WORDS, WORDS)
def test_the_clauses_mean_what_they_say(needed, choices, barred, subject, body):
    clauses = {"all": needed, "any": choices, "none": barred}
    rule = {key: sorted(words) for key, words in clauses.items() if words}
    assume(needed or choices)
    raw, text = mail(" ".join(body), " ".join(subject)), subject | body
    if needed & barred or (choices and choices <= barred):
        with pytest.raises(msgspec.ValidationError, match="can never match"):
            matches(rule, raw)
    else:
        assert matches(rule, raw) == (
            needed <= text and bool(not choices or choices & text) and not barred & text
        )


@pytest.mark.parametrize("field", FIELDS)
def test_each_field_is_searched_alone(field):
    headers = {
        name: f"{name.replace('-', '')}x@a.example" for name in ("from", "reply-to", "to", "cc", "list-id")
    }
    raw = mail("bodyx http://a.example/%6cinksx", "subjectx", "attachmentsx.pdf", **headers)
    rules = [{"any": [f"{name.replace('-', '')}x"], "fields": [field], "points": 1} for name in FIELDS]
    [verdict] = scan(rules, raw, sender="mailfromx@\udcff.example")
    assert verdict.findings[0].reason == f'rule "r{FIELDS.index(field)}" +1'


def test_a_clause_can_name_its_own_fields():
    rule = {"all": {"from": ["bank"], "subject": ["password"]}, "none": {"links": ["bank.example"]}}
    author = {"from": "Bank <a@b.example>"}
    assert matches(rule, mail("http://b.example", "password", **author))
    assert not matches(rule, mail("http://bank.example", "password", **author))
    assert not matches(rule, mail("password", "bank", **author))


def test_no_phrase_runs_from_one_place_into_the_next():
    assert not matches({"any": ["gift card"]}, mail("card", "gift"))
    assert not matches({"any": ["a http"], "fields": ["links"]}, mail("http://x.example/a http://y.example"))


def test_a_rule_is_for_its_owners_recipients_alone():
    owners = [{}, {"domain": "X.example"}, {"group": "sales"}, {"user": "Info@x.example"}]
    rules = [{"any": ["sale"], "points": 2**rank / 2} | owner for rank, owner in enumerate(owners)]
    recipients = "ann+a@x.example", "bob@x.example", "cy@x.example", "ann@y.example"
    verdicts = scan(rules, mail("sale"), *recipients, aliases={"info@x.example": "bob@x.example"})
    assert [verdict.score for verdict in verdicts] == [3.5, 5.5, 1.5, 0.5]


def test_the_most_specific_owner_decides_and_then_the_most_lenient():
    rules = [
        {"action": "accept"},
        {"action": "reject", "domain": "x.example"},
        {"action": "quarantine", "group": "staff"},
        {"action": "tag", "group": "sales"},
        {"action": "reject", "user": "bob@x.example"},
    ]
    recipients = "ann@x.example", "bob@x.example", "cy@x.example", "dee@y.example"
    verdicts = scan([rule | {"any": ["sale"]} for rule in rules], mail("sale"), *recipients)
    assert [verdict.action for verdict in verdicts] == ["tag", "reject", "reject", "accept"]
    assert {verdict.decided_by for verdict in verdicts} == {"rules"}


@pytest.mark.parametrize("sign", [1, -1])
def test_rules_together_are_bounded(sign):
    [verdict] = scan([{"any": ["sale"], "points": 4 * sign}] * 30, mail("sale"))
    assert verdict.score == MAX_RULE_POINTS * sign
    assert "and 20 more; limited to" in verdict.findings[0].reason


def test_a_change_to_the_lists_does_not_compile_the_rules_again(monkeypatch):
    pipeline = Pipeline(settings_of(rule={"a": {"any": ["regatta"], "points": 1}}), None)
    monkeypatch.setattr("spamguard.checks.rules.matching.Phrases", None)
    assert pipeline.with_stored(UNREAD).scan(Envelope(), b"\nregatta")[0].score == 1
