"""What people type: list entries, searches and settings."""

import tempfile
from functools import cache
from pathlib import Path

from spamguard.checks.lists.entries import covering_sender, parse_entry
from spamguard.checks.lists.store import WILDCARD_ANCHOR
from spamguard.checks.lists.typed import as_typed, read_entries, readable
from spamguard.checks.lists.wildcards import Wildcards
from spamguard.errors import UserError
from spamguard.history.search import HistoryQuery, search
from spamguard.home import Home
from spamguard.settings.users import Users
from spamguard.site import connect, load_settings
from spamguard.verdict import Action
from tests.fuzz import ODD_TEXT, target
from tests.support.history.samples import finished, record


@target(
    [
        b'"Lee, Ann" <ann@example.com>; example.org, https://example.net/a,b?c (Note)\nBob (bob@example.com)',
        "李＜li@例子.中国＞，news-*@shop.example、'a@b.example' 192.0.2.0/24 [::1] *.top。".encode(),
    ],
    ODD_TEXT + "|<|>|(|)|[|]|\"|'|,|;|@|*|?|.|!|/|%|link:|mailto:|xn--|，|＠|（".encode(),
)
def typed_entries(data):
    """They are refused in one line, or each reads the same when it is shown for editing."""
    try:
        entries = read_entries(data.decode(errors="replace"))
    except UserError:
        return
    assert all(read_entries(as_typed(entry)) == [entry] for entry in entries)
    assert all(readable(entry.text).isprintable() for entry in entries)


def _matches(pattern, address):
    """By the textbook: the places in the address that the pattern can have reached so far."""
    places = {0}
    for sign in pattern:
        if sign == "*":
            places = set(range(min(places, default=len(address) + 1), len(address) + 1))
        else:
            places = {at + 1 for at in places if at < len(address) and sign in ("?", address[at])}
    return len(address) in places


@target(
    [b"news-1@a.shop.example news-?@*.example *shop* a[b]*@* shop*.example", "李@a.example ?@a.*".encode()],
    ODD_TEXT + b"|*|?|@|.|[|]|!|a|shop",
)
def wildcards(data):
    """The first word is a sender. The index finds just those of the other words that match it."""
    address, *words = data.decode(errors="replace").split(" ")
    patterns = set()
    for word in words:
        try:
            entry = parse_entry(word)
        except UserError:
            continue
        if entry.anchor == WILDCARD_ANCHOR:
            patterns.add(entry.text)
    if patterns:
        index, address = Wildcards(patterns), address[:254]
        expected = {pattern for pattern in patterns if _matches(pattern, address)}
        assert index.matching(address) == expected and expected <= set(covering_sender(address, index))


@target(
    [
        b'[policy]\ntag_at = 5\nreject_at = 9\n[milter]\nlisten = "inet:8891@[::1]"\n'
        b'[marks]\nsubject_tag = "a"\n',
        b'[window.night]\nzone = "Asia/Shanghai"\nhours = "22:00-06:00"\ndays = ["sat"]\nfrom = 2030-01-01\n',
        b'[rule.a]\nany = ["a b"]\nfields = ["header.X-A"]\npoints = 1\n'
        b'[rule.b]\nregex = true\nall = ["a+"]\n'
        b'action = "tag"\n[user."ann@example.com"]\ntag_at = 3\n[relay]\ntrusted_networks = ["10.0.0.0/8"]\n',
    ],
    ODD_TEXT + b'|"|[|]|{}|[]|.|:|nan|inf|-1|99999999999999999999|true|\\u0000|9999-12-31|\nduring.night.|*',
)
def settings_file(data):
    """It is read, or refused in a sentence that names the file."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.settings.write_bytes(data)
        try:
            assert load_settings(home, None) == load_settings(home, None)
        except UserError as error:
            assert home.settings.name in str(error)


@cache
def _history():
    folder = tempfile.TemporaryDirectory()  # It goes when the process ends.
    home = Home(Path(folder.name))
    ann, bob = ({f"{name}@example.com": Action.ACCEPT} for name in ("ann", "bob"))
    record(
        home,
        finished("news@shop.example", ann, subject="发票 100%", author="刘洋 <liu@bücher.example>"),
        finished("", ann | bob, subject="Undelivered", message_id="<a@b>"),
        finished("secret@a.example", bob, subject="Straße"),
    )
    return folder, home


@target(
    [
        b"Ann <ann@example.com>",
        b"*.shop.example",
        "刘洋＜liu@bücher.example＞，".encode(),
        b"<>",
        b"a@b (c)",
        b"A <a@\xff.example>",
    ],
    ODD_TEXT + b"|<|>|@|.|*|%|_|'|\"|(|)|mailto:|xn--|bob|\xff",
)
def history_search(data):
    """Any text can be sought in any field, and a user finds only their own mail."""
    text, users = data.decode(errors="surrogateescape"), Users({})  # As from a command line.
    with connect(_history()[1]) as connection:
        for field in ("sender", "recipient", "subject", "anywhere", "queue_id", "message_id", "login"):
            every, own = (
                search(connection, users, HistoryQuery(**{field: text}, user=user), 10).found
                for user in ("", "ann@example.com")
            )
            assert all([to.address for to in one.entry.recipients] == ["ann@example.com"] for one in own)
            assert field == "recipient" or {one.id for one in own} <= {one.id for one in every}
