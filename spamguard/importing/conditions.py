"""What an imported rule tests, and the [rule] tables that say so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from spamguard.checks.rules.settings import Rule
from spamguard.checks.rules.terms import FACTS, RULE_NAMES
from spamguard.errors import UserError

Table = dict[str, Any]


class Test(NamedTuple):
    place: str  # A field, or one of the facts that a rule can test.
    value: str  # For a field, a pattern.


@dataclass(frozen=True)
class Clauses:
    """A rule's, but they may be nested."""

    all: "tuple[Condition, ...]" = ()
    any: "tuple[Condition, ...]" = ()
    none: "tuple[Condition, ...]" = ()
    at_least: int = 1


Condition = Test | Clauses


def all_of(*conditions: Condition) -> Condition:
    needed: list[Condition] = []
    barred: list[Condition] = []
    choosing = Clauses()  # One rule has room for one choice.
    for one in map(_as_clauses, conditions):
        if one.any and choosing.any:
            needed.append(one)
        else:
            needed += one.all
            barred += one.none
            choosing = one if one.any else choosing
    return Clauses(tuple(needed), choosing.any, tuple(barred), choosing.at_least)


def any_of(*conditions: Condition) -> Condition:
    choices = tuple(choice for one in conditions for choice in _choices(one))
    return choices[0] if len(choices) == 1 else Clauses(any=choices)


def negation(condition: Condition) -> Condition:
    def opposite(one: Condition) -> Condition:
        is_negation = isinstance(one, Clauses) and one == Clauses(none=one.none)
        return any_of(*_as_clauses(one).none) if is_negation else Clauses(none=(one,))

    return all_of(*map(opposite, _choices(condition)))


def search(fields: Iterable[str], *patterns: str) -> Condition:
    return any_of(*(Test(field, pattern) for field in fields for pattern in patterns))


def in_envelope(field: str, headers: Iterable[str], *patterns: str) -> Condition:
    """Where the envelope is unknown, as it is to spamd, the addresses in the headers stand in for it."""
    written = search((f"address.{name}" for name in headers), *patterns)
    return any_of(search([field], *patterns), all_of(written, negation(Test(field, "@"))))


def _as_clauses(condition: Condition) -> Clauses:
    return Clauses(all=(condition,)) if isinstance(condition, Test) else condition


def _choices(condition: Condition) -> tuple[Condition, ...]:
    is_choice = isinstance(condition, Clauses) and condition == Clauses(any=condition.any)
    return _as_clauses(condition).any if is_choice else (condition,)


def tables_of(name: str, condition: Condition, effect: Table, user: str | None) -> dict[str, Table]:
    """The rule, and NAME/1 and so on for what is nested in it."""
    tables: dict[str, Table] = {}

    def add(name_here: str, clauses: Clauses, keys: Table) -> str:
        table = tables[name_here] = {}
        for key, conditions in (("all", clauses.all), ("any", clauses.any), ("none", clauses.none)):
            for one in conditions:
                test = (
                    one if isinstance(one, Test) else Test(RULE_NAMES, add(f"{name}/{len(tables)}", one, {}))
                )
                if test.place not in FACTS:
                    table["regex"] = True
                table.setdefault(key, {}).setdefault(test.place, []).append(test.value)
        if clauses.at_least > 1:
            table["at_least"] = clauses.at_least
        _share_patterns(table)
        table |= keys | ({"user": user} if user else {})
        try:
            msgspec.convert(table, Rule)
        except msgspec.ValidationError as error:
            raise UserError(str(error)) from None
        return name_here

    add(name, _as_clauses(condition), effect)
    return tables


def _share_patterns(table: Table) -> None:
    """Write them once, if several fields are searched for the same."""
    places = table.get("any", {})
    if len(places) > 1 and places.keys().isdisjoint(FACTS) and len(set(map(tuple, places.values()))) == 1:
        table["fields"], table["any"] = list(places), next(iter(places.values()))


def needed_rules(tables: Mapping[str, Table], besides: Iterable[str] = ()) -> set[str]:
    """Those that have an effect, with all that they name."""
    waiting = [*besides, *(name for name, table in tables.items() if "points" in table or "action" in table)]
    needed = set()
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting += named_rules(tables[name]) if name in tables else ()
    return needed


def named_rules(table: Table) -> list[str]:
    clauses = (table.get(key) for key in ("all", "any", "none"))
    return [name for clause in clauses if isinstance(clause, dict) for name in clause.get(RULE_NAMES, ())]
