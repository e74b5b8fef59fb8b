"""Points for a near copy of mail that several users have reported as spam."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.checks.check import Check, Found, Judgement, Pending, ReportTaker, Scan, Title
from spamguard.checks.near_copies import store
from spamguard.checks.near_copies.reported import Fingerprints
from spamguard.checks.near_copies.text import sketch_of
from spamguard.checks.near_copies.voices import Voice, is_campaign
from spamguard.classifier.model import Model
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.images import hashes_in
from spamguard.message.record import Message
from spamguard.reports import SPAM, Report
from spamguard.settings import Settings, table
from spamguard.settings.users import Users
from spamguard.verdict import Finding, Reach, Tier


class CampaignSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """When several users' reports of one [campaign](campaigns.md) count for everybody."""

    reporters: Annotated[
        int, Meta(ge=2, le=100, description="How many different users must report near copies as spam.")
    ] = 3
    points: Annotated[
        float,
        Meta(
            ge=0,
            le=100,
            description="The most that this adds to a score. It never takes one to `reject_at`. 0 is off.",
        ),
    ] = 5.0


CAMPAIGN = "CAMPAIGN"


SETTINGS = table("campaigns", CampaignSettings)


class CampaignCheck(Check):
    """Only mail in doubt gets points: where the classifier is sure that it is good, junking it is a taste."""

    tier = Tier.CLASSIFIER
    sections = (SETTINGS,)
    stores = (store.STORE,)
    snapshots = (Fingerprints,)
    titles = (Title("CAMPAIGN", "Near copies were reported as spam", "近似邮件已被举报为垃圾邮件"),)

    def __init__(self, settings: Settings, model: Model | None) -> None:
        super().__init__(settings, model)
        self.own = SETTINGS.of(settings)
        self.tipping_points = self.own.points

    def is_needed(self, stored: Snapshots) -> bool:
        return stored[Fingerprints].has_texts

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        if not (sketch := sketch_of(scan.message)):
            return ()
        voices = scan.stored[Fingerprints].whole.near_text(sketch)
        return self.findings(voices, len(judgements), CAMPAIGN, "near copies were reported as spam here")

    def findings(self, voices: Sequence[Voice], recipients: int, name: str, reason: str) -> Found:
        if voices and is_campaign(voices, self.own.reporters, self._users.of):
            return [(Finding(name, self.own.points, reason, reach=Reach.TAG),)] * recipients
        return ()

    @cached_property
    def _users(self) -> Users:
        return Users(self.settings.aliases)

    @staticmethod
    def read_report(raw: bytes, message: Message) -> ReportTaker | None:
        return partial(_note, sketch_of(message), hashes_in(raw))

    @staticmethod
    def withdraw_report(connection: Connection, report: Report) -> None:
        store.remove(connection, report)


def _note(sketch: bytes | None, images: list[int], connection: Connection, report: Report) -> None:
    if report.rating != SPAM and not report.is_good:
        return  # Mail that one user does not care for is no concern of the others.
    if sketch:
        store.add(connection, report, "text", sketch)
    for image in images:
        store.add(connection, report, "image", image.to_bytes(8, "little"))
