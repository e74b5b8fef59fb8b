"""Each sign is found where it should be, and not in the honest mail that resembles it."""

from pathlib import Path

import pytest

from spamguard.checks.phishing.search import FAMILIES
from tests.support.phishing.mail import AWAY, HOME, TEXT, link, mail, shown, signs

COUNTED = "https://u1.ct.sendgrid.net/ls/click?upn=1"
DECEITFUL = {
    "NAME_CLAIMS_US": mail("ourfirm.example Helpdesk <it@shop.example>"),
    "NAME_CLAIMS_ADDRESS": mail('"boss@bank.example" <x@shop.example>'),
    "NAME_CLAIMS_SITE": mail("Bigbank.com <x@shop.example>"),
    "NAME_CLAIMS_BRAND": mail("PayPaI Support <x@shop.example>"),
    "NAME_BORROWS_BRAND": mail("Your Netflix gift <x@shop.example>"),
    "LOOK_ALIKE_DOMAIN": mail("Boss <boss@ourfirrn.example>"),
    "MIXED_SCRIPT_DOMAIN": mail(to="https://bigbаnk.example/"),
    "DECOY_AUTHOR": mail('"Big Bank", <x@shop.example>'),
    "SPLIT_AUTHOR": mail("Big Bank, x <x@shop.example>"),
    "IMPOSSIBLE_AUTHOR": mail("Tax office <fines@taxoffice>"),
    "RANDOM_AUTHOR": mail("Shop <x@t5djq5y6tc.example>"),
    "DEEP_AUTHOR": mail("Shop <x@a.b.c.d.e.f.shop.example>"),
    "TRIAL_TENANT": mail("Shop <x@shop.onmicrosoft.com>"),
    "NUMBERED_AUTHOR": mail("Purchase 40283895 <x@gmail.com>"),
    "LOOK_ALIKE_LETTERS": mail(subject="Your pаssword"),
    "INVISIBLE_LETTERS": mail(subject="Your pa\u200bss\u200bword"),
    "STYLED_LETTERS": mail(subject="𝐔𝐩𝐝𝐚𝐭𝐞 now"),
    "REPLY_TO_FREE_MAIL": mail(to=None, Reply_To="other@gmail.com"),
    "BUTTON_TO_FREE_MAIL": mail("A <a@hotmail.com>", to="mailto:b@gmail.com?subject=Yes"),
    "REPLY_TO_ELSEWHERE": mail(Reply_To="x@third.example"),
    "FALSE_THREAD": mail(In_Reply_To="<1@shop.example>"),
    "FALSE_REPLY": mail(subject="Re: your order"),
    "LINK_WITH_USER_INFO": mail(to="https://bank.example@elsewhere.example/"),
    "LINK_TEXT_LIES": mail(html=TEXT + link(AWAY, "<b>https://www.paypal.com/</b>")),
    "LINK_TO_ADDRESS": mail(to="http://0x5db8d822/"),
    "LINK_TO_OPEN_HOSTING": mail(to="https://login.pages.dev/"),
    "LINK_SHORTENED": mail(to="https://bit.ly/x"),
    "LINK_THROUGH_REDIRECT": mail(to="https://www.google.com/amp/elsewhere.example"),
    "PICTURES_FROM_DUMP": mail(html=TEXT + '<img src="https://i.imgur.com/x.png">'),
    "PICTURE_FOR_TEXT": mail(html=link(AWAY, '<img src="cid:1">')),
    "PASSWORD_FORM": mail(page="<form><input type=PASSWORD></form>"),
    "ATTACHED_SCRIPT": mail(page="<script>document.write(atob('eA=='))</script>"),
    "ATTACHED_FORM": mail(page="<form><input name=card></form>"),
    "TOO_MANY_PARTS": b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nx\n" * 3000,
    "THREAT_TO_WALLET": mail(subject="Your wallet has been suspended"),
    "THREAT_TO_ACCOUNT": mail(subject="Your account is on hold"),
    "COIN_GIVEAWAY": mail(subject="Claim your free tokens"),
    "PROMISED_FORTUNE": mail("A <a@gmail.com>", "Your inheritance of 5 million", to=None),
}
HONEST = {
    "an unknown click counter": mail(html=TEXT + link(AWAY, "www.shop.example")),
    "a counted link to a brand": mail(to=HOME, html=TEXT + link(COUNTED, "https://www.paypal.com/")),
    "an unknown gateway": mail(html=TEXT + link(f"{AWAY}?u=https%3A%2F%2Fwww.paypal.com", "www.paypal.com")),
    "the sender's own click counter": mail(
        html=TEXT + link("https://click.shop.example/?u=https://www.paypal.com/", "www.paypal.com")
    ),
    "one that gives the target a number": mail(
        html=TEXT + link("https://click.shop.example/r?id=7", "www.paypal.com")
    ),
    "accents": mail("José Müller-Åström <jose@müller.example>", "Café à Zürich, 10 kΩ, 5 μm"),
    "Russian": mail("Иван <ivan@пример.рф>", "Пpивет", html="<p>Как у тебя дела сегодня?</p>"),
    "a comma in an encoded name": mail("=?utf-8?q?M=C3=BCller=2C?= <m@shop.example>"),
    "a quoted comma": mail('"Shop, Inc." <news@shop.example>'),
    "an address as its own name": mail('"news@shop.example" <news@mail.shop.example>'),
    "a brand at home": mail("PayPal <service@paypal.co.uk>"),
    "a brand's agency": mail("Walmart <survey@agency.example>", to="https://www.walmart.com/"),
    "a provider's own notice": mail("iCloud <noreply@icloud.com>"),
    "a name with a brand in it": mail("Apple Valley Dental <desk@shop.example>", to=COUNTED),
    "styled letters from a shop": mail(subject="𝐒𝐚𝐥𝐞 today", to=HOME),
    "a trader's receipt": mail(to=HOME, Reply_To="trader@gmail.com"),
    "a contact form": mail("Site <www@ourfirm.example>", to=None, Reply_To="visitor@gmail.com"),
    "a pasted short link": mail(to=None, html=TEXT + link("https://bit.ly/x", "bit.ly/x")),
    "a printer on the network": mail(to="http://192.168.1.20/"),
    "a real warning": mail(subject="Your account is on hold", to=HOME),
    "a calendar's reply": mail(
        '"bob@bank.example (Calendar)" <calendar@google.com>',
        to="https://calendar.google.com/e",
        Reply_To="bob@bank.example",
    ),
    "a bounce": mail("MAILER-DAEMON@hub (Mail Delivery System)", to=None),
    "a report with a script": mail(page="<script>sortTable()</script>"),
}
PASSED_ON = {
    "a shared document": mail('"bob@bank.example (via Docs)" <share@shop.example>'),
    "a list": mail('"bob@bank.example" <talk@list.example>', List_Post="<mailto:talk@list.example>"),
    "a forwarded lure": mail(to="http://93.184.216.34/", html="<p>Bob wrote:</p>" + TEXT),
}


@pytest.mark.parametrize("name", DECEITFUL)
def test_a_sign_is_found(name):
    assert signs(DECEITFUL[name]) == [name]


@pytest.mark.parametrize("kind", HONEST)
def test_honest_mail_shows_none(kind):
    assert signs(HONEST[kind]) == []


@pytest.mark.parametrize("kind", PASSED_ON)
def test_only_a_proven_sender_with_a_record_is_believed_to_pass_mail_on(kind):
    raw = PASSED_ON[kind]
    site = shown(raw).author.site
    assert signs(raw, proven=site, has_record=True) == []
    assert signs(raw, proven=site) == signs(raw, proven="", has_record=True) == signs(raw) != []


@pytest.mark.parametrize(
    "field",
    [
        b"List-Post: <mailto:a@shop.example>",
        b"List-Id: <a.shop.example>",
        b"List-Unsubscribe: <mailto:a@shop.example>",
        b"Precedence: list",
        b"Auto-Submitted: auto-replied",
        b"DKIM-Signature: v=1; d=shop.example",
    ],
)
def test_no_field_that_a_sender_can_add_takes_a_sign_away(field):
    assert [name for name, raw in DECEITFUL.items() if name not in signs(field + b"\n" + raw)] == []


@pytest.mark.parametrize(
    "target",
    [
        "https://www.paypal.com.elsewhere.example/",
        f"{AWAY}/www.paypal.com/",
        f"{AWAY}#paypal.com",
        "http://93.184.216.34/?u=https://www.paypal.com/",
    ],
)
def test_a_link_is_not_excused_by_naming_the_site_that_it_shows(target):
    assert "LINK_TEXT_LIES" in signs(mail(html=TEXT + link(target, "https://www.paypal.com/")))


def test_links_are_still_read_in_a_long_page():
    assert signs(mail(to="https://bit.ly/x", html=TEXT * 100)) == ["LINK_SHORTENED"]


def test_every_sign_is_tested_and_documented():
    manual = (Path(__file__).parents[3] / "docs/content.md").read_text(encoding="utf-8")
    every = [sign for family in FAMILIES for sign in family]
    assert {sign.name for sign in every} == set(DECEITFUL)
    assert [sign.name for sign in every if f"| `{sign.name}` |" not in manual] == []
