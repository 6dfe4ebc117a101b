import itertools
from contextlib import closing

import pytest

from tests.cluster.servers import Servers
from tests.cluster.site import Site

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """None is running yet. A module's own `deployment` fixture starts them."""
    with closing(Servers(tmp_path_factory.mktemp("mongodb"))) as made:
        yield made


@pytest.fixture
def site(deployment, tmp_path):
    """A new database on the module's deployment, not yet set up."""
    with closing(Site(deployment, tmp_path, f"ledger{next(_numbers)}")) as made:
        yield made
