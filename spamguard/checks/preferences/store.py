"""Profiles and the words that users name, in the database and as workers hold them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import msgspec

from spamguard import reports
from spamguard.checks.near_copies.store import images_of
from spamguard.checks.preferences.profile import (
    PREFERENCES,
    Rated,
    RatedFeatures,
    encode,
    overruled,
    topics_of,
)
from spamguard.checks.preferences.terms import DIGEST_BYTES, SEGMENTER, hashed
from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.database import Database, writing
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Record, Store
from spamguard.errors import UserError
from spamguard.message.disguises import undisguise
from spamguard.message.record import unpacked
from spamguard.reports import SITE
from spamguard.settings import Settings

MAX_WORDS = 200  # Of one user: each added word is looked for in every message.
MAX_WORD_CHARACTERS = 100
MAX_HELD_BYTES = 2**25  # Of profiles in each process: those of some 150,000 reports.

_REVISION = "profiles"
_decode_features = msgspec.msgpack.Decoder(RatedFeatures).decode


class ProfileFullError(UserError):
    def __init__(self) -> None:
        super().__init__(f"A profile takes {MAX_WORDS} words: reset some, or use `spamguard keywords`")


class Stance(StrEnum):
    """What a user has said of a word."""

    WANTED = "wanted"
    UNWANTED = "unwanted"
    STRUCK = "struck"


@dataclass(frozen=True, eq=False)
class Profiles(Snapshot):
    """Left encoded: that is half the memory, and decoding one takes a microsecond.

    One for which there is no room is None, and is read when its user gets mail. The site's is always held.
    """

    only: tuple[str, ...] | None = None  # The users that a command will ask about. None is everybody.
    revision: int = 0
    by_user: Mapping[str, bytes | None] = field(default_factory=dict)
    database: Database | None = None  # A command's, whose scans have none.

    @classmethod
    def for_command(cls, database: Database, user: str | None) -> Self:
        return cls(None if user is None else (SITE, user), database=database)

    def users(self) -> set[str]:
        return self.by_user.keys() - {SITE}

    def refreshed(self, connection: Connection) -> Self:
        revision = revisions.current(connection, _REVISION)
        if revision == self.revision:
            return self
        if self.only is not None:
            found = {user: profile for user in self.only if (profile := find(connection, user))}
            return replace(self, revision=revision, by_user=found)
        since = self.revision if revisions.can_catch_up(self.revision, revision) else 0
        by_user = dict(self.by_user) if since else {}
        room = MAX_HELD_BYTES - sum(map(len, filter(None, by_user.values())))
        changed = "SELECT user_name, profile FROM profiles WHERE revision > ?"
        for user, profile in connection.stream(changed, (since,)):
            room += len(by_user.get(user) or b"")
            by_user[user] = held = profile if len(profile) <= room or user == SITE else None
            room -= len(held or b"")
        # A removed profile leaves no row behind, since that would keep an erased user's name.
        if len(by_user) != connection.execute("SELECT count(*) FROM profiles").fetchone()[0]:
            (names,) = connection.execute(
                "SELECT group_concat(user_name, ?) FROM profiles", ("\n",)
            ).fetchone()
            standing = set() if names is None else set(names.split("\n"))
            by_user = {user: profile for user, profile in by_user.items() if user in standing}
        return replace(self, revision=revision, by_user=by_user)


def find(connection: Connection, user: str) -> bytes | None:
    row = connection.execute("SELECT profile FROM profiles WHERE user_name = ?", (user,)).fetchone()
    return row[0] if row else None


def put(connection: Connection, user: str, profile: bytes | None) -> None:
    """In `writing`. None removes it. Workers hear of it only if it has changed."""
    if profile == find(connection, user):
        return
    revision = revisions.advance(connection, _REVISION)
    connection.execute("DELETE FROM profiles WHERE user_name = ?", (user,))
    if profile:
        connection.execute(
            "INSERT INTO profiles (user_name, revision, profile) VALUES (?, ?, ?)", (user, revision, profile)
        )


def rebuild(connection: Connection, settings: Settings, user: str) -> None:
    """In `writing`. The result does not depend on the clock, nor on any report that has been taken back."""
    rated, named = _rated_by(connection, user), words(connection, user)
    if not (rated or named):
        put(connection, user, None)
        return
    contradicted = set(overruled(rated))
    rated = [one for one in rated if one.digest not in contradicted]
    # What the postmaster's reports say of similar mail is the model's to learn, within its budget.
    # Nor could a single report win a vote, unless it is of good mail.
    has_topics = user != SITE and (len(rated) > 1 or any(one.rating > reports.NEUTRAL for one in rated))
    half_life_days = PREFERENCES.of(settings).half_life_days
    topics = topics_of(rated if has_topics else [], hashed(struck(named)), half_life_days)
    wanted, unwanted = (
        [word for word in named if named[word] is one] for one in (Stance.WANTED, Stance.UNWANTED)
    )
    put(connection, user, encode(rated, images_of(connection, user), topics, wanted, unwanted))


def overruled_reports(connection: Connection, user: str) -> set[bytes]:
    """The digests of those that count for nothing, while the user's later word on that mail stands."""
    headings = "SELECT 1 FROM report_extracts WHERE user_name = ? AND length(digest) > ? LIMIT 1"
    if not connection.execute(headings, (user, DIGEST_BYTES)).fetchone():
        return set()
    return set(overruled(_stored(connection, user)))


def words(connection: Connection, user: str) -> dict[str, Stance]:
    """In alphabetical order."""
    rows = connection.execute(
        "SELECT word, stance FROM profile_words WHERE user_name = ? ORDER BY word", (user,)
    )
    return {word: Stance(stance) for word, stance in rows}


def change_words(
    connection: Connection, settings: Settings, user: str, given: set[str], stance: Stance | None
) -> bool:
    """They are as `as_read` gives them. None takes back what was said of them. False if it was so already."""
    if stance is Stance.STRUCK and (phrases := [word for word in given if " " in word]):
        raise UserError(f"{min(phrases)!r} is not one word: strike each on its own")
    with writing(connection):
        named = words(connection, user)
        if stance and len(given.union(named)) > MAX_WORDS:
            raise ProfileFullError
        if not stance and (unknown := given.difference(named)):
            raise UserError(f"{min(unknown)!r} was neither added nor struck: see `spamguard profile show`")
        if all(named.get(word) is stance for word in given):
            return False
        rows = [(user, word) for word in given]
        connection.executemany("DELETE FROM profile_words WHERE user_name = ? AND word = ?", rows)
        if stance:
            connection.insert(
                "profile_words", ("user_name", "word", "stance"), [(*row, stance.value) for row in rows]
            )
        rebuild(connection, settings, user)
    return True


def as_read(typed: Iterable[str]) -> set[str]:
    """Words or phrases, as they would be read in a message."""
    return set(map(_word, typed))


def struck(named: Mapping[str, Stance]) -> list[bytes]:
    return [part for word in named if named[word] is Stance.STRUCK for part in SEGMENTER.words(word)]


def _word(typed: str) -> str:
    if len(typed) > MAX_WORD_CHARACTERS:
        raise UserError(f"{typed[:20]!r}... is too long: a word has at most {MAX_WORD_CHARACTERS} characters")
    if not (spaced := " ".join(typed.split())).isprintable():
        raise UserError(f"{typed!r} is not one word or phrase: it has characters that cannot be shown")
    word = " ".join(undisguise(spaced).lower().split())
    if not SEGMENTER.words(word):
        raise UserError(f"{typed!r} is punctuation, or too common to be read: choose another word")
    return word


def _rated_by(connection: Connection, user: str) -> list[Rated]:
    """Newest first. Brings the stored features up to date on the way."""
    connection.execute(
        "DELETE FROM report_extracts WHERE user_name = ? "
        "AND digest NOT IN (SELECT digest FROM reports WHERE user_name = ?)",
        (user, user),
    )
    unread = connection.execute(
        "SELECT digest, record FROM reports LEFT JOIN report_extracts USING (user_name, digest) "
        "WHERE user_name = ? AND extract IS NULL",
        (user,),
    )
    for digest, record in unread.fetchall():
        if message := unpacked(record):  # A damaged one must not stop a migration. The refit names it.
            features = msgspec.msgpack.encode(RatedFeatures.of(message))
            connection.execute("INSERT INTO report_extracts VALUES (?, ?, ?)", (user, digest, features))
    return _stored(connection, user)


def _stored(connection: Connection, user: str) -> list[Rated]:
    rows = connection.execute(
        "SELECT digest, rating, reported_at, extract "
        "FROM reports JOIN report_extracts USING (user_name, digest) "
        "WHERE user_name = ? ORDER BY reported_at DESC, digest",
        (user,),
    )
    return [Rated(digest, rating, at, _decode_features(features)) for digest, rating, at, features in rows]


def _renew_all(connection: Connection) -> None:
    """A migration has no settings, so the site's own apply again from the next upkeep."""
    connection.execute("DELETE FROM report_extracts")
    for user in reports.users(connection):
        rebuild(connection, Settings(), user)


def _rebuild_all(connection: Connection, settings: Settings) -> str:
    """This is how a change of settings reaches them. A user at a time, so that others can write."""
    users = reports.users(connection)
    for user in users:
        with writing(connection):
            rebuild(connection, settings, user)
    return f"{len(users):,} rebuilt"


def _export(connection: Connection, user: str) -> Iterator[Record]:
    for word, stance in words(connection, user).items():
        yield "profile word", {"word": word, "stance": stance}


def _erase(connection: Connection, user: str) -> dict[str, int]:
    put(connection, user, None)
    connection.execute("DELETE FROM report_extracts WHERE user_name = ?", (user,))
    erased = connection.execute("DELETE FROM profile_words WHERE user_name = ?", (user,))
    return {"profile words": erased.rowcount}


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE profiles (
                user_name TEXT PRIMARY KEY, revision INTEGER NOT NULL, profile BLOB NOT NULL
            )""",
            "CREATE INDEX idx_profiles_revision ON profiles (revision)",
            """CREATE TABLE report_extracts (
                user_name TEXT NOT NULL, digest BLOB NOT NULL, extract BLOB NOT NULL,
                PRIMARY KEY (user_name, digest)
            )""",
            """CREATE TABLE profile_words (
                user_name TEXT NOT NULL, word TEXT NOT NULL, stance TEXT NOT NULL,
                PRIMARY KEY (user_name, word)
            )""",
        ],
        8: [_renew_all],  # Profiles gained senders, links and images.
    },
    upkeep={"Profiles": _rebuild_all},
    export=_export,
    erase=_erase,
)
