"""Who has had mail from an address, as far back as the history goes."""

from collections.abc import Iterable

from spamguard.store.connection import Connection
from spamguard.store.history.entries import key


def audiences(connection: Connection, authors: Iterable[str]) -> dict[str, set[str]]:
    """The users who were sent mail with each address in From. One that is not on record is left out."""
    sought = {bytes(key(author)): author for author in authors}
    found: dict[str, set[str]] = {}
    if not sought:
        return found
    for senders, recipients in connection.stream("SELECT senders, recipients FROM history"):
        if author := sought.get(senders.split(b"\n")[-2]):
            lines = recipients.decode().split("\n")[1:-1]
            found.setdefault(author, set()).update(line.rpartition("\t")[0] for line in lines)
    return found
