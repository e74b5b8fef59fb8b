"""Correspondents in a running daemon with two workers, through the milter."""

from contextlib import contextmanager

from spamguard.site import connect
from tests.programs import LOOPBACK, free_port, milter, spamguard, unbound, wait_until
from tests.support.reputation.mail import ANN, BOB, PAT, SENT_ID, message, reply


@contextmanager
def serving(home):
    port = free_port()
    with spamguard.serve("--milter", f"{LOOPBACK}:{port}", "--workers", 2, port=port, home=home):
        yield port


def is_reply(port, raw, to=ANN):
    return b"KNOWN_REPLY" in milter.send(port, raw, to, sender=PAT).message


def ann_writes(port):
    milter.send(port, message(ANN, f"Message-ID: {SENT_ID}\r\n"), PAT, sender=ANN, login="ann")
    wait_until(lambda: is_reply(port, reply()))


def test_a_reply_is_known_until_its_author_is_reported(home):
    with serving(home) as port:
        assert not is_reply(port, reply())
        ann_writes(port)
        assert not is_reply(port, reply("eve@client.example"))
        assert not is_reply(port, reply(), BOB)
        spamguard.run("learn", "--spam", "--user", ANN, "-", stdin=message(), home=home)
        wait_until(lambda: not is_reply(port, reply()))


def test_only_hashes_are_kept_and_erasing_the_user_removes_them(home):
    (home.folder / "spamguard.toml").write_text("[history]\nkeep_days = 0")
    with serving(home) as port:
        ann_writes(port)
        stored = b"".join(path.read_bytes() for path in home.folder.glob(f"{home.database.name}*"))
        assert not [text for text in (ANN, PAT, SENT_ID.strip("<>")) if text.encode() in stored]
        assert '"hashes": 3' in spamguard.run("user", "export", ANN, home=home).stdout
        assert "correspondents: 3" in spamguard.run("user", "erase", ANN, home=home).stdout
        wait_until(lambda: not is_reply(port, reply()))


def test_they_outlast_a_restart_and_the_setting_switches_them_off(home):
    with serving(home) as port:
        ann_writes(port)
    with serving(home) as port:
        assert is_reply(port, reply())
    (home.folder / "spamguard.toml").write_text("[correspondents]\nenabled = false")
    with serving(home) as port:
        assert not is_reply(port, reply())


def test_authentication_earns_the_bonuses_and_forgery_does_not(trained_home, monkeypatch):
    def marks(raw, client="192.0.2.1"):
        with milter.Client(port) as connection:
            connection.greet(client)
            return connection.send(raw, ANN, sender=PAT).message

    zones = {
        "client.example": {"TXT": "v=spf1 ip4:192.0.2.1 -all"},
        "_dmarc.client.example": {"TXT": "v=DMARC1; p=none"},
    }
    with unbound.serve(zones) as resolver:
        (trained_home.folder / "spamguard.toml").write_text(resolver.settings)
        monkeypatch.delenv("SPAMGUARD_OFFLINE")
        with serving(trained_home) as port, connect(trained_home) as database:
            assert b"KNOWN_" not in marks(message())
            weeks_pass = "UPDATE reputation SET days = 4, since = 0, seen_at = 0 WHERE user_hash <> 0"
            wait_until(lambda: database.execute(weeks_pass).rowcount)
            wait_until(lambda: b"KNOWN_SENDER" in marks(message()))
            ann_writes(port)
            assert b"KNOWN_" not in marks(reply(), client="198.51.100.9")
