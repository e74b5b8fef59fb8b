"""Reading from a real Dovecot: over IMAP, and from the files that it writes."""

import socket
import subprocess
import sys
from base64 import b64encode
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from spamguard.errors import UserError
from spamguard.mailboxes import imap, read, read_account, read_labelled
from tests.programs import LOOPBACK, dovecot, free_port
from tests.support.mailboxes.samples import NEW_YEAR, classes, mbox, message, subjects

SPECIAL_USES = r"""
namespace inbox {
  inbox = yes
  mailbox Rubbish {
    special_use = \Junk
  }
  mailbox Everything {
    special_use = \All
  }
}
"""
NESTED = message("nested", body="Look:\n\n" + mbox(message("inner")).decode() + ">From me\n")


@pytest.fixture(scope="module")
def server():
    with dovecot.running(settings=SPECIAL_USES) as server, server.client() as client:
        for name in "abcde":
            client.append("INBOX", message(name), msg_time=datetime.fromtimestamp(NEW_YEAR, UTC))
        client.append("INBOX", message("deleted"), flags=[b"\\Deleted"])
        for folder in ["Rubbish", "Rubbish.Old", "垃圾邮件", "Everything", "Sent", "Work.Plans"]:
            client.create_folder(folder)
            client.append(folder, message(folder))
        client.create_folder("Empty")
        yield server


@pytest.fixture
def url(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    monkeypatch.setenv("SPAMGUARD_IMAP_PASSWORD", dovecot.PASSWORD)
    return server.url


def refusal(source):
    with pytest.raises(UserError) as caught:
        list(read(source))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_an_account_is_sorted_by_special_use_and_by_name(url):
    good = dict.fromkeys([*"abcde", "Work.Plans"], False)
    assert classes(read_account(url)) == good | dict.fromkeys(["Rubbish", "Rubbish.Old", "垃圾邮件"], True)
    assert subjects(read_labelled(url, is_spam=False)) == list(good)
    assert subjects(read_labelled(url, is_spam=True)) == ["Rubbish", "Rubbish.Old", "垃圾邮件"]


def test_one_folder(url):
    first = next(read(f"{url}/inbox"))
    assert (first.source, first.received_at) == (f"{url}/INBOX/;UID=1", NEW_YEAR)
    assert first.raw == message("a").replace(b"\n", b"\r\n")
    assert subjects(read(f"{url}/Work/Plans")) == ["Work.Plans"]
    assert classes(read_account(f"{url}/%E5%9E%83%E5%9C%BE邮件")) == {"垃圾邮件": True}
    assert subjects(read_labelled(f"{url}/Sent", is_spam=False)) == ["Sent"]


def test_nothing_is_marked_as_read(server, url):
    assert len(list(read(url))) == 12
    with server.client() as client:
        status = client.folder_status("INBOX", ["MESSAGES", "UNSEEN", "RECENT"])
    assert status == {b"MESSAGES": 6, b"UNSEEN": 6, b"RECENT": 6}


@pytest.mark.parametrize(
    ("bound", "value"), [("BATCH_MESSAGES", 4), ("BATCH_BYTES", 50), ("SEARCH_MESSAGES", 4)]
)
def test_batches_miss_nothing(url, monkeypatch, bound, value):
    monkeypatch.setattr(imap, bound, value)
    assert subjects(read(f"{url}/INBOX")) == [*"abcde", "deleted"]


def test_a_long_message_is_cut(url, monkeypatch):
    monkeypatch.setattr(imap, "MAX_MESSAGE_BYTES", 10)
    assert next(read(f"{url}/INBOX")).raw == b"Subject: a"


def test_a_message_expunged_meanwhile_is_left_out(server, url, monkeypatch):
    monkeypatch.setattr(imap, "BATCH_BYTES", 1)
    with server.client() as client:
        for name in "xyz":
            client.append("Empty", message(name))
        client.select_folder("Empty")
        mails = read(f"{url}/Empty")
        next(mails)
        client.delete_messages([2])
        client.expunge()
        rest = subjects(mails)
        client.delete_messages([1, 3])
        client.expunge()
    assert rest == ["z"]


def test_the_client_names_itself_before_it_opens_a_folder(url, caplog):
    with caplog.at_level("DEBUG", "imapclient"):
        next(read(url))
    before = caplog.text.partition(" EXAMINE ")[0]
    assert ' ID ("name" "spamguard")' in before
    assert '* ID ("name" "Dovecot"' in before


def test_a_folder_that_cannot_be_read_is_named_and_skipped(monkeypatch, caplog):
    with dovecot.running() as server:
        with server.client() as client:
            client.append("INBOX", message("inbox"))
            for folder in ("Junk", "Work"):
                client.create_folder(folder)
                client.append(folder, message(folder))
        (server.home / "Maildir/.Junk/cur").chmod(0)
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        monkeypatch.setenv("SPAMGUARD_IMAP_PASSWORD", dovecot.PASSWORD)
        assert classes(read_account(server.url)) == {"inbox": False, "Work": False}
        assert "Skipped what could not be read in the folder 'Junk'" in caplog.text
        assert "Cannot read the folder 'Junk'" in refusal(f"{server.url}/Junk")
        with pytest.raises(UserError, match="'Junk'"):  # The Inbox must not be taken in its place.
            list(read_labelled(server.url, is_spam=True))


def test_the_password_is_asked_for_once(url, monkeypatch):
    answers = [dovecot.PASSWORD]
    monkeypatch.delenv("SPAMGUARD_IMAP_PASSWORD")
    assert "set $SPAMGUARD_IMAP_PASSWORD" in refusal(url)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(imap, "getpass", lambda _: answers.pop())
    assert subjects([*read(f"{url}/Sent"), *read(f"{url}/Rubbish")]) == ["Sent", "Rubbish"]


def test_a_wrong_password(url, monkeypatch):
    monkeypatch.setenv("SPAMGUARD_IMAP_PASSWORD", "wrong")
    assert "login was refused" in refusal(url)


def test_an_unknown_certificate(url, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate is not trusted" in refusal(url)


def test_a_certificate_for_another_host(url):
    assert "mismatch" in refusal(url.replace(LOOPBACK, "localhost"))


def test_a_missing_or_empty_folder(url):
    assert "no folder 'Nowhere'" in refusal(f"{url}/Nowhere")
    assert "holds no mail" in refusal(f"{url}/Empty")


def test_a_server_that_is_down_or_silent(monkeypatch):
    monkeypatch.setenv("SPAMGUARD_IMAP_PASSWORD", "secret")
    monkeypatch.setattr(imap, "TIMEOUT_SECONDS", 0.05)
    assert "refused" in refusal(f"imaps://ann@{LOOPBACK}:{free_port()}")
    with socket.create_server((LOOPBACK, 0)) as silent:
        assert "no answer" in refusal(f"imaps://ann@{LOOPBACK}:{silent.getsockname()[1]}")


@pytest.mark.parametrize(
    "text",
    [
        "imaps://ann:secret@host",
        "IMAP://ann:secret@host/INBOX",
        "imaps://ann@example.com:12/secret@host",
        "imaps:/ann:secret@host",
        "imaps://ann:secret",
        "imap://secret@host",
        "imaps://secret@host:99999",
    ],
)
def test_a_refused_url_is_not_repeated(text):
    with pytest.raises(UserError) as caught:
        imap.ImapUrl.parse(text)
    assert "secret" not in str(caught.value)


def test_local_mail_needs_no_imap_library():
    code = "import sys, spamguard.mailboxes; print('imapclient' in sys.modules, 'ssl' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False False\n"


@pytest.mark.parametrize(("plugin", "cause"), [("zlib", "deflated"), ("mail_crypt", "encrypted")])
def test_a_maildir_that_only_dovecot_can_read_is_refused(plugin, cause):
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    pem = b64encode(key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)).decode()
    options = f"zlib_save = deflate\nmail_crypt_save_version = 2\nmail_crypt_global_public_key = {pem}"
    with dovecot.running("maildir:~/mail", f"mail_plugins = {plugin}\nplugin {{\n{options}\n}}") as server:
        with server.client() as client:
            client.append("INBOX", message("a"))
        assert cause in refusal(str(server.home / "mail"))


@pytest.mark.parametrize(
    ("location", "settings"),
    [
        ("maildir:~/mail", "mail_plugins = zlib\nplugin {\n zlib_save = gz\n}"),
        ("maildir:~/mail:LAYOUT=fs", ""),
        ("mbox:~/mail", ""),
    ],
)
def test_the_files_that_dovecot_writes(location, settings):
    with dovecot.running(location, settings) as server:
        with server.client() as client:
            client.append("INBOX", NESTED)
            client.append("INBOX", message("deleted"), flags=[b"\\Deleted"])
            for folder in ["垃圾邮件", "Trash", "Empty"]:
                client.create_folder(folder)
                client.subscribe_folder(folder)
            client.append("垃圾邮件", message("junk"))
            client.append("Trash", message("trash"))
        source = str(server.home / "mail")
        assert classes(read_account(source)) == {"nested": False, "junk": True}
        assert sorted(subjects(read(source))) == ["deleted", "junk", "nested", "trash"]
        assert next(read_labelled(source, is_spam=False)).raw.endswith(NESTED.partition(b"\n\n")[2])
