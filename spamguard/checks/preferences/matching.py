"""What a profile says of a message: as a near copy, by its heading, by an added word, or by likeness.

Mail is wanted only from the sender or the list whose mail was rated so.
"""

import math
import re
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.check import Scan
from spamguard.checks.near_copies.index import near_copies
from spamguard.checks.near_copies.text import SKETCH_BYTES, any_sketch_of
from spamguard.checks.preferences import terms
from spamguard.checks.preferences.profile import (
    FULL_WEIGHT,
    MARK,
    PREFERENCES,
    RATED,
    TOPIC,
    Profile,
    faded,
    key_of,
    side_of,
)
from spamguard.checks.preferences.sender import ClaimedSender
from spamguard.classifier.features import WORDS_CHARACTERS, words_of
from spamguard.durations import DAY_SECONDS
from spamguard.message.disguises import HAN, has_chinese
from spamguard.message.record import digest
from spamguard.reports import NEUTRAL
from spamguard.settings import Settings

MIN_VOTES = 1.5  # In reports.
MAJORITY = 3  # How many times the votes of the other sides a side needs.
SAME_SOURCE_COSINE = 0.1  # A shop's receipts are not its advertisements.
STRANGER_VOTE = 0.6  # The most that another sender's topic counts, so that it takes three of them.

# The cosine from which a message is like another sender's, and the same for mail that is nearly spam.
STRANGER_COSINE, DOUBTFUL_COSINE = 0.35, 0.15

_MIN_WORDS = 30  # A shorter text counts as this long, or its few words would be like anything.

_LETTER = rf"[^\W_{HAN}]"
_NOT_IN_A_WORD = f"(?!(?<={_LETTER}){_LETTER})"


class Preference(NamedTuple):
    side: int  # -1 unwanted, 0 neither, 1 wanted.
    reason: str
    is_firm: bool = True  # False if a spammer could bring it about without knowing the user's mail.
    is_by_likeness: bool = True  # False for the rated message itself, and for a word that was added.


class TopicSource(StrEnum):
    """Whose mail a topic is, seen from the message."""

    SENDER = "this sender"
    LIST = "this list"
    STRANGER = "other senders"


class TopicVote(NamedTuple):
    worth: float
    cosine: float
    side: int
    source: TopicSource
    has_replies: bool


def _by_majority(votes: Iterable[TopicVote], is_reply: bool) -> Preference | None:
    """Of the topics that a message resembles. No single report is enough here."""
    valid = [vote for vote in votes if _is_valid(vote, is_reply)]
    totals = {-1: 0.0, 0: 0.0, 1: 0.0}
    for vote in valid:
        is_strangers = vote.source is TopicSource.STRANGER
        totals[vote.side] += min(vote.worth, 1) * STRANGER_VOTE if is_strangers else vote.worth
    side = max(totals, key=totals.__getitem__)
    total = totals.pop(side)
    if not side or total < max(MIN_VOTES, MAJORITY * sum(totals.values())):
        return None
    winners = [vote for vote in valid if vote.side == side]
    if side > 0 and all(vote.source is TopicSource.STRANGER for vote in winners):
        return None
    return _as_voted(winners, total, MIN_VOTES)


def _as_voted(winners: Sequence[TopicVote], total: float, firm_worth: float) -> Preference:
    best = max(winners)
    side = best.side
    reason = (
        f"like mail from {best.source} that the recipient {'wants' if side > 0 else 'does not want'} "
        f"(cosine {best.cosine:.2f}, worth {total:.1f} reports)"
    )
    is_firm = side < 0 or any(
        vote.source is TopicSource.SENDER and vote.worth >= firm_worth for vote in winners
    )
    return Preference(side, reason, is_firm)


def _is_valid(vote: TopicVote, is_reply: bool) -> bool:
    # Whoever answers an offer uses its words, and spam may bear the address of a list or a colleague.
    if is_reply and vote.side < 0 and (vote.source is TopicSource.STRANGER or not vote.has_replies):
        return False
    if vote.cosine >= SAME_SOURCE_COSINE:
        return True
    # A list talks of anything, but spam is not wanted for coming through one.
    return vote.source is TopicSource.LIST and (is_reply or vote.side <= 0)


class ProfileMatcher:
    """One message at one moment. What profiles ask of it is worked out once, for all recipients."""

    __slots__ = ("_expired_at", "_half_life_days", "_message", "_now", "_vector", "sender")

    def __init__(self, scan: Scan, settings: Settings) -> None:
        self._message, self._now, self.sender = scan.message, time.time(), ClaimedSender(scan)
        self._expired_at = self._now - settings.reports.keep_days * DAY_SECONDS
        self._half_life_days = PREFERENCES.of(settings).half_life_days
        self._vector: tuple[NDArray[np.uint8], float] | None = None

    def preference(
        self, profile: Profile, whose: str, is_in_doubt: bool, is_spared: bool = False
    ) -> Preference | None:
        """`whose` is for the reason: "the recipient" or "the postmaster".

        Mail that `is_spared` is not unwanted for being like other mail.
        """
        copied = self._copied(profile)
        return (
            (self._as_copy(profile, copied, whose, is_spared) if copied else None)
            or (self._by_heading(profile, whose) if profile.has_headings else None)
            or self._by_word(profile, whose)
            or self._by_likeness(profile, is_in_doubt, is_spared, is_copy=bool(copied))
        )

    def by_images(self, profile: Profile, hashes: Sequence[int], whose: str) -> Preference | None:
        marks, rated = np.frombuffer(profile.spam_images, MARK), np.frombuffer(profile.rated, RATED)
        for image in hashes:
            near = near_copies("image", marks["hash"][np.newaxis], image.to_bytes(8, "little"))
            for at, rating in rated[marks["place"][near]][["at", "rating"]].tolist():
                if at > self._expired_at:
                    return _as_rated(f"the picture of mail that {whose}", rating, at)
        return None

    def _copied(self, profile: Profile) -> list[int]:
        """The places of the reports that it is a near copy of: of this very text first, then the newest."""
        if sketch := any_sketch_of(self._message):
            sketches = np.frombuffer(profile.sketches, np.uint8).reshape(SKETCH_BYTES, -1)
            near = near_copies("text", sketches, sketch)
        else:  # Too short to have copies, it can still be the reported message itself.
            (near,) = (np.frombuffer(profile.rated, RATED)["key"] == key_of(digest(self._message))).nonzero()
        places: list[int] = near.tolist()
        if profile.spam_links and (link := terms.sole_link(self._message)):
            marks = np.frombuffer(profile.spam_links, MARK)
            places += marks["place"][marks["hash"] == link].tolist()
        return places

    def _as_copy(self, profile: Profile, places: list[int], whose: str, is_spared: bool) -> Preference | None:
        own_key, rows = key_of(digest(self._message)), np.frombuffer(profile.rated, RATED)[places].tolist()
        for key, at, rating, was_reply, sender, _ in sorted(rows, key=lambda row: row[0] != own_key):
            if key == own_key or rating == NEUTRAL:
                counts = True
            elif rating > NEUTRAL:
                counts = sender == self.sender.key and self.sender.is_genuine(profile, is_copy=True)
            else:  # However a reply quotes it, the answer to spam is not the spam.
                counts = not is_spared and (was_reply or not terms.is_reply(self._message))
            if counts and at > self._expired_at:
                found = _as_rated(f"a near copy of mail that {whose}", rating, at)
                return found._replace(is_by_likeness=key != own_key)
        return None

    def _by_heading(self, profile: Profile, whose: str) -> Preference | None:
        rated = np.frombuffer(profile.rated, RATED)
        same = rated[rated["key"] == key_of(terms.heading_digest(self._message))]
        for at, rating in same[["at", "rating"]].tolist():
            if at > self._expired_at and (
                rating <= NEUTRAL or self.sender.is_genuine(profile, is_copy=False)
            ):
                return _as_rated(f"the sender and subject of mail that {whose}", rating, at)
        return None

    def _by_word(self, profile: Profile, whose: str) -> Preference | None:
        if not (profile.wanted_words or profile.unwanted_words):
            return None
        present = words_of(self._message, terms.SEGMENTER)
        text = self._message.plain[:WORDS_CHARACTERS].lower()
        for side, added in ((1, profile.wanted_words), (-1, profile.unwanted_words)):
            for word in added:
                if _has_phrase(text, word) if " " in word else _has_word(text, present, word):
                    return Preference(side, f'it has "{word}", which {whose} added', is_by_likeness=False)
        return None

    def _by_likeness(
        self, profile: Profile, is_in_doubt: bool, is_spared: bool, is_copy: bool
    ) -> Preference | None:
        if not profile.topics:
            return None
        topics, message = np.frombuffer(profile.topics, TOPIC), self._message
        own = {terms.sender_of(message), terms.list_of(message)} - {0}
        sources, cosines = topics["source"].tolist(), self._cosines(topics)
        least = DOUBTFUL_COSINE if is_in_doubt else STRANGER_COSINE
        if max(cosines) < least and own.isdisjoint(sources):
            return None
        votes = []
        for place, cosine in enumerate(cosines):
            if (is_own := sources[place] in own) or cosine >= least:
                _, _, _, at, strength, side, is_list, has_replies = topics[place].item()
                if at > self._expired_at and (is_own or not is_list) and not (is_spared and side < 0):
                    own_source = TopicSource.LIST if is_list else TopicSource.SENDER
                    source = own_source if is_own else TopicSource.STRANGER
                    worth = strength * faded(self._now - at, self._half_life_days)
                    votes.append(TopicVote(worth, cosine, side, source, has_replies))
        found = self._as_next_issue(profile, votes) or _by_majority(votes, terms.is_reply(message))
        if not found or found.side < 0:
            return found
        is_genuine = self.sender.is_genuine(profile, is_copy) if found.is_firm else not self.sender.is_forged
        return found if is_genuine else None

    def _as_next_issue(self, profile: Profile, votes: Sequence[TopicVote]) -> Preference | None:
        """One report is enough for a sender whose mail the user has only ever wanted."""
        own = [vote for vote in votes if vote.source is TopicSource.SENDER]
        if [vote.side for vote in own] != [1]:
            return None
        # Issues may share few words, but they lead to the same site. So does all the mail of a list.
        is_same_kind = own[0].cosine >= SAME_SOURCE_COSINE or (
            "list-post" not in self._message.headers and self.sender.has_familiar_link(profile)
        )
        return _as_voted(own, own[0].worth, firm_worth=0) if is_same_kind else None

    def _cosines(self, topics: NDArray[np.void]) -> list[float]:
        """Of the message's words, each counted once, with each topic's TF-IDF weights."""
        if self._vector is None:
            words = terms.opening_words(self._message)
            present = np.zeros(terms.TERM_COUNT, np.uint8)
            present.put(terms.hashed(words), 1)
            self._vector = present, FULL_WEIGHT * math.sqrt(max(len(words), _MIN_WORDS))
        present, lengths = self._vector
        products = np.add.reduce(present.take(topics["terms"]) * topics["weights"], 1, np.uint16)
        cosines: list[float] = (products / lengths).tolist()
        return cosines


def _has_word(text: str, present: set[bytes], word: str) -> bool:
    # Chinese has no boundaries, and the segmenter may cut a word differently in a sentence.
    return word in text and (has_chinese(word) or present >= terms.SEGMENTER.words(word))


def _has_phrase(text: str, phrase: str) -> bool:
    """Its words in order, with only white space between them, which Chinese may do without."""
    words = phrase.split()
    if not all(word in text for word in words):
        return False
    # `re` keeps the patterns that it has compiled.
    gap = rf"(?:\s+|{_NOT_IN_A_WORD})" if has_chinese(phrase) else r"\s+"
    return bool(re.search(_NOT_IN_A_WORD + gap.join(map(re.escape, words)) + _NOT_IN_A_WORD, text))


def _as_rated(what_and_who: str, rating: int, at: int) -> Preference:
    day = time.strftime("%Y-%m-%d", time.localtime(at))
    return Preference(side_of(rating), f"{what_and_who} rated {rating} of 5 on {day}")
