"""Patterns, headers, authentication, direction, findings and rules that name rules."""

import itertools
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.rules import matching
from spamguard.checks.rules.patterns import PIECE_BYTES, Patterns, check_pattern
from spamguard.checks.rules.terms import WORD, Term, looks_like_pattern
from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.site import settings_of
from tests.unit.rules.test_matching import mail, matches, scan

RAW = (
    b"Received: from a\r\nReceived: from b\r\n\tby c\r\nx-MAILER: =?utf-8?b?576k5Y+R?= 3\r\nX-Empty:\r\n"
    b'From: "Bank <help@bank.example>" <Thief@Evil.example>\r\nTo: a@x.example, Bob <b@y.example>\r\n'
    b"Subject: [SPAM] V1agra\r\nContent-Type: text/html\r\nContent-Transfer-Encoding: quoted-printable\r\n"
    b'\r\n<p><a href=3D"http://a.example/%70ay">Caf&eacute;</a></p>\r\nX-In-Body: 1\r\n'
)
FRONT = {"trusted_authserv_ids": ["mx.example"]}
ANN, BOB = "ann@x.example", "bob@x.example"
HAS_FINDING = {"any": {"findings": ["ATTACHMENT_POINTS"]}}
ANNS_FINDING = {"attachment": {"a": {"names": ["*.pdf"], "points": 1, "user": ANN}}}


@pytest.mark.parametrize(
    ("field", "pattern", "expected"),
    [
        ("subject", r"(?i)^v[i1]agra$", True),
        ("subject", "v1agra", False),
        ("header.Subject", r"^\[SPAM\]", True),
        ("header.X-Mailer", r"^\p{Han}{2} 3$", True),
        ("raw-header.X-Mailer", r"^=\?utf-8", True),
        ("header.Received", r"\Afrom b\sby c\z", True),
        ("header.Received", r"a\sfrom", False),
        ("header.X-Empty", "^$", True),
        ("header.X-Missing", "^$", False),
        ("header.X-In-Body", ".", False),
        ("headers", "^x-MAILER: 群发", True),
        ("address.From", r"^thief@evil\.example$", True),
        ("address.From", "bank", False),
        ("address.To", r"^b@y\.example$", True),
        ("display-name.From", r"^Bank <help@bank\.example>$", True),
        ("body", "Café", True),
        ("body", "href", False),
        ("raw-body", '<a href="http', True),
        ("links", "/pay$", True),
        ("links", "/%70ay$", True),
        ("mail-from", "^$", True),
    ],
)
def test_what_a_pattern_sees(field, pattern, expected):
    assert matches({"regex": True, "any": [pattern], "fields": [field]}, RAW) is expected


def test_words_and_presence_in_any_header():
    assert matches({"any": {"header": {"X-Mailer": ["群发"]}}}, RAW)
    assert matches({"all": {"has-header": ["x-empty"]}, "none": {"has-header": ["X-In-Body"]}}, RAW)
    assert not matches({"none": {"has-header": ["Received"]}}, RAW)


def test_the_body_is_seen_by_lines_and_by_paragraphs():
    raw = mail("Buy a gift\ncard now.\n\nBye", attachment="a.pdf.html")
    for pattern, expected in {"gift card": True, "^card": True, r"now\. Bye": False}.items():
        assert matches({"regex": True, "any": [pattern]}, raw) is expected
    assert matches({"regex": True, "any": {"attachments": [r"\.pdf\.html$"]}}, raw)


@given(st.binary(max_size=60), st.binary(max_size=60))
def test_any_bytes_can_be_searched(value, body):
    fields = ["headers", "raw-body", "address.From", "display-name.From", "raw-header.From", "mail-from"]
    rules = [{"any": ["z"], "regex": regex, "fields": fields, "points": 1} for regex in (True, False)]
    assert scan(rules, b"From: " + value + b"\n\n" + body, sender="z@\udcff")[0].score == 2


def test_many_patterns_and_large_ones_are_all_found():
    patterns = [f"^n{number}$" for number in range(200)] + [f"{letter}.{{1000}}" for letter in "abcdefghijkl"]
    for pattern in patterns:
        check_pattern(pattern)
    assert Patterns(patterns).found_in(["n7\nn199", "c" + "-" * 1000]) == {"^n7$", "^n199$", "c.{1000}"}


def test_a_pattern_that_would_backtrack_for_ever_ends():
    assert not matches({"regex": True, "any": ["(a+)+$"]}, mail("a" * 10_000 + "!"))


def test_re2_is_loaded_only_for_a_pattern():
    code = (
        "import sys; from spamguard.pipeline import Pipeline; from spamguard.site import settings_of;"
        "Pipeline(settings_of(rule={'a': {'any': ['x'], 'points': 1}}), None); sys.exit('re2' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("present", list(itertools.product(["", "red"], ["", "green"], ["", "blue"])))
def test_rules_combine(present):
    helpers = [{"any": [word]} for word in ("red", "green", "blue")]
    metas = [
        {"any": {"rules": ["r0", "r1", "r2"]}, "at_least": 2, "points": 1},
        {"all": {"rules": ["r0"]}, "none": {"rules": ["r3"]}, "points": 2},
        {"none": {"rules": ["r0", "r1"]}, "points": 4},
    ]
    red, green, blue = map(bool, present)
    two = red + green + blue >= 2
    [verdict] = scan(helpers + metas, mail(" ".join(present)))
    assert verdict.score == two + 2 * (red and not two) + 4 * (not red and not green)
    assert not any('"r0"' in finding.reason for finding in verdict.findings)


@pytest.mark.parametrize(
    ("results", "rule", "expected"),
    [
        ("spf=softfail smtp.mailfrom=a.example", {"any": {"spf": ["fail", "softfail"]}}, True),
        ("spf=pass smtp.mailfrom=a.example", {"any": {"dkim": ["none"]}}, True),
        ("dkim=fail header.d=b.example; dkim=pass header.d=a.example", {"all": {"dkim": ["pass"]}}, True),
        ("dkim=pass header.d=b.example", {"all": {"dkim": ["pass:a.example"]}}, False),
        ("dmarc=pass header.from=a.example", {"none": {"dmarc": ["pass:a.example"]}}, False),
        ("dmarc=none header.from=a.example", {"none": {"dmarc": ["pass"]}}, True),
        ("dmarc=temperror header.from=a.example", {"none": {"dmarc": ["pass"]}}, False),
        ("dmarc=temperror header.from=a.example", {"any": {"dmarc": ["temperror"]}}, True),
    ],
)
def test_authentication(results, rule, expected):
    raw = f"Authentication-Results: mx.example; {results}\nFrom: a@a.example\n\nHi\n".encode()
    assert matches(rule, raw, authentication=FRONT) is expected


def test_no_rule_matches_on_authentication_that_was_not_done():
    rules = [{"all": {"dmarc": ["pass"]}}, {"none": {"rules": ["r0"]}, "points": 1}]
    rules.append({"any": {"rules": ["r0"], "body": ["hi"]}, "points": 2})
    assert scan(rules, mail("Hi"))[0].score == 2


def test_direction():
    pipeline = Pipeline(settings_of(rule={"a": {"all": {"direction": ["outgoing"]}, "points": 1}}), None)
    assert [pipeline.scan(Envelope(login=login), mail())[0].score for login in ("", "ann")] == [0, 1]


def test_each_recipient_is_judged_by_their_own_findings():
    rules = [HAS_FINDING, {"all": {"rules": ["r0"]}, "action": "reject"}]
    verdicts = scan(rules, mail(attachment="a.pdf"), ANN, BOB, **ANNS_FINDING)
    assert [verdict.action for verdict in verdicts] == ["reject", "accept"]


@pytest.mark.parametrize(("test", "score"), [(">= 1", 3), (">= 1.5", 1), ("< 1", 1), ("<2", 3)])
def test_a_findings_points(test, score):
    rule = {"all": {"findings": [f"ATTACHMENT_POINTS {test}"]}, "points": 2}
    assert scan([rule], mail(attachment="a.pdf"), ANN, **ANNS_FINDING)[0].score == score


@pytest.mark.parametrize(
    ("early", "late", "action", "score"),
    [
        ({"points": 8}, {"points": 8}, "tag", 11),
        ({"points": 8}, {"action": "accept"}, "accept", 4.9),
        ({"action": "tag"}, {"action": "reject", "user": ANN}, "reject", 5),
        ({"action": "tag", "user": ANN}, {"action": "reject"}, "tag", 5),
        ({"action": "accept"}, {"action": "reject"}, "accept", 0),
    ],
)
def test_a_rule_on_findings_beside_an_earlier_one(early, late, action, score):
    rules = [{"any": ["sale"]} | early, HAS_FINDING | late]
    [verdict] = scan(rules, mail("sale", attachment="a.pdf"), ANN, **ANNS_FINDING)
    assert (verdict.action, verdict.score) == (action, score)


@pytest.mark.parametrize("start", range(PIECE_BYTES - 3100, PIECE_BYTES + 200, 412))
def test_a_wide_pattern_finds_in_pieces_what_it_would_in_the_whole(start):
    text = (
        "first " + "special " * (start // 8) + "pills " + "語" * 1000 + " cheap " + "special " * 5000 + "last"
    )
    there = {"pills .{1000} cheap", r"\Afirst.{0,99}", r".{0,99}last\z"}
    edges = [r"\A[^f].{0,99}", r"^[^f].{0,99}", r".{0,99}[^t]$", r".{0,99}[^t]\z", r"\b[eia].{0,99}"]
    assert Patterns([*there, *edges]).found_in([text]) == there


def test_a_pattern_that_there_is_no_time_for_neither_holds_nor_fails(monkeypatch):
    monkeypatch.setattr(matching, "PATTERN_SECONDS", 0)
    rules = [
        {"regex": True, "fields": ["body"], "any": ["a.{1000}c"], "points": 1},
        {"regex": True, "fields": ["body"], "any": ["pills"], "points": 2},
        {"regex": True, "fields": ["body"], "any": ["pills"], "none": ["b.{1000}c"], "points": 4},
    ]
    [verdict] = scan(rules, mail("pills " + "ab" * 600 + "c"))
    assert [(one.name, one.points) for one in verdict.findings] == [
        ("RULE_POINTS", 2),
        ("RULES_CUT_SHORT", 0),
    ]


def test_early_and_late_rules_make_one_finding():
    early = [{"any": ["red"], "points": 6}]
    late = [{"any": {"findings": ["ATTACHMENT_POINTS"]}, "points": 7}]
    attached = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nred\n"
    attached += b'--b\nContent-Type: a/b; name="a.pdf"\n\nx\n--b--\n'
    [verdict] = scan(early + late, attached, attachment={"a": {"names": ["*.pdf"], "points": 1}})
    [finding] = [one for one in verdict.findings if one.name == "RULE_POINTS"]
    assert (finding.reason, verdict.score) == ('rule "r0" +6, rule "r1" +7; limited to +10', 11)


@pytest.mark.parametrize(
    "phrase", ["***SPAM***", "5* hotel", "Acme | News", r"C:\Users\Public", "* act now *"]
)
def test_honest_signs_are_no_pattern(phrase):
    assert matches({"any": [phrase]}, mail(f"See {phrase} here"))
    assert not Term(WORD, phrase, ("body",)).doubt


@pytest.mark.parametrize(
    "phrase", ["pill*", "*pill", "v*gra", "a|b", r"\d+", "free .* now", r"a\.b", "win 1*"]
)
def test_operators_are(phrase):
    assert looks_like_pattern(phrase)
