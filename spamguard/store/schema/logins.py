"""The postmaster's password, the tokens that stand for a login, and recent attempts to log in."""

from sqlite_utils import Database


def create(database: Database) -> None:
    password = {"id": int, "hash": str}
    database.create_table("postmaster_password", password, pk="id", not_null=set(password))
    tokens = {"hash": bytes, "kind": str, "user_name": str, "expires_at": float}
    table = database.create_table("login_tokens", tokens, pk="hash", not_null=set(tokens))
    table.create_index(["expires_at"])
    counts = {"source": bytes, "attempts": int, "expires_at": float}
    table = database.create_table("login_attempts", counts, pk="source", not_null=set(counts))
    table.create_index(["expires_at"])
