"""What a browser sends, read within bounds and made fit for the database."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

MAX_FORM_BYTES = 64 * 2**10  # Unless an action asks for more.
MAX_FIELDS = 1000  # A page of ticked boxes is far fewer.

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

Fields = ImmutableMultiDict[str, str]


class Form(NamedTuple):
    fields: Fields
    uploads: dict[str, bytes]


NO_FORM = Form(Fields(), {})


def storable(pairs: Iterable[tuple[str, object]]) -> Fields:
    return Fields([(name, _UNSTORABLE.sub("\ufffd", str(value))) for name, value in pairs])


async def read_form(request: Request, max_bytes: int) -> Form:
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise HTTPException(413)
        return message

    bounded = Request(request.scope, receive)
    async with bounded.form(max_files=1, max_fields=MAX_FIELDS, max_part_size=max_bytes) as form:
        parts = form.multi_items()
        return Form(
            storable((name, part) for name, part in parts if isinstance(part, str)),
            {name: await part.read() for name, part in parts if not isinstance(part, str)},
        )
