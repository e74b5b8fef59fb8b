"""What makes PostgreSQL take the store's SQL, and give and take the same values as SQLite."""

import itertools
import re
from functools import lru_cache

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap
from psycopg.types.numeric import Int2BinaryDumper, NumericBinaryLoader
from psycopg.types.string import StrDumperUnknown

MAX_CACHED_STATEMENTS = 256

# The planner puts the body in place of the call.
INSTR = (
    "CREATE FUNCTION instr(bytea, bytea) RETURNS integer "
    "LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT position($2 IN $1)'"
)

_TOKEN = re.compile(r"'[^']*'|\?|\bgroup_concat\b")


@lru_cache(MAX_CACHED_STATEMENTS)
def translated(sql: str) -> str:
    numbers = itertools.count(1)

    def spelled(token: re.Match[str]) -> str:
        if token[0] == "?":
            return f"${next(numbers)}"
        return "string_agg" if token[0] == "group_concat" else token[0]

    return _TOKEN.sub(spelled, sql)


class _PlainNumber(NumericBinaryLoader):
    """A sum or a mean of integers is `numeric`, which would otherwise come as a Decimal."""

    def load(self, data: Buffer) -> int | float:  # type: ignore[override]
        number = super().load(data)
        return int(number) if number.as_tuple().exponent == 0 else float(number)


class _TextWithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold one, and no sender may be able to make a batch fail by writing one."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\ufffd").encode()


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(bool, Int2BinaryDumper)
ADAPTERS.register_dumper(str, _TextWithoutNul)
ADAPTERS.register_loader("numeric", _PlainNumber)
