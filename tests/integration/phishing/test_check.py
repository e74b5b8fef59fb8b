"""The signs, on odd input and in a running daemon."""

from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.phishing.sender import facts_about
from tests.integration.daemon.conftest import site  # noqa: F401 - a fixture.
from tests.support.phishing.mail import mail, shown, signs

PIECES = st.sampled_from(
    [*'<>@,."()[]:/ \\', "xn--", "а", "é", "\u200b", "\0", "http://", "paypal", "1", "=?utf-7?q?+2AA-?="]
)
ODD = st.lists(PIECES, max_size=12).map("".join)


@given(ODD, ODD, ODD, ODD)
def test_odd_fields_and_links_break_nothing(author, subject, reply_to, target):
    raw = mail(author, subject, to=f"http://{target}", Reply_To=reply_to)
    found = [*signs(raw), *facts_about(shown(raw))]
    assert len(found) == len(set(found))


def test_the_relay_takes_its_recipients_domain_for_ours(site):  # noqa: F811
    site.start()
    raw = mail(
        "example.com Helpdesk <it@shop.test>",
        "Your mailbox will be deactivated",
        html="Verify your password now",
    )
    site.connect().send("ann", text=raw.replace(b"\n", b"\r\n"))
    copy = site.hop.mail[-1].text
    assert b"NAME_CLAIMS_US" in copy
    assert b"X-Spam-Flag: YES" in copy
