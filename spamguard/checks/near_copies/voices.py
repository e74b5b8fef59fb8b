"""Counting who has called a message's near copies spam, and who has called them good."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from spamguard.durations import DAY_SECONDS
from spamguard.reports import SITE

# A campaign is over in days. Without a limit, a daily notice would collect complaints for a year.
CAMPAIGN_SECONDS = 14 * DAY_SECONDS


class Voice(NamedTuple):
    """One report of a near copy."""

    reported_at: float
    user: str
    is_good: bool


def is_campaign(voices: Iterable[Voice], quorum: int, user_of: Callable[[str], str]) -> bool:
    """Each user's last word counts, once. The postmaster's settles it.

    People seldom report good mail that was delivered, so one who does outweighs a whole quorum.
    `user_of` is asked again here, since an alias may be newer than a report.
    """
    since = time.time() - CAMPAIGN_SECONDS
    last_words = {user_of(voice.user): voice for voice in sorted(voices)}
    says_good = {
        user: voice.is_good
        for user, voice in last_words.items()
        if voice.is_good or voice.reported_at > since
    }
    if SITE in says_good:
        return not says_good[SITE]
    good = sum(says_good.values())
    return len(says_good) - good >= quorum * (1 + good)
