"""How much each feature counts before any learner sees it."""

import numpy as np

from spamguard.training.dataset import Floats, Group
from spamguard.training.tally import Tally

_RARITY_POWER = 1.25
_FULL_STRENGTH_AT = 600  # Examples of each class.
_MIN_RECENT_HAM = 10  # Fewer say too little about what is common now.


def reference_strength(tally: Tally) -> float:
    """From 0 to 1. Reference mail would drown the examples of a small site, so there it counts for less."""
    ham = tally.sizes[Group.HAM] + tally.sizes[Group.OLDER_HAM]
    return min(1.0, min(ham, tally.sizes[Group.SPAM]) / _FULL_STRENGTH_AT)


def masses(tally: Tally) -> Floats:
    """The square of each feature's weight: high if it is rare, and if naive Bayes finds it one-sided."""
    in_spam, spam = tally.of_groups(Group.SPAM)
    in_ham, ham = tally.of_groups(Group.HAM, Group.OLDER_HAM)
    in_reference, reference = tally.of_groups(Group.REFERENCE)
    say = reference_strength(tally) ** 2
    ham_share = (in_ham + say * in_reference) / (ham + say * reference)
    spam_share = in_spam / spam
    in_recent, recent = tally.of_groups(Group.HAM)
    if _MIN_RECENT_HAM <= recent < ham / 2:
        # This year's dates or a gateway's new banner are in all the spam, but in recent good mail too.
        ham_share = np.maximum(ham_share, np.minimum(in_recent / recent, spam_share))
    examples = ham + spam
    occurrences = np.minimum(in_spam + in_ham + say * in_reference, examples)
    rarity = np.log((examples + 1) / (occurrences + 1)) + 0.1
    smoothing = 2 / examples
    one_sidedness = np.abs(np.log((spam_share + smoothing) / (ham_share + smoothing)))
    return np.asarray(rarity ** (2 * _RARITY_POWER) * one_sidedness)


def unseen_mass(tally: Tally) -> float:
    """A feature that training never saw weighs as much as one that it saw once."""
    once = np.zeros((len(Group), 2), np.int32)
    once[Group.SPAM, 0] = once[Group.OLDER_HAM, 1] = 1
    return float(masses(Tally(once, tally.sizes)).mean())
