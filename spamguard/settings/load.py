"""Reading the settings file. Any fault in it becomes one line that names the file and the key."""

import contextlib
import difflib
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.policy import OwnPolicy, SitePolicy, Thresholds
from spamguard.settings.schema import TableSchema, keys_of, tables, type_name

MAX_FILE_BYTES = 2**24  # Room for some 200,000 user tables.

_TOML_WORDS = {
    " | null": "",
    "`object | array`": "a list or a table",
    "`str | array`": "text or a list",
    " - at `$[...]`": "",
    "`object`": "a table",
    "`array`": "a list",
    "`str`": "text",
    "`bool`": "true or false",
    "`float`": "a number",
    "`int`": "a whole number",
}


def settings_path(home: Home, named: Path | None) -> Path:
    return named or home.settings


def read_settings(root: type[Settings], home: Home, named: Path | None) -> Settings:
    """The settings in the `named` file, else in the state folder's, else the defaults."""
    path = settings_path(home, named)
    if not named and not path.exists() and not path.is_symlink():
        return root()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"larger than {MAX_FILE_BYTES >> 20} MiB; is this the settings file?")
        return _settings_from(root, tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        problem = f"{error.strerror}; check the path and its permissions"
    except UnicodeDecodeError:
        problem = "not UTF-8 text; save it as UTF-8"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"not valid TOML: {error}"
    except (ValueError, msgspec.ValidationError) as error:
        problem = str(error)
    raise UserError(" ".join(f"{path}: {problem}".splitlines()))


def _settings_from(root: type[Settings], document: dict[str, Any]) -> Settings:
    try:
        return msgspec.convert(document, root)
    except msgspec.ValidationError:
        # msgspec's own message names no table that the user named, so go through them one by one.
        known = {table.name: table for table in tables(root)}
        for name, content in document.items():
            if name not in known:
                raise ValueError(f"unknown setting `{name}`; {_advice(root, name, list(known))}") from None
            _find_fault(root, known[name], content)
        raise


def _find_fault(root: type[Settings], table: TableSchema, content: object) -> None:
    if not isinstance(content, dict):
        raise ValueError(f"`{table.name}` must be a table; write it as {table.heading}")
    if table.keys is None:
        for name, value in content.items():
            _check_value(f"{table.heading} `{name}`", value, str)
    elif not table.is_named:
        _find_fault_in_keys(root, table.heading, table.keys, content)
    else:
        for name, entry in content.items():
            if not isinstance(entry, dict):
                raise ValueError(f"[{table.name}] needs a name; write it as {table.heading}")
            _find_fault_in_keys(root, f'[{table.name}."{name}"]', table.keys, entry)


def _find_fault_in_keys(
    root: type[Settings], heading: str, kind: type[msgspec.Struct], content: dict[str, Any]
) -> None:
    with contextlib.suppress(msgspec.ValidationError):  # Most of many thousand tables are good.
        msgspec.convert(content, kind)
        return
    keys = {key.name: key for key in keys_of(kind)}
    for name, value in content.items():
        if name == "during" and issubclass(kind, SitePolicy | OwnPolicy):
            _find_fault_in_timed(root, heading, value)
        elif name in keys:
            _check_value(f"{heading} {name}", value, keys[name].type)
        elif isinstance(value, dict) and not _closest(name, list(keys)):
            raise ValueError(
                f'{heading} has no table `{name}`; quote a name with dots: [domain."example.com"]'
            )
        else:
            raise ValueError(f"{heading} unknown setting `{name}`; {_advice(root, name, list(keys))}")
    _check_value(heading, content, kind)


def _find_fault_in_timed(root: type[Settings], heading: str, during: object) -> None:
    if not isinstance(during, dict) or not all(isinstance(entry, dict) for entry in during.values()):
        raise ValueError(f"{heading} during needs a window and a threshold, like during.night.tag_at = 4")
    for window, entry in during.items():
        _find_fault_in_keys(root, f'{heading[:-1]}.during."{window}"]', Thresholds, entry)


def _check_value(place: str, value: object, kind: object) -> None:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem = str(error)
        if problem.startswith("Invalid enum") or " | str" in problem:  # msgspec does not name the choices.
            problem = f"Expected {type_name(kind)}, got {value!r}"
        elif problem.startswith(("Invalid RFC3339", "Expected `date")):
            problem = f"Expected a date like 2030-12-24, got {value}"
        for word, plain in _TOML_WORDS.items():
            problem = problem.replace(word, plain)
        raise ValueError(f"{place}: {problem}") from None


def _advice(root: type[Settings], name: str, choices: list[str]) -> str:
    for table in tables(root):
        # A stray `user` or `group` is more likely meant as that table than as a rule's owner.
        if table.keys and name in table.keys.__struct_encode_fields__ and not hasattr(root, name):
            return f"it belongs under {table.heading}"
    if close := _closest(name, choices):
        return f"did you mean `{close}`?"
    return f"choose from {', '.join(choices)}"


def _closest(name: str, choices: list[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.65)), None)
