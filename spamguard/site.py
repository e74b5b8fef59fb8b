"""What the parts of the program add up to: one settings file and one database.

The checks are imported only when either is needed, so that help starts at once.
"""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, cast

import msgspec

from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.store import Store
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.load import read_settings


@cache
def settings_type() -> type[Settings]:
    """`Settings` with the checks' tables."""
    from spamguard.checks.registry import CHECKS

    sections = dict.fromkeys(section for check in CHECKS for section in check.sections)

    def validate(settings: Settings) -> None:
        Settings.__post_init__(settings)
        for section in sections:
            section.validate(settings)

    fields: list[Any] = [(section.name, section.kind, section.default) for section in sections]
    made = msgspec.defstruct("SiteSettings", fields, bases=(Settings,), namespace={"__post_init__": validate})
    return cast(type[Settings], made)


def settings_of(**tables: object) -> Settings:
    """As if a file held these tables."""
    return msgspec.convert(tables, settings_type())


def load_settings(home: Home, named: Path | None) -> Settings:
    return read_settings(settings_type(), home, named)


@cache
def stores() -> tuple[Store, ...]:
    """In the order of their upkeep."""
    from spamguard import history, logins, reports
    from spamguard.checks.registry import CHECKS
    from spamguard.classifier import tables
    from spamguard.db import nightly_runs, revisions
    from spamguard.quarantine import store as quarantine

    own = (revisions, nightly_runs, logins, quarantine, history, reports, tables)
    return (*(part.STORE for part in own), *dict.fromkeys(one for check in CHECKS for one in check.stores))


def database(home: Home) -> Database:
    return Database(home, stores())


def connect(home: Home, **options: Any) -> AbstractContextManager[Connection]:  # noqa: ANN401
    """`Database.connect`, for the site in this state folder."""
    return database(home).connect(**options)
