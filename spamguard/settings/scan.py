"""The [scan] table."""

from typing import Annotated

from msgspec import Meta, Struct


class ScanSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How much work one message may cause."""

    max_bytes: Annotated[
        int,
        Meta(
            ge=2**10,  # Less would not hold a header.
            le=2**26,
            description="A message is judged on this much of its start, and a quarter as much of its end.",
        ),
    ] = 2**20
