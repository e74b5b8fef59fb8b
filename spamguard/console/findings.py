"""What each finding is called in plain words."""

from spamguard.checks.registry import CHECKS
from spamguard.console.language import CHINESE, Language
from spamguard.pipeline.stages import TITLES as PIPELINE_TITLES

TITLES = {
    title.name: title for titles in (PIPELINE_TITLES, *(one.titles for one in CHECKS)) for title in titles
}


def finding_title(language: Language, name: str) -> str:
    """The name itself for one that this release no longer makes."""
    family, _, member = name.partition("_")
    if not (title := TITLES.get(name) or TITLES.get(f"{family}_")):
        return name
    return (title.chinese if language.code == CHINESE else title.english).format(name=member.lower())
