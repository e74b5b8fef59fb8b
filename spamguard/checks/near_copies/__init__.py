"""Campaigns: points for a near copy of a text or an image that several users have reported as spam."""

import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.checks.check import Check, Found, Judgement, Pending, ReportTaker, Scan, Title
from spamguard.checks.images import IMAGES, ImageQueue, has_images
from spamguard.checks.near_copies import store
from spamguard.checks.near_copies.index import ReportedCopy
from spamguard.checks.near_copies.store import Fingerprints
from spamguard.checks.near_copies.text import sketch_of
from spamguard.checks.phishing.known import FREE_MAIL
from spamguard.checks.reputation import authenticated_author, has_good_record
from spamguard.checks.reputation.learning import domain_of
from spamguard.classifier.model import Model
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.durations import DAY_SECONDS
from spamguard.images import HASHING_SECONDS, hashes_by, hashes_in
from spamguard.message.disguises import without_padding
from spamguard.message.record import Message
from spamguard.reports import SITE, SPAM, Report
from spamguard.settings import Settings, table
from spamguard.settings.users import Users
from spamguard.verdict import Finding, Reach, Tier

CAMPAIGN, IMAGE_CAMPAIGN = "CAMPAIGN", "IMAGE_CAMPAIGN"
# A campaign is over in days. Without a limit, a daily notice would collect complaints for a year.
CAMPAIGN_SECONDS = 14 * DAY_SECONDS
MAX_WAITING = 32  # Messages with images, in one worker. Each takes some milliseconds.

_hashing = ImageQueue(MAX_WAITING, "compared with reported ones")


class CampaignSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """When several users' reports of one [campaign](learning.md#campaigns) count for everybody."""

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


SETTINGS = table("campaigns", CampaignSettings)


class CampaignCheck(Check):
    """Only mail in doubt gets points: where the classifier is sure that it is good, junking it is a taste."""

    tier = Tier.CLASSIFIER
    sections = (SETTINGS,)
    stores = (store.STORE,)
    snapshots = (Fingerprints,)
    titles = (
        Title(CAMPAIGN, "Near copies were reported as spam", "近似邮件已被举报为垃圾邮件"),
        Title(IMAGE_CAMPAIGN, "Its picture was reported as spam", "其中的图片已被举报为垃圾邮件"),
    )
    withdraw_report = staticmethod(store.remove)

    def __init__(self, settings: Settings, model: Model | None) -> None:
        super().__init__(settings, model)
        self._own, self._users = SETTINGS.of(settings), Users(settings.aliases)
        self._little_text = IMAGES.of(settings).little_text
        self.borderline_points = self._own.points

    def is_needed(self, stored: Snapshots) -> bool:
        return stored[Fingerprints].has("text") or stored[Fingerprints].has("image")

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        fingerprints, recipients = scan.stored[Fingerprints], len(judgements)
        sketch = fingerprints.has("text") and sketch_of(scan.message)
        if sketch and self._is_campaign(fingerprints.whole.near("text", sketch)):
            reason = "near copies were reported as spam here"
            return () if is_reputable(scan) else self._found(CAMPAIGN, reason, recipients)
        if not self._could_be_image_campaign(fingerprints, scan.message) or is_reputable(scan):
            return ()
        return by_images(scan, partial(self._judge_images, fingerprints.whole, recipients), recipients)

    @staticmethod
    def read_report(raw: bytes, message: Message) -> ReportTaker:
        sketch, images = sketch_of(message), hashes_in(raw)

        def take(connection: Connection, report: Report) -> None:
            if report.rating != SPAM and not report.is_good:
                return  # Mail that one user does not care for is no concern of the others.
            if sketch:
                store.add(connection, report, "text", sketch)
            for image in images:
                store.add(connection, report, "image", image.to_bytes(8, "little"))

        return take

    def _could_be_image_campaign(self, fingerprints: Fingerprints, message: Message) -> bool:
        if not (fingerprints.has("image") and has_images(message)):
            return False
        if len(without_padding(message.text)) >= self._little_text:
            return False
        reporters = fingerprints.whole.image_reporters
        return SITE in reporters or len(reporters) >= self._own.reporters

    def _judge_images(self, fingerprints: Fingerprints, recipients: int, hashes: Sequence[int]) -> Found:
        for image in hashes:
            copies = fingerprints.near("image", image.to_bytes(8, "little"))
            # An image that anybody has had in good mail is a logo or the like, and says nothing of a message.
            if not any(copy.is_good for copy in copies) and self._is_campaign(copies):
                return self._found(
                    IMAGE_CAMPAIGN, "mail with the same image was reported as spam here", recipients
                )
        return ()

    def _is_campaign(self, copies: Sequence[ReportedCopy]) -> bool:
        """Each user's latest report counts, once. The postmaster's settles it.

        People seldom report good mail that was delivered, so one who does outweighs a whole quorum.
        """
        if not copies:
            return False
        since = time.time() - CAMPAIGN_SECONDS
        latest = {self._users.of(copy.user): copy for copy in sorted(copies)}  # An alias may be new.
        says_good = {
            user: one.is_good for user, one in latest.items() if one.is_good or one.reported_at > since
        }
        if SITE in says_good:
            return not says_good[SITE]
        good = sum(says_good.values())
        return len(says_good) - good >= self._own.reporters * (1 + good)

    def _found(self, name: str, reason: str, recipients: int) -> Found:
        return [(Finding(name, self._own.points, reason, reach=Reach.TAG),)] * recipients


def is_reputable(scan: Scan) -> bool:
    """Then reported copies of its mail are forgeries. The record of a free mail service is no user's own."""
    return has_good_record(scan) and domain_of(authenticated_author(scan)) not in FREE_MAIL


def by_images(scan: Scan, judge: Callable[[Sequence[int]], Found], recipients: int) -> Awaitable[Found]:
    """What `judge` makes of the hashes of its images."""
    deadline = time.monotonic() + HASHING_SECONDS  # The wait for its turn counts.
    return _hashing.findings(scan, partial(hashes_by, deadline, scan.whole), judge, recipients)
