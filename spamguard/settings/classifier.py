"""The [classifier] table."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class ClassifierSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How `spamguard train` builds the model. A change takes effect at the next training."""

    starter: Annotated[
        bool | str,
        Meta(
            description="Whether to use the [starter model](training.md), or the path of one of your own. "
            "This takes effect at once."
        ),
    ] = True
    segmenter: Annotated[
        Literal["auto", "characters", "rjieba", "jieba"],
        Meta(description="What [splits Chinese](../training/README.md#the-sites-model) into words."),
    ] = "auto"
    dictionary: Annotated[
        str | None,
        Meta(description="A file of the site's own words for jieba: `word [frequency]` on each line."),
    ] = None
    ham_budget: Annotated[
        float,
        Meta(gt=0, le=0.1, description="The share of good mail that may be expected to reach 5 points."),
    ] = 0.001
    false_positive_cost: Annotated[
        float,
        Meta(ge=1, description="How many missed spam messages are as bad as one flagged good message."),
    ] = 9.0

    def __post_init__(self) -> None:
        if self.dictionary and self.segmenter != "jieba":
            raise ValueError('a dictionary needs segmenter = "jieba"')
