"""How the topics that a message resembles make one opinion of it. No single report is enough here."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

MIN_VOTES = 1.5  # In reports.
MAJORITY = 3  # How many times the votes of the other sides a side needs.
SAME_SOURCE_COSINE = 0.1  # A shop's receipts are not its advertisements.
STRANGER_VOTE = 0.6  # The most that another sender's topic counts, so that it takes three of them.


class Opinion(NamedTuple):
    side: int  # -1 unwanted, 0 neither, 1 wanted.
    reason: str
    is_firm: bool = True  # False if a spammer could bring it about without knowing the user's mail.


class Kin(StrEnum):
    """Whose mail a topic is, seen from the message."""

    SENDER = "this sender"
    LIST = "this list"
    STRANGER = "other senders"


class Vote(NamedTuple):
    worth: float
    cosine: float
    side: int
    kin: Kin
    has_replies: bool


def elected(votes: Iterable[Vote], is_reply: bool) -> Opinion | None:
    valid = [vote for vote in votes if _is_valid(vote, is_reply)]
    totals = {-1: 0.0, 0: 0.0, 1: 0.0}
    for vote in valid:
        totals[vote.side] += min(vote.worth, 1) * STRANGER_VOTE if vote.kin is Kin.STRANGER else vote.worth
    side = max(totals, key=totals.__getitem__)
    total = totals.pop(side)
    if not side or total < max(MIN_VOTES, MAJORITY * sum(totals.values())):
        return None
    winners = [vote for vote in valid if vote.side == side]
    best = max(winners)
    reason = (
        f"like mail from {best.kin} that the recipient {'wants' if side > 0 else 'does not want'} "
        f"(cosine {best.cosine:.2f}, worth {total:.1f} reports)"
    )
    is_firm = side < 0 or any(vote.kin is Kin.SENDER and vote.worth >= MIN_VOTES for vote in winners)
    return Opinion(side, reason, is_firm)


def _is_valid(vote: Vote, is_reply: bool) -> bool:
    # Whoever answers an offer uses its words, and spam may bear the address of a list or a colleague.
    if is_reply and vote.side < 0 and (vote.kin is Kin.STRANGER or not vote.has_replies):
        return False
    if vote.cosine >= SAME_SOURCE_COSINE:
        return True
    # A list talks of anything, but spam is not wanted for coming through one.
    return vote.kin is Kin.LIST and (is_reply or vote.side <= 0)
