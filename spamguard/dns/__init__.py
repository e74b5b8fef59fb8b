"""Look-ups in the DNS. This file is light, so that offline nothing else of the package need be loaded."""

import os
from typing import Literal

RecordType = Literal["A", "AAAA", "MX", "PTR", "TXT"]


class TemporaryError(Exception):
    """There is no telling what the answer is: silence, SERVFAIL, a refusal, or one of our limits."""


def is_offline() -> bool:
    return os.environ.get("SPAMGUARD_OFFLINE", "") not in ("", "0")
