"""What a Chinese user and a Chinese postmaster read, in real Chromium and in a real daemon's digests."""

import email
import email.policy
import json
import re

import pytest
from playwright.sync_api import expect

from spamguard import logins
from spamguard.site import connect
from tests.integration.console.test_browser_mail import press
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.integration.quarantine.test_commands import hop, smtp  # noqa: F401
from tests.programs import spamguard
from tests.support.console.mail import ANN, add_settings, arrive
from tests.support.console.site import POSTMASTER

INVOICE = (
    "From: 张伟 <zhang@shop.example>\r\nSubject: 代开发票\r\n\r\n本公司代开发票，欢迎来电。\r\n".encode()
)
RULE = "no model <b>{0}"  # Our own words, and markup, as the name of a rule.


def follow_link(page, home, user):
    with connect(home) as connection:
        token = logins.issue(connection, logins.TokenKind.LINK, user, 60)
    page.goto(f"/link?token={token}")
    page.locator("main button").click()
    page.wait_for_url("/quarantine")


def test_reasons_errors_and_health(browse, console, home):
    add_settings(home, f"[rule.'{RULE}']\nany = ['发票']\npoints = 2\n")
    spamguard.run("keywords", "add", "代开发票 = 1.5")
    page = browse(ANN, locale="zh-CN")

    def expect_reasons():
        expect(page.locator(".verdict")).to_contain_text(f"规则“{RULE}” +2")
        expect(page.locator(".verdict")).to_contain_text("“代开发票” +3")

    for is_held in (False, True):
        page.goto(arrive(console, INVOICE, ANN, held=is_held))
        expect_reasons()
    page.goto("/trial")
    page.locator("textarea").fill(INVOICE.decode())
    press(page, "测试")
    expect_reasons()
    press(page, "English")
    expect(page.locator(".verdict")).to_contain_text(f'rule "{RULE}" +2')

    page = browse(POSTMASTER, locale="zh-CN")
    page.goto("/lists")
    page.locator("[name=entry]").first.fill("192.0.2.1/24")
    page.locator("form[action$='/add'] button").click()
    expect(page.get_by_role("alert")).to_have_text(
        "'192.0.2.1/24' 有歧义；单台主机请写 192.0.2.1，整个网段请写 192.0.2.0/24"
    )
    page.goto("/overview")
    expect(page.locator("#health")).to_contain_text("发送放行的邮件和本程序的通知需要邮件服务器")


def digests(hop):  # noqa: F811
    hop.mail.clear()
    spamguard.run("maintain")
    assert all(mail.text.isascii() for mail in hop.mail)
    found = [email.message_from_bytes(mail.text, policy=email.policy.default) for mail in hop.mail]
    return {digest["To"].partition("@")[0]: digest for digest in found}


def test_a_digest_is_in_the_language_that_its_user_chose(smtp, hop, browse, console, home):  # noqa: F811
    add_settings(home, f'[console]\nurl = "{console.url}"\n')
    page = browse(ANN)
    page.goto("/history")
    press(page, "中文")
    smtp.send("Ann+shop", "eve")
    sent = digests(hop)
    assert sent["eve"]["Subject"] == "Held as spam: 1 new message"
    assert sent["ann"]["Subject"] == "隔离通知：1 封新的疑似垃圾邮件"
    assert sent["ann"]["From"] == "垃圾邮件隔离区 <postmaster@example.com>"
    introduction = sent["ann"].get_content().partition("ID：")[0]
    assert re.findall(r"[a-z]{2}\S*", introduction) == re.findall(r"http\S+", introduction) != []

    home.settings.write_text(
        home.settings.read_text().replace("[quarantine]", '[quarantine]\nlanguage = "zh"')
    )
    press(page, "English")
    smtp.send("ann", "eve")
    assert {name: one["Subject"][:4] for name, one in digests(hop).items()} == {
        "ann": "Held",
        "eve": "隔离通知",
    }


@pytest.mark.parametrize("chooses_by", ["button", "browser"])
def test_the_language_at_login_is_kept_with_the_user(browse, home, tmp_path, chooses_by):
    page = browse(None, locale="zh-CN" if chooses_by == "browser" else "en-GB")
    if chooses_by == "button":
        page.goto("/login")
        press(page, "中文")
    follow_link(page, home, ANN)
    follow_link(elsewhere := browse(None, locale="en-GB"), home, ANN)
    expect(elsewhere.locator("h1")).to_have_text("隔离区")

    def exported():
        lines = spamguard.run("user", "export", ANN).stdout.splitlines()
        return [record["language"] for record in map(json.loads, lines) if "language" in record]

    spamguard.run("backup", tmp_path / "site.zip")
    spamguard.run("user", "erase", ANN)
    assert exported() == []
    spamguard.run("restore", tmp_path / "site.zip")
    assert exported() == ["zh"]
