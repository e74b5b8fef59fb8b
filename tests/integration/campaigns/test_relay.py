"""Reports at work in a running relay."""

from tests.integration.daemon.conftest import site  # noqa: F401
from tests.programs import wait_until
from tests.support.campaigns.mail import copy
from tests.support.classifier.models import switch_off_starter
from tests.support.cli.commands import run


def test_three_reports_protect_a_fourth_user_until_one_is_taken_back(site, home):  # noqa: F811
    switch_off_starter(home)
    site.start(home=home)
    client = site.connect()

    def learn(how, user):
        run("learn", how, "--user", f"{user}@example.com", "-", stdin=copy(user))

    def delivered():
        client.send("zoe", text=copy("Zoe"))
        return site.hop.mail[-1].text

    assert b"X-Spam-Flag: YES" not in delivered()
    for user in ("ann", "bob", "cy"):
        learn("--spam", user)
    wait_until(lambda: b"CAMPAIGN" in delivered())
    assert b"X-Spam-Flag: YES" in delivered()
    learn("--forget", "bob")
    wait_until(lambda: b"X-Spam-Flag: YES" not in delivered())
