"""What a header, body, rawbody or uri rule tests, in the fields of our rules."""

import re
from collections.abc import Container

from spamguard.checks.rules.patterns import Patterns
from spamguard.checks.rules.terms import HAS_HEADER
from spamguard.errors import UserError
from spamguard.importing.conditions import Condition, Test, any_of, negation, search
from spamguard.importing.patterns import Pattern, check_usable, from_perl

_HEADER_TEST = re.compile(r"([\w.-]+)((?::[a-z]+)*):?\s*([=!])~\s*(.+?)(?:\s+\[if-unset:\s+(.+)\])?")
_VIEWS = {"": "header", ":raw": "raw-header", ":addr": "address", ":name": "display-name"}
_MESSAGE_IDS = ("Message-ID", "Resent-Message-ID", "X-Message-ID", "X-Original-Message-ID")
# What SpamAssassin makes up, or adds before its rules run.
_MADE_UP = re.compile(r"all-|x-spam-relays-|x-relay-countr|x-languages|x-asn")


def condition_of(kind: str, text: str, flags: Container[str]) -> Condition:
    if text.startswith("eval:"):
        raise UserError("it calls a function of SpamAssassin's")
    if kind == "header":
        return _of_header(text)
    pattern = _pattern(text)
    if kind == "rawbody":
        return Test("raw-body", f"(?-m){pattern}" if pattern.is_anchored else str(pattern))
    _refuse_line_breaks(pattern)
    if kind == "uri":
        if "mailto" in pattern.source.lower():
            raise UserError("SpamAssassin takes any address in a text for a mailto: link, and we do not")
        return Test("links", str(pattern))
    return search(["paragraphs"] if "nosubject" in flags else ["subject", "paragraphs"], str(pattern))


def anywhere(text: str) -> Condition:
    """A body or uri rule, in every text part. SpamAssassin also reads those that are not shown."""
    return Test("raw-body", str(_pattern(text).loosened()))


def _pattern(text: str) -> Pattern:
    if re.search(r"(?<!\\)%\{[A-Z]", text):
        raise UserError("its pattern takes text from another rule")
    pattern = from_perl(text, ignored_flags="a")
    check_usable(str(pattern))
    return pattern


def _refuse_line_breaks(pattern: Pattern) -> None:
    if r"\n" in re.findall(r"\[\^(?:\\.|[^\]])*\]|\\.", pattern.source):
        raise UserError("it looks for a line break, and spamguard searches this text without them")


def _of_header(text: str) -> Condition:
    if exists := re.fullmatch(r"exists:([\w.-]+):?", text):
        name, modifier, sign, written, if_unset = exists[1], "", "=", None, None
    elif test := _HEADER_TEST.fullmatch(text):
        name, modifier, sign, written, if_unset = test.groups()
    else:
        raise UserError("it is not written like Subject =~ /pattern/")
    if _MADE_UP.match(name.lower()):
        raise UserError(f"only SpamAssassin has the header {name}")
    names = _MESSAGE_IDS if name == "MESSAGEID" else ("To", "Cc") if name.lower() == "tocc" else (name,)
    is_there = any_of(*(Test(HAS_HEADER, one) for one in names))
    if written is None:
        if name.lower() in ("all", "envelopefrom"):
            raise UserError(f"only SpamAssassin has the header {name}")
        return is_there
    pattern = _pattern(written)
    _refuse_line_breaks(pattern)
    if pattern.is_anchored and name.lower() in ("all", "received"):
        raise UserError("its ^ or $ means the first or the last such header, which a rule cannot tell")
    if "s" in pattern.flags and name.lower() in ("all", "received"):
        raise UserError("it looks across several headers, and spamguard searches each by itself")
    found = search(fields := _fields(name, names, modifier, pattern), str(pattern))
    # To SpamAssassin, a header that is missing is empty.
    if name != "ALL" and Patterns([str(pattern)]).found_in([if_unset or ""]):
        if "mail-from" in fields:
            raise UserError("it tests for an empty sender, which cannot be told from an unknown one")
        found = any_of(found, negation(search(fields, ".") if modifier in (":addr", ":name") else is_there))
    return found if sign == "=" else negation(found)


def _fields(name: str, names: tuple[str, ...], modifier: str, pattern: Pattern) -> list[str]:
    if name == "ALL" and not modifier:
        return ["headers"]
    if modifier not in _VIEWS or name == "ALL":
        raise UserError(f"spamguard has nothing like {name}{modifier}")
    is_envelope = name.lower() == "envelopefrom"
    minds_case = "i" not in pattern.flags and re.search("[A-Z]|a-z", re.sub(r"\\.", "", pattern.source))
    if minds_case and (is_envelope or modifier == ":addr"):
        raise UserError("it minds letter case, and spamguard searches addresses in lower case")
    if is_envelope:
        return ["mail-from", "address.Return-Path"]
    return [f"{_VIEWS[modifier]}.{one}" for one in names]
