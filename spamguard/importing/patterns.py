"""Perl's regular expressions and the shell's wildcards, as patterns for RE2 that match the same."""

import re
from typing import NamedTuple

from spamguard.checks.rules.patterns import check_pattern
from spamguard.errors import UserError

_CLOSERS = {"{": "}", "(": ")", "[": "]", "<": ">"}
_DELIMITED = re.compile(r"(?:(/)|(?:m|qr)([^\w\s\\]))(.*)([^\w\s\\])([A-Za-z]*)", re.DOTALL)
_HIGH_BYTE = r"\\x(?:[89a-fA-F][0-9a-fA-F]|\{[89a-fA-F][0-9a-fA-F]\})"
_TOKEN = re.compile(
    rf"(?P<bytes>(?:{_HIGH_BYTE})+)"
    r"|(?P<set>\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\])"
    r"|\\[xpP]\{\w*\}|\\.|\(\?#[^)]*\)|\(\?\^?[a-z]*-?[a-z]*[:)]|\{,\d+\}|.",
    re.DOTALL,
)
_REPEAT = ("*", "+", "?", "{")
_ESCAPES = {r"\Z": "$", r"\h": r"[ \t]", r"\e": r"\x1b"}  # That RE2 lacks.
_LOOSER = {"^": "", "$": "", **dict.fromkeys([" ", r"\ ", r"\s"], r"(?:\s+)")}
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_BYTES = "it tests single bytes, and spamguard searches characters"


class Pattern(NamedTuple):
    source: str  # Without the flags.
    flags: str
    is_anchored: bool  # To the start or end of all the text, and not of each line.

    def without(self, anchor: str) -> "Pattern":
        return self._replace(source=_TOKEN.sub(lambda one: "" if one[0] == anchor else one[0], self.source))

    def loosened(self) -> "Pattern":
        """To be found anywhere in a text, however its lines are wrapped."""
        source = _TOKEN.sub(lambda one: _LOOSER.get(one[0], one[0]), self.source)
        return Pattern(source, f"{self.flags}s", is_anchored=False)

    def __str__(self) -> str:
        """For a text of one line."""
        if flags := "".join(flag for flag in "is" if flag in self.flags):
            return f"(?{flags}){self.source}"
        # Or it would be taken for one whose slashes were left on by mistake.
        return f"(?:{self.source})" if self.source.startswith(("/", "m/")) else self.source


def from_perl(written: str, ignored_flags: str = "") -> Pattern:
    """`written` has its delimiters and flags. Whether RE2 can do all that it asks is not checked here."""
    parts = _DELIMITED.fullmatch(written)
    if not parts or parts[4] != _CLOSERS.get(opener := parts[1] or parts[2], opener):
        raise UserError("its pattern is not written /like this/")
    source, flags = parts[3], parts[5]
    if unknown := set(flags).difference("imsx", ignored_flags):
        raise UserError(f"its pattern has the flag {min(unknown)}, which is not understood")
    if re.search("[\ud800-\udfff]", source):
        raise UserError("its pattern is not UTF-8; save the file as UTF-8")
    tokens = []
    for token in _TOKEN.finditer(source):
        if token[0] == opener and opener not in _CLOSERS:
            raise UserError(f"its pattern has a {opener} without a backslash")
        if "x" in flags and token[0] == "#":
            break
        if not (token[0].startswith("(?#") or ("x" in flags and token[0].isspace())):
            tokens.append(_translated(token, is_repeated=source.startswith(_REPEAT, token.end())))
    return Pattern("".join(tokens), flags, "m" not in flags and not {"^", "$"}.isdisjoint(tokens))


def _translated(token: re.Match[str], is_repeated: bool) -> str:
    text = token[0]
    if token["bytes"]:
        try:
            text = bytes.fromhex(re.sub(r"[\\x{}]", "", text)).decode()
        except UnicodeDecodeError:
            raise UserError(_BYTES) from None
        if is_repeated:  # Only its last byte is.
            raise UserError(_BYTES)
    elif token["set"]:
        escapes = re.findall(r"\\x\{?\w\w|\\[0-7]{3}|\\.", text)
        if any(re.match(r"\\(?:x\{?[89a-fA-F]|[23][0-7])", one) for one in escapes):
            raise UserError(_BYTES)
        return re.sub(r"\\.", lambda one: {r"\h": r" \t", r"\b": r"\x08"}.get(one[0], one[0]), text)
    elif re.fullmatch(r"\\[1-9]", text):
        raise UserError("RE2 has no back-references or octal codes")
    elif text in (r"\v", r"\C", r"\Q"):
        raise UserError(f"{text} means something else to RE2")
    elif text.startswith("{,"):
        return "{0" + text[1:]
    elif text.startswith("\\") and not text.isascii():
        return text[1:]
    return _ESCAPES.get(text, text)


def check_usable(pattern: str) -> None:
    """The error gives only the reason, since a remark already names the line."""
    try:
        check_pattern(pattern)
    except ValueError as error:
        raise UserError(str(error).rpartition("cannot be used: ")[2]) from None


def literal(text: str) -> str:
    if not text.isprintable():
        raise UserError("it is not plain UTF-8 text")
    return _SPECIAL.sub(r"\\\g<0>", text)


def from_wildcards(text: str) -> str:
    return "".join({"*": ".*", "?": "."}.get(character) or literal(character) for character in text)
