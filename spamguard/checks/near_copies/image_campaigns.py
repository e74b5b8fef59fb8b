"""Points for mail with little text and an image that several users have reported as spam."""

import time
from collections.abc import Sequence
from functools import partial

from spamguard.checks.check import Check, Found, Judgement, Pending, Scan, Title
from spamguard.checks.images.settings import IMAGES
from spamguard.checks.images.work import Lane, has_images
from spamguard.checks.near_copies.campaigns import CampaignCheck
from spamguard.checks.near_copies.reported import Fingerprints
from spamguard.db.revisions import Snapshots
from spamguard.images import HASHING_SECONDS, hashes_by
from spamguard.message.disguises import without_padding
from spamguard.reports import SITE

IMAGE_CAMPAIGN = "IMAGE_CAMPAIGN"

MAX_DISTANCE = 4  # Bits of 64. Copies stay within it, and other words in the same layout come as near as 8.
MAX_WAITING = 32  # Messages in one worker. Each takes some milliseconds.

_lane = Lane(MAX_WAITING, "compared with reported ones")


class ImageCampaignCheck(CampaignCheck):
    titles = (Title("IMAGE_CAMPAIGN", "Its picture was reported as spam", "其中的图片已被举报为垃圾邮件"),)
    read_report = staticmethod(Check.read_report)
    withdraw_report = staticmethod(Check.withdraw_report)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(stored[Fingerprints].has_images and IMAGES.of(self.settings).little_text)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        little_text = IMAGES.of(self.settings).little_text
        if not has_images(scan.message) or len(without_padding(scan.message.text)) >= little_text:
            return ()
        fingerprints = scan.stored[Fingerprints].whole
        reporters = fingerprints.image_reporters()
        if SITE not in reporters and len(reporters) < self.own.reporters:
            return ()
        deadline = time.monotonic() + HASHING_SECONDS  # The wait for its turn counts.
        judge = partial(self._judge, fingerprints, len(judgements))
        return _lane.findings(scan, partial(hashes_by, deadline, scan.raw), judge, len(judgements))

    def _judge(self, fingerprints: Fingerprints, recipients: int, hashes: Sequence[int]) -> Found:
        for image in hashes:
            voices = fingerprints.near_image(image, MAX_DISTANCE)
            reason = "mail with the same image was reported as spam here"
            if found := self.findings(voices, recipients, IMAGE_CAMPAIGN, reason):
                return found
        return ()
