"""Patterns that are compiled when they are first used.

`re` goes through a character class one code point at a time, so a pattern that names the Chinese characters
takes milliseconds to compile. `filter` starts anew for each message, and most need none of those.
"""

import re
from typing import AnyStr, Generic, cast


class LazyPattern(Generic[AnyStr]):
    def __init__(self, pattern: AnyStr, flags: int) -> None:
        self._source: tuple[AnyStr, int] = pattern, flags

    def __getattr__(self, name: str) -> object:
        """Called once for each name, which is then an attribute like any other."""
        found = getattr(re.compile(*self._source), name)
        setattr(self, name, found)
        return found


def compile_lazily(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """It has the methods of a compiled pattern, but the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", LazyPattern(pattern, flags))
