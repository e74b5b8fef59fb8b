"""The [dns_list] tables."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from spamguard.checks.dns_lists.well_known import KEYED_ZONES, WELL_KNOWN
from spamguard.settings import Settings, named_tables

MAX_LISTS = 16
DEFAULT_POINTS = 3.0
MAX_LIST_POINTS = 10  # Up or down: twice the default tag_at.
_ZONE = re.compile(r"(?=.{1,180}$)(?:[\w-]{1,63}\.)+[\w-]{1,63}\.?", re.ASCII)  # Leaves room for IPv6.
_KEY = re.compile(r"[A-Za-z0-9]{1,63}")
_LIST_NAME = re.compile(r"[A-Za-z0-9_-]{1,32}")
_NUMBER = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_CODE = re.compile(rf"127\.{_NUMBER}\.(?:{_NUMBER}|\*)\.{_NUMBER}")
_REFUSAL = re.compile(r"127\.(?:0\.0\.1|255\.255\..+|0\..+\.255)")  # URIBL and SURBL; Spamhaus; DNSWL.


class DnsList(Struct, frozen=True, forbid_unknown_fields=True):
    zone: Annotated[
        str, Meta(description="The domain under which the list is asked. A well-known list needs none.")
    ] = ""
    key: Annotated[
        str | None,
        Meta(description="Your key to the list, such as for Spamhaus's DQS. It goes before the zone."),
    ] = None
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
        Annotated[float, Meta(ge=-MAX_LIST_POINTS, le=MAX_LIST_POINTS)] | None,
        Meta(
            description="Added once if anything is listed. Below 0 for a list of good clients. "
            f"Absent: a well-known list's own, or else {DEFAULT_POINTS:g}."
        ),
    ] = None
    test_entry: Annotated[
        str,
        Meta(description="What the list always holds, if that is not `127.0.0.2` or, for domains, `test`."),
    ] = ""

    def __post_init__(self) -> None:
        if self.key is not None and not _KEY.fullmatch(self.key):
            raise ValueError("a key has only letters and digits; copy it from your account with the list")
        if "client" in self.checks and set(self.checks) != {"client"}:
            raise ValueError('a list holds addresses or domains; give "client" a table of its own')
        for code in self.codes:
            if not _CODE.fullmatch(code):
                raise ValueError(f'{code!r} is not a return code; write it like "127.0.0.2"')
            if is_refusal(code):
                raise ValueError(f"{code} is how lists refuse a query; take it out of codes")

    @property
    def domain(self) -> str:
        """Under which it is asked."""
        return f"{self.key}.{KEYED_ZONES.get(self.zone, self.zone)}" if self.key else self.zone

    def counts(self, code: str) -> bool:
        start, third, last = code.rsplit(".", 2)
        is_summed = (start, third) == ("127.0", "0") and any(int(last) & bit for bit in self.bits)
        return is_summed or code in self.codes or f"{start}.*.{last}" in self.codes


def finding_name(list_name: str) -> str:
    return f"DNSLIST_{list_name.upper().replace('-', '_')}"


def is_refusal(code: str) -> bool:
    return bool(_REFUSAL.fullmatch(code))


def _completed(name: str, written: DnsList) -> DnsList:
    """A table with a well-known name gets what it leaves out, unless it describes a whole list itself."""
    has_answers, known = bool(written.codes or written.bits), WELL_KNOWN.get(name.lower().replace("-", "_"))
    table = written
    if known and not (written.zone and has_answers):
        absent = asdict(DnsList())
        left_out = {key for key in absent if getattr(written, key) == absent[key]}
        left_out -= {"codes", "bits"} if has_answers else set()
        table = replace(written, **{key: known[key] for key in known.keys() & left_out})
    if not _ZONE.fullmatch(table.domain) or not table.zone:
        raise ValueError(
            'needs the domain of the list, such as zone = "bl.example.org", '
            f"or the name of a well-known one: {', '.join(WELL_KNOWN)}"
        )
    if table.key and not written.zone and table.zone not in KEYED_ZONES:
        raise ValueError("takes no key at its public zone; take the key out, or give the zone that it is for")
    if not (table.codes or table.bits):
        raise ValueError('needs the answers that count, such as codes = ["127.0.0.2"]')
    points = DEFAULT_POINTS if table.points is None else table.points
    if points < 0 and "client" not in table.checks:
        raise ValueError("anybody can name a good domain; only a list of clients may take points off")
    return replace(table, points=points)


def _complete_all(settings: Settings) -> None:
    """In place, so that `config show` tells what a name stands for."""
    lists = DNS_LISTS.of(settings)
    if len(lists) > MAX_LISTS:
        raise ValueError(f"there are {len(lists)} dns_list tables; keep at most {MAX_LISTS}")
    for name, written in lists.items():
        if not _LIST_NAME.fullmatch(name):
            raise ValueError(
                f"the name of dns_list {name!r} goes into headers; use up to 32 letters, digits, - and _"
            )
        try:
            lists[name] = _completed(name, written)
        except ValueError as error:
            raise ValueError(f'[dns_list."{name}"]: {error}') from None


DNS_LISTS = named_tables(
    "dns_list",
    DnsList,
    "A [DNS list](senders.md#dns-lists). There are none by default. A well-known one needs only its name.",
    _complete_all,
)
# What this process last found wrong with each list that it has tested: "" for nothing.
list_problems: dict[DnsList, str] = {}
