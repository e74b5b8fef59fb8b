"""The [dns_list] tables."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from spamguard.settings import Settings, named_tables

MAX_LISTS = 16
MAX_LIST_POINTS = 10  # Up or down: twice the default tag_at.
_ZONE = re.compile(r"(?=.{1,180}$)(?:[\w-]{1,63}\.)+[\w-]{1,63}\.?", re.ASCII)  # Leaves room for IPv6.
_LIST_NAME = re.compile(r"[A-Za-z0-9_-]{1,32}")
_NUMBER = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_CODE = re.compile(rf"127\.{_NUMBER}\.(?:{_NUMBER}|\*)\.{_NUMBER}")
_REFUSAL = re.compile(r"127\.(?:0\.0\.1|255\.255\..+|0\..+\.255)")  # URIBL and SURBL; Spamhaus; DNSWL.


class DnsList(Struct, frozen=True, forbid_unknown_fields=True):
    zone: Annotated[str, Meta(description="The domain under which the list is asked. Required.")] = ""
    checks: Annotated[
        tuple[Literal["client", "sender", "links"], ...],
        Meta(
            min_length=1,
            description='What is looked up: `"client"` in a list of addresses; `"sender"`, `"links"` or '
            "both in a list of domains.",
        ),
    ] = ("client",)
    codes: Annotated[
        tuple[str, ...],
        Meta(description='The answers that count, such as `"127.0.0.2"` or `"127.0.*.3"`.'),
    ] = ()
    bits: Annotated[
        tuple[Literal[2, 4, 8, 16, 32, 64, 128], ...],
        Meta(description="In place of `codes`, for a list that answers 127.0.0.X with a sum of these."),
    ] = ()
    points: Annotated[
        float,
        Meta(
            ge=-MAX_LIST_POINTS,
            le=MAX_LIST_POINTS,
            description="Added once if anything is listed. Below 0 for a list of good clients.",
        ),
    ] = 3.0
    test_entry: Annotated[
        str,
        Meta(description="What the list always holds, if that is not `127.0.0.2` or, for domains, `test`."),
    ] = ""

    def __post_init__(self) -> None:
        if not _ZONE.fullmatch(self.zone):
            raise ValueError('needs the domain of the list, such as zone = "bl.example.org"')
        if "client" in self.checks and set(self.checks) != {"client"}:
            raise ValueError('a list holds addresses or domains; give "client" a table of its own')
        if self.points < 0 and "client" not in self.checks:
            raise ValueError("anybody can name a good domain; only a list of clients may take points off")
        if not (self.codes or self.bits):
            raise ValueError('needs the answers that count, such as codes = ["127.0.0.2"]')
        for code in self.codes:
            if not _CODE.fullmatch(code):
                raise ValueError(f'{code!r} is not a return code; write it like "127.0.0.2"')
            if is_refusal(code):
                raise ValueError(f"{code} is how lists refuse a query; take it out of codes")

    def counts(self, code: str) -> bool:
        start, third, last = code.rsplit(".", 2)
        is_summed = (start, third) == ("127.0", "0") and any(int(last) & bit for bit in self.bits)
        return is_summed or code in self.codes or f"{start}.*.{last}" in self.codes


def finding_name(list_name: str) -> str:
    return f"DNSLIST_{list_name.upper().replace('-', '_')}"


def is_refusal(code: str) -> bool:
    return bool(_REFUSAL.fullmatch(code))


def _validate(settings: Settings) -> None:
    lists = DNS_LISTS.of(settings)
    if len(lists) > MAX_LISTS:
        raise ValueError(f"there are {len(lists)} dns_list tables; keep at most {MAX_LISTS}")
    for name in lists:
        if not _LIST_NAME.fullmatch(name):
            raise ValueError(
                f"the name of dns_list {name!r} goes into headers; use up to 32 letters, digits, - and _"
            )


DNS_LISTS = named_tables(
    "dns_list", DnsList, "A [DNS list](dns.md#dns-lists). There are none by default.", _validate
)
# What this process last found wrong with each list that it has tested: "" for nothing.
list_problems: dict[DnsList, str] = {}
