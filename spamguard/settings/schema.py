"""What the settings types say of themselves, for error messages and for the reference."""

from functools import cache
from inspect import cleandoc
from typing import Annotated, NamedTuple, get_args, get_origin

from msgspec import Meta, Struct, inspect, structs

from spamguard.settings import Settings

_TYPE_NAMES = {
    inspect.BoolType: "true or false",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.StrType: "text",
    inspect.DateType: "a date",
    inspect.VarTupleType: "a list",
    inspect.DictType: "a table",
}


class Key(NamedTuple):
    name: str
    type: object
    default: object
    help: str


class Table(NamedTuple):
    name: str
    help: str
    keys: type[Struct] | None  # None where the user chooses the keys, as in [aliases].
    is_named: bool  # There are many, as in [user."NAME"].

    @property
    def heading(self) -> str:
        return f'[{self.name}."NAME"]' if self.is_named else f"[{self.name}]"


@cache
def keys_of(table: type[Struct]) -> list[Key]:
    fields = structs.fields(table)
    return [Key(field.encode_name, field.type, field.default, _help(field.type)) for field in fields]


def tables(root: type[Settings]) -> list[Table]:
    found = []
    for key in keys_of(root):
        if isinstance(key.default, Struct):
            kind = type(key.default)
            found.append(Table(key.name, cleandoc(kind.__doc__ or ""), kind, is_named=False))
        else:
            _, entry = get_args(get_args(key.type)[0])  # Of Annotated[dict[str, entry], ...].
            is_named = issubclass(entry, Struct)
            found.append(Table(key.name, key.help, entry if is_named else None, is_named))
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
