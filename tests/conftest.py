import os

import pytest

from distindex.config import Dinov2Settings
from distindex.errors import DistindexError
from distindex.features.weights import weights_file
from distindex.storage.store import LocalStore
from tests.helpers import write_holidays

os.environ.pop("RAY_ADDRESS", None)


@pytest.fixture(scope="module")
def ray_running():
    """One private Ray for a module's builds, which would each start their own."""
    from distindex.cluster.connect import connect

    with connect():
        yield


@pytest.fixture
def store(tmp_path):
    return LocalStore(tmp_path / "index")


@pytest.fixture(scope="session")
def holidays(tmp_path_factory):
    return write_holidays(tmp_path_factory.mktemp("images") / "holidays")


@pytest.fixture(scope="session")
def dinov2_weights():
    try:
        return weights_file(Dinov2Settings(weights=os.environ.get("DINOV2_WEIGHTS")))
    except DistindexError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
