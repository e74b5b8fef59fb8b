"""config/dovecot/ in a real Dovecot, beside a real relay."""

import shutil
import subprocess
from contextlib import suppress

import pytest
from imapclient.exceptions import IMAPClientError

from spamguard.mailboxes.stored import ROLES, FolderRole, role_of
from tests.programs import CHECKOUT, dovecot, require, spamguard, wait_until
from tests.support.cli.commands import query, run
from tests.support.reports.mail import ANN, LETTER, OTHER, crlf, near_copy, standing

SNIPPETS = CHECKOUT / "config/dovecot"
LOGIN = "annie"
FOLDERS = r"""
namespace inbox {
  inbox = yes
  mailbox Junk {
    special_use = \Junk
    auto = create
  }
  mailbox Muck {
    special_use = \Junk
    auto = create
  }
  mailbox Rubbish {
    special_use = \Trash
    auto = create
  }
}
"""


@pytest.fixture
def server(site, trained_home, public):
    """Only the snippets' paths and the mail's owner are changed."""
    places = {
        "/etc/dovecot/spamguard": public,
        "/run/spamguard": public,
        "/usr/bin/spamc": require("spamc"),
        "vmail": dovecot.mail_owner().pw_name,
    }
    for snippet in SNIPPETS.iterdir():
        text = snippet.read_text()
        for usual, here in places.items():
            text = text.replace(usual, str(here))
        (public / snippet.name).write_text(text)
        (public / snippet.name).chmod(0o755 if snippet.stat().st_mode & 0o100 else 0o644)
    shutil.copy(public / "spamguard.toml", trained_home.settings)
    with trained_home.settings.open("a") as settings:
        settings.write(f'[aliases]\n{LOGIN} = "{ANN}"\n')
    site.start(home=trained_home)
    site.wait_for_log("serving reports")
    config = FOLDERS + (public / f"dovecot-{dovecot.version()}.conf").read_text()
    with dovecot.running(settings=config, logins=[LOGIN]) as server:
        subprocess.run([require("sievec"), "-c", server.log.with_name("dovecot.conf"), public], check=True)
        yield server
        print(server.log.read_text())


@pytest.fixture
def imap(server):
    with server.client(LOGIN) as client:
        yield client


def move(imap, source, target):
    imap.select_folder(source)
    imap.move(imap.search(), target)
    assert not imap.search()


def flagged_for(site, raw):
    """Relay a message to Ann and Bob, and say whose copies arrive as spam."""
    site.hop.mail.clear()
    site.connect().send("ann", "bob", text=crlf(raw))
    return [user for mail in site.hop.mail if b"X-Spam-Flag: YES" in mail.text for user in mail.users]


def test_a_move_to_junk_tags_the_next_near_copy_for_that_user_only(site, server, imap, home):
    assert flagged_for(site, LETTER) == []
    imap.append("INBOX", b"Delivered-To: ann@example.com\r\n" + site.hop.mail[0].text)
    assert standing(home) == []
    move(imap, "INBOX", "Junk")
    assert standing(home) == [(ANN, 1)]
    assert wait_until(lambda: flagged_for(site, near_copy(LETTER))) == ["ann"]
    assert flagged_for(site, OTHER) == []

    move(imap, "Junk", "INBOX")
    assert standing(home) == [(ANN, 5)]
    wait_until(lambda: not flagged_for(site, near_copy(LETTER, 2)))
    assert "Error" not in server.log.read_text()


def taught(imap, home, source, target):
    """The rating that a move gives to a message of which nothing is known."""
    for folder in (source, target):
        with suppress(IMAPClientError):  # It may be there already.
            imap.create_folder(folder)
    imap.append(source, crlf(LETTER))
    run("learn", "--forget", "--user", ANN, "-", stdin=LETTER)
    move(imap, source, target)
    imap.select_folder(target)
    imap.delete_messages(imap.search())
    imap.expunge()
    return dict(standing(home)).get(ANN)


MOVES = {
    ("Junk", "已删除邮件"): None,
    ("Junk", "已删除"): None,
    ("Junk", "Rubbish"): None,
    ("Junk", "INBOX.Deleted Items"): None,
    ("Junk", "Trash.Not spam"): None,
    ("Junk", "Quarantine"): None,
    ("Junk", "Junk.Old"): None,
    ("Junk", "Junk.Not spam"): 5,
    ("Junk", "Binoculars"): 5,
    ("INBOX", "垃圾邮件"): 1,
    ("INBOX", "INBOX.Junk E-mail"): 1,
    ("INBOX", "Muck"): 1,
    ("INBOX", "广告邮件"): None,
    ("INBOX", "Work"): None,
    ("垃圾邮件", "INBOX"): 5,
    ("Muck", "INBOX"): 5,
    ("Trash", "Junk"): 1,
    ("Trash.Junk", "INBOX"): None,
    ("Junk.Not spam", "INBOX"): None,
}


def test_what_each_move_teaches(server, imap, home):
    assert {folders: taught(imap, home, *folders) for folders in MOVES} == MOVES
    assert "Error" not in server.log.read_text()


def test_the_script_knows_folders_as_train_does(imap, home):
    names = [name.title() for name in ROLES][::7]
    expected = {name: 5 if role_of([name]) is FolderRole.GOOD else None for name in names}
    assert {name: taught(imap, home, "Junk", name) for name in names} == expected


def test_a_users_own_script_may_ask_for_special_use(server):
    """sieve-test, unlike sievec, refuses what only the site's scripts may use."""
    script, letter = server.home / "own.sieve", server.home / "letter"
    script.write_text('require ["fileinto", "special-use"];\nfileinto :specialuse "\\\\Junk" "Junk";\n')
    letter.write_bytes(LETTER)
    command = [require("sieve-test"), "-c", server.log.with_name("dovecot.conf"), "-u", dovecot.USER]
    result = subprocess.run([*command, script, letter], capture_output=True, text=True, check=False)
    assert "store message in folder" in result.stdout, result.stderr


def test_mail_still_moves_while_spamguard_is_down(site, imap, home):
    site.daemon.stop()
    imap.append("INBOX", crlf(LETTER))
    move(imap, "INBOX", "Junk")
    assert imap.folder_status("Junk")[b"MESSAGES"] == 1
    assert standing(home) == []


def test_train_reads_the_same_server(server, imap, home, monkeypatch):
    for folder, samples in (("INBOX", spamguard.HAM), ("Junk", spamguard.SPAM)):
        for path in sorted(samples.glob("*.eml"))[:20]:
            imap.append(folder, crlf(path.read_bytes()))
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    monkeypatch.setenv("SPAMGUARD_IMAP_PASSWORD", dovecot.PASSWORD)
    run("train", "--afresh", server.url)
    assert query(home, "SELECT is_spam, count(*) FROM examples GROUP BY 1") == [(0, 20), (1, 20)]
    assert standing(home) == [(ANN, 1)] * 20
