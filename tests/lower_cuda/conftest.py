import pytest

from tests import harness


@pytest.fixture
def cupy():
    with harness.installed() as stand_in:
        yield stand_in
