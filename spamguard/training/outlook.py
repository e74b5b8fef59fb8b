"""What a new model may be expected to do, and how far the examples support that."""

import math
from collections.abc import Iterator

from msgspec.structs import astuple

from spamguard.training.training import Training

_EXAMPLES_TO_SHOW_A_RATE = 3  # No event in 3/p trials shows a rate under p, with 95% confidence.


def describe(training: Training, ham_budget: float) -> Iterator[str]:
    from scipy.special import betaincinv

    assert training.model.about.checked
    ham, flagged, spam, missed = astuple(training.model.about.checked)
    most = float(betaincinv(flagged + 1, ham - flagged, 0.95)) if flagged < ham else 1.0
    yield "At 5 points, on later mail than it had been fitted on:"
    rate = f"{flagged / ham:.2%}; under {most:.2%} with 95% confidence"
    yield f"  good mail flagged  {flagged:,} of {ham:,} ({rate})"
    yield f"  spam missed        {missed:,} of {spam:,} ({missed / spam:.1%})"
    needed = math.ceil(_EXAMPLES_TO_SHOW_A_RATE / ham_budget)
    if ham < needed:
        yield (
            f"Showing the budget of 1 in {1 / ham_budget:,.0f} takes {needed:,} good messages to check on.\n"
            "Until there are, the line is set with caution, and more good mail will let it catch more."
        )
