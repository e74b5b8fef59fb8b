"""Text from bytes whose label may be missing or wrong, as it often is on Chinese mail."""

import codecs
import encodings
import re
from encodings.aliases import aliases
from functools import lru_cache

from stringzilla import contains

from spamguard.message.guessing import CHINESE, likeliest

MAX_LABEL_CHARACTERS = 40  # RFC 2978 section 2.3.

_UNLABELLED = "cp1252"
# Senders use the names of the old standards for their supersets.
_SUPERSETS = {
    **dict.fromkeys(("gb2312", "gbk", "gb_2312", "gb_2312_80"), "gb18030"),
    **dict.fromkeys(("big5", "big_5", "cn_big5"), "cp950"),
    "iso2022_jp": "iso2022_jp_ext",
    "shift_jis": "cp932",
    "windows_31j": "cp932",
    "euc_kr": "cp949",
    "windows_949": "cp949",
    "windows_874": "cp874",
    "iso_8859_8_i": "iso8859_8",
}
# Only what mail programs show: a sender must not pick a codec such as zlib or EBCDIC.
_CHARSET = re.compile(
    r"utf_(7|8|(16|32)(_[bl]e)?)|gb18030|big5hkscs|hz|cp(125\d|437|8\d\d|9\d\d)|iso8859_\d+"
    r"|iso2022_(jp_ext|kr)|euc_jp|koi8_\w|mac_\w+|tis_620"
)
_KNOWN = set(filter(_CHARSET.fullmatch, (*aliases.values(), *_SUPERSETS.values(), "koi8_u")))
_SEVEN_BIT = ("utf_7", "hz", "iso2022_jp_ext", "iso2022_kr")
_WIDE = ("utf_16", "utf_32")
# What mail programs claim when they do not know, and what Chinese mail confuses.
_DOUBTFUL = (_UNLABELLED, "utf_8", *CHINESE)
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes, label: str = "") -> str:
    """Never fails, and never gives a lone surrogate."""
    codec = _codec_for(label[:MAX_LABEL_CHARACTERS])
    if codec.startswith(_WIDE) and (b"\0" in data or not data.isascii()):
        return data.decode(codec, "replace")
    if data.isascii():
        if codec == "utf_7":
            return _SURROGATE.sub("\ufffd", data.decode(codec, "replace"))
        if codec in _SEVEN_BIT:
            return data.decode(codec, "replace")
        return data.decode("iso2022_jp_ext" if contains(data, b"\x1b$B") else "ascii", "replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf_16", "replace")
    if (text := _as_utf8(data, codec)) is not None:
        return text.removeprefix("\ufeff")
    if codec in _SEVEN_BIT:
        codec = _UNLABELLED
    return data.decode(likeliest(data, codec) if codec in _DOUBTFUL else codec, "replace")


@lru_cache(maxsize=256)
def _codec_for(label: str) -> str:
    name = encodings.normalize_encoding(label.lower()).removeprefix("x_")
    name = aliases.get(name, name)
    name = _SUPERSETS.get(name, name)
    return name if name in _KNOWN else _UNLABELLED


def _as_utf8(data: bytes, claimed: str) -> str | None:
    """Other charsets hardly ever form valid UTF-8, so it overrules any label."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    # The exception: a few characters of GBK can pass for UTF-8's two-byte form.
    if claimed in CHINESE and len(data) - len(text) < 6 and "\xff" < max(text) < "\u0800":
        return None
    return text
