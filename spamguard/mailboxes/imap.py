"""Reading an IMAP account over verified TLS, in batches, without changing so much as a flag."""

import logging
import os
import re
import ssl
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from getpass import getpass
from urllib.parse import quote, unquote

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError
from msgspec import Struct

from spamguard.errors import UserError
from spamguard.mailboxes.stored import (
    MAX_MESSAGE_BYTES,
    SPECIAL_USES,
    FolderRole,
    Found,
    Reader,
    StoredMail,
    Wanted,
    role_of,
)

log = logging.getLogger("spamguard")

PASSWORD_VARIABLE = "SPAMGUARD_IMAP_PASSWORD"

_IMAPS_PORT = 993
# The user may hold a bare @, since most logins are addresses and few people type %40.
_URL = re.compile(
    r"(?P<account>imaps://(?P<user>[^/\s]+)@(?P<host>[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d{1,5}))?)"
    r"(?:/(?P<folder>.*))?",
    re.IGNORECASE,
)

TIMEOUT_SECONDS = 60  # Of silence. A server may take this long to index a large folder.
BATCH_MESSAGES = 200  # Enough to hide the round trips.
BATCH_BYTES = 8 << 20  # A batch is held in memory. A longer message is fetched alone.
SEARCH_MESSAGES = 10_000  # UIDs come on one line, and imaplib refuses a line of over a megabyte.

_SPECIAL_USES = {f"\\{use.lower()}".encode(): role for use, role in SPECIAL_USES.items()}
_HOLDS_NO_MAIL = {b"\\noselect", b"\\nonexistent"}


class ImapUrl(Struct, frozen=True):
    """imaps://user@host[:port][/Folder]"""

    account: str  # The URL without its folder.
    user: str
    host: str
    port: int
    folder: str

    @classmethod
    def parse(cls, text: str) -> "ImapUrl":
        """A URL that is refused is never quoted: any part of it could be a password."""
        if ":" in text.partition(":")[2].rpartition("@")[0]:
            raise UserError(
                f"A URL must not hold a password, since others can see commands: set ${PASSWORD_VARIABLE}, "
                "or type it at the prompt"
            )
        url = _URL.fullmatch(text)
        if not url or not 0 < (port := int(url["port"] or _IMAPS_PORT)) < 1 << 16:
            raise UserError("Cannot read that URL: write imaps://user@host[:port][/Folder] (IMAP over TLS)")
        folder = unquote(url["folder"] or "").strip("/")
        return cls(url["account"], unquote(url["user"]), url["host"].strip("[]"), port, folder)

    def password(self) -> str:
        return os.environ.get(PASSWORD_VARIABLE) or _ask_for_password(self.account)


@cache  # --ham and --spam often name two folders of one account.
def _ask_for_password(account: str) -> str:
    try:
        if sys.stdin.isatty():
            return getpass(f"Password for {account}: ")
    except EOFError:
        pass
    raise UserError(f"No password for {account}: set ${PASSWORD_VARIABLE}, or run this in a terminal")


@contextmanager
def open_imap(source: str, keys: Sequence[object] = ()) -> Iterator[tuple[Reader, FolderRole]]:
    """With the `keys` of a SEARCH, only the mail that matches them is read."""
    url = ImapUrl.parse(source)
    password = url.password()  # Before connecting: a server does not wait long for a login.
    try:
        context = ssl.create_default_context()  # Heeds $SSL_CERT_FILE.
        with IMAPClient(url.host, url.port, ssl_context=context, timeout=TIMEOUT_SECONDS) as client:
            client.normalise_times = False  # Local time is ambiguous when the clocks go back.
            log_in(client, url.user, password)
            # RFC 2971. Without it, 163.com and 126.com open no folder. Other servers may not know it.
            with suppress(IMAPClientError):
                client.id_({"name": "spamguard"})
            folders = _list_folders(client)
            own_role = FolderRole.GOOD
            if url.folder:
                name = _find_folder(folders, url)
                own_role, folders = folders[name], {name: FolderRole.GOOD}
            yield partial(_read_folders, client, url.account, folders, keys), own_role
    except (OSError, UnicodeError, IMAPClientError) as error:
        raise UserError(f"Cannot read {url.account}: {_explain(error)}") from None


def _explain(error: Exception) -> str:
    if isinstance(error, LoginError):  # The server's own words might repeat the password.
        return f"the login was refused; check the user name and the password (${PASSWORD_VARIABLE})"
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); "
            "check the host name, or name your own CA's file in $SSL_CERT_FILE"
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); the port must speak TLS from the start, as 993 does"
    if isinstance(error, TimeoutError):
        return f"no answer in {TIMEOUT_SECONDS} s; check the host and port, then try again"
    return f"{_quoted(error)}; check the host and port, then try again"


def _quoted(error: Exception) -> str:
    return repr(" ".join(str(error).split())[:200])


def log_in(client: IMAPClient, user: str, password: str) -> None:
    if client.has_capability("AUTH=PLAIN"):
        client.plain_login(user, password)  # RFC 4616: takes UTF-8.
    elif (user + password).isascii() and (user + password).isprintable():
        client.login(user, password)
    else:
        raise LoginError


def _list_folders(client: IMAPClient) -> dict[str, FolderRole]:
    """Each folder that can hold mail, in order of name, which puts a parent before its subfolders."""
    roles: dict[tuple[str, ...], FolderRole] = {}
    folders = {}
    for attributes, delimiter, name in sorted(client.list_folders(), key=lambda folder: folder[2]):
        uses = {attribute.lower() for attribute in attributes}
        path = tuple(name.split(delimiter.decode())) if delimiter else (name,)
        # A server need not list every level.
        known = next((depth for depth in range(len(path), 0, -1) if path[:depth] in roles), 0)
        by_name = role_of(path[known:], roles.get(path[:known], FolderRole.GOOD))
        roles[path] = max((_SPECIAL_USES[use] for use in uses if use in _SPECIAL_USES), default=by_name)
        if not uses & _HOLDS_NO_MAIL:
            folders[name] = roles[path]
    return folders


def _find_folder(folders: dict[str, FolderRole], url: ImapUrl) -> str:
    if url.folder in folders:
        return url.folder
    for name in folders:  # People type / whatever the server's delimiter, and in any case.
        if name.lower().replace(".", "/") == url.folder.lower().replace(".", "/"):
            return name
    some = ", ".join(map(repr, list(folders)[:20]))
    raise UserError(f"{url.account} has no folder {url.folder!r}: name one such as {some}")


def _read_folders(
    client: IMAPClient,
    account: str,
    folders: dict[str, FolderRole],
    keys: Sequence[object],
    top: FolderRole,
    wanted: Wanted,
) -> Iterator[Found]:
    """A folder that the server refuses is skipped, unless no other gives any mail."""
    refusals, found = [], None
    for name, own_role in folders.items():
        try:
            if wanted(role := max(own_role, top)):
                for found in _read_folder(client, name, f"{account}/{quote(name)}", role, keys):
                    yield found
        except IMAPClientAbortError:  # The connection is lost.
            raise
        except IMAPClientError as error:
            refusals.append(f"folder {name!r} of {account}: the server says {_quoted(error)}")
    if refusals and found is None:
        raise UserError(f"Cannot read the {refusals[0]}")
    for refusal in refusals:
        log.warning("Skipped what could not be read in the %s", refusal)


def _read_folder(
    client: IMAPClient, name: str, url: str, role: FolderRole, keys: Sequence[object]
) -> Iterator[Found]:
    # RFC 3501 sections 6.3.2 and 6.4.5: EXAMINE and PEEK leave \Seen and \Recent as they are.
    count = client.select_folder(name, readonly=True)[b"EXISTS"]
    for batch in _batches(client, _uids(client, count, keys)):
        fetched = client.fetch(batch, ["FLAGS", "INTERNALDATE", f"BODY.PEEK[]<0.{MAX_MESSAGE_BYTES}>"])
        for uid in batch:
            items = fetched.get(uid, {})
            if (raw := items.get(b"BODY[]<0>", items.get(b"BODY[]"))) is None:
                continue  # Expunged meanwhile.
            date = items.get(b"INTERNALDATE")
            mail = StoredMail(f"{url}/;UID={uid}", raw, date.timestamp() if date else None)  # RFC 5092.
            is_deleted = b"\\deleted" in map(bytes.lower, items.get(b"FLAGS", ()))
            yield mail, FolderRole.DELETED if is_deleted else role


def _uids(client: IMAPClient, count: int, keys: Sequence[object]) -> list[int]:
    # From the end, since an expunge moves later messages down: one may be seen twice, but none is missed.
    uids = set()
    for last in range(count, 0, -SEARCH_MESSAGES):
        uids.update(client.search([f"{max(last - SEARCH_MESSAGES + 1, 1)}:{last}", *keys]))
    return sorted(uids)


def _batches(client: IMAPClient, uids: list[int]) -> Iterator[list[int]]:
    for start in range(0, len(uids), BATCH_MESSAGES):
        batch: list[int] = []
        total = 0
        for uid, items in sorted(client.fetch(uids[start : start + BATCH_MESSAGES], ["RFC822.SIZE"]).items()):
            size = items.get(b"RFC822.SIZE") or 0
            if batch and total + size > BATCH_BYTES:
                yield batch
                batch, total = [], 0
            batch.append(uid)
            total += size
        yield batch
