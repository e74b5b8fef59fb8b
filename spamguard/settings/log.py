"""The [log] table."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class LogSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The daemon's log."""

    format: Annotated[
        Literal["text", "json"],
        Meta(description="Each [line](monitoring.md#the-log) as `key=value` pairs, or as a JSON object."),
    ] = "text"
