"""A relay, and a site that has seen enough good mail to list hosts."""

import pytest

from spamguard.checks.reputation.link_hosts import MIN_GOOD_SITES
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.support.lists.traffic import good_mail


@pytest.fixture
def seasoned(home):
    good_mail(home, *(f"good{number}.example" for number in range(MIN_GOOD_SITES)))
    return home
