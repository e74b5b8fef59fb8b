"""The checks, in the order in which they judge a message: the cheapest and most decisive first."""

from spamguard.checks.attachments import AttachmentCheck
from spamguard.checks.authentication import AuthenticationCheck
from spamguard.checks.backscatter import BackscatterCheck
from spamguard.checks.check import Check
from spamguard.checks.classifier import ClassifierCheck
from spamguard.checks.dns_lists import DnsListCheck
from spamguard.checks.greylist import GreylistCheck
from spamguard.checks.gtube import GtubeCheck
from spamguard.checks.images import ImageTextCheck
from spamguard.checks.keywords import KeywordCheck
from spamguard.checks.lists import ListCheck
from spamguard.checks.lists.limit import AllowLimitCheck
from spamguard.checks.near_copies import CampaignCheck
from spamguard.checks.outgoing import OutgoingCheck
from spamguard.checks.passes import PassCheck
from spamguard.checks.phishing import PhishingCheck, SenderCheck
from spamguard.checks.preferences import PreferenceCheck
from spamguard.checks.rate_limits import RateLimitCheck
from spamguard.checks.reputation import ReputationCheck
from spamguard.checks.rules import FindingRuleCheck, RuleCheck
from spamguard.checks.virus import VirusCheck

CHECKS: list[type[Check]] = [
    VirusCheck,  # First, since nothing may let a virus in.
    PassCheck,
    OutgoingCheck,
    RateLimitCheck,
    GtubeCheck,  # Before all that could let it in, but for its release from the quarantine.
    ListCheck,
    ReputationCheck,
    DnsListCheck,  # Before authentication, so that its queries are out while that waits for its own.
    RuleCheck,
    AttachmentCheck,
    BackscatterCheck,  # After what the postmaster forbids, which no bounce may overrule.
    KeywordCheck,
    ClassifierCheck,
    SenderCheck,
    PhishingCheck,
    CampaignCheck,
    PreferenceCheck,
    ImageTextCheck,
    AuthenticationCheck,
    FindingRuleCheck,
    AllowLimitCheck,  # After all rules.
    GreylistCheck,  # Last, since it goes by the score.
]


def findings_before_rules() -> list[str]:
    """The names of those that a rule can test. A check before these ends the scan if it finds anything."""
    earlier = CHECKS[CHECKS.index(GtubeCheck) : CHECKS.index(FindingRuleCheck)]
    return [title.name for check in earlier for title in check.titles if not title.name.endswith("_")]
