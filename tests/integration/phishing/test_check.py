"""What the signs do to a verdict."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.site import settings_type
from spamguard.verdict import Action
from tests.integration.daemon.conftest import site  # noqa: F401 - a fixture.
from tests.support.phishing.mail import mail, signs

LURE = mail('"PayPal", <x@t5djq5y6tc.example>', "Your account is on hold", to="https://bit.ly/x")
PIECES = st.sampled_from(
    [*'<>@,."()[]:/ \\', "xn--", "а", "é", "\u200b", "\0", "http://", "paypal", "1", "=?utf-7?q?+2AA-?="]
)
ODD = st.lists(PIECES, max_size=12).map("".join)


def verdict(raw, **tables):
    return Pipeline(msgspec.convert(tables, settings_type()), None).scan(Envelope(), raw)[0]


def test_with_no_model_they_tag_a_lure_within_their_bound():
    found = verdict(LURE)
    assert (found.action, found.score) == (Action.TAG, 8)
    assert len(found.findings) == 5


def test_one_sign_is_not_enough():
    found = verdict(mail("PayPal <x@shop.example>"))
    assert (found.action, found.score) == (Action.ACCEPT, 4)


@pytest.mark.parametrize("line", ["quarantine_at", "reject_at"])
def test_they_do_no_more_than_tag(line):
    assert verdict(LURE, policy={line: 6}).action is Action.TAG


@pytest.mark.parametrize("tables", [{"signs": {"max_points": 0}}, {"policy": {"tag_at": 9}}])
def test_they_are_not_sought_where_they_could_not_tag(tables):
    assert verdict(LURE, **tables).findings == ()


@given(ODD, ODD, ODD, ODD)
def test_odd_fields_and_links_break_nothing(author, subject, reply_to, target):
    found = signs(mail(author, subject, to=f"http://{target}", Reply_To=reply_to))
    assert len(found) == len(set(found))


def test_the_relay_takes_its_recipients_domain_for_ours(site):  # noqa: F811
    site.start()
    raw = mail("example.com Helpdesk <it@shop.test>", "Your mailbox will be deactivated")
    site.connect().send("ann", text=raw.replace(b"\n", b"\r\n"))
    copy = site.hop.mail[-1].text
    assert b"NAME_CLAIMS_US" in copy
    assert b"X-Spam-Flag: YES" in copy
