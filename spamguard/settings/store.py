"""The [store] table."""

from typing import Annotated

from msgspec import Meta, Struct


class StoreSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The database. A change needs a restart."""

    url: Annotated[
        str | None,
        Meta(description="A `postgresql://` URL, for several machines. Absent: SQLite in the state folder."),
    ] = None
