"""Undoing Content-Transfer-Encoding as forgivingly as mail readers do."""

import binascii
import contextlib
import re
import string

from stringzilla import contains

_SAMPLE_BYTES = 400  # Five lines tell base64 from prose.
_MAX_FOOTER_BYTES = 1000
_LEAST_UUENCODED_LINE = 30  # Bytes, on average. Programs write 62, and a line of 2 can claim to hold 63.

_BASE64_BYTES = (string.ascii_letters + string.digits + "+/=\n").encode()
_NOT_BASE64 = bytes(range(256)).translate(None, _BASE64_BYTES) + b"\n"
_CAPITAL_INSIDE_WORD = re.compile(rb"[a-z0-9][A-Z]")
_FOOTER = re.compile(rb"\n[-_]{2}")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]+\n")  # RFC 2045 section 6.7, rule 3.


def decode_body(body: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        is_padded = contains(body, b"= ") or contains(body, b"=\t")
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=\n", body) if is_padded else body)
    if encoding == "base64":
        # Mailing lists add a plain footer, and gateways decode a body and leave its label as it was.
        footer = _FOOTER.search(body, max(len(body) - _MAX_FOOTER_BYTES, 0))
        end = footer.start() if footer and not _is_base64(body[footer.end() :]) else len(body)
        return decode_base64(body[:end]) + body[end:] if _is_base64(body[:end]) else body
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
