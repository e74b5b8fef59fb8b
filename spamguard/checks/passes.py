"""Letting in a released message or a digest, should it come by us on its way to a mailbox."""

import logging
from collections.abc import Sequence
from functools import partial

from spamguard.checks.check import Check, Found, Judgement, Pending, Scan, Title
from spamguard.db import background
from spamguard.db.database import Database, has_database
from spamguard.envelope import Via
from spamguard.errors import UserError
from spamguard.quarantine import passes
from spamguard.smtp.replies import OUR_FAULT
from spamguard.verdict import Action, Finding, Tier

log = logging.getLogger("spamguard")

_UNCHECKED = Finding("CHECK_FAILED", 0.0, "its pass could not be checked", Action.DEFER, reply=OUR_FAULT.text)


class PassCheck(Check):
    tier = Tier.LISTS
    titles = (Title("FROM_QUARANTINE", "Sent from the quarantine", "由隔离区发出"),)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        if scan.database and (token := passes.token_in(scan.raw)) and has_database(scan.database.home):
            return self._redeemed(scan, scan.database, token, len(judgements))
        return ()

    async def _redeemed(self, scan: Scan, database: Database, token: bytes, recipients: int) -> Found:
        is_delivery = scan.envelope.via is Via.DELIVERY
        secret = passes.for_delivery(token, scan.whole) if is_delivery else passes.for_entrance(token)
        try:
            is_valid = await scan.wait_for(
                partial(background.run, database, partial(passes.redeem, secret=secret))
            )
        except UserError as error:
            log.warning("The message's pass could not be checked. %s", error)
            # As for mail to be quarantined: a shared database may stay away, and delivery cannot wait.
            return () if is_delivery or database.home.database_url else [(_UNCHECKED,)] * recipients
        return [(passes.FINDING,)] * recipients if is_valid else ()
