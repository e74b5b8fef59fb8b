"""The [console] table."""

from typing import Annotated

from msgspec import Meta, Struct


class ConsoleSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The web console, with `/metrics` and `/healthz`. `--console` overrides `listen`."""

    listen: Annotated[str | None, Meta(description="HOST:PORT.")] = None
