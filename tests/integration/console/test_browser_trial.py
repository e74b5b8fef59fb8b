"""Trying a message, and a user's ratings and phrases, in real Chromium."""

from playwright.sync_api import expect

from spamguard.console import browsing
from tests.integration.console.test_browser_mail import press
from tests.support.console.mail import ANN, PRIZE
from tests.support.profiles.mail import MINUTES, grade, message, rate

NOT_MAIL = {
    "a.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not an email"),
    "a.pdf": (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n", "not an email"),
    "a.eml": (b"", "is empty"),
}


def test_a_result_outlasts_a_rating_and_a_change_of_language(browse):
    page, pasted = browse(ANN), f"URGENT: your account\n{PRIZE}"
    page.goto("/trial")
    page.locator("textarea").fill(pasted)
    press(page, "Try it")
    score = page.locator(".score").inner_text()
    for button, then in (("5 Wanted", "Rated 5 of 5"), ("中文", "再测一封"), ("English", "Try another")):
        press(page, button)
        expect(page.locator("main")).to_contain_text(then)
        expect(page.locator(".mail")).to_have_text(pasted)
        expect(page.locator(".score")).to_have_text(score)
        expect(page.locator("[aria-pressed=true]")).to_contain_text("5")


def test_what_is_not_mail_is_refused(browse):
    page = browse(ANN)
    for name, (content, problem) in NOT_MAIL.items():
        page.goto("/trial")
        page.locator("[type=file]").set_input_files(
            {"name": name, "mimeType": "text/plain", "buffer": content}
        )
        press(page, "Try it")
        expect(page.get_by_role("alert")).to_contain_text(problem)


def test_a_text_file_is_read_as_if_it_were_pasted(browse):
    page, text = browse(ANN), "URGENT: 我公司代开各类正规发票，价格优惠，欢迎来电咨询。"
    for charset in ("utf-8-sig", "utf-16", "gbk"):
        page.goto("/trial")
        page.locator("[type=file]").set_input_files(
            {"name": "a.txt", "mimeType": "text/plain", "buffer": text.encode(charset)}
        )
        press(page, "Try it")
        expect(page.locator(".mail")).to_have_text(text)


def test_all_ratings_are_listed_and_a_phrase_stays_whole(browse, monkeypatch):
    monkeypatch.setattr(browsing, "PAGE_ROWS", 11)
    rate(ANN, 3, *(message(f"{PRIZE} {'x' * number}", subject=f"Issue {number}") for number in range(13)))
    page = browse(ANN)
    page.goto("/preferences")
    expect(page.locator("#rated tr")).to_have_count(11)
    press(page, "Next", "link")
    expect(page.locator("#rated tr")).to_have_count(2)
    page.get_by_label("Words or phrases").fill("Wire transfer, casino")
    press(page, "Add")
    expect(page.locator("#named .chip span")).to_have_text(["casino", "wire transfer"])
    endings = ("Send a wire transfer.", "Transfer the wire.")
    assert [grade(message(f"{MINUTES} {one}")) for one in endings] == ["spam", "ordinary"]
