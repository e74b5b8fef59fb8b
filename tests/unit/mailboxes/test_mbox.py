import re
import tracemalloc
from codecs import BOM_UTF8

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.mailboxes import StoredMail, read, read_account, read_labelled
from spamguard.mailboxes.stored import MAX_MESSAGE_BYTES
from tests.support.mailboxes.samples import NEW_YEAR, SEPARATOR, classes, mbox, message, subjects


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mbox")

    def save(content, name="box"):
        (folder / name).write_bytes(content)
        return str(folder / name)

    return save


def test_messages_are_numbered(save):
    path = save(mbox(message("a"), message("b")))
    assert list(read(path)) == [
        StoredMail(f"{path}:1", message("a"), NEW_YEAR),
        StoredMail(f"{path}:2", message("b"), NEW_YEAR),
    ]


def test_a_lone_message_is_named_by_its_path(save):
    path = save(SEPARATOR + message("a"))
    assert list(read(path)) == [StoredMail(path, message("a"), NEW_YEAR)]


def test_an_eml_file_is_never_split(save):
    raw = message("a", body="Forwarded:\n\n") + mbox(message("b"))
    path = save(SEPARATOR + raw, "one.EML")
    assert list(read(path)) == [StoredMail(path, raw, NEW_YEAR)]


@pytest.mark.parametrize("start", [b"", BOM_UTF8, b"\n\n"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_way_a_file_was_saved_changes_nothing(save, start, line_end):
    path = save((start + mbox(message("a", body=">From me\n"), message("b"))).replace(b"\n", line_end))
    expected = [message("a", body="From me\n"), message("b")]
    assert [mail.raw for mail in read(path)] == [raw.replace(b"\n", line_end) for raw in expected]


@pytest.mark.parametrize(
    "body",
    [
        "It came\n" + SEPARATOR.decode() + "Subject: quoted\n",
        "Hello.\n\nFrom here on, all is well.\n",
        "Hello.\n\nFrom 9:00 to 10:30\nPlace: here\n",
        "Hello.\n\nFrom the call on Mon Jan 1 10:00 2024 we learned much.\n",
    ],
)
def test_prose_is_not_a_separator(save, body):
    messages = [message("a", body=body), message("b")]
    assert [mail.raw for mail in read(save(mbox(*messages)))] == messages


@pytest.mark.parametrize(
    ("separator", "received_at"),
    [
        ("From - Mon Jan 01 00:00:00 2024", NEW_YEAR),
        ("From 17@xxx Mon Jan 01 05:30:00 +0530 2024", NEW_YEAR),
        ("From ann at example.com  Sun Dec 31 20:30:00 2023 -0330", NEW_YEAR),
        ("From MAILER-DAEMON Mon Jan  1 00:00 GMT 2024", NEW_YEAR),
        ("From ann Thu Jan  1 00:00:00 1970", None),
        ("From ann Mon Feb 31 00:00:00 2024", None),
        ("From - Mon, 01 Jan 2024 00:00:00 GMT", None),
        ("From ", None),
    ],
)
def test_separators_of_real_programs(save, separator, received_at):
    path = save(mbox(message("a"), message("b"), separator=separator.encode() + b"\n"))
    assert [mail.received_at for mail in read(path)] == [received_at] * 2


def test_content_length_covers_an_unquoted_separator(save):
    body = ">From me\n\n" + mbox(message("inner")).decode()
    counted = message("a", f"Content-Length: {len(body)}\n", body)
    assert [mail.raw for mail in read(save(mbox(counted, counted)))] == [counted, counted]


@pytest.mark.parametrize("length", [0, 3, 30, 10**12])
def test_a_wrong_content_length_is_ignored(save, length):
    messages = [message("a", f"Content-Length: {length}\n"), message("b")]
    assert [mail.raw for mail in read(save(mbox(*messages)))] == messages


def test_deleted_messages_are_not_learned(save):
    path = save(
        mbox(
            message("DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA", "X-IMAP: 1 2\n"),
            message("kept", "X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00000000\n"),
            message("moved", "X-Mozilla-Status: 0009\n"),
            message("struck out", "X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n"),
            message("flagged", "X-Status: AD\n"),
            message("quoting", body="X-Mozilla-Status: 0008\nX-Status: D\n"),
        )
    )
    assert classes(read_account(path)) == {"kept": False, "quoting": False}
    assert subjects(read(path)) == ["kept", "struck out", "flagged", "quoting"]


def test_thunderbird_may_leave_no_empty_line(save):
    separator = b"From - Mon Jan 01 00:00:00 2024\n"
    assert subjects(read(save(separator + message("a") + separator + message("b")))) == ["a", "b"]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("header", ["To: bob\n", "Received: a\n\tb\n", "Content-Length: 7\n"])
def test_no_empty_line_is_needed_before_a_header(save, header, line_end):
    messages = [message(name, header).replace(b"\n", line_end) for name in "abc"]
    assert [mail.raw for mail in read(save(b"".join(SEPARATOR + raw for raw in messages)))] == messages


def takeout(**labels):
    messages = (message(name, f"X-GM-THRID: 1\nX-Gmail-Labels: {text}\n") for name, text in labels.items())
    return mbox(*messages).replace(b"\n", b"\r\n")


def test_takeout_is_sorted_by_its_labels(save):
    path = save(
        takeout(
            inbox="Inbox,Category Updates",
            comma='Archived,"Eggs, Spam"',
            spam="Unread,\n Spam",
            chinese="=?UTF-8?B?5Z6D5Zy+6YKu5Lu2LOacquivuw==?=",
            sent="Sent",
            trash="Trash,Opened",
        ),
        "All mail Including Spam and Trash.mbox",
    )
    assert classes(read_account(path)) == {"inbox": False, "comma": False, "spam": True, "chinese": True}
    assert subjects(read_labelled(path, is_spam=False)) == ["inbox", "comma"]
    assert subjects(read_labelled(path, is_spam=True)) == ["spam", "chinese"]
    assert len(list(read(path))) == 6


def test_an_exported_label_is_what_the_user_calls_it(save):
    assert subjects(read_labelled(save(takeout(a="Sent"), "Sent.mbox"), is_spam=False)) == ["a"]
    assert subjects(read_labelled(save(takeout(a="Missed"), "Missed.mbox"), is_spam=True)) == ["a"]


def test_a_separator_is_found_wherever_a_block_ends(save):
    messages = [message("a", body="x" * length + "\n") for length in range(16_300, 16_400)]
    for line_end in (b"\n", b"\r\n"):
        found = read(save(mbox(*messages).replace(b"\n", line_end)))
        assert [mail.raw for mail in found] == [raw.replace(b"\n", line_end) for raw in messages]


def test_memory_does_not_grow_with_the_mailbox(save):
    path = save(mbox(message("a", body="line\n" * 2000)) * 1000)
    tracemalloc.start()
    count = sum(1 for _ in read(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 1000
    assert peak < 500_000


def test_a_huge_message_is_cut_and_the_next_is_whole(save):
    huge, after = read(save(mbox(message("a", body="x" * MAX_MESSAGE_BYTES + "\n"), message("b"))))
    assert (len(huge.raw), after.raw) == (MAX_MESSAGE_BYTES, message("b"))


LINES = st.sampled_from(
    ["\n", "text\n", "From me\n", ">From me\n", ">>From me\n", "A: b\n", SEPARATOR.decode()]
)


@given(st.lists(st.lists(LINES).map("".join), min_size=1, max_size=4))
def test_mboxrd_gives_back_what_was_stored(save, bodies):
    messages = [message("a", body=body) for body in bodies]
    quoted = (re.sub(rb"(?m)^(>*From )", rb">\1", raw) for raw in messages)
    assert [mail.raw for mail in read(save(mbox(*quoted)))] == messages


@given(
    st.lists(
        st.binary() | st.sampled_from([SEPARATOR, b"\n", b"\nContent-Length: 2\n", b"\nX-Gmail-Labels: =?"])
    )
)
def test_damage_does_not_reach_the_messages_before_it(save, pieces):
    assert next(read(save(mbox(message("a")) + SEPARATOR + b"".join(pieces)))).raw == message("a")
    assert sum(1 for _ in read_account(save(mbox(message("a")) + SEPARATOR + b"".join(pieces)))) >= 1
