"""Double taps in real Chromium: whatever is done twice is done once, and the page says so."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import astuple
from playwright.sync_api import expect

from spamguard import logins
from spamguard.checks.outgoing.store import Stop
from spamguard.console import passwords
from spamguard.site import connect
from tests.integration.console.test_browser_logins import PASSWORD
from tests.integration.console.test_quarantine import SALE, hop  # noqa: F401
from tests.support.console.mail import ANN, arrive, held_for, id_in
from tests.support.console.site import POSTMASTER, text

WHAT_IT_SENDS = """button => {
    const body = new URLSearchParams(new FormData(button.form, button));
    return [button.getAttribute("formaction") || button.form.getAttribute("action"), body.toString()];
}"""


def tap_twice(page, name, keeps_cookies=False):
    """The first tap reaches the server, but its page is never shown. Its cookies may or may not be taken."""
    button, cookies = page.get_by_role("button", name=name, exact=True), page.context.cookies()
    path, body = button.evaluate(WHAT_IT_SENDS)
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert page.request.post(path, data=body, headers=headers, max_redirects=0).status == 303
    if not keeps_cookies:
        page.context.clear_cookies()
        page.context.add_cookies(cookies)
    button.click()
    return page.get_by_role("status")


def test_release_and_delete(browse, console, hop):  # noqa: F811
    first, second, _ = (arrive(console, SALE, ANN, held=True) for _ in range(3))
    page = browse(ANN)
    page.goto(first)
    expect(tap_twice(page, "Release")).to_have_text("1 message was already released.")
    page.goto(second)
    page.get_by_role("button", name="Delete").click()
    expect(tap_twice(page, "Delete for good")).to_have_text("1 message was already deleted.")
    page.get_by_label("All that match").check()
    page.get_by_role("button", name="Release ticked").click()
    expect(tap_twice(page, "Release")).to_contain_text("already released")
    assert (len(hop.mail), held_for(console)) == (2, [])


@pytest.mark.both_engines
def test_releases_at_the_same_instant(console, hop):  # noqa: F811
    held = id_in(arrive(console, SALE, ANN, held=True))
    clients = [console.client(login) for login in (ANN, ANN, POSTMASTER)]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda one: one.submit("/quarantine/release", copy=held, back="/quarantine"), clients
        )
    assert sorted("already" in text(answer, ".notice") for answer in answers) == [False, True, True]
    assert len(hop.mail) == 1


@pytest.mark.parametrize("keeps_cookies", [False, True])
def test_continue_and_log_out(browse, home, keeps_cookies):
    with connect(home) as connection:
        link = f"/link?token={logins.issue(connection, logins.TokenKind.LINK, ANN, 600)}"
    page = browse(None)
    page.goto(link)
    expect(tap_twice(page, "Continue", keeps_cookies)).to_have_text("You are already logged in.")
    expect(page.locator(".who")).to_have_text(ANN)
    assert browse(None).goto(link).status == 410
    expect(tap_twice(page, "Log out", keeps_cookies)).to_contain_text("already logged out")


@pytest.mark.parametrize("keeps_cookies", [False, True])
def test_logging_in_by_password(browse, home, keeps_cookies):
    with connect(home) as connection:
        logins.set_password_hash(connection, passwords.hashed(PASSWORD))
    page = browse(None)
    page.goto("/login")
    page.get_by_label("Password").fill(PASSWORD)
    tap_twice(page, "Log in", keeps_cookies)
    expect(page.locator(".who")).to_have_text("Postmaster")


def test_resuming_a_login(browse, home):
    with connect(home) as connection:
        connection.insert(
            "stopped_logins", Stop.__struct_fields__, [astuple(Stop(ANN, 1.0, "192.0.2.7", 3, 3))]
        )
    page = browse(POSTMASTER)
    page.goto("/outgoing")
    expect(tap_twice(page, "Resume")).to_have_text("That login is no longer stopped.")


def test_ratings_words_and_thresholds(browse, console):
    page = browse(ANN)
    for path in (arrive(console, SALE, ANN), arrive(console, SALE, ANN, held=True)):
        page.goto(path)
        expect(tap_twice(page, "1 Spam")).to_have_text("It was already rated 1 of 5.")
    expect(tap_twice(page, "Take the rating back")).to_have_text("The rating was already taken back.")
    page.goto("/preferences?points=7")
    for name in ("Save 7 points", "Use the site's 5", "Take back"):
        expect(tap_twice(page, name)).to_contain_text("already")
    page.get_by_label("Words or phrases").fill("parasol")
    for name in ("Add", "parasol"):
        expect(tap_twice(page, name)).to_contain_text("already")
