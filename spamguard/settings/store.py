"""The [store] table."""

import re
from typing import Annotated

from msgspec import Meta, Struct

HIDDEN = "***"

# With a bare `@` or `/` in a password, libpq would take a part of it for the host, and name that in errors.
_URL = re.compile(r"postgres(ql)?://([^@/\s]*@)?[^@\s]*")
_PASSWORD = re.compile(r"(://[^:@/]*:)[^@/]*(?=@)|([?&]\w*(?:password|secret)=)[^&]*")


class StoreSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The database. A change needs a restart."""

    url: Annotated[
        str | None,
        Meta(description="A `postgresql://` URL, for several machines. Absent: SQLite in the state folder."),
    ] = None

    def __post_init__(self) -> None:
        if self.url is not None and not _URL.fullmatch(self.url):
            raise ValueError(
                "url must be like postgresql://USER:PASSWORD@HOST/DATABASE; "
                "in a password, write `@` as %40, `/` as %2F, `%` as %25 and a space as %20"
            )


def without_password(url: str) -> str:
    return _PASSWORD.sub(lambda found: (found[1] or found[2]) + HIDDEN, url)
