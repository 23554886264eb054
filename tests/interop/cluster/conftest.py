import pytest

import lazyt as lt
from tests.interop.cluster.support import local_client


@pytest.fixture(scope="package")
def client(suite_device):
    if suite_device is not lt.cpu:
        pytest.skip("workers compute on the CPU")
    with local_client() as client:
        yield client


@pytest.fixture
def cluster(client):
    return lt.cluster(client)
