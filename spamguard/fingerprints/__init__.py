"""Fingerprints that survive small edits. `note` and `drop` keep them in step with the reports."""

from collections.abc import Iterable

from spamguard.fingerprints.text import sketch_of
from spamguard.store import fingerprints as store
from spamguard.store.connection import Connection
from spamguard.store.reports import SPAM, Report


def note(connection: Connection, report: Report, images: Iterable[int]) -> None:
    """Call it in the transaction that adds the report. `images` are the hashes of the message's images."""
    if report.rating != SPAM and not report.is_good:
        return  # Mail that one user does not care for is no concern of the others.
    if sketch := sketch_of(report.message()):
        store.add(connection, report, "text", sketch)
    for image in set(images):
        store.add(connection, report, "image", image.to_bytes(8, "little"))


def drop(connection: Connection, report: Report) -> None:
    store.remove(connection, report)
