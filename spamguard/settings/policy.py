"""The [policy], [domain], [group] and [user] tables: at how many points mail is tagged, held or rejected."""

from collections.abc import Container, Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct

from spamguard.settings.windows import check_windows_exist

MAX_POINTS = 1_000_000  # Far beyond any score. Having bounds also keeps out TOML's `nan` and `inf`.

Points = Annotated[float, Meta(ge=-MAX_POINTS, le=MAX_POINTS)]
_TAG_AT = Meta(description="Mail with this many points is marked as spam.")
_QUARANTINE_AT = Meta(description='Mail with this many points is held back. `"never"` switches that off.')
_REJECT_AT = Meta(description='Mail with this many points is refused. `"never"` switches that off.')
_DURING = Meta(description="Other thresholds while a window is open: `during.night.tag_at = 4`.")


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """A key that is left out is inherited."""

    tag_at: Annotated[Points | None, _TAG_AT] = None
    quarantine_at: Annotated[Points | Literal["never"] | None, _QUARANTINE_AT] = None
    reject_at: Annotated[Points | Literal["never"] | None, _REJECT_AT] = None


class SitePolicy(Struct, frozen=True, forbid_unknown_fields=True):
    """Thresholds for the whole site."""

    tag_at: Annotated[Points, _TAG_AT] = 5.0
    quarantine_at: Annotated[Points | Literal["never"], _QUARANTINE_AT] = "never"
    reject_at: Annotated[Points | Literal["never"], _REJECT_AT] = "never"
    during: Annotated[dict[str, Thresholds] | None, _DURING] = None

    def __post_init__(self) -> None:
        _check_order(self.tag_at, self)


class OwnPolicy(Thresholds, frozen=True, forbid_unknown_fields=True):
    """Of a domain, a group or a user."""

    during: Annotated[dict[str, Thresholds] | None, _DURING] = None


class GroupPolicy(OwnPolicy, frozen=True, forbid_unknown_fields=True):
    members: Annotated[tuple[str, ...], Meta(description="The users' addresses or logins.")] = ()


def check_thresholds(
    site: SitePolicy, levels: Mapping[str, Mapping[str, OwnPolicy]], windows: Container[str]
) -> None:
    """Refuse a threshold below every tag_at that it could meet. `levels` runs from broad to specific."""
    lowest = _check_policy("policy", site, site.tag_at, windows)
    for level, tables in levels.items():
        inherited = lowest
        for name, table in tables.items():
            lowest = min(lowest, _check_policy(f'{level}."{name}"', table, inherited, windows))


def _check_policy(
    name: str, table: SitePolicy | OwnPolicy, inherited: float, windows: Container[str]
) -> float:
    """Returns the lowest tag_at that the table has at any time."""
    usual = lowest = inherited if table.tag_at is None else table.tag_at
    _check_order(usual, table, f"[{name}] ")
    if table.during:
        check_windows_exist(f"[{name}]", table.during, windows)
        for window, timed in table.during.items():
            tag_at = usual if timed.tag_at is None else timed.tag_at
            _check_order(tag_at, timed, f'[{name}.during."{window}"] ')
            lowest = min(lowest, tag_at)
    return lowest


def _check_order(tag_at: float, table: SitePolicy | Thresholds, heading: str = "") -> None:
    lower_key, lower = "tag_at", tag_at
    for key, points in (("quarantine_at", table.quarantine_at), ("reject_at", table.reject_at)):
        if isinstance(points, int | float):
            if points < lower:
                raise ValueError(
                    f"{heading}{key} ({points:g}) is below {lower_key} ({lower:g}); "
                    f'raise it, lower {lower_key}, or write {key} = "never"'
                )
            lower_key, lower = key, points
