"""Undoing what is done to a body for transport, as forgivingly as mail readers do."""

import binascii
import contextlib
import re
import string
from collections.abc import Mapping

from stringzilla import contains

_SAMPLE_BYTES = 400  # Five lines tell base64 from prose.
_MAX_FOOTER_BYTES = 1000
_LEAST_UUENCODED_LINE = 30  # Bytes, on average. Programs write 62, and a line of 2 can claim to hold 63.

_BASE64_BYTES = (string.ascii_letters + string.digits + "+/=\n").encode()
_NOT_BASE64 = bytes(range(256)).translate(None, _BASE64_BYTES) + b"\n"
_CAPITAL_INSIDE_WORD = re.compile(rb"[a-z0-9][A-Z]")
_FOOTER = re.compile(rb"\n[-_]{2}")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]+\n")  # RFC 2045 section 6.7, rule 3.
_RUN = re.compile(rb"[^\s=]++=*+")
_ENCODED_RUN = re.compile(rb"[A-Za-z0-9+/]++(?:=++|(?<=.{16}))")
_WORD = re.compile(rb"(?<!\S)[A-Za-z][a-z]{4,}+(?!\S)|[^A-Za-z0-9+/=\s]")

# RFC 4880 section 6.2, also in a quotation. A comment stays, as it can say anything.
_ARMOUR = re.compile(
    r"^[> ]*+(?:-----(?:BEGIN|END) PGP [A-Z ]{1,20}-----|(?:Version|Hash|Charset): .{1,50}"
    r"|(?>[A-Za-z0-9+/]{60,76}+=*+(?:\n[> ]*+|\Z))++(?:[A-Za-z0-9+/]{1,60}+=*+$)?|=[A-Za-z0-9+/]{4}$)",
    re.MULTILINE,
)


def decode_body(body: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        is_padded = contains(body, b"= ") or contains(body, b"=\t")
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=\n", body) if is_padded else body)
    if encoding == "base64":
        # Mailing lists add a plain footer, and gateways decode a body and leave its label as it was.
        footer = _FOOTER.search(body, max(len(body) - _MAX_FOOTER_BYTES, 0))
        end = footer.start() if footer and not _is_base64(body[footer.end() :]) else len(body)
        encoded = body[:end]
        return decode_base64(_without_stray_words(encoded)) + body[end:] if _is_base64(encoded) else body
    if "uue" in encoding:
        return b"".join(_uudecoded_lines(body)) or body
    return body


def decode_base64(data: bytes) -> bytes:
    """Takes missing padding, stray characters, and pieces that were each padded."""
    try:
        return _decoded_pieces(data.split(b"="))
    except binascii.Error:  # A piece has one character too many.
        pieces = data.translate(None, _NOT_BASE64).split(b"=")
        return _decoded_pieces([piece[:-1] if len(piece) % 4 == 1 else piece for piece in pieces])


def unflowed(text: str, parameters: Mapping[str, str]) -> str:
    """Joins the words and links that `format=flowed; delsp=yes` has cut in two (RFC 3676 section 4.2).

    A line that ends between words reads the same either way, and stays as it is.
    """
    if (parameters.get("format", "").lower(), parameters.get("delsp", "").lower()) != ("flowed", "yes"):
        return text
    pieces: list[str] = []
    cut_at_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        content = line[depth:].removeprefix(" ")
        is_joined = depth == cut_at_depth and bool(line[depth:])
        if is_joined:
            pieces[-1] = pieces[-1].removesuffix(" ")
        pieces.append(content if is_joined else "\n" + line)
        is_cut = content.endswith(" ") and not content.endswith("  ") and content != "-- "
        cut_at_depth = depth if is_cut and (is_joined or content != " ") else None
    return "".join(pieces)[1:]


def without_armour(text: str) -> str:
    """Without the signatures, keys and ciphertext of inline PGP, which are not words."""
    return _ARMOUR.sub("", text) if contains(text, "-----BEGIN PGP ") else text


def _without_stray_words(body: bytes) -> bytes:
    """Words after the end of base64 would decode to noise, which puts the charset of the rest in doubt."""
    last_line = body[-_SAMPLE_BYTES:].rstrip().rpartition(b"\n")[2]
    if _ENCODED_RUN.fullmatch(last_line):
        return body
    for run in reversed(list(_RUN.finditer(body, max(len(body) - _MAX_FOOTER_BYTES, 0)))):
        if _ENCODED_RUN.fullmatch(run[0]):
            rest = body[run.end() :]
            letters = rest.translate(None, _NOT_BASE64)
            has_ended = run[0].endswith(b"=") or rest.startswith((b" ", b"\n\n")) or _WORD.search(rest)
            is_prose = len(_CAPITAL_INSIDE_WORD.findall(letters)) * 8 < len(letters)
            return body[: run.end()] if has_ended and is_prose else body
    return body


def _decoded_pieces(pieces: list[bytes]) -> bytes:
    return b"".join([binascii.a2b_base64(piece + b"==") for piece in pieces if piece])


def _is_base64(body: bytes) -> bool:
    """Readers pass over stray characters, so those alone do not make it prose."""
    sample = body.strip()[:_SAMPLE_BYTES]
    strays = len(sample.translate(None, _BASE64_BYTES))
    return strays * 25 <= len(sample) or len(_CAPITAL_INSIDE_WORD.findall(sample)) * 12 > len(sample) - strays


def _uudecoded_lines(body: bytes) -> list[bytes]:
    lines, most = [], len(body) // _LEAST_UUENCODED_LINE + 2
    for line in body.partition(b"begin ")[2].partition(b"\nend")[0].split(b"\n", most)[1:most]:
        with contextlib.suppress(binascii.Error):
            lines.append(binascii.a2b_uu(line or b"`"))
    return lines
