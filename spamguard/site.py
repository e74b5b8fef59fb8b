"""What the parts of the program add up to: one settings file and one database.

The checks are imported only when either is needed.
"""

import logging
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, cast

import msgspec

from spamguard.db.connection import Connection
from spamguard.db.database import Database, writing
from spamguard.db.store import Store
from spamguard.durations import HOUR_SECONDS
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.load import read_settings
from spamguard.settings.users import SiteAliases

# Over half a day, so that machines in any two time zones still make one run a day between them.
MIN_HOURS_APART = 13

log = logging.getLogger("spamguard")

_NIGHTLY_RUNS = Store({2: ["CREATE TABLE nightly_runs (started_at REAL NOT NULL)"]})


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


def with_alias_tables(home: Home, settings: Settings) -> Settings:
    """With the last good version of each of the mail server's tables, for `Users`."""
    if not settings.alias_tables.is_in_use:
        return settings
    from spamguard.aliases.store import kept_tables
    from spamguard.aliases.table import AliasTable
    from spamguard.checks.outgoing.settings import own_domains

    kept = kept_tables(home, settings)
    entries, is_current = [one.entries() for one in kept], all(one.state().is_current for one in kept)
    tables = AliasTable(entries, settings.alias_tables, own_domains(settings), is_current)
    return msgspec.structs.replace(settings, aliases=SiteAliases(settings.aliases, tables))


def with_fresh_alias_tables(home: Home, settings: Settings, is_mail_waiting: bool = False) -> Settings:
    """The same, after reading those that are out of date."""
    if settings.alias_tables.is_in_use:
        from spamguard.aliases.store import refresh

        try:
            refresh(home, settings, is_mail_waiting)
        except (UserError, OSError) as error:
            log.warning("The alias tables may be out of date, as they cannot be stored: %s", error)
    return with_alias_tables(home, settings)


@cache
def stores() -> tuple[Store, ...]:
    """In the order of their upkeep."""
    from spamguard import history, languages, logins, reports
    from spamguard.checks.registry import CHECKS
    from spamguard.classifier import examples, influence
    from spamguard.db import clock, revisions
    from spamguard.quarantine import store as quarantine
    from spamguard.signing import keys

    own = (revisions, clock, logins, languages, quarantine, history, reports, examples, influence, keys)
    of_checks = dict.fromkeys(one for check in CHECKS for one in check.stores)
    return (_NIGHTLY_RUNS, *(part.STORE for part in own), *of_checks)


def database(home: Home) -> Database:
    return Database(home, stores())


def connect(home: Home, **options: Any) -> AbstractContextManager[Connection]:  # noqa: ANN401
    """`Database.connect`, for the site in this state folder."""
    return database(home).connect(**options)


def claim_nightly_run(connection: Connection) -> bool:
    """True for the first of a site's machines to ask. It goes by PostgreSQL's clock, as theirs may differ."""
    with writing(connection):
        (now,) = connection.execute("SELECT date_part('epoch', clock_timestamp())").fetchone()
        query = "SELECT 1 FROM nightly_runs WHERE abs(started_at - ?) < ?"
        if connection.execute(query, (now, MIN_HOURS_APART * HOUR_SECONDS)).fetchone():
            return False
        connection.execute("DELETE FROM nightly_runs")
        connection.execute("INSERT INTO nightly_runs (started_at) VALUES (?)", (now,))
    return True
