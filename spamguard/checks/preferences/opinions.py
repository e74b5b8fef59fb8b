"""What a profile says of a message: as a near copy, by its heading, by an added word, or by likeness."""

import math
import time

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.near_copies.text import NEAR, SKETCH_BYTES, sketch_of
from spamguard.checks.preferences import terms
from spamguard.checks.preferences.headings import heading_digest
from spamguard.checks.preferences.profile import FULL_WEIGHT, RATED, TOPIC, Profile, key_of
from spamguard.checks.preferences.settings import PREFERENCES
from spamguard.checks.preferences.topics import faded
from spamguard.checks.preferences.votes import Kin, Opinion, Vote, elected
from spamguard.classifier.views import WORDS_CHARACTERS, words_of
from spamguard.durations import DAY_SECONDS
from spamguard.message.disguises import has_chinese
from spamguard.message.record import Message, digest
from spamguard.reports import NEUTRAL
from spamguard.settings import Settings

# The cosine from which a message is like another sender's, and the same for mail that is nearly spam.
STRANGER_COSINE, DOUBTFUL_COSINE = 0.35, 0.15

_MIN_WORDS = 30  # A shorter text counts as this long, or its few words would be like anything.


class Reading:
    """One message at one moment. What profiles ask of it is worked out once, for all recipients."""

    __slots__ = ("_expired_at", "_half_life_days", "_message", "_now", "_vector")

    def __init__(self, message: Message, settings: Settings) -> None:
        self._message, self._now = message, time.time()
        self._expired_at = self._now - settings.reports.keep_days * DAY_SECONDS
        self._half_life_days = PREFERENCES.of(settings).half_life_days
        self._vector: tuple[NDArray[np.uint8], float] | None = None

    def opinion(self, profile: Profile, whose: str, is_in_doubt: bool) -> Opinion | None:
        """`whose` is for the reason: "the recipient" or "the postmaster"."""
        return (
            self._as_copy(profile, whose)
            or (self._by_heading(profile, whose) if profile.has_headings else None)
            or self._by_word(profile, whose)
            or self._by_likeness(profile, is_in_doubt)
        )

    def _as_copy(self, profile: Profile, whose: str) -> Opinion | None:
        """The newest report of this very text has the last word, or else the newest of a near copy."""
        if sketch := sketch_of(self._message):
            sketches = np.frombuffer(profile.sketches, np.uint8).reshape(SKETCH_BYTES, -1)
            agreeing = sketches == np.ndarray((SKETCH_BYTES, 1), np.uint8, sketch)
            agreed = np.add.reduce(agreeing.view(np.uint8), 0, np.uint8)
            (near,) = (agreed >= math.ceil(NEAR * SKETCH_BYTES)).nonzero()
            if not len(near):
                return None
            near = near[np.argsort(agreed[near] < SKETCH_BYTES, kind="stable")]
        else:  # Too short to have copies, it can still be the reported message itself.
            (near,) = (np.frombuffer(profile.rated, RATED)["key"] == key_of(digest(self._message))).nonzero()
        for _, at, rating, was_reply in np.frombuffer(profile.rated, RATED)[near].tolist():
            # However a reply quotes it, the answer to spam is not the spam.
            is_answer = rating < NEUTRAL and terms.is_reply(self._message) and not was_reply
            if at > self._expired_at and not is_answer:
                return _as_rated(f"a near copy of mail that {whose}", rating, at)
        return None

    def _by_heading(self, profile: Profile, whose: str) -> Opinion | None:
        rated = np.frombuffer(profile.rated, RATED)
        for _, at, rating, _ in rated[rated["key"] == key_of(heading_digest(self._message))].tolist():
            if at > self._expired_at:
                return _as_rated(f"the sender and subject of mail that {whose}", rating, at)
        return None

    def _by_word(self, profile: Profile, whose: str) -> Opinion | None:
        if not (profile.wanted_words or profile.unwanted_words):
            return None
        present, text = (
            words_of(self._message, terms.SEGMENTER),
            self._message.plain[:WORDS_CHARACTERS].lower(),
        )
        for side, added in ((1, profile.wanted_words), (-1, profile.unwanted_words)):
            for word in added:
                # Chinese has no boundaries, and the segmenter may cut a word differently in a sentence.
                if word in text and (has_chinese(word) or present >= terms.SEGMENTER.words(word)):
                    return Opinion(side, f'it has "{word}", which {whose} added')
        return None

    def _by_likeness(self, profile: Profile, is_in_doubt: bool) -> Opinion | None:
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
                if at > self._expired_at and (is_own or not is_list):
                    kin = Kin.STRANGER if not is_own else Kin.LIST if is_list else Kin.SENDER
                    worth = strength * faded(self._now - at, self._half_life_days)
                    votes.append(Vote(worth, cosine, side, kin, has_replies))
        return elected(votes, terms.is_reply(message))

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


def _as_rated(what_and_who: str, rating: int, at: int) -> Opinion:
    day = time.strftime("%Y-%m-%d", time.localtime(at))
    return Opinion((rating > NEUTRAL) - (rating < NEUTRAL), f"{what_and_who} rated {rating} of 5 on {day}")
