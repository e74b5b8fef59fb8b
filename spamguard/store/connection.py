"""What the store's modules need of a database connection."""

from sqlite3 import Connection

__all__ = ["Connection"]
