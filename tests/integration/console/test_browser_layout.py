"""Every page in real Chromium, in both languages: on a phone, from the keyboard, and in shadow mode."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from starlette.routing import compile_path

from spamguard.checks.outgoing import store as outgoing
from spamguard.console import app
from spamguard.db.database import writing
from spamguard.site import connect
from spamguard.verdict import Action, Finding
from tests.programs import spamguard
from tests.support.cli.commands import run
from tests.support.console.mail import ANN, add_settings, arrive
from tests.support.console.site import POSTMASTER
from tests.support.history.samples import finished, record
from tests.support.profiles.mail import OFFER, message

PHONE = {"width": 390, "height": 800}
LONG = f"{'w' * 60}@{'w' * 60}.example"
PAGES = {route.path: compile_path(route.path)[0] for route in app.ROUTES if route.method == "GET"}
NOT_PAGES = {"/", "/reports.csv"}

# What sticks out of the screen, or out of something that hides or scrolls the rest.
CUT_OFF = """() => {
    document.querySelectorAll("details").forEach(one => one.open = true);
    const isCut = one => {
        const {left, right, width} = one.getBoundingClientRect();
        for (let outer = one.parentElement; width && outer; outer = outer.parentElement) {
            const edges = outer.getBoundingClientRect();
            const limits = outer === document.body || getComputedStyle(outer).overflowX !== "visible";
            if (limits && (left < edges.left - 1 || right > edges.right + 1)) return true;
        }
        return false;
    };
    const parts = document.querySelectorAll("table, th, td, button, input, select, textarea, dd, p, nav a");
    return [...parts].filter(isCut).map(one => one.outerHTML.slice(0, 100));
}"""


@pytest.fixture
def busy_site(home, console):
    """Something for every table, with long names and all actions."""
    everyone = {f"{action}-{LONG}": action for action in Action}
    record(home, *[finished(LONG, to=everyone, findings=[Finding("W" * 40, 1, "w" * 200)])] * 3)
    raw = message(OFFER, sender=LONG, subject="w" * 200)
    arrive(console, raw, ANN, LONG)
    console.client(ANN).submit(f"{arrive(console, raw, ANN, LONG, held=True)}/rating", rating="1")
    console.client(ANN).submit("/preferences/threshold", points="7")
    for owner in (ANN, LONG):
        run("block", "add", LONG, "--user", owner, "--note", "w" * 400)
        run("keywords", "add", "w" * 90, "--user", owner)
    with connect(home) as connection, writing(connection):
        outgoing.add(
            connection, outgoing.Stop(LONG, time.time(), "2001:db8:aaaa:bbbb:cccc:dddd:eeee:1", 9999, 99)
        )


def route_of(url):
    return next((path for path, pattern in PAGES.items() if pattern.match(urlsplit(url).path)), None)


def walk(page, *starts):
    """Follows one link of each kind, which is a route and a name in its query. Yields at each page."""
    waiting, seen = list(starts), set()
    while waiting:
        url = waiting.pop()
        kind = route_of(url), min(parse_qs(urlsplit(url).query), default=None)
        if kind not in seen and kind[0] not in NOT_PAGES:
            seen.add(kind)
            page.goto(url)
            yield
            waiting += page.locator("a[href^='/']").evaluate_all("all => all.map(one => one.href)")


@pytest.mark.usefixtures("busy_site")
@pytest.mark.parametrize(
    ("locale", "shadow"), [("en", "Shadow mode"), ("zh-CN", "影子模式")], ids=["en", "zh"]
)
def test_every_page_fits_a_phone_and_names_shadow_mode(browse, console, home, locale, shadow):
    add_settings(home, f'[marks]\nshadow = true\n[console]\nurl = "{console.url}"\n')
    link = spamguard.run("console", "link", "--user", LONG).stdout.strip()
    visited, cut_off = set(), {}

    def inspect(page, is_logged_in=True):
        visited.add(route_of(page.url))
        if (parts := page.evaluate(CUT_OFF)) or page.evaluate("document.body.scrollWidth") > PHONE["width"]:
            cut_off[page.url] = parts[:3]
        assert (shadow in page.inner_text("main")) == is_logged_in, page.url

    for login, *starts in [(None, "/login", link), (ANN, "/history"), (POSTMASTER, "/overview")]:
        page = browse(login, viewport=PHONE, locale=locale)
        for _ in walk(page, *starts):
            inspect(page, login is not None)

    # The pages that only a form leads to.
    page.goto("/trial")
    page.locator("textarea").fill(message(OFFER, sender=LONG).decode())
    with page.expect_navigation():
        page.locator("main .primary").click()
    inspect(page)
    page.goto("/quarantine")
    page.locator("tbody [type=checkbox]").first.check()
    with page.expect_navigation():
        page.locator("main .danger").first.click()
    inspect(page)

    assert not cut_off
    assert visited >= PAGES.keys() - NOT_PAGES


def test_the_first_key_skips_the_navigation(browse):
    page = browse(ANN)
    page.goto("/history")
    skip = page.get_by_role("link", name="Skip to the content")
    expect(skip).not_to_be_in_viewport()
    expect(page.locator("main")).not_to_contain_text("Shadow mode")
    page.keyboard.press("Tab")
    expect(skip).to_be_focused()
    expect(skip).to_be_in_viewport()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("main :focus")).to_have_count(1)


def test_a_finger_that_just_misses_a_box_ticks_it(browse, console):
    arrive(console, message(OFFER, subject="Sale"), ANN, held=True)
    page = browse(ANN, viewport=PHONE)
    page.goto("/quarantine")
    box = page.locator("tbody [type=checkbox]")
    edges = box.bounding_box()
    assert min(edges["width"], edges["height"]) >= 24
    page.mouse.click(edges["x"] - 8, edges["y"] + edges["height"] + 8)
    expect(box).to_be_checked()
