"""The [preferences] table."""

from typing import Annotated

from msgspec import Meta, Struct

from spamguard.settings import table


class PreferenceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How each user's [profile](preferences.md) counts."""

    half_life_days: Annotated[
        int,
        Meta(ge=1, le=36_500, description="The age at which a report says half as much of similar mail."),
    ] = 120
    doubt_points: Annotated[
        float,
        Meta(
            ge=0, le=1000, description="How far below `tag_at` a faint likeness to unwanted mail is enough."
        ),
    ] = 3.0


PREFERENCES = table("preferences", PreferenceSettings)
