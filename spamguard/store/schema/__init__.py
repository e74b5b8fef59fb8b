"""The tables, and the migrations that bring a database up to date."""

from collections.abc import Callable

from sqlite_utils import Database

from spamguard.store.schema import (
    correspondents,
    examples,
    fingerprints,
    history,
    history_index,
    keywords,
    lists,
    logins,
    models,
    nodes,
    profiles,
    quarantine,
    reports,
    revisions,
    thresholds,
)


def _create(database: Database) -> None:
    for tables in (
        correspondents,
        examples,
        fingerprints,
        history,
        keywords,
        lists,
        models,
        profiles,
        quarantine,
        reports,
        revisions,
    ):
        tables.create(database)


def _add_console_and_nodes(database: Database) -> None:
    for tables in (history_index, logins, nodes, thresholds):
        tables.create(database)


# Only ever append: a database's user_version is the number of these that it has had.
MIGRATIONS: tuple[Callable[[Database], None], ...] = (_create, _add_console_and_nodes)
