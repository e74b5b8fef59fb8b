"""Which mail is signed with which keys: outgoing mail by DKIM, and incoming mail by ARC if the site wishes.

keys keeps the keys, and fields writes the signatures. Only a site that signs loads fields and its libraries.
"""

import logging
from functools import partial

from msgspec.structs import replace

from spamguard.checks.authentication.settings import AUTHENTICATION
from spamguard.envelope import Direction, Envelope, Via
from spamguard.message.edit import mbox_line_as_field
from spamguard.outcome import Outcome
from spamguard.settings import Settings
from spamguard.settings.users import Users, canonical_domain
from spamguard.signing.keys import RSA, Key, Keyring

log = logging.getLogger("spamguard")


async def sign(
    outcome: Outcome, raw: bytes, is_cut: bool, keyring: Keyring, settings: Settings, users: Users
) -> None:
    """Adds signatures to each delivery's edits. They cover the other edits, so none may follow."""
    is_outgoing = outcome.envelope.direction is Direction.OUTGOING
    # What spamd and the pipe see is about to be delivered.
    sealer = "" if outcome.envelope.via is Via.DELIVERY else AUTHENTICATION.of(settings).seal_as
    if not (is_outgoing or sealer) or not outcome.deliveries or settings.marks.shadow:
        return
    from spamguard.checks.authentication.canonical import CanonicalBody, Header
    from spamguard.checks.authentication.dkim import SignedMessage
    from spamguard.signing import fields

    message = SignedMessage(raw, not is_cut)
    if is_outgoing:
        keys = _keys_of_sender(keyring, outcome.envelope, message.header.author() or "", users)
        write = partial(fields.signatures, keys)
    else:
        keys = [key for key in keyring.of(canonical_domain(sealer)) if key.algorithm == RSA]
        write = partial(fields.seal, keys, outcome.verdicts[0].summary.authentication_results)
    if not keys:
        return
    if is_cut:
        log.warning(
            "%s is not signed, as only its start could be kept", outcome.envelope.queue_id or "A message"
        )
        return

    def add_fields(header: Header, body: CanonicalBody) -> None:
        top, signed = mbox_line_as_field(raw[: header.body_start]), []
        # Of the fields that are signed, we edit only the subject.
        by_tag: dict[str, list[fields.NewField]] = {}
        for delivery in outcome.deliveries:
            edits = delivery.edits
            if edits.subject_tag not in by_tag:
                by_tag[edits.subject_tag] = write(Header(edits.applied_to(top)), body)
            edits = replace(edits, added=by_tag[edits.subject_tag] + edits.added)
            signed.append(replace(delivery, edits=edits))
        outcome.deliveries = signed

    await message.examine(add_fields)


def _keys_of_sender(keyring: Keyring, envelope: Envelope, author: str, users: Users) -> list[Key]:
    """Those of the author's domain, unless it is not the sender's: one site may host many customers."""
    local_part, _, domain = author.rpartition("@")
    keys, login = keyring.covering(domain), users.of_login(envelope.login)
    if not keys or users.is_address_of(author, envelope.login):
        return keys
    # A login that names no domain leaves only the envelope, which the mail server can tie to it.
    if sender := login if "@" in login else envelope.sender:
        return keys if keyring.covering(canonical_domain(sender.rpartition("@")[2])) == keys else []
    return keys if login in ("", local_part) else []  # An automatic answer.
