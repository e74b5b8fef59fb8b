"""Text from bytes whose label may be missing or wrong, as it often is on Chinese mail.

The real charset is the one that turns them into everyday characters. Japanese, Korean and Russian are
candidates so that they are not taken for Chinese.
"""

import codecs
import encodings
import re
from encodings.aliases import aliases
from functools import cache, lru_cache

from stringzilla import contains

MAX_LABEL_CHARACTERS = 40  # RFC 2978 section 2.3.

_UNLABELLED = "cp1252"
_CHINESE = ("gb18030", "cp950")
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
_DOUBTFUL = (_UNLABELLED, "utf_8", *_CHINESE)
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_OWN_LABEL = re.compile(
    rb"""<(?:meta\s[^<>]{0,200}?charset|\?xml\s[^<>]{0,40}?encoding)\s*+=[\s"']*+([\w-]{1,40})""",
    re.IGNORECASE,
)
_MAX_HEAD_BYTES = 8192  # Browsers look in the first 1,024, and then in the rest of the head.

_KOREAN = "cp949"
_CYRILLIC = ("koi8_r", "cp1251")

# Thirty characters or so settle the question, unless they are a border drawn with the same few.
_ENOUGH_DISTINCT_BYTES = 45
_MAX_SAMPLE_BYTES = 800
_MAX_WORD_BYTES = 100
_EVERYDAY_SHARE = 0.7  # Below this a reading is nonsense.
_CONVINCING = 1.2  # Nonsense does not fit so well, as it has few of the commonest characters.
_OPENING_BYTES = 120
_ENOUGH_ROWS = 8  # Big5 falls into so many of GB's everyday rows, and no others, hardly ever.
_ENOUGH_SYLLABLES = 6  # Fewer Chinese characters can make common Korean ones by chance.

_KANA = "のにはをたがでてとしれさいかなすまるんこちらりうくおあ、。ーンスト"
# Each standard keeps its punctuation and everyday characters in rows of their own. For each codec: those
# rows' first bytes, and the commonest characters of its language. A tie goes to the earlier codec.
_LANGUAGES = {
    "gb18030": (
        (0xA1, 0xA2, 0xA3, 0xA9, *range(0xB0, 0xD8)),
        "，。！：的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过发后"
        "作里用行所家种事成方多经么去法学如都同现当没动面起看定天分还进好小部其些主理心本前开但因只从想实日"
        "公司请您电话票网信业务件通知费优惠代联系新文谢工品价回复欢迎",
    ),
    "cp950": (
        range(0xA1, 0xC7),
        "，。！：的一是不了在人有我他這個們中來上大為和國地到以說時要就出會可也你對生能而子那得於著下自之年過發後"
        "作裡用行所家種事成方多經麼去法學如都同現當沒動面起看定天分還進好小部其些主理心本前開但因只從想實日"
        "公司請您電話票網信業務件通知費優惠代聯系新文謝工品價回覆歡迎",
    ),
    _KOREAN: (
        (0xA1, 0xA2, 0xA3, *range(0xB0, 0xC9)),
        "이다는의에을를하가고지한로기서사은도리자시대인어수니나정일해보스요세습합입있안내상부제주회전광녕감드",
    ),
    "cp932": (range(0x81, 0x99), _KANA),
    "euc_jp": ((*range(0xA1, 0xA6), 0xA8, *range(0xB0, 0xD0)), _KANA),
    **dict.fromkeys(_CYRILLIC, ((), "оеаинтсрвлп")),
}

_EIGHT_BIT_WORD = re.compile(rb"[\x80-\xff][\x40-\xff]{0,%d}" % (_MAX_WORD_BYTES - 1))
_EIGHT_BIT_RUN = re.compile(rb"[\x80-\xff]{3}")  # Western words have none.
_IN_LATIN_WORD = re.compile(r"[A-Za-z][^\0-\x7f](?![^\0-\x7f])|(?<![^\0-\x7f])[^\0-\x7f][A-Za-z]")
# Any 8-bit bytes make Cyrillic letters, but not whole words free of stray capitals and box drawing.
_RUSSIAN_WORD = re.compile("[а-я]{5}")
_NOT_RUSSIAN = re.compile("[а-я][А-Я\u2500-\u25ff]|[\u2500-\u25ff][а-я]")
_ASCII_BYTES = bytes(range(128))
_ASCII = frozenset(_ASCII_BYTES.decode())
_GB_ROWS = frozenset(_LANGUAGES["gb18030"][0])
_LAST_KOREAN_ROW = max(_LANGUAGES[_KOREAN][0])  # Its rows are all among GB's, which go further.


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
    return data.decode(_likeliest(data, codec) if codec in _DOUBTFUL else codec, "replace")


def decode_page(data: bytes, label: str = "") -> str:
    """HTML, which may name its own charset. The part's label comes first, if it says anything."""
    if not data.isascii() and _codec_for(label[:MAX_LABEL_CHARACTERS]) == _UNLABELLED:
        is_western = "8859" in label or "1252" in label
        if not is_western and (own := _OWN_LABEL.search(data, 0, _MAX_HEAD_BYTES)):
            # What could be read as ASCII is not in UTF-16 (HTML section 13.2.3.2).
            label = "" if _codec_for(own[1].decode()).startswith(_WIDE) else own[1].decode()
    return decode(data, label)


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
    if claimed in _CHINESE and len(data) - len(text) < 6 and "\xff" < max(text) < "\u0800":
        return None
    return text


def _likeliest(data: bytes, claimed: str) -> str:
    """The codec that fits best, or the claimed one if none does."""
    if claimed == "gb18030" and _opens_as_gb(data):
        return claimed
    sample = _sample(data)
    if claimed in _CHINESE:
        fits = {claimed: _fit(sample.decode(claimed, "ignore"), claimed)}
        if fits[claimed] >= _CONVINCING:
            return claimed
        fits |= {
            codec: _fit(sample.decode(codec, "replace"), codec) for codec in _CHINESE if codec != claimed
        }
        korean = sample.decode(_KOREAN, "replace")
        if len(set(korean) - _ASCII) >= _ENOUGH_SYLLABLES and (fit := _fit(korean, _KOREAN)) >= _CONVINCING:
            fits[_KOREAN] = fit
    else:
        fits = {}
        for codec in _LANGUAGES if _EIGHT_BIT_RUN.search(sample) else _CHINESE:
            text = sample.decode(codec, "replace")
            # Western text can pass for Chinese, but not without the characters that stand in its words.
            fits[codec] = _fit(text, codec) and _fit(_IN_LATIN_WORD.sub("\ufffd", text), codec)
            if fits[codec] >= _CONVINCING and len(set(sample)) >= _ENOUGH_DISTINCT_BYTES:
                break
    if _is_damaged_utf8(sample):
        return "utf_8"
    best = max(fits, key=fits.__getitem__)
    if fits[best]:
        return best
    return claimed if claimed in _CHINESE else _UNLABELLED


def _opens_as_gb(data: bytes) -> bool:
    """Most mail that claims GB is right, which the first bytes of its characters show without decoding."""
    start = run.start() if (run := _EIGHT_BIT_RUN.search(data)) else 0
    rows = set(data[start : start + _OPENING_BYTES].translate(None, _ASCII_BYTES)[::2])
    return len(rows) >= _ENOUGH_ROWS and rows <= _GB_ROWS and max(rows) > _LAST_KOREAN_ROW


def _sample(data: bytes) -> bytes:
    """The first 8-bit words, each with the bytes beside it, and without the markup between them."""
    sample, done = b"", 0
    seen: set[int] = set()
    for word in _EIGHT_BIT_WORD.finditer(data):
        start, end = word.span()
        sample += data[max(start - 1, done) : end + 1]
        done = end + 1
        seen.update(word[0])
        if len(seen) >= _ENOUGH_DISTINCT_BYTES or len(sample) >= _MAX_SAMPLE_BYTES:
            break
    return sample


def _is_damaged_utf8(sample: bytes) -> bool:
    text = sample.decode("utf_8", "replace")
    damaged = text.count("\ufffd")
    return damaged * 4 <= len(text) - len(text.encode("ascii", "ignore"))


def _fit(text: str, codec: str) -> float:
    """The share of everyday characters plus the share of the commonest, or 0 for nonsense."""
    if codec in _CYRILLIC:
        if len(_RUSSIAN_WORD.findall(text)) <= 2 * len(_NOT_RUSSIAN.findall(text)):
            return 0
        text = text.lower()
    characters = set(text) - _ASCII
    everyday, commonest = _characters_of(codec)
    known = sum(map(everyday.__contains__, characters))
    if known < 2 or known < _EVERYDAY_SHARE * len(characters):
        return 0
    return (known + len(characters & commonest)) / len(characters)


@cache
def _characters_of(codec: str) -> tuple[str, frozenset[str]]:
    """The everyday ones, which as a set would take half a megabyte, and the commonest."""
    rows, commonest = _LANGUAGES[codec]
    first_cell = 0x40 if codec in ("cp950", "cp932") else 0xA1
    cells = range(first_cell, 0xFF)
    decoded = [bytes((row, cell)).decode(codec, "replace") for row in rows for cell in cells]
    everyday = "".join([text for text in decoded if len(text) == 1]).replace("\ufffd", "")
    return everyday or "абвгдежзийклмнопрстуфхцчшщъыьэюя", frozenset(commonest)
