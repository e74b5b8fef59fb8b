"""What the settings' types say of themselves, for error messages; and settings as text.

The text is TOML that loads again, or the reference in docs/settings.md, which `make docs` renews.
"""

from functools import cache
from inspect import cleandoc
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, inspect, structs

from spamguard.settings import Settings
from spamguard.settings.policy import Thresholds

_TYPE_NAMES = {
    inspect.BoolType: "true or false",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.StrType: "text",
    inspect.DateType: "a date",
    inspect.VarTupleType: "a list",
    inspect.DictType: "a table",
}

_INTRODUCTION = """\
# Settings

<!-- Generated from the types of the settings by `make docs`. -->

Settings come from the file named with `--config`, else from `spamguard.toml` in the state folder. Without a
file the defaults hold. [config/spamguard.toml](../config/spamguard.toml) is a short one to start from.

| Command | What it does |
|---|---|
| `spamguard config check` | Says whether the file is good, or which key is wrong |
| `spamguard config show` | Prints every setting, defaults included, as TOML |
| `spamguard config show --user ADDRESS` | Prints one recipient's thresholds, owners and rules |

## Whose thresholds apply

- The most specific table wins, key by key: `[user]`, then `[group]`, `[domain]` and `[policy]`.
- Letter case and `+tags` do not matter, and an international domain may be written either way
  (`bücher.example`, `xn--bcher-kva.example`). An alias gets the tables of its user and that user's domain.
- Mail is tagged from `tag_at`, [held](quarantine.md) from `quarantine_at` and refused from `reject_at`. The
  strictest one that the score reaches decides. By default mail is only tagged.
- `"never"` switches an inherited `quarantine_at` or `reject_at` off.
- A member of several groups gets, for each key, the highest value that those groups set.
- Mail below a recipient's `tag_at` is never held or rejected for its points. With `tag_at = 20` and an
  inherited `reject_at = 15`, mail is accepted below 20 points and rejected from there on.
- A table's own thresholds must not fall in the order `tag_at`, `quarantine_at`, `reject_at`.
- A table's `during` holds thresholds that replace its own while a [window](rules.md#time-windows) is open.
"""


class KeySchema(NamedTuple):
    name: str
    type: object
    default: object
    help: str


class TableSchema(NamedTuple):
    name: str
    help: str
    keys: type[Struct] | None  # None where the user chooses the keys, as in [aliases].
    is_named: bool  # There are many, as in [user."NAME"].

    @property
    def heading(self) -> str:
        return f'[{self.name}."NAME"]' if self.is_named else f"[{self.name}]"


@cache
def keys_of(table: type[Struct]) -> list[KeySchema]:
    fields = structs.fields(table)
    return [KeySchema(field.encode_name, field.type, field.default, _help(field.type)) for field in fields]


def tables(root: type[Settings]) -> list[TableSchema]:
    found = []
    for key in keys_of(root):
        if isinstance(key.default, Struct):
            kind = type(key.default)
            found.append(TableSchema(key.name, cleandoc(kind.__doc__ or ""), kind, is_named=False))
        else:
            _, entry = get_args(get_args(key.type)[0])  # Of Annotated[dict[str, entry], ...].
            is_named = issubclass(entry, Struct)
            found.append(TableSchema(key.name, key.help, entry if is_named else None, is_named))
    return found


def _help(annotation: object) -> str:
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    return "".join(note.description or "" for note in notes if isinstance(note, Meta))


def type_name(annotation: object) -> str:
    return _type_name(inspect.type_info(annotation))


def _type_name(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return _type_name(kind.type)
        case inspect.UnionType():
            return " or ".join(_type_name(one) for one in kind.types if not isinstance(one, inspect.NoneType))
        case inspect.LiteralType():
            return " or ".join(f'"{value}"' for value in kind.values)
    return _TYPE_NAMES[type(kind)]


def as_toml(settings: object) -> str:
    return msgspec.toml.encode(_without_absent(msgspec.to_builtins(settings))).decode()


def _without_absent(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null: a key is absent by being left out."""
    return {
        key: _without_absent(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }


def reference(root: type[Settings]) -> str:
    return "\n".join([_INTRODUCTION, *map(_section, tables(root))])


def _section(table: TableSchema) -> str:
    text = f"## `{table.heading}`\n\n{table.help}\n"
    if table.keys:
        text += "\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
        inherited = Thresholds.__struct_fields__
        for key in keys_of(table.keys):
            text += _row(key, "inherited" if key.name in inherited else "absent")
    return text


def _row(key: KeySchema, absent: str) -> str:
    default = (
        absent
        if key.default is None
        else f"`{msgspec.json.format(msgspec.json.encode(key.default), indent=0).decode()}`"
    )
    return f"| `{key.name}` | {type_name(key.type)} | {default} | {key.help} |\n"
