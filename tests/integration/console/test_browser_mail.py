"""The mail pages in real Chromium: a user's day with the real daemon, and mail that tries to get out."""

from playwright.sync_api import expect

from tests.integration.daemon.conftest import site  # noqa: F401
from tests.programs import spamguard, wait_until
from tests.support.console.mail import ANN, HOSTILE, MARKUP, add_settings, arrive, held_for, scoring
from tests.support.console.site import POSTMASTER
from tests.support.profiles.mail import MINUTES, OFFER, message

PHONE = {"width": 360, "height": 700}


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_a_user_finds_and_releases_mail_chooses_a_threshold_and_rates(browse, console, home, site):  # noqa: F811
    add_settings(home, f'[console]\nurl = "{console.url}"\n[quarantine]\ndomains = ["example.com"]\n')
    add_settings(home, f"[policy]\nquarantine_at = 5.5\n{scoring(Regatta=6, Sale=4)}")
    site.start()
    smtp, page = site.connect(), browse(None)

    def is_tagged(raw):
        smtp.send("ann", text=raw)
        return b"X-Spam-Flag: YES" in site.hop.mail[-1].text

    smtp.send("ann", text=message(MINUTES, subject="Regatta dinner"))
    sale, news = message(OFFER, subject="Sale"), message(OFFER, subject="News")
    assert (is_tagged(sale), is_tagged(news)) == (False, False)
    wait_until(lambda: "News" in console.client(ANN).get("/history").text)
    page.goto(spamguard.run("console", "link", "--user", ANN).stdout.strip())
    press(page, "Continue")

    press(page, "History", "link")
    page.get_by_label("Anywhere").fill("regatta")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    press(page, "Regatta dinner", "link")
    press(page, "Open in the quarantine", "link")
    expect(page.locator(".mail")).to_have_text(MINUTES)
    press(page, "Release")
    expect(page.get_by_role("status")).to_have_text("1 message was released.")
    assert MINUTES.encode() in site.hop.mail[-1].text

    press(page, "Preferences", "link")
    page.get_by_label("Threshold").fill("3.5")
    press(page, "Preview")
    expect(page.locator("#preview a")).to_have_text("Sale")
    press(page, "Save 3.5 points")
    wait_until(lambda: is_tagged(sale))

    press(page, "History", "link")
    press(page, "News", "link")
    press(page, "1 Spam")
    expect(page.locator("[aria-pressed=true]")).to_have_text("1 Spam")
    wait_until(lambda: is_tagged(news))


def test_ticked_mail_is_deleted_on_a_phone(browse, console):
    for subject in ("Keep", "Drop"):
        arrive(console, message(OFFER, subject=subject), ANN, held=True)
    page = browse(ANN, viewport=PHONE)
    page.goto("/quarantine")
    page.get_by_label("Drop").check()
    press(page, "Delete ticked")
    press(page, "Delete for good")
    expect(page.locator(".letter-heading a")).to_have_text("Keep")
    assert held_for(console) == [ANN]


def test_hostile_mail_stays_text(browse, console, trained_home):
    entry, held = arrive(console, HOSTILE, ANN), arrive(console, HOSTILE, ANN, held=True)
    console.client(ANN).submit(f"{held}/rating", rating="1")

    def assert_inert(page):
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert not page.locator("script, img, b, [onerror], [http-equiv], a:not([href^='/'], .skip)").count()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    for login in (ANN, POSTMASTER):
        page = browse(login, viewport=PHONE)
        for path in ("/history", entry, "/quarantine", held, f"/preferences?user={ANN}&points=1"):
            page.goto(path)
            assert_inert(page)
    page.goto("/trial")
    page.locator("[type=file]").set_input_files({"name": MARKUP, "mimeType": "text/html", "buffer": HOSTILE})
    press(page, "Try it")
    expect(page.locator(".mail").first).to_contain_text("<script>alert(3)</script>")
    assert_inert(page)


def test_the_cells_of_a_table_line_up_on_a_phone(browse, console):
    arrive(console, message(OFFER), ANN, held=True)
    console.client(ANN).submit("/lists/block/add", entry="a.example")
    console.client(ANN).submit("/preferences/threshold", points="7")
    page = browse(POSTMASTER, viewport=PHONE)
    for path in ("/history", "/quarantine", "/lists", "/reports", "/preferences"):
        page.goto(path)
        paddings = page.locator("td").evaluate_all("all => all.map(one => getComputedStyle(one).padding)")
        assert set(paddings) == {"0px"}, path
