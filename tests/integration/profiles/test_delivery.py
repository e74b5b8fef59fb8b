"""The three grades, from the relay and the filter to the folder that Sieve chooses."""

from spamguard.verdict import most_lenient
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.programs import wait_until
from tests.support.pipe import agents
from tests.support.pipe.mail import filtered
from tests.support.profiles.mail import ANN, BOB, MINUTES, OFFER, message, rate, verdict

WANTED = b"X-Spam-Grade: wanted"
FORGED = WANTED + b"\r\n"


def test_each_recipient_of_a_running_relay_gets_their_own_grade(site, home):  # noqa: F811
    site.start(home=home)
    client = site.connect()

    def grades():
        client.send("ann", "bob", "cy", text=FORGED + message(OFFER))
        copies = {user: mail.text for mail in site.hop.mail for user in mail.users}
        return [
            (WANTED in copies[user], b"X-Spam-Flag: YES" in copies[user]) for user in ("ann", "bob", "cy")
        ]

    rate(ANN, 5, message(OFFER))
    rate(BOB, 1, message(OFFER))
    wait_until(lambda: grades() == [(True, False), (False, True), (False, False)])
    rate(ANN, None, message(OFFER))
    rate(BOB, None, message(OFFER))
    wait_until(lambda: grades() == [(False, False)] * 3)


def test_one_answer_for_all_is_wanted_only_if_all_want_it():
    rate(ANN, 5, message(OFFER))
    hers, his = verdict(message(OFFER)), verdict(message(OFFER), BOB)
    assert most_lenient([hers, hers]).is_wanted
    assert not most_lenient([hers, his]).is_wanted


def test_sieve_files_wanted_mail_and_no_forgery(home):
    rate(ANN, 5, message(OFFER))
    with agents.sieve("wanted") as agent:

        def folder(raw):
            return agent.deliver(filtered(raw, "--user", ANN))[0]

        assert folder(message(OFFER)) == "Wanted"
        assert folder(FORGED + message(MINUTES)) == "INBOX"
        home.settings.write_text("[marks]\nshadow = true\n")
        assert folder(b"X-Spam-Status: No\r\n" + FORGED + message(OFFER)) == "INBOX"
