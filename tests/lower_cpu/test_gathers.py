"""Whether a gather is one instruction follows the processor, and changes no result."""

from dataclasses import replace

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler
from lazyt.runtime import planning
from tests.support import assert_same, random_array

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize(("processor", "gathers"), [("icelake-server", False), ("sapphirerapids", True)])
@pytest.mark.parametrize("dtype", ["uint8", "float32", ">f8"])
def test_a_table_lookup(monkeypatch, processor, gathers, dtype):
    monkeypatch.setattr(lt.cpu, "design", replace(compiler.host(), cpu=processor))
    planning.program_for.cache_clear()
    table = random_array(300, np.dtype(dtype).name).astype(dtype)
    indices = np.random.default_rng(0).integers(-300, 300, 1001)
    result = lt.asarray(table)[lt.asarray(indices)] * 2
    assert ("masked.gather" in lt.explain(result).source) == gathers
    assert_same(result.numpy(), table[indices] * 2)
    planning.program_for.cache_clear()
