"""Shortening an overlong link so that it still leads to the same host."""

import re

MAX_LINK_CHARACTERS = 500
MAX_USER_INFO_CHARACTERS = 100

# The WHATWG URL standard, section 4.4: any number of slashes, and then all up to the last @, precede a host.
_BEFORE_HOST = re.compile(r"((?i:https?:|ftp:)?)[/\\]{2,}+([^/\\?#]*@)?")
_IGNORED = re.compile("[\t\r\n]+")


def shortened_link(link: str, most: int = MAX_LINK_CHARACTERS) -> str:
    """Its start, unless that is padding which a browser passes over."""
    if len(link) <= MAX_LINK_CHARACTERS:
        return link
    bare = _IGNORED.sub("", link)
    if before := _BEFORE_HOST.match(bare):
        scheme, user_info = before.groups("")
        if len(user_info) > MAX_USER_INFO_CHARACTERS:
            user_info = user_info[:MAX_USER_INFO_CHARACTERS] + "@"
        bare = f"{scheme}//{user_info}{bare[before.end() :]}"
    return (bare if len(link) - len(bare) > MAX_USER_INFO_CHARACTERS else link)[:most]
