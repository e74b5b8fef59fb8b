"""Searching the quarantine in real Chromium, and releasing or deleting much of it at once."""

from playwright.sync_api import expect

from spamguard.console import browsing
from tests.integration.console.test_browser_mail import PHONE, press
from tests.integration.console.test_quarantine import hop  # noqa: F401
from tests.support.console.mail import ANN, BOB, arrive, held_for
from tests.support.console.site import POSTMASTER
from tests.support.profiles.mail import OFFER, message


def hold(console, subject, *recipients, sender="Shop <news@shop.example>"):
    return arrive(console, message(OFFER, subject=subject, sender=sender), *recipients, held=True)


def search(page, sender="", subject=""):
    page.get_by_label("Sender", exact=True).fill(sender)
    page.get_by_label("Subject", exact=True).fill(subject)
    press(page, "Search")
    return page.locator(".letter-heading a")


def test_a_user_searches_their_own_mail_by_sender_and_subject(browse, console):
    hold(console, "代开发票", ANN, sender="=?utf-8?b?5YiY5rSL?= <liuyang@example.com>")
    hold(console, "Café 50% off", ANN)
    hold(console, "发票 for Bob", BOB, sender="liuyang@example.com")
    page = browse(ANN)
    page.goto("/quarantine")
    for sender in ("刘洋", "LiuYang", "刘洋 <liuyang@example.com>"):
        expect(search(page, sender)).to_have_text(["代开发票"])
    expect(search(page, subject="发票")).to_have_text(["代开发票"])
    expect(search(page, "shop.example", "% cafe")).to_have_text(["Café 50% off"])
    expect(search(page, "刘洋", "off")).to_have_count(0)
    expect(page.locator(".empty")).to_have_text("Nothing matches")


def test_all_on_a_page_and_all_that_match_spare_later_mail_and_other_users(browse, console, monkeypatch):
    monkeypatch.setattr(browsing, "PAGE_ROWS", 2)
    hold(console, "Keep", ANN)
    for number in range(5):
        hold(console, f"Sale {number}", ANN, BOB)
    page = browse(ANN, viewport=PHONE)
    page.goto("/quarantine")
    rows = search(page, subject="sale")
    page.get_by_label("All on this page").check()
    press(page, "Delete ticked")
    press(page, "Delete for good")
    expect(rows).to_have_text(["Sale 2", "Sale 1"])

    hold(console, "Sale later", ANN)
    page.get_by_label("All that match").check()
    press(page, "Delete ticked")
    expect(page.locator("h1")).to_have_text("Delete 3 messages?")
    hold(console, "Sale last", ANN)
    press(page, "Delete for good")
    expect(rows).to_have_text(["Sale last", "Sale later"])
    assert sorted(held_for(console)) == [ANN] * 3 + [BOB] * 5


def test_a_dead_mailbox_stops_no_other_and_is_named(browse, console, hop):  # noqa: F811
    for to in (ANN, BOB, ANN):
        hold(console, f"Sale to {to[:3]}", to)
    hop.on(f"RCPT TO:<{BOB}", "550 5.1.1 No such mailbox")
    page = browse(POSTMASTER)
    page.goto("/quarantine")
    page.get_by_label("All that match").check()
    press(page, "Release ticked")
    press(page, "Release")
    expect(page.get_by_role("status")).to_have_text("2 messages were released.")
    expect(page.get_by_role("alert").locator("p")).to_contain_text(["Sale to bob", BOB, "No such mailbox"])
    assert (len(hop.mail), held_for(console)) == (2, [BOB])
