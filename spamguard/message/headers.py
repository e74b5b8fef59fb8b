"""Reading a header block: its fields, and their parameters, comments and encoded words."""

import re
from binascii import a2b_qp
from urllib.parse import unquote_to_bytes

from stringzilla import find

from spamguard.message import charsets
from spamguard.message.transfer import decode_base64

MAX_FIELD_BYTES = 4096  # Of one name's fields together: a long path of Received lines still fits.

# Only fields that the sender or its path writes. A list of those to leave out could never name every
# filter's verdict and every mailbox's marks, and any of them gives away how an example was filed.
_KEPT_FIELDS = frozenset(
    "from sender reply-to to cc subject date message-id in-reply-to references received organization "
    "mime-version content-type content-transfer-encoding content-disposition content-language content-id "
    "x-mailer user-agent x-mimeole x-priority x-msmail-priority importance precedence auto-submitted "
    "errors-to thread-index list-id list-unsubscribe list-post dkim-signature "
    "disposition-notification-to".split()
)

_GAP = " <?> "  # No encoded word can swallow it, and a field with it does not pass for one plain address.

_NAME = rb"(?!--)[!-9;-~]{1,100}+[ \t]*+:(?!//)"
_FIELD = re.compile(_NAME)
_END_OF_FIELDS = re.compile(rb"\n(?![ \t]|%b)" % _NAME)
_SURELY_A_FIELD = rb"(?i:(?:content|x)-[\w-]+|from|to|subject|date|message-id|status):"
_BEFORE_LAST_SURE_FIELD = re.compile(rb"(?s:.*)\n(?=%b)" % _SURELY_A_FIELD)
_BETWEEN_FIELDS = re.compile(r"\n(?![ \t])")
_PARAMETER = re.compile(r'[;\s]([\w-]{1,40})(\*\d{1,3})?(\*)?\s*=\s*(?:"([^"]*)|([^;\s]*))', re.ASCII)
_FILE_NAME = re.compile(
    r'[;\s](?:file)?name\s*=\s*(?:"((?:\\.|[^"\n])*)|([^;\n]*))', re.ASCII | re.IGNORECASE
)
_ENCODED_WORD = re.compile(r"=\?([^?*\s]*)(?:\*[\w-]*)?\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?")

_DELIMITER = re.compile(r'(\\.|[()"])', re.DOTALL)
_PLAIN_WORD = re.compile(r"[\w.+-]*")


def split(entity: bytes) -> tuple[dict[str, str], bytes]:
    """The kept fields, unfolded and with one character to a byte, and the body. Lines end in LF."""
    end = _header_length(entity)
    fields: dict[str, str] = {}
    for field in _BETWEEN_FIELDS.split(entity[:end].decode("latin_1")):
        colon = field.find(":")
        if colon < 0 or (name := field[:colon].rstrip(" \t").lower()) not in _KEPT_FIELDS:
            continue
        value = field[colon + 1 :].replace("\n", "").strip(" \t")
        if name in fields:
            value = f"{fields[name]}\n{value}"
        if len(value) > MAX_FIELD_BYTES:
            value = without_middle(value, MAX_FIELD_BYTES) if name == "from" else value[:MAX_FIELD_BYTES]
        fields[name] = value
    return fields, entity[end + entity.startswith(b"\n", end) :]


def without_middle(authors: str, most: int) -> str:
    """An address comes after its name, so a long name must not displace the end."""
    if len(authors) <= most:
        return authors
    half = (most - len(_GAP)) // 2
    return authors[:half] + _GAP + authors[-half:]


def _header_length(entity: bytes) -> int:
    """A line that is no field begins the body, unless more fields follow it before a blank line."""
    if entity.startswith((b"\n", b"--")):
        return 0
    block: int = find(entity, b"\n\n") + 1 or len(entity)
    block = find(entity, b"\n--", 0, block) + 1 or block
    # All before the last sure field is header, so a long header need not be read line by line.
    before = _BEFORE_LAST_SURE_FIELD.match(entity, 0, block)
    end = _end_of_fields(entity, before.end() if before else 0)
    return end if end == block or end == _end_of_fields(entity, 0) else block


def _end_of_fields(entity: bytes, start: int) -> int:
    if not _FIELD.match(entity, start):
        return start
    stop = _END_OF_FIELDS.search(entity, start)
    return stop.end() if stop else len(entity)


def parameters(value: str) -> dict[str, str]:
    """The `name=value` pairs of a field, with the continuations and escapes of RFC 2231 resolved."""
    found: dict[str, str] = {}
    sections: dict[str, dict[int, str]] = {}
    labels: dict[str, str] = {}
    for name, section, escaped, quoted, bare in _PARAMETER.findall(value):
        text = quoted or bare
        if escaped:
            *prefix, text = text.split("'", 2)
            text = unquote_to_bytes(text.encode("latin_1")).decode("latin_1")
            if prefix:
                labels.setdefault(name.lower(), prefix[0])
        if section or escaped:
            sections.setdefault(name.lower(), {})[int(section[1:] or 0)] = text
        else:
            found.setdefault(name.lower(), text)
    for name, texts in sections.items():
        found[name] = "".join(texts[number] for number in sorted(texts))
        if name in ("name", "filename") and (label := labels.get(name)):
            # As raw UTF-8, which `readable` knows without a label.
            found[name] = charsets.decode(found[name].encode("latin_1"), label).encode().decode("latin_1")
    return found


def file_names(value: str) -> list[str]:
    """Every name that a mail program might take from a field: also a repeated one, or one without quotes."""
    value = f";{value}"
    resolved = parameters(value)
    plain = [quoted or bare for quoted, bare in _FILE_NAME.findall(value)]
    names = [resolved.get("filename"), resolved.get("name"), *plain[-1:], *plain]
    return list(dict.fromkeys(filter(None, names)))


def readable(value: str, charset: str) -> str:
    """A field's value as text. `charset` is the body's, the best guess for raw 8-bit bytes."""
    if "?" not in value:
        return _raw_text(value, charset)
    plain, *pieces = _ENCODED_WORD.split(value)
    text, pending = _raw_text(plain, charset), b""
    for at in range(0, len(pieces), 4):
        label, encoding, payload, plain = pieces[at : at + 4]
        data = payload.encode("latin_1")
        pending += decode_base64(data) if encoding in "bB" else a2b_qp(data, header=True)
        # Against RFC 2047 section 5, senders cut a character in two between adjacent words.
        if plain or pieces[at + 4 : at + 5] != [label] or label.lower() == "utf-16":
            text += charsets.decode(pending, label) + _raw_text(plain, charset)
            pending = b""
    return text


def _raw_text(value: str, charset: str) -> str:
    if value.isascii() and "\x1b" not in value:
        return value
    # UTF-8 is recognised without its label, and the other UTFs are never a header's charset.
    return charsets.decode(value.encode("latin_1"), "" if charset.lower().startswith("utf") else charset)


def without_comments(value: str) -> str:
    """Take out comments and defuse quoted strings (RFC 5322 section 3.2), where senders write what they like.

    A quoted plain word loses its quotes; any other quoted string becomes "?". One left open hides the rest.
    """
    kept: list[str] = []
    quoted: list[str] | None = None
    depth = 0
    for piece in _DELIMITER.split(value):
        if quoted is not None and piece == '"':
            word, quoted = "".join(quoted), None
            kept.append(word if _PLAIN_WORD.fullmatch(word) else "?")
        elif quoted is not None:
            quoted.append(piece)
        elif piece == "(":
            depth += 1
            kept.append(" ")
        elif piece == ")" and depth:
            depth -= 1
        elif piece == '"' and not depth:
            quoted = []
        elif not depth:
            kept.append(piece)
    return "".join(kept)
