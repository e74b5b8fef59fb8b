"""Training so that no one user's reports cost the others much, however credible each of them is.

A model is made with a user's reports and another without. Both are checked on the same examples, which they
were not fitted on. If the first does much worse, fewer of the reports are tried.
"""

from collections.abc import Callable

import numpy as np

from spamguard.classifier.model import LINE_POINTS
from spamguard.training.fitting import Recipe, Training, class_sizes
from spamguard.training.vetting import Vetted

MAX_HARMLESS = 3  # Each trial costs a training, so users who pull less than so many harmless ones get none.
LEAST_PULL = 0.01  # For each example of the smaller class. Less cannot move the model much.

_SHARES = (1, 1 / 4, 1 / 16)  # Of a user's reports, in the order in which they are tried.
_MOST_COST = 0.015  # Of the spam that is caught without them. Half of what is promised for new mail.
_SURE_POINTS = 2.5 * LINE_POINTS


def train_fairly(vetted: Vetted, recipe: Recipe, announce: Callable[[str], None]) -> tuple[Vetted, Training]:
    """Returns the reports that are left, and the model made with them."""
    trained, harmless = vetted.training_set.train(recipe, announce), 0
    for user in vetted.heaviest(LEAST_PULL * min(class_sizes(vetted.examples.values()))):
        announce("Checking what one user's reports cost the others")
        without = vetted.with_share(user, 0)
        baseline = without.training_set.train(recipe)
        for share in _SHARES:
            some = vetted.with_share(user, share)
            tried = trained if share == 1 else some.training_set.train(recipe)
            if not _costs_too_much(tried, baseline, recipe):
                vetted, trained, harmless = some, tried, harmless + (share == 1)
                break
        else:
            vetted, trained = without, baseline
        if harmless == MAX_HARMLESS:
            break
    return vetted, trained


def _costs_too_much(tried: Training, baseline: Training, recipe: Recipe) -> bool:
    after, before = tried.model.about.checked, baseline.model.about.checked
    assert after
    assert before
    return (
        after.flagged > max(before.flagged, recipe.settings.ham_budget * before.ham)
        or after.missed - before.missed > _MOST_COST * (before.spam - before.missed)
        or _surely_caught(tried) < (1 - _MOST_COST) * _surely_caught(baseline)
    )


def _surely_caught(trained: Training) -> float:
    """New spam scores lower than the examples do, so one that is near the line counts only in part."""
    points = np.array(list(map(trained.model.about.scale.points, trained.held_out.spam)))
    return float(np.clip(points / _SURE_POINTS, 0, 1).sum())
