import pytest

from tests.support.upkeep.site import Site


@pytest.fixture
def site(home, tmp_path):
    site = Site(home, tmp_path)
    site.train()
    return site
