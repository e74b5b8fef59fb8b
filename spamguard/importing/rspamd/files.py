"""Rspamd's files: the sections that local.d and override.d add up to, and the maps that they name."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from spamguard.errors import UserError
from spamguard.importing.plan import MAX_INCLUDE_DEPTH, Line, Plan, matching_paths, read_text
from spamguard.importing.rspamd import ucl
from spamguard.importing.rspamd.ucl import Node

_LOCAL, _OVERRIDE = "local.d", "override.d"
_WHOLE_CONFIGURATIONS = ("rspamd.conf.local", "rspamd.conf.local.override", "rspamd.conf.override")
_SECTIONS = {"multimap", "dkim_signing", "options", "actions"}  # Those that a file may name for itself.
_VARIABLES = {"CONFDIR": "/etc/rspamd", "LOCAL_CONFDIR": "/etc/rspamd", "DBDIR": "/var/lib/rspamd"}
_VARIABLE = re.compile(rf"\$\{{?({'|'.join(_VARIABLES)})\}}?")
_CONFIGURATION_FOLDER = re.compile(r"/+(?:usr/local/)?etc/rspamd/(.*)")
_KIND_OF_MAP = re.compile(r"(?:(\w+);)?(?:(?:fallback|sign)\+)*(?:file://)?(.*)", re.DOTALL)
_MAP_LINE = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"|(/(?:[^/\\]|\\.)*/[^\s#]*|(?:\\#|[^\s#])+))([^#]*)')


class MapEntry(NamedTuple):
    line: Line
    key: str
    value: str
    kind: str  # Such as "regexp", if the map's path begins with one.


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / _LOCAL).is_dir() or (path / _OVERRIDE).is_dir():  # The rest of the folder is Rspamd's own.
        files = [*path.glob(f"{_LOCAL}/*"), *path.glob(f"{_OVERRIDE}/*")]
        files += [path / name for name in (*_WHOLE_CONFIGURATIONS, "rspamd.local.lua")]
    else:  # What is overridden must not be taken for what is in force.
        files = [*path.glob("*"), *(path.parent.glob(f"{_OVERRIDE}/*") if path.name == _LOCAL else ())]
    return sorted(file for file in files if file.is_file() and not file.name.startswith("."))


class Configuration:
    def __init__(self, plan: Plan, files: Sequence[Path]) -> None:
        self.sections: dict[str, Node] = {}
        self._plan = plan
        self._named: set[Path] = set()  # By another file, as a map, a key or an include.
        self._unread: dict[Path, str] = {}
        for file in sorted(files, key=_overrides):
            try:
                self._add(file)
            except UserError as error:
                self._unread[file] = str(error)

    def report_unread(self) -> None:
        for file, reason in self._unread.items():
            if file not in self._named:
                self._plan.incomplete.add(file)
                self._plan.leave_out(Line.whole(file), "the whole file", reason)

    def is_part_of_another(self, name: str) -> bool:
        """Such a section is only a map or an included file that lies in the same folder."""
        return name not in _SECTIONS and self.sections[name].line.path in self._named

    def places(self, written: str, line: Line) -> list[Path]:
        """Where a path may lead. In a copy of a server's files, the copy comes first."""
        path = _VARIABLE.sub(lambda found: _VARIABLES[found[1]], written)
        folder = line.origin.parent
        root = folder.parent if folder.name in (_LOCAL, _OVERRIDE, "modules.d") else folder
        path = path.replace("${CURDIR}", "$CURDIR").replace("$CURDIR", str(line.path.parent))
        places = [line.path.parent / path]
        if inside := _CONFIGURATION_FOLDER.fullmatch(path):
            is_renamed = not (root / _LOCAL).is_dir()  # Then the folder is a copy of local.d.
            places.insert(0, root / (inside[1].removeprefix(f"{_LOCAL}/") if is_renamed else inside[1]))
        elif root.parts[-2:] == ("etc", "rspamd"):
            places.insert(0, root.parent.parent / path.lstrip("/"))
        return places

    def find(self, written: str, line: Line) -> Path:
        places = self.places(written, line)
        self._named.update(places)
        for place in places:
            with suppress(OSError, ValueError):
                place.stat()
                return place
        return places[-1]  # Whoever reads it says what is wrong.

    def entries(self, source: Node) -> Iterator[MapEntry]:
        """Of a map: a file, several files, or a list of the entries themselves."""
        if "urls" in source.keys or "url" in source.keys:
            source = source.keys.get("urls") or source.keys["url"]
        for item in source.items:
            parts = _KIND_OF_MAP.fullmatch(item.text)
            assert parts  # All its parts are optional.
            kind, name = parts[1] or "", parts[2]
            if re.match(r"[\w+]+://", name):
                self._plan.leave_out(item.line, "the map", "only maps in local files are read")
            elif isinstance(source.value, list) and not _is_path(name):
                yield from _entries(item.line, item.text, "")
            else:
                with self._plan.reading(item.line, "the map"):
                    file = self.find(name, item.line)
                    if kind == "cdb" or file.suffix in (".zst", ".zstd", ".cdb"):
                        raise UserError(f"{file} is not plain text")
                    for number, text in enumerate(read_text(file).split("\n"), 1):
                        yield from _entries(Line(file, number, item.line.origin), text, kind)

    def _add(self, file: Path) -> None:
        if file.suffix not in (".conf", ".inc") and file.name not in _WHOLE_CONFIGURATIONS:
            raise UserError("Lua is not read" if file.suffix == ".lua" else "nothing imported refers to it")
        tree = self._parsed(Line.whole(file), ())
        is_module = file.parent.name in (_LOCAL, _OVERRIDE)
        is_whole = file.name in _WHOLE_CONFIGURATIONS or (not is_module and _SECTIONS & tree.keys.keys())
        for name, node in (tree.keys if is_whole else {file.stem: tree}).items():
            if (section := self.sections.setdefault(name, node)) is node:
                continue
            for key, child in node.keys.items():
                if _overrides(file):
                    if old := section.keys.get(key):
                        self._plan.leave_out(old.line, key, f"{child.line} overrides it")
                    section.keys[key] = child
                else:
                    section.merge(key, child)

    def _parsed(self, file: Line, above: tuple[Path, ...]) -> Node:
        return ucl.parse(read_text(file.path), file, partial(self._included, (*above, file.path)))

    def _included(self, above: tuple[Path, ...], line: Line, macro: str, written: str) -> Node:
        section = Node(line, {})
        with self._plan.reading(line, name := macro.partition("(")[0].strip()):
            if name not in (".include", ".try_include"):
                raise UserError("this macro is not understood")
            files = next(filter(None, map(matching_paths, self.places(written, line))), [])
            if not files and not re.search(r"try(?:_|\W*true)", macro):
                raise UserError(f"there is no {written}")
            self._named.update(files)
            for file in files:
                if file in above or len(above) > MAX_INCLUDE_DEPTH:
                    raise UserError("the files include each other without end")
                for key, node in self._parsed(Line(file, 0, line.origin), above).keys.items():
                    section.merge(key, node)
        return section


def _overrides(file: Path) -> bool:
    return file.parent.name == _OVERRIDE or file.suffix == ".override"


def _is_path(text: str) -> bool:
    """As against an entry, which may be a /pattern/ with flags."""
    return text.startswith(("/", "$", "./")) and not re.fullmatch(r"/.*/[imsxuOrL]*(?:\s.*)?", text)


def _entries(line: Line, text: str, kind: str) -> Iterator[MapEntry]:
    if found := _MAP_LINE.match(text):
        yield MapEntry(line, found[1] or found[2] or "", found[3].strip(), kind)
