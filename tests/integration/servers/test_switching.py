"""docs/switching.md, followed with Postfix. A second daemon plays the present filter."""

import re
import smtplib
from contextlib import closing

from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, free_port, spamguard, wait_until
from tests.programs.postfix import SENDER, postfix

PAGE = (CHECKOUT / "docs/switching.md").read_text()
RECIPIENT = "bob@example.com"


def test_shadow_mode_beside_another_milter_changes_nothing_for_it(trained_home, tmp_path):
    ports = {number: free_port() for number in ("11340", "7830", "11332")}
    page = re.sub("|".join(ports), lambda match: str(ports[match[0]]), PAGE)
    trained_home.settings.write_text(re.search(r"(?s)```toml\n(.*?)```", page)[1])
    (strict := tmp_path / "strict.toml").write_text("[policy]\ntag_at = -1000.0")
    milters = re.search(r"(?m)^smtpd_milters.*\n", page)[0].replace("localhost", LOOPBACK)
    port, present = free_port(), ports["11332"]

    def deliver():
        with closing(smtplib.SMTP(LOOPBACK, port, "client.example", PATIENCE)) as client:
            client.sendmail(SENDER, RECIPIENT, b"Subject: Lunch\r\n\r\nAt noon?\r\n")
        return mail_server.collect()[RECIPIENT][0]

    with (
        spamguard.serve("--milter", f"{LOOPBACK}:{present}", "--config", strict, port=present),
        postfix(f"{LOOPBACK}:{port} inet n - n - - smtpd\n", port=port, settings=milters) as mail_server,
    ):
        with spamguard.serve(port=ports["11340"]) as shadow:
            assert b"X-Spam-Flag: YES" in deliver()
            wait_until(lambda: "door=milter" in shadow.log)
        assert b"X-Spam-Flag: YES" in deliver()  # While the shadow is down.
