import gzip
import io
import os
import runpy
import sys
import tarfile
import threading
import zlib
from codecs import BOM_UTF8

import pytest

from spamguard.errors import UserError
from spamguard.mailboxes import StoredMail, read, read_account, read_labelled
from spamguard.mailboxes.stored import canonical, folder_of
from tests.programs import CHECKOUT
from tests.support.mailboxes.samples import NEW_YEAR, classes, mbox, message, subjects, write


@pytest.fixture
def maildir(tmp_path):
    return write(
        tmp_path / "Maildir",
        {
            f"cur/{NEW_YEAR}.M1.host:2,S": message("read"),
            f"cur/{NEW_YEAR}.M2.Tiger:2,ST": message("deleted"),
            f"cur/{NEW_YEAR}.M3.Tiger,S=20:2,": gzip.compress(message("zipped")),
            f"new/{NEW_YEAR}.M4.Tiger": message("new"),
            "tmp/1": message("half written"),
            "dovecot-uidlist": b"3 V1 N2\n",
            "unknown-index": b"\1",
            ".Junk/cur/1:2,": message("junk"),
            ".Junk/maildirfolder": b"",
            ".Junk.Not spam/cur/1:2,": message("rescued"),
            ".Junk.Old/new/1": message("old junk"),
            ".Sent/cur/1:2,": message("sent"),
            ".Trash.Junk/cur/1:2,": message("trashed"),
            ".&V4NXPpCuTvY-/cur/1:2,": message("chinese junk"),
            ".notmuch/database": b"\1",
        },
    )


def test_a_plain_folder_gives_every_message_however_malformed(tmp_path):
    files = {
        "a": b"",
        "b": b"to:\0\xff",
        "c": b"\nX-(: \xff\n\tb\nDate : c",
        "sub/e": b"To:" + b"x" * 100_000,
    }
    source = write(tmp_path, files | {".hidden": b"x", ".git/config": b"x"})
    assert list(read(source)) == [StoredMail(f"{source}/{name}", raw) for name, raw in files.items()]


def test_a_byte_order_mark_is_dropped(tmp_path):
    assert next(read(write(tmp_path, {"a": BOM_UTF8 + message("a")}))).raw == message("a")


def test_links_are_followed_once_and_pipes_are_not_opened(tmp_path):
    source = write(tmp_path, {"a": message("a")})
    (tmp_path / "b").symlink_to("a")
    (tmp_path / "circle").symlink_to(".")
    os.mkfifo(tmp_path / "pipe")
    assert subjects(read(source)) == ["a", "a"]


def test_scoring_sees_all_of_a_maildir(maildir):
    mails = list(read(maildir))
    assert subjects(mails[:4]) == ["read", "deleted", "zipped", "new"]
    assert subjects(mails[4:]) == ["chinese junk", "junk", "rescued", "old junk", "sent", "trashed"]
    assert [mail.received_at for mail in mails[3:5]] == [NEW_YEAR, None]


def test_an_account_is_sorted_by_its_folders(maildir):
    good = dict.fromkeys(["read", "zipped", "new", "rescued"], False)
    assert classes(read_account(maildir)) == good | dict.fromkeys(["junk", "old junk", "chinese junk"], True)
    assert classes(read_account(f"{maildir}/.Junk/")) == {"junk": True}


def test_junk_is_not_learned_as_good_mail(maildir, caplog):
    assert subjects(read_labelled(maildir, is_spam=False)) == ["read", "zipped", "new", "rescued"]
    assert "also holds Junk" in caplog.text


def test_the_inbox_is_not_learned_as_spam(maildir, caplog):
    assert subjects(read_labelled(maildir, is_spam=True)) == ["chinese junk", "junk", "old junk"]
    assert "Only the Junk" in caplog.text


@pytest.mark.parametrize("is_spam", [False, True])
@pytest.mark.parametrize(
    ("folder", "expected"), [(".Junk", ["junk"]), (".Sent", ["sent"]), ("cur", ["read", "zipped"])]
)
def test_a_named_folder_is_what_the_user_calls_it(maildir, caplog, folder, expected, is_spam):
    assert subjects(read_labelled(f"{maildir}/{folder}", is_spam)) == expected
    assert not caplog.text


def test_files_renamed_or_removed_meanwhile(tmp_path):
    source = write(tmp_path, {"cur": None} | {f"new/{name}": message(name) for name in "abcd"})
    mails = read_labelled(source, is_spam=False)
    next(mails)
    (tmp_path / "new/a").rename(tmp_path / "cur/a:2,S")
    (tmp_path / "new/b").unlink()
    (tmp_path / "new/c").rename(tmp_path / "cur/c:2,T")
    (tmp_path / "new/d").rename(tmp_path / "cur/d:2,S")
    assert [mail.source for mail in mails] == [f"{source}/cur/d:2,S"]


def test_a_thunderbird_profile(tmp_path):
    files = {
        "Inbox": mbox(message("inbox")),
        "Inbox.msf": b"// <!-- <mdb:mork:z",
        "Inbox.sbd/Work": mbox(message("work")),
        "Junk": b"",
        "Junk.msf": b"// <!-- <mdb:mork:z",
        "Junk.sbd/2023": mbox(message("junk")),
        "Entwu\u0308rfe": mbox(message("draft")),
        "msgFilterRules.dat": b'version="9"\n',
    }
    assert classes(read_account(write(tmp_path, files))) == {"inbox": False, "work": False, "junk": True}
    assert len(list(read(str(tmp_path)))) == 4


def test_the_name_of_a_message_says_nothing(tmp_path):
    source = write(tmp_path, {"spam": message("a"), "sent.eml": message("b")})
    assert classes(read_account(source)) == {"a": False, "b": False}


def emlx(raw, flags=0):
    properties = f"<key>date-received</key><integer>{NEW_YEAR}</integer><key>flags</key>\n<integer>{flags}"
    return b"%-10d\n%s<?xml?>%s</integer>" % (len(raw), raw, properties.encode())


def test_apple_mail(tmp_path):
    files = {
        "INBOX.mbox/Info.plist": b"<?xml?>",
        "INBOX.mbox/Data/Messages/1.emlx": emlx(message("a")),
        "INBOX.mbox/Data/Messages/2.emlx": emlx(message("deleted"), flags=3),
        "INBOX.mbox/Data/Attachments/1/notes.txt": b"Subject: notes\n",
        "Junk.mbox/Data/Messages/3.partial.emlx": BOM_UTF8 + emlx(message("b")).replace(b"\n", b"\r\n"),
    }
    found = [(mail.raw, mail.received_at, spam) for mail, spam in read_account(write(tmp_path, files))]
    assert found == [(message("a"), NEW_YEAR, False), (message("b"), NEW_YEAR, True)]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(message("a"))))
    assert list(read("-")) == [StoredMail("-", message("a"))]


def test_an_mbox_through_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[mbox(message("a"), message("b"))], daemon=True).start()
    assert subjects(read_labelled(str(pipe), is_spam=True)) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty", b"", "holds no mail"),
        ("blank", BOM_UTF8 + b"\r\n", "holds no mail"),
        ("folder", None, "holds no mail"),
        ("short.emlx", b"500\nSubject: a\n", "damaged .emlx"),
        ("uncounted.emlx", message("a"), "damaged .emlx"),
        ("takeout.zip", b"PK\3\4\0", "unpack"),
        ("mail.tgz", gzip.compress(tarfile.TarInfo("a").tobuf(), mtime=0), "unpack"),
        ("mbox.gz", gzip.compress(mbox(message("a")), mtime=0), "unpack"),
        ("cut.gz", gzip.compress(message("a"), mtime=0)[:15], "damaged gzip"),
        ("outlook.pst", b"!BDN\0", "readpst"),
        ("encrypted", b"CRYPTED\3\7\2", "encrypted"),
        ("deflated", zlib.compress(message("a"), wbits=-15), "deflated"),
        ("index", b"\7\3x\0\xd0\0\0\0", "index"),
        ("invoice", b"%PDF-1.7\n", "PDF"),
        ("export", b'From,Subject,Body\nann,Re: a,"b\nFrom: bob"\n', "CSV"),
        ("notes", b"Milk: 2\nEggs: 6\n", "without a mail header"),
        ("notepad", message("a").decode().encode("utf-16"), "UTF-16"),
        ("unmarked", mbox(message("a")).decode().encode("utf-16-be"), "UTF-16"),
    ],
)
def test_what_is_not_mail_is_refused_in_one_line(tmp_path, name, content, cause):
    write(tmp_path, {name: content})
    for mails in (read(path := str(tmp_path / name)), read_account(path), read_labelled(path, is_spam=True)):
        with pytest.raises(UserError, match=rf"\A.*{name}.*{cause}.*\Z"):
            list(mails)


def test_an_archive_in_a_folder_is_skipped_aloud(tmp_path, caplog):
    assert subjects(read(write(tmp_path, {"a.zip": b"PK\3\4", "b": message("b")}))) == ["b"]
    assert "a.zip" in caplog.text


def test_what_is_not_mail_in_a_maildir_gets_one_line_for_each_cause(tmp_path, caplog):
    files = {f"cur/{number}": b"CRYPTED\3\7" for number in range(3)} | {"cur/a": message("a"), "new/b": b"\1"}
    assert subjects(read(write(tmp_path, files))) == ["a"]
    encrypted, binary = caplog.messages
    assert "2 more like it" in encrypted
    assert "is binary" in binary


def test_the_inbox_is_not_taken_for_junk_that_cannot_be_read(tmp_path):
    source = write(tmp_path, {"cur/1": message("a"), ".Junk/cur/1": b"CRYPTED\3\7"})
    with pytest.raises(UserError, match="encrypted"):
        next(read_labelled(source, is_spam=True))


def test_a_typed_sentence_is_read_with_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Cheap pills\n")))
    assert list(read("-")) == [StoredMail("-", b"Cheap pills\n")]
    assert "no mail header" in caplog.text


@pytest.mark.parametrize("name", ["Quarantine", "Phishing", "learn-spam", "广告邮件", "病毒文件夹"])
def test_spam_that_is_sorted_into_a_folder_of_its_own(tmp_path, name):
    source = write(tmp_path, {"Other/1": message("other"), f"{name}/1": message("sorted")})
    assert classes(read_account(source)) == {"other": False, "sorted": True}
    assert subjects(read_labelled(source, is_spam=False)) == ["other"]
    assert subjects(read_labelled(source, is_spam=True)) == ["other", "sorted"]
    write(tmp_path, {"Junk/1": message("junk")})
    assert subjects(read_labelled(source, is_spam=True)) == ["junk", "sorted"]


def test_dovecots_script_has_the_same_names():
    renewed = runpy.run_path(str(CHECKOUT / "scripts/sieve_names.py"))["renewed"]
    script = (CHECKOUT / "config/dovecot/report.sieve").read_text("utf-8")
    assert renewed(script) == script, "run `make docs`"


@pytest.mark.parametrize(
    ("source", "folder", "also_written"),
    [
        ("Maildir/.Work/cur/1.host:2,S", "Maildir/.Work", "./Maildir/.Work/new/"),
        ("mail/Work:12", "mail/Work", "mail//Work"),
        ("a.eml", ".", "./"),
        ("imaps://a@b/A%20B.%E5%9E%83/;UID=3", "imaps://a@b/A%20B.垃", "imaps://a@b/a b/垃/"),
    ],
)
def test_the_folder_of_a_message(source, folder, also_written):
    assert folder_of(source) == folder
    assert canonical(folder) == canonical(also_written)


def test_a_mailbox_with_nothing_to_learn_says_why(tmp_path):
    with pytest.raises(UserError, match="no mail besides Junk"):
        list(read_labelled(write(tmp_path, {"Junk/a": message("a")}), is_spam=False))


def test_a_missing_path(tmp_path):
    with pytest.raises(UserError, match=r"\A.*no\\nwhere.*No such file.*\Z"):
        list(read(str(tmp_path / "no\nwhere")))


def test_an_unreadable_file(tmp_path):
    source = write(tmp_path, {"a": message("a")})
    (tmp_path / "a").chmod(0)
    me = os.geteuid()
    os.seteuid(me or 65534)  # Root may read anything.
    try:
        with pytest.raises(UserError, match="Permission denied; run as"):
            list(read(source))
    finally:
        os.seteuid(me)
