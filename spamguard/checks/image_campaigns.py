"""Points for mail with little text and an image that several users have reported as spam."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from spamguard.checks.campaigns import Campaigns
from spamguard.checks.check import Case, Found, Pending
from spamguard.checks.image_work import Lane, has_images
from spamguard.fingerprints.reported import Fingerprints
from spamguard.images import HASHING_SECONDS, hashes_by
from spamguard.message.disguises import without_padding
from spamguard.policy.resolve import Policy
from spamguard.store.reports import SITE
from spamguard.verdict import Tier

IMAGE_CAMPAIGN = "IMAGE_CAMPAIGN"

MAX_DISTANCE = 4  # Bits of 64. Copies stay within it, and other words in the same layout come as near as 8.
MAX_WAITING = 32  # Messages in one worker. Each takes some milliseconds.

_lane = Lane(MAX_WAITING, "compared with reported ones")


@dataclass(frozen=True)
class ImageCampaignCheck:
    fingerprints: Fingerprints
    campaigns: Campaigns
    little_text: int
    tier = Tier.CLASSIFIER

    @property
    def is_idle(self) -> bool:
        return not (self.fingerprints.has_images and self.little_text)

    def run(self, case: Case, policies: Sequence[Policy]) -> Pending:
        if not has_images(case.message) or len(without_padding(case.message.text)) >= self.little_text:
            return ()
        points = self.campaigns.points(case, policies)
        if not (any(points) and self._may_be_a_campaign()):
            return ()
        deadline = time.monotonic() + HASHING_SECONDS  # The wait for its turn counts.
        return _lane.findings(
            case, partial(hashes_by, deadline, case.raw), partial(self._judge, points), points
        )

    def _may_be_a_campaign(self) -> bool:
        reporters = self.fingerprints.image_reporters()
        return SITE in reporters or len(reporters) >= self.campaigns.settings.campaigns.reporters

    def _judge(self, points: Sequence[float], hashes: Sequence[int]) -> Found:
        for image in hashes:
            voices = self.fingerprints.near_image(image, MAX_DISTANCE)
            reason = "mail with the same image was reported as spam here"
            if found := self.campaigns.findings(voices, points, IMAGE_CAMPAIGN, reason):
                return found
        return ()
