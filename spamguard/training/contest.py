"""Whether a new model does no worse than the live one, on recent mail that is held out from both.

A model is nearly always right about mail that it was fitted on. So where one has been, a stand-in takes
its place: fitted as it was, but without that mail, and judging by its line.
"""

from dataclasses import dataclass, replace
from itertools import chain

from msgspec import structs

from spamguard.batches import in_batches
from spamguard.classifier.about import LINE_POINTS
from spamguard.classifier.examples import Example
from spamguard.classifier.model import Model
from spamguard.training.lessons import Lessons, Mail, latest
from spamguard.training.recipe import Recipe
from spamguard.training.training import class_sizes

_OF_EXAMPLES = 0.2
_OF_NEW_REPORTS = 0.5
_MOST_SPAM_LOST = 1 / 3


@dataclass(frozen=True)
class Mistakes:
    flagged: int
    missed: int

    @classmethod
    def of(cls, model: Model, mail: Mail) -> "Mistakes":
        points = chain.from_iterable(map(model.points_of, in_batches(map(Example.message, mail.values()))))
        scored = zip(mail.values(), points, strict=True)
        wrong = [one.is_spam for one, score in scored if (score >= LINE_POINTS) != one.is_spam]
        return cls(wrong.count(False), wrong.count(True))

    def __add__(self, other: "Mistakes") -> "Mistakes":
        return Mistakes(self.flagged + other.flagged, self.missed + other.missed)

    def loss(self, false_positive_cost: float) -> float:
        return false_positive_cost * self.flagged + self.missed


@dataclass(frozen=True)
class Contest:
    messages: int
    live: Mistakes
    new: Mistakes
    is_won: bool

    def __str__(self) -> str:
        return (
            f"of {self.messages:,} held-out messages it flagged {self.new.flagged:,} good and missed "
            f"{self.new.missed:,} spam, against {self.live.flagged:,} and {self.live.missed:,}"
        )


def contest(live: Model, known_to_live: set[bytes], new: Model, lessons: Lessons, recipe: Recipe) -> Contest:
    """The latest examples show what the new reports have broken, and the latest reports what they mend."""
    unknown = {
        key: one for key, one in (lessons.examples | lessons.reported).items() if key not in known_to_live
    }
    examples = latest(lessons.examples, _OF_EXAMPLES)
    reported = latest({key: one for key, one in lessons.reported.items() if key in unknown}, _OF_NEW_REPORTS)

    def mistakes(model: Model, fitted_on: Lessons, mail: Mail) -> Mistakes:
        if mail.keys() & (fitted_on.examples.keys() | fitted_on.reported.keys()):
            model = _stand_in(model, fitted_on.without(mail), recipe)
        return Mistakes.of(model, mail)

    live_lessons = lessons.without(unknown)
    before, after = mistakes(live, live_lessons, examples), mistakes(new, lessons, examples)
    # Reports may be wrong, so no gain on them pays for much harm to the examples.
    ham, spam = class_sizes(examples.values())
    is_safe = (
        after.flagged <= max(before.flagged, recipe.settings.ham_budget * ham)
        and after.missed <= before.missed + _MOST_SPAM_LOST * spam
    )
    before += mistakes(live, live_lessons, reported)
    after += mistakes(new, lessons, reported)
    cost = recipe.settings.false_positive_cost
    # No stand-in knows mail that was taken back. If that is the only change, a miss more is chance.
    only_forgets = lessons.examples.keys() | lessons.reported.keys() < known_to_live
    is_won = is_safe and (only_forgets or after.loss(cost) <= before.loss(cost))
    return Contest(len(examples) + len(reported), before, after, is_won)


def _stand_in(model: Model, lessons: Lessons, recipe: Recipe) -> Model:
    """The model itself if too little is left of its mail, which can only favour it."""
    if not (fitted := lessons.fit_once(replace(recipe, kind=model.about.kind))):
        return model
    return Model(structs.replace(fitted.about, scale=model.about.scale), fitted.table)
