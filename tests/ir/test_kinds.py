"""The records of the kinds of node."""

import pickle

import pytest

from lazyt.ir import node
from lazyt.ir.kinds import Kind, never

KINDS = [each for each in vars(node).values() if isinstance(each, Kind)]
PARTS = ["cost", "reads", "instructions", "derivative", "notation"]


@pytest.mark.parametrize("missing", PARTS)
def test_a_record_that_lacks_a_part_cannot_be_made(missing):
    record = type("Scan", (Kind,), {part: never for part in PARTS if part != missing})
    with pytest.raises(TypeError, match=missing):
        record("SCAN")


@pytest.mark.parametrize("kind", KINDS, ids=repr)
def test_a_kind_keeps_its_identity_through_a_pickle(kind):
    assert pickle.loads(pickle.dumps(kind)) is kind
