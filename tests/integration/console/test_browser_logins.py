"""Logging in and out in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from spamguard.console import app
from tests.programs import spamguard
from tests.programs.dovecot import make_certificate
from tests.support.console.mail import add_settings

PASSWORD = "correct horse battery"


def test_the_postmaster_logs_in_changes_language_and_logs_out(browse):
    spamguard.run("console", "password", stdin=PASSWORD.encode())
    page = browse(None)
    page.goto("/lists")
    for password in ("a wrong one", PASSWORD):
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
    expect(page.locator("[aria-current=page]")).to_have_text("Lists")
    assert page.evaluate("getComputedStyle(document.querySelector('.top')).display") == "flex"
    page.get_by_role("button", name="中文").click()
    page.get_by_role("button", name="退出").click()
    expect(page.get_by_role("status")).to_have_text("您已退出登录。")
    page.goto("/lists")
    expect(page.locator("h1")).to_have_text("登录")


def test_a_link_logs_in_on_a_phone_and_is_not_passed_on(browse, console, home):
    add_settings(home, f'[console]\nurl = "{console.url}"\n')
    page, referrers = browse(None, viewport={"width": 360, "height": 700}), []
    page.on("request", lambda request: referrers.append(request.headers.get("referer")))
    page.goto(spamguard.run("console", "link", "--user", "ann@example.com").stdout.strip())
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".who")).to_have_text("ann@example.com")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not any(referrers)


@pytest.fixture
def certificate(home, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make_certificate(certificate, key)
    add_settings(home, f'[console]\ntls_certificate = "{certificate}"\ntls_key = "{key}"\n')


@pytest.mark.usefixtures("certificate")
def test_the_postmaster_works_through_https(browse):
    spamguard.run("console", "password", stdin=PASSWORD.encode())
    page = browse(None, ignore_https_errors=True)
    assert page.goto("/").security_details()["protocol"].startswith("TLS")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()

    page.goto("/keywords")
    page.locator("#add [name^=phrase]").fill("casino")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("tbody")).to_contain_text("casino")
    page.get_by_role("button", name="中文").click()
    expect(page.locator("html")).to_have_attribute("lang", re.compile("zh"))

    cookies = page.context.cookies()
    assert "__Host-spamguard-session" in [cookie["name"] for cookie in cookies]
    assert all(cookie["name"].startswith("__Host-") for cookie in cookies)
    assert all(cookie["secure"] and cookie["httpOnly"] and cookie["sameSite"] != "None" for cookie in cookies)
    page.get_by_role("button", name="退出").click()
    page.goto("/keywords")
    expect(page.locator("h1")).to_have_text("登录")


def test_an_upload_far_over_the_limit_gets_a_page_and_not_a_broken_connection(browse, tmp_path):
    [limit] = [route.max_bytes for route in app.ROUTES if (route.method, route.path) == ("POST", "/trial")]
    with (tmp_path / "large.eml").open("wb") as large:
        large.truncate(2 * limit)
    page = browse("ann@example.com")
    page.goto("/trial")
    page.locator("[type=file]").set_input_files(large.name)
    page.locator("form:has([type=file]) button").click()
    expect(page.locator("h1")).to_have_text("Too large")
