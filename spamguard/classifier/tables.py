"""The tables of the examples, and of the models that are made from them."""

from spamguard.db.store import Store

STORE = Store(
    migrations={
        1: [
            """CREATE TABLE examples (
                id INTEGER PRIMARY KEY, digest BLOB NOT NULL, is_spam INTEGER NOT NULL,
                source TEXT NOT NULL, received_at REAL NOT NULL, record BLOB NOT NULL
            )""",
            "CREATE UNIQUE INDEX idx_examples_digest ON examples (digest)",
            "CREATE TABLE words (word TEXT PRIMARY KEY, ham INTEGER, spam INTEGER)",
            """CREATE TABLE model_origins (
                version TEXT PRIMARY KEY, command TEXT NOT NULL, kind TEXT NOT NULL,
                reports INTEGER NOT NULL, lessons BLOB NOT NULL, measure TEXT, features INTEGER
            )""",
            """CREATE TABLE last_attempt (
                at REAL NOT NULL, inputs BLOB NOT NULL, outcome TEXT NOT NULL, paused_until REAL NOT NULL
            )""",
        ],
        2: [
            """CREATE TABLE shared_models (
                role TEXT PRIMARY KEY, checksum BLOB NOT NULL, content BLOB NOT NULL
            )""",
        ],
    },
    transient=["shared_models"],  # Models are copied as files.
)
