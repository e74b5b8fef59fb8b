"""The console in English or Chinese. The English text is the key into catalogues/*.toml."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from spamguard.checks.registry import CHECKS
from spamguard.console.translation import to_chinese
from spamguard.languages import CHINESE, ENGLISH
from spamguard.pipeline import delivery, members, stages

CATALOGUES = Path(__file__).with_name("catalogues")

# RFC 9110 section 12.5.4.
_PREFERENCE = re.compile(r"(?i)(?:^|,)\s*(en|zh)\b[\w-]*\s*(?:;\s*q=([01](?:\.[0-9]{0,3})?))?")

TITLES = {
    title.name: title
    for titles in (stages.TITLES, delivery.TITLES, members.TITLES, *(one.titles for one in CHECKS))
    for title in titles
}


class Language:
    def __init__(self, code: str) -> None:
        self.code = code
        self._texts = _chinese() if code == CHINESE else {}

    def say(self, text: str, /, **values: object) -> str:
        """Values fill places like `{name}`. The result is plain text, which a template escapes."""
        said = self._texts.get(text, text)
        return said.format(**values) if values else said

    def say_count(self, one: str, many: str, count: int, /, **values: object) -> str:
        """Fills `{count}`. Chinese has no plural, so only `many` needs a translation."""
        text = one if count == 1 and self.code == ENGLISH else many
        return self.say(text, count=f"{count:,}", **values)

    def translate(self, finished: str) -> str:
        """For what was worded below the console, such as a finding's reason or an error."""
        return to_chinese(finished) if self.code == CHINESE else finished


def phrase(text: str) -> str:
    """Marks a text that is said later, so that the catalogues' test finds it."""
    return text


def preferred(accept_language: str) -> str:
    weighted = [(float(weight or 1), code.lower()) for code, weight in _PREFERENCE.findall(accept_language)]
    weight, code = max(weighted, key=lambda pair: pair[0], default=(0.0, ENGLISH))
    return code if weight else ENGLISH


@cache
def _chinese() -> Mapping[str, str]:
    catalogues = [tomllib.loads(path.read_text("utf-8")) for path in sorted(CATALOGUES.glob("*.toml"))]
    return {english: chinese for catalogue in catalogues for english, chinese in catalogue.items()}


def finding_title(language: Language, name: str) -> str:
    """The name itself for one that this release no longer makes."""
    family, _, member = name.partition("_")
    if not (title := TITLES.get(name) or TITLES.get(f"{family}_")):
        return name
    return (title.chinese if language.code == CHINESE else title.english).format(name=member.lower())
