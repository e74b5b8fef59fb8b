"""Keyword lists: points for the words and phrases that a message holds, found in one pass for all owners."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Annotated, Self
from urllib.parse import unquote

from msgspec import Meta, Struct

from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.keywords import store
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshot, Snapshots
from spamguard.message.disguises import undisguise
from spamguard.message.phrases import BREAK, Phrases, searchable
from spamguard.message.record import Message
from spamguard.settings import table
from spamguard.settings.owners import rank_of, users_among
from spamguard.verdict import Finding, Policy

KEYWORDS = "KEYWORDS"
SUBJECT_WEIGHT, OPENING_WEIGHT = 2.0, 1.5
OPENING_BYTES = 500  # Some 90 English words or 160 Chinese characters: a paragraph or two.
MAX_NAMED = 5  # In a finding's reason.
_BREAK = BREAK.encode()
_List = tuple[int, Mapping[bytes, float]]  # An owner's rank, and the points of each of their patterns.


class KeywordSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How much the lists of `spamguard keywords` count."""

    max_points: Annotated[
        float,
        Meta(ge=0, le=1000, description="The most that all keywords together add to a score, or take off."),
    ] = 5.0


SETTINGS = table("keywords", KeywordSettings)


class Matcher:
    def __init__(self, patterns: Sequence[bytes]) -> None:
        self._patterns, self._phrases = patterns, Phrases(patterns)

    def weights_in_each(self, messages: Sequence[Message]) -> list[dict[bytes, float]]:
        """One after another, while the automaton is in the processor's caches."""
        return list(map(self.weights_in, messages))

    def weights_in(self, message: Message) -> dict[bytes, float]:
        """Each pattern that the message holds, with the weight of the first place where it stands."""
        links = unquote("\n".join(message.links))
        parts = [message.plain.replace("\n", BREAK, 1), undisguise(links).replace("\n", BREAK)]
        text = searchable(BREAK.join(parts))
        if not (found := self._phrases.found_in(text)):
            return {}
        body = text.index(_BREAK)
        rest = min(body + OPENING_BYTES, text.index(_BREAK, body + 1))
        return {
            self._patterns[number]: SUBJECT_WEIGHT if at < body else OPENING_WEIGHT if at < rest else 1.0
            for number, at in found.items()
        }


class Keywords(Snapshot):
    """All owners' keywords, as of one revision."""

    def __init__(self, revision: int = 0, points: Mapping[str, Mapping[bytes, float]] | None = None) -> None:
        self._revision, self._points = revision, points or {}
        # In order, the automaton is built in half the time.
        patterns = sorted(dict.fromkeys(chain.from_iterable(self._points.values())))
        self.matcher = Matcher(patterns) if patterns else None

    def refreshed(self, connection: Connection) -> Self:
        revision = store.revision(connection)
        return self if revision == self._revision else type(self)(revision, store.points_by_owner(connection))

    def users(self) -> set[str]:
        return users_among(self._points)

    def lists_of(self, policy: Policy) -> list[_List]:
        return [(rank_of(owner), self._points[owner]) for owner in policy.owners if owner in self._points]


class KeywordCheck(Check):
    sections = (SETTINGS,)
    stores = (store.STORE,)
    snapshots = (Keywords,)
    titles = (Title("KEYWORDS", "Listed keywords", "命中关键词"),)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(stored[Keywords].matcher and SETTINGS.of(self.settings).max_points)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        keywords = scan.stored[Keywords]
        lists, matcher = [keywords.lists_of(one.policy) for one in judgements], keywords.matcher
        if matcher and any(lists) and (weights := scan.batch.share(matcher.weights_in_each, scan.message)):
            return [self._findings(weights, own) for own in lists]
        return ()

    def _findings(self, weights: Mapping[bytes, float], lists: Sequence[_List]) -> Sequence[Finding]:
        # The most specific owner has the last word, and with no points switches a keyword off.
        # Where a user's groups disagree, the lenient one does.
        said = [(rank, own[pattern], pattern) for rank, own in lists for pattern in weights if pattern in own]
        points = {pattern: each for _, each, pattern in sorted(said, reverse=True)}
        hits = {pattern: each * weights[pattern] for pattern, each in points.items() if each}
        if not hits:
            return ()
        most = SETTINGS.of(self.settings).max_points
        total = max(-most, min(sum(hits.values()), most))
        strongest = sorted(hits, key=lambda pattern: (-abs(hits[pattern]), pattern))[:MAX_NAMED]
        reason = ", ".join(f'"{pattern.decode().strip()}" {hits[pattern]:+g}' for pattern in strongest)
        if len(hits) > MAX_NAMED:
            reason += f" and {len(hits) - MAX_NAMED} more"
        return (Finding(KEYWORDS, total, reason),)
