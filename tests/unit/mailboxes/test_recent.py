"""Finding mail that has just arrived."""

import os

from spamguard.mailboxes import find_recent
from tests.support.mailboxes.samples import mbox


def message(name):
    return f"Subject: A test\nMessage-ID: <{name}.token@example.com>\n\nThe text.\n".encode()


def found(path):
    return {
        mail.raw.split(b"<")[1].split(b".")[0].decode(): role.is_spam
        for mail, role in find_recent(str(path), "token@")
    }


def test_only_new_and_delivered_mail_is_found_with_its_folders_role(tmp_path):
    for folder in ("", ".Junk"):
        for part in ("new", "cur", "tmp"):
            (tmp_path / folder / part).mkdir(parents=True)
    places = {"good": "new/1.spam.example.com", "spam": ".Junk/cur/2:2,S", "half": "tmp/3", "old": "cur/4"}
    for name, place in places.items():
        (tmp_path / place).write_bytes(message(name))
    os.utime(tmp_path / "cur/4", (0, 0))
    (tmp_path / "new/5").write_bytes(b"Subject: Another\nReferences: <good.token@example.com>\n\n")
    (tmp_path / "circle").symlink_to(tmp_path)
    assert found(tmp_path) == {"good": False, "spam": True}


def test_an_mbox_has_the_role_of_its_name(tmp_path):
    (tmp_path / "inbox").write_bytes(mbox(message("good")))
    (tmp_path / "Spam").write_bytes(mbox(message("spam")))
    assert found(tmp_path) == {"good": False, "spam": True}
    assert found(tmp_path / "Spam") == {"spam": True}


def test_a_mailbox_that_is_not_made_yet_has_none(tmp_path):
    assert found(tmp_path / "Maildir") == {}
