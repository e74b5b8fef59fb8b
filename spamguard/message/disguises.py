"""Undoing the spellings that keep a word readable to people and unknown to a filter."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from stringzilla import contains

from spamguard.message.confusables import CONFUSABLES
from spamguard.patterns import compile_lazily

if TYPE_CHECKING:
    from spamguard.message.tables import Forms, Shapes

HAN = "\u3400-\u4dbf\u4e00-\u9fff"

_OPENING_CHARACTERS = 3000
_MAX_PLAIN_FORM = 4  # One Arabic ligature stands for eighteen letters.

_HAN_CHARACTER = compile_lazily(f"[{HAN}]")
_PLAIN_ALREADY = compile_lazily(f"[\0-\x7f{HAN}\u3041-\u30fa\uac00-\ud7a3]")  # With kana and Hangul.
_CONTROLS = bytes((*range(9), *range(14, 32), 127))
_PRINTABLE = bytes(range(128)).translate(None, _CONTROLS)  # Quicker to drop than for a pattern to pass over.
_INVISIBLE_OR_ACCENT = compile_lazily(
    f"[{_CONTROLS.decode()}\x80-\x84\x86-\x9f\u00ad\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffc\U0001d173-\U0001d17a"
    "\U000e0000-\U000e01ef\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
)

# Unicode's data goes by print, and readers take these few otherwise.
_LATIN_FOR = {ord(like): letter for letter, likes in CONFUSABLES.items() for like in likes} | dict(
    zip(map(ord, "кκĸмпғεɛєԑθχωӏ"), "kkkmnfeeeeoxwl", strict=True)
)
# From Greek to Ethiopic. Here a look-alike may be a letter of an honest word.
_OTHER_ALPHABETS = "\u0370-\u139f"
_LOOK_ALIKES = {code: letter for code, letter in _LATIN_FOR.items() if "\u0370" <= chr(code) <= "\u139f"}
# A word with no Latin letter at all passes for Latin only if it is made of these.
_CLOSEST = "аеорсухіјѕԁһԛԝӏкмтпгАВЕКМНОРСТУХІЈЅαεικνορτυχηωγΑΒΕΖΗΙΚΜΝΟΡΤΥΧօսոհց"
# Small capitals, struck and boxed letters and typographic punctuation, which NFKC leaves alone.
_PLAIN_FORMS = (
    {code: letter for code, letter in _LATIN_FOR.items() if code not in _LOOK_ALIKES}
    | str.maketrans("øØ‘’“”„«»‐–—•·・。、《》【】「」", "oO''" + '"""""---***.,<>[]""')
    | {first + at: ord("A") + at for first in map(ord, "🅐🅰🇦") for at in range(26)}
)
_SMALL_CAPITAL_Q = "ǫ"  # Fonts lack the real one, so generators of small capitals write this.

_ALPHABETS_MEET = compile_lazily(f"[A-Za-z](?:[{_OTHER_ALPHABETS}]|(?<=[{_OTHER_ALPHABETS}].))")
_OTHER_WORD = compile_lazily(f"(?<![A-Za-z])[A-Za-z]*[{_OTHER_ALPHABETS}][A-Za-z{_OTHER_ALPHABETS}]*")
_LOOK_ALIKE_LETTERS = "".join(map(chr, _LOOK_ALIKES))
_UNLIKE_LATIN = compile_lazily(f"[{_OTHER_ALPHABETS}](?<![{_CLOSEST}])")

_SYMBOLS = "-_.*~+=|/\\#^`"
_SYMBOL = f"[{re.escape(_SYMBOLS)}]"
_SPACINGS = "|".join(f"(?:{gap}[A-Za-z]){{3,}}" for gap in (_SYMBOL, " ", f" {_SYMBOL} "))
_SPACED_LETTERS = compile_lazily(f"(?<![A-Za-z0-9'])[A-Za-z](?:{_SPACINGS})(?![A-Za-z0-9'])")

# Patterns for spacing and fillers are slow to search for, so the text's shape says where they may match.
_KINDS = {
    b"a": "A-Za-z",
    b".": _SYMBOLS + " ",  # May stand between spaced letters, or between Han.
    b"*": "@&%$'\t\u2190-\u27bf\u2b00-\u2bff\U0001f300-\U0001faff",  # Only between Han.
    b"H": HAN,
    b"L": _LOOK_ALIKE_LETTERS,
    b"C": _CONTROLS.decode(),
}
_SPACED_SHAPES = re.compile(rb"\.a\.(?:a\.a(?<!aa\.a\.a\.a)|\.\.a\.\.\.a)(?!a)")
_FILLER_SHAPES = re.compile(rb"H(\.\.?\.?)(?=H)")


def undisguise(text: str) -> str:
    """Plain letters for full-width, accented and look-alike ones; no invisible characters or fillers."""
    plain_forms, shapes = _tables()
    if not text.isascii():
        text = plain_forms.of(text)
    shape = shapes.of(text)
    if contains(shape, b"L"):
        text = _without_look_alikes(text)
        shape = shapes.of(text)
    if contains(shape, b"C"):
        return undisguise(text.encode().translate(None, _CONTROLS).decode())
    if contains(shape, b".a.a.a") or contains(shape, b".a...a...a"):
        text = _without_spacing(text, shape)
        shape = shapes.of(text)
    return _without_fillers(text, shape) if contains(shape, b"H") else text


def without_padding(text: str) -> str:
    """Drop what takes up room without being read, so that it cannot push the words past a limit."""
    text = "\n".join(filter(None, map(str.strip, text.split("\n"))))  # Of HTML's text, that is the most.
    if _INVISIBLE_OR_ACCENT.search(text.encode().translate(None, _PRINTABLE).decode()):
        text = _INVISIBLE_OR_ACCENT.sub("", text)
    return "\n".join(map(" ".join, filter(None, map(str.split, text.split("\n")))))


def opens_blank(text: str) -> bool:
    """Whether a long text is nearly all white space where the classifier looks hardest. A sample tells."""
    sample = text[:_OPENING_CHARACTERS:30] if len(text) > _OPENING_CHARACTERS else ""
    return 8 * len("".join(sample.split())) < len(sample)


def has_chinese(text: str) -> bool:
    return not text.isascii() and _HAN_CHARACTER.search(text) is not None


@cache
def _tables() -> "tuple[Forms, Shapes]":
    from spamguard.message.tables import Forms, Shapes  # Commands that read no mail start without NumPy.

    return Forms(_plain_form), Shapes(_KINDS, otherwise=b"?")


@lru_cache(maxsize=4096)
def _plain_form(character: str) -> str:
    """One at a time, because normalising is quadratic in a run of combining marks."""
    if _PLAIN_ALREADY.match(character):
        return character
    if character == _SMALL_CAPITAL_Q:
        return "q"
    bare = _INVISIBLE_OR_ACCENT.sub("", unicodedata.normalize("NFKD", character))
    form = unicodedata.normalize("NFC", bare).translate(_PLAIN_FORMS)
    return form if len(form) <= _MAX_PLAIN_FORM else character


def _without_spacing(text: str, shape: bytes) -> str:
    spaced = _SPACED_SHAPES.search(shape)
    line = text.rfind("\n", 0, spaced.start()) + 1 if spaced else len(text)
    return text[:line] + _SPACED_LETTERS.sub(lambda word: "".join(filter(str.isalpha, word[0])), text[line:])


def _without_fillers(text: str, shape: bytes) -> str:
    """Chinese has no use for a few spaces or symbols between two characters."""
    kept, start = [], 0
    for filler in _FILLER_SHAPES.finditer(shape.replace(b"*", b".")):
        kept.append(text[start : filler.start(1)])
        start = filler.end()
    return "".join(kept) + text[start:]


def _without_look_alikes(text: str) -> str:
    """In Greek or Russian text only words that mix alphabets change; in Latin text, all that can."""
    is_latin = len(_UNLIKE_LATIN.findall(text)) * 50 < len(text)
    if not is_latin and not _ALPHABETS_MEET.search(text):
        return text

    def latin_form(match: re.Match[str]) -> str:
        word = match[0]
        if min(word) > "z" and (not is_latin or word.strip(_CLOSEST)):
            return word
        latin = word.translate(_LOOK_ALIKES)
        return latin if latin.isascii() else word

    return _OTHER_WORD.sub(latin_form, text)
