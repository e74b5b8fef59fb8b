"""The words that a user adds to their profile, or strikes from it."""

from collections.abc import Iterable, Mapping

from spamguard.checks.preferences import store
from spamguard.checks.preferences.building import rebuild
from spamguard.checks.preferences.store import Stance
from spamguard.checks.preferences.terms import SEGMENTER
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.message.disguises import undisguise
from spamguard.settings import Settings

MAX_WORDS = 200  # Of one user: each added word is looked for in every message.
MAX_WORD_CHARACTERS = 100


class ProfileFullError(UserError):
    def __init__(self) -> None:
        super().__init__(f"A profile takes {MAX_WORDS} words: reset some, or use `spamguard keywords`")


def change(
    connection: Connection, settings: Settings, user: str, words: set[str], stance: Stance | None
) -> None:
    """`words` are as `as_read` gives them. None takes back what was said of them."""
    with writing(connection):
        named = store.words(connection, user)
        if stance:
            if len(words.union(named)) > MAX_WORDS:
                raise ProfileFullError
            store.put_words(connection, user, words, stance)
        elif unknown := words.difference(named):
            raise UserError(f"{min(unknown)!r} was neither added nor struck: see `spamguard profile show`")
        else:
            store.remove_words(connection, user, words)
        rebuild(connection, settings, user)


def as_read(typed: Iterable[str]) -> set[str]:
    """As they would be read in a message."""
    return set(map(_word, typed))


def struck(named: Mapping[str, Stance]) -> list[bytes]:
    return [part for word in named if named[word] is Stance.STRUCK for part in SEGMENTER.words(word)]


def _word(typed: str) -> str:
    if len(typed) > MAX_WORD_CHARACTERS:
        raise UserError(f"{typed[:20]!r}... is too long: a word has at most {MAX_WORD_CHARACTERS} characters")
    if not typed.strip().isprintable() or len(typed.split()) != 1:
        raise UserError(f"{typed!r} is not one word: give each on its own, or use `spamguard keywords`")
    word = undisguise(typed).strip().lower()
    if not SEGMENTER.words(word):
        raise UserError(f"{typed!r} is punctuation, or too common to be read: choose another word")
    return word
