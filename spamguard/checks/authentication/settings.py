"""The [authentication] table, and the names that follow from it."""

import os
from typing import Annotated, Literal

from msgspec import Meta, Struct

from spamguard.envelope import Via
from spamguard.settings import Settings, table
from spamguard.verdict import Action

_NAME = r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*"
_Name = Annotated[str, Meta(pattern=rf"^{_NAME}\Z", max_length=253)]
_OnFailure = Literal["points", "tag", "quarantine", "reject"]


class AuthenticationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How senders are [authenticated](senders.md#spf-dkim-and-dmarc)."""

    enabled: Annotated[bool, Meta(description="Verify SPF, DKIM and DMARC.")] = True
    authserv_id: Annotated[
        str,
        Meta(
            pattern=rf"^({_NAME})?\Z",
            max_length=253,
            description="Our name in `Authentication-Results`. If empty, as for `relay.hostname`.",
        ),
    ] = ""
    trusted_authserv_ids: Annotated[
        tuple[_Name, ...],
        Meta(
            description="Front servers whose `Authentication-Results` are used in place of our own. "
            "Each must remove incoming fields that claim its name."
        ),
    ] = ()
    trusted_arc_sealers: Annotated[
        tuple[_Name, ...],
        Meta(description="Domains of forwarders and lists whose ARC seal may excuse a DMARC failure."),
    ] = ()
    trusted_forwarders: Annotated[
        tuple[_Name, ...],
        Meta(description="Domains of forwarders and lists whose SPF or DKIM pass excuses a DMARC failure."),
    ] = ()
    on_dmarc_reject: Annotated[
        _OnFailure, Meta(description="What is done at least to mail that fails DMARC under `p=reject`.")
    ] = "tag"
    on_dmarc_quarantine: Annotated[_OnFailure, Meta(description="The same under `p=quarantine`.")] = "tag"
    seal_as: Annotated[
        str,
        Meta(
            pattern=rf"^({_NAME})?\Z",
            max_length=253,
            description="The domain whose key [seals](outgoing.md#signing-with-dkim) incoming mail.",
        ),
    ] = ""

    @property
    def dmarc_actions(self) -> dict[str, Action]:
        """By the domain's policy."""
        chosen = {"reject": self.on_dmarc_reject, "quarantine": self.on_dmarc_quarantine}
        return {policy: Action(action) for policy, action in chosen.items() if action != "points"}


AUTHENTICATION = table("authentication", AuthenticationSettings)


class Names:
    """In Authentication-Results: ours, the front servers', and those that mail may not bring."""

    def __init__(self, settings: Settings) -> None:
        table = AUTHENTICATION.of(settings)
        self.own = (table.authserv_id or settings.relay.hostname or os.uname().nodename).lower().rstrip(".")
        self._front = tuple(name.lower() for name in table.trusted_authserv_ids)
        self._all = (self.own, *self._front)
        self._only_own = () if self.own in self._front else (self.own,)

    def believed(self, via: Via) -> tuple[str, ...]:
        """A stranger's mail has passed no front server."""
        return () if via is Via.STRANGER else self._front

    def forged(self, via: Via) -> tuple[str, ...]:
        """RFC 8601 section 5."""
        return self._all if via is Via.STRANGER else self._only_own
