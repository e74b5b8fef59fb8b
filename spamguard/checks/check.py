"""The one interface that checks share."""

from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from msgspec import Struct

from spamguard.checks.company import Company
from spamguard.envelope import Envelope
from spamguard.message.record import Message
from spamguard.policy.judgement import Judgement
from spamguard.policy.resolve import Policy
from spamguard.verdict import Finding, Tier

if TYPE_CHECKING:
    from spamguard.authentication.results import Results
    from spamguard.dns.resolver import Lookups


class Case(Struct, frozen=True):
    envelope: Envelope
    message: Message
    raw: bytes = b""  # As much as was scanned.
    has_loop: bool = False  # Whether other mail shares an event loop with this message.
    judgements: Sequence[Judgement] = ()
    company: Company = Company()
    client_address: str = ""  # Empty where the checks of the address are to be skipped.
    lookups: "Lookups | None" = None  # None where DNS is not to be asked.
    authentication: "Results | None" = None

    def scores(self, policies: Sequence[Policy]) -> list[float]:
        """The points that the earlier checks have given."""
        return [judgement.score for judgement in self._judgements_of(policies)]

    def findings(self, policies: Sequence[Policy]) -> list[Sequence[Finding]]:
        """What the earlier checks have found."""
        return [judgement.findings for judgement in self._judgements_of(policies)]

    def _judgements_of(self, policies: Sequence[Policy]) -> Sequence[Judgement]:
        if len(policies) == len(self.judgements):
            return self.judgements
        return [judgement for judgement in self.judgements if not judgement.is_settled]


Found = Sequence[Sequence[Finding]]
Pending: TypeAlias = Found | Coroutine[Any, Any, Found]


class Check(Protocol):
    @property
    def tier(self) -> Tier: ...

    @property
    def is_idle(self) -> bool:
        """Whether it has nothing to look for, and so need not be asked."""

    def run(self, case: Case, policies: Sequence[Policy]) -> Pending:
        """The findings for each policy's recipients, at most one with an action. Empty for none at all.

        A check that has slow work to do for this message returns a coroutine. That may wait only if
        `case.has_loop`, or for `case.lookups`; in a command nothing else is running, so it does the
        work itself.
        """


class AsksDns(ABC):
    """A check whose queries go out with those of authentication, so that the waits overlap."""

    @abstractmethod
    def start(self, case: Case, lookups: "Lookups") -> object:
        """Called before any check runs."""
