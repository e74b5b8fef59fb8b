"""Real spamass-milter behind real Postfix, with the settings in config/spamass-milter/."""

import re
import smtplib
from contextlib import contextmanager
from email import message_from_bytes

import pytest

from tests.integration.spamd.conftest import FORGED, HAM, SPAM
from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, free_port
from tests.programs.postfix import SENDER, postfix
from tests.programs.spamc import spamass_milter, spamc
from tests.support.postfix.site import ANN, BOB, EVE

SNIPPETS = CHECKOUT / "config/spamass-milter"


@pytest.fixture(scope="module")
def site():
    """Gives a context in which spamass-milter asks a daemon, and `deliver` sends mail through it."""
    port, milter_port = free_port(), free_port()
    main_cf = re.sub(r"unix:\S+", f"inet:{LOOPBACK}:{milter_port}", (SNIPPETS / "main.cf").read_text())
    options = re.search(r'OPTIONS="(.*)"', (SNIPPETS / "default").read_text())[1]

    def deliver(message, recipient=ANN):
        with smtplib.SMTP(LOOPBACK, port, "mail.client.example", PATIENCE) as client:
            client.sendmail(SENDER, [recipient], message.replace(b"\n", b"\r\n"))
        [delivered] = server.collect()[recipient]
        assert delivered.partition(b"\n\n")[2] == message.partition(b"\n\n")[2]
        return message_from_bytes(delivered)

    @contextmanager
    def asking(spamd_port, *more_options):
        with spamass_milter(
            [*more_options, *options.replace("783", str(spamd_port)).split()], port=milter_port
        ):
            yield deliver

    with postfix(f"{LOOPBACK}:{port} inet n - n - - smtpd\n", port=port, settings=main_cf) as server:
        yield asking


def test_mail_is_marked_by_its_recipients_thresholds(site, daemon):
    with site(daemon.port) as deliver:
        spam, ham, wanted = deliver(SPAM), deliver(FORGED + HAM), deliver(SPAM, BOB)
    direct = message_from_bytes(spamc(daemon.port, message=SPAM).stdout)
    assert (spam["X-Spam-Flag"], spam["X-Spam-Status"]) == ("YES", direct["X-Spam-Status"])
    for good in (ham, wanted):
        assert "X-Spam-Flag" not in good
        assert [status[:3] for status in good.get_all("X-Spam-Status")] == ["No,"]
    assert re.search(rf"from={SENDER} .*PROCESS to={BOB} ", daemon.log)


def test_the_body_of_spam_keeps_its_leading_blank_lines(site, daemon):
    with site(daemon.port) as deliver:
        assert deliver(HAM.replace(b"\n\n", b"\n\n\n\n", 1), EVE)["X-Spam-Flag"] == "YES"


@pytest.mark.parametrize("limit", ["-1", "5"])
def test_it_rejects_spam_only(site, daemon, limit):
    with site(daemon.port, "-r", limit) as deliver:
        deliver(FORGED + HAM)
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            deliver(SPAM)


def test_it_rejects_nothing_in_shadow_mode_unscanned_or_while_we_are_down(
    site, shadow_daemon, untrained_daemon
):
    for port in (shadow_daemon.port, untrained_daemon.port, free_port()):
        with site(port, "-r", "-1") as deliver:
            assert "X-Spam-Flag" not in deliver(FORGED + SPAM, EVE)
