"""List entries as people type and paste them, for the console and the commands alike.

    "Lee, Ann" <ann@example.com>; example.org，https://example.net/page,

A name is never an entry, though it may look like one, as in `Amazon.com <deals@wave4.example>`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from spamguard.checks.lists.entries import parse_entry
from spamguard.checks.lists.store import ListEntry
from spamguard.errors import EntryError, UserError
from spamguard.message.sites import is_widely_used

_IN_ASCII = (
    {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
    | str.maketrans("《》【】‹›“”‘’\r", "<><><>\"\"''\n")
    | str.maketrans({"，": ", ", "；": "; ", "、": "; "})
    | dict.fromkeys(
        [0x200B, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A), 0xFEFF]
    )  # Unseen.
)
# What comes along with a copied list or header: bullets, a field's name, and the link behind an address.
_TRIMMINGS = re.compile(
    r"^[ \t]*+(?:(?:[-•·]|\d+[.)])[ \t]|(?:from|to|cc|sender|reply-to|发件人|收件人|抄送) ?:)"
    r"|(?<=\w)<mailto:[^<>\s]*+>(?=>)|。(?=[a-z]+://)",
    re.IGNORECASE | re.MULTILINE,
)
_ADDRESS = r"[^\s@<>()\[\]]+@[^\s@<>()\[\]]+"
# A path may hold commas and semicolons. One ends it where nothing follows, or what looks like an entry.
_NEXT_ENTRY = (
    r"[\s,;<\"]|$|link:|[a-z]+://|[\w.+*?-]{0,64}@|\d+\.\d+\.\d+\.\d"
    r"|[\w.*-]{1,253}\.(?!html?\b|php\b|aspx?\b|jsp\b|pdf\b|jpg\b|png\b)[^\W\d]{2,63}(?![^\s,;/])"
)
_TOKEN = re.compile(
    rf"""(?P<separator>[,;\n])
    |(?P<quoted>"(?>[^"\\\n]|\\.){{0,998}}+"(?!@))
    |(?P<bracketed><[^<>\n]*+>|\(https?://[^\s()]*+\)(?!.{{0,200}}<)
        |(?:\([^()@\n]*+@[^()\n]*+\)|\[{_ADDRESS}\])(?![^,;\n]{{0,200}}<))
    |(?P<comment>\([^()\n]*+\))
    |(?P<url>(?:[a-z]+://|link:|[\w.-]+\.[a-z]{{2,}}(?=/))[^\s,;<>/]*+/(?>[^\s,;<>]|[,;](?!{_NEXT_ENTRY}))*+)
    |(?P<word>\S[^\s,;<(]*+)""",
    re.VERBOSE | re.IGNORECASE,
)
_LIKE_AN_ENTRY = re.compile(r"[@/*]|\w\.\w\w")
_DOMAIN = re.compile(r"[^*:]+\.[^\W\d][\w-]+")
_END_OF_SENTENCE = ".。!"
_MAY_BE_A_NAME = "may be part of a name: delete it if so, or put a semicolon after it if not"
_NEEDS_BRACKETS = "looks like a name: put its address in <brackets>"
_A_LABEL = re.compile(r"\bxn--([a-z0-9-]+)")


class _Token(NamedTuple):
    kind: str
    text: str


class _Item(NamedTuple):
    """What stands between separators, or up to an address in brackets."""

    separator: str  # The one before it.
    words: list[_Token]
    bracketed: str


def read_entries(text: str) -> list[ListEntry]:
    """Each once, in the order typed. `EntryError` names the first part that is no entry, or is unclear."""
    entries: list[ListEntry] = []
    items = list(_items(_TRIMMINGS.sub(" ", text.translate(_IN_ASCII))))
    while items:  # From the end, since only its address shows what a name is.
        item = items.pop()
        if item.bracketed:
            _check_name(item)
            entries.append(_entry(item.bracketed[1:-1] or item.bracketed))
            while items and _continues_name(items[-1], item):
                item = items.pop()
            continue
        _check_bare(item, items[-1] if items else None)
        if all(word.kind == "quoted" for word in item.words):  # A spreadsheet's cells.
            entries += [entry for word in item.words for entry in read_entries(word.text[1:-1])][::-1]
        else:
            entries += [_unbracketed(word) for word in item.words][::-1]
    return list(dict.fromkeys(reversed(entries)))


def _items(text: str) -> Iterator[_Item]:
    separator, words, follows_address = "", list[_Token](), False
    for match in _TOKEN.finditer(text):
        token = _Token(match.lastgroup or "", match[0])
        if token.kind == "separator":
            if words:
                yield _Item(separator, words, "")
            separator, words = token.text, []
        elif token.kind == "comment" or (token.text[0] == "(" and follows_address):
            continue  # RFC 5322 section 3.2.2.
        elif token.kind == "bracketed":
            yield _Item(separator, words, token.text)
            separator, words = "", []
        else:
            words.append(token)
        follows_address = "@" in token.text
    if words:
        yield _Item(separator, words, "")


def _spelled(item: _Item) -> str:
    return " ".join([*(word.text for word in item.words), item.bracketed]).strip()


def _is_like_a_name(word: str) -> bool:
    """Of a word that may be a domain. Senders pose as the well-known ones, which are the worst to list."""
    return not re.search("[@/*]", word) and (word[0].isupper() or is_widely_used(word))


def _check_name(mailbox: _Item) -> None:
    """Entries before it on its line would be lost with the name."""
    words = [word.text for word in mailbox.words if word.kind != "quoted"]
    like = list(filter(_LIKE_AN_ENTRY.search, words))
    if like and len(mailbox.words) > 1:
        is_part_of_name = _is_like_a_name(like[0]) or (like[0] != words[0] and "@" not in like[0])
        if len(like) > 1 or not is_part_of_name:
            typed = _spelled(mailbox)
            raise EntryError(
                typed, "is unclear: put a semicolon between entries, or the name in quotation marks"
            )


def _check_bare(item: _Item, before: _Item | None) -> None:
    """A table of names and addresses has no brackets."""
    for kind, text in item.words:
        if kind != "quoted" and ("<" in text or ">" in text):
            raise EntryError(text, "lacks a bracket: write it like Ann <ann@example.com>")
    words = [word.text.strip('"') or word.text for word in item.words]
    for word, following in pairwise(words):
        if re.fullmatch(_ADDRESS, following):
            if not _LIKE_AN_ENTRY.search(word):
                raise EntryError(word, _NEEDS_BRACKETS)
            if _is_like_a_name(word):
                raise EntryError(word, _MAY_BE_A_NAME)
    if before and not before.bracketed and item.separator == "," and re.fullmatch(_ADDRESS, words[0]):
        name = before.words[-1].text.strip('"')
        if name[:1].isupper() and _is_like_a_name(name.lower()):  # Both, as a comma mostly parts entries.
            raise EntryError(name, _MAY_BE_A_NAME)


def _continues_name(before: _Item, item: _Item) -> bool:
    """Mail programs show `Lee, Ann <...>` unquoted, and may break the line before the bracket."""
    is_open = (
        item.separator == "," and item.words[0].kind != "quoted" if item.words else item.separator == "\n"
    )
    if before.bracketed or not is_open:
        return False
    if not _LIKE_AN_ENTRY.search(name := _spelled(before)):
        return True
    # Any sender can call itself `bank.example, Alerts`, and a wrong guess would list a whole domain.
    is_like_a_name = _is_like_a_name(name) or name[0] == '"' or (item.words and _DOMAIN.fullmatch(name))
    if is_like_a_name and "@" not in name and "/" not in name:
        raise EntryError(name, _MAY_BE_A_NAME)
    return False


def _unbracketed(word: _Token) -> ListEntry:
    if word.kind == "quoted":
        raise EntryError(word.text, _NEEDS_BRACKETS)
    is_in_quotes = word.text[0] == word.text[-1] == "'"  # As Outlook writes addresses.
    text = word.text[1:-1] if is_in_quotes else word.text
    return _entry(text.rstrip(_END_OF_SENTENCE if "(" in text else f"{_END_OF_SENTENCE})") or word.text)


def _entry(typed: str) -> ListEntry:
    try:
        return parse_entry(typed)
    except UserError as error:
        raise EntryError(typed, said=str(error)) from error


def as_typed(entry: ListEntry) -> str:
    """So that it is read back as it is."""
    is_unclear = entry.text[-1] in _END_OF_SENTENCE or re.search(r"[,;()'\"]|\A\[", entry.text)
    return f"<{entry.text}>" if is_unclear else entry.text


def readable(text: str) -> str:
    """An entry or an owner, with international names and paths in their own letters."""
    shown = unquote(_A_LABEL.sub(_in_unicode, text)) if "xn--" in text or "%" in text else text
    return shown if shown.isprintable() else text


def _in_unicode(label: re.Match[str]) -> str:
    with suppress(UnicodeError):  # Not every label that starts like one is an A-label.
        return label[1].encode().decode("punycode")
    return label[0]
