"""A month of mail for a made-up site: the same messages over and over, judged by the real engine."""

import email
import email.utils
import random
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.envelope import Envelope
from spamguard.outcome import Outcome
from spamguard.pipeline import Pipeline
from spamguard.verdict import Action, Verdict

DAYS = 30
USERS = [f"{name}@example.com" for name in ("ann", "bob", "chen", "dana", "eve", "farid", "sales")]
USERS += [f"{name}@example.org" for name in ("office", "li", "wang")]

# Good messages in each hour of a working day. Spam keeps no hours.
_GOOD_BY_HOUR = (4, 3, 2, 2, 3, 5, 9, 18, 34, 48, 52, 46, 33, 41, 50, 47, 38, 27, 17, 13, 11, 9, 7, 5)
_WEEKEND_SHARE = 0.5
_SPAM_AN_HOUR = 6
_OUTCOMES = {Action.QUARANTINE: "quarantined", Action.REJECT: "rejected"}


class Letter(NamedTuple):
    sender: str
    raw: bytes

    @classmethod
    def at(cls, path: Path) -> "Letter":
        raw = path.read_bytes().replace(b"\n", b"\r\n")
        return cls(email.utils.parseaddr(str(email.message_from_bytes(raw)["From"]))[1], raw)


def month_of(engine: Pipeline, good: Sequence[Letter], spam: Sequence[Letter]) -> Iterator[Outcome]:
    @cache
    def verdicts(letter: Letter, user: str) -> list[Verdict]:
        return engine.scan(Envelope(letter.sender, (user,)), letter.raw)

    chance, now = random.Random(0), time.time()
    popularity = [1 / (3 + place) for place in range(len(USERS))]
    for hours_ago in range(DAYS * 24, 0, -1):
        start = now - hours_ago * HOUR_SECONDS
        letters = chance.choices(good, k=round(_good_at(start) * chance.uniform(0.8, 1.2)))
        letters += chance.choices(spam, k=round(_spam_at(start) * chance.uniform(0.5, 1.5)))
        chance.shuffle(letters)
        for place, letter in enumerate(letters):
            (user,) = chance.choices(USERS, popularity)
            judged = verdicts(letter, user)
            envelope = Envelope(letter.sender, (user,), queue_id=f"{chance.getrandbits(40):010X}")
            at, outcome = (
                start + HOUR_SECONDS * place / len(letters),
                _OUTCOMES.get(judged[0].action, "accepted"),
            )
            yield Outcome("smtp", envelope, len(letter.raw), judged, outcome, at)


def _good_at(moment: float) -> float:
    local = time.localtime(moment + HOUR_SECONDS / 2)
    return _GOOD_BY_HOUR[local.tm_hour] * (_WEEKEND_SHARE if local.tm_wday >= 5 else 1)


def _spam_at(moment: float) -> float:
    """Some days bring a wave."""
    return _SPAM_AN_HOUR * random.Random(moment // DAY_SECONDS).choice((0.8, 1, 1, 1.2, 1.4, 2.5))
