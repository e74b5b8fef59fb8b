"""Cutting HTML into pieces that the parser reads in linear time.

The standard's algorithm (HTML section 13.2) is quadratic in several things that a sender controls.
Ordinary mail goes through as it is written. The limits are for all the HTML of one message together.
"""

import re

from spamguard.message.patterns import any_of

# Nesting: each tag may search all the open elements.
MAX_TAGS_AT_ONCE = 1500
# Past more tags than a megabyte of real mail has, the slices are thin, and nothing counts as hidden.
MAX_TAGS, THIN_SLICE_TAGS = 50_000, 200
# Unclosed formatting tags are copied, attributes and all, into every later paragraph. Past either limit
# they get names that the parser does not treat so.
MAX_TAGS_AS_WRITTEN = 400
MAX_COPIED_CHARACTERS = 2_000_000  # Tags times characters.
# Each attribute is compared with those before it. Past this size a tag with too many is read as text.
MAX_UNCHECKED_CHARACTERS = 30_000
MAX_ATTRIBUTES = 200

RENAMED = "x-"

_SLICE, _THIN_SLICE = (
    re.compile(rf"(?!\Z)[^<]*(?:<[^<]*){{0,{tags}}}") for tags in (MAX_TAGS_AT_ONCE, THIN_SLICE_TAGS)
)
_FORMATTING_TAGS = "a b i s u font strong em big code nobr small strike tt".split()
_FORMATTING = rf"(?={any_of(_FORMATTING_TAGS)}[\s/>])"
_FORMATTING_START, _FORMATTING_END = re.compile("<" + _FORMATTING), re.compile("</" + _FORMATTING)
_ROOT_START = re.compile("<(?=(?i:html|body))")  # When repeated, these pool their attributes.
_SPACE = r" \t\n\f\r"
_VALUE = rf"""[{_SPACE}]*+=[{_SPACE}]*+(?:"[^"<]*+"|'[^'<]*+'|(?!["'])[^{_SPACE}<>]*+)"""
_ATTRIBUTE = rf"[{_SPACE}/]*+[^{_SPACE}/<>][^{_SPACE}/<>=]*+(?:{_VALUE}|(?![{_SPACE}]*+=))"
_UNRULY_TAG = re.compile(
    rf"<(?=/?[A-Za-z])(?!/?+[^{_SPACE}/<>]*+(?:{_ATTRIBUTE}){{0,{MAX_ATTRIBUTES}}}[{_SPACE}/]*+>)"
)


class Slicer:
    def __init__(self) -> None:
        self._tags = self._characters = 0
        self.has_too_many_tags = False

    def slices(self, source: str) -> list[str]:
        tags, length = source.count("<"), len(source)
        self._tags += tags
        self._characters += length
        if self._characters > MAX_UNCHECKED_CHARACTERS:
            source = _UNRULY_TAG.sub("&lt;", source)
            opening = max(MAX_UNCHECKED_CHARACTERS - (self._characters - length), 0)
            source = source[:opening] + _ROOT_START.sub(f"<{RENAMED}", source[opening:])
        if self._tags > MAX_TAGS_AS_WRITTEN or self._tags * self._characters > MAX_COPIED_CHARACTERS:
            source = _FORMATTING_END.sub(f"</{RENAMED}", _FORMATTING_START.sub(f"<{RENAMED}", source))
        if self._tags > MAX_TAGS:
            self.has_too_many_tags = True
            return _THIN_SLICE.findall(source)
        return _SLICE.findall(source) if tags > MAX_TAGS_AT_ONCE else [source]
