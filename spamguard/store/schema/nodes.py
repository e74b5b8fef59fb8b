"""What several machines share beside the site's data: the model's files, and whose turn a night is."""

from sqlite_utils import Database


def create(database: Database) -> None:
    models = {"role": str, "checksum": bytes, "content": bytes}
    database.create_table("shared_models", models, pk="role", not_null=set(models))
    database.create_table("nightly_runs", {"started_at": float}, not_null={"started_at"})
