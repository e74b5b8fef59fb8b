import pytest

from tests.programs import unbound
from tests.support.identity.site import FAILING, records


@pytest.fixture(scope="package")
def dns():
    with unbound.serve(records(), **FAILING) as server:
        yield server
