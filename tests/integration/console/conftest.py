"""A console that runs in this process, with clients and a real browser that are logged in."""

import pytest
from playwright.sync_api import sync_playwright

from tests.programs import LOOPBACK, PATIENCE, require
from tests.support.console.site import running

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()
NO_LOOK_UPS = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"


@pytest.fixture
def console(home):
    """It reads the state folder's settings, model and lists anew for each request."""
    with running(home) as console:
        yield console


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other tests must not meet.
def chromium():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*FLAGS, NO_LOOK_UPS])


@pytest.fixture
def browse(chromium, console):
    """`browse(user)` is a Playwright page with that login, or None for none. Keywords go to its context.

    A test that uses it runs on both engines, so it must add to the settings file, not replace it.
    The test fails if a page asked for anything from elsewhere, or broke its Content-Security-Policy.
    """
    contexts, offences = [], []

    def browse(user, **options):
        contexts.append(context := chromium.new_context(base_url=console.url, **options))
        context.set_default_timeout(PATIENCE * 1000)
        context.on("request", lambda sent: sent.url.startswith(console.url) or offences.append(sent.url))
        context.on("console", lambda line: "Security Policy" in line.text and offences.append(line.text))
        if user is not None:
            context.add_cookies(
                [{"name": "spamguard-session", "value": console.session(user), "url": console.url}]
            )
        return context.new_page()

    yield browse
    for context in contexts:
        context.close()
    assert not offences
