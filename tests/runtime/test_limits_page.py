"""The figures in docs/limits.md are those in the code."""

import pytest

from lazyt.api import functors, joining, local_dispatch, reachable
from lazyt.api.jit import MAX_SIGNATURES
from lazyt.fuse import limits
from lazyt.ir import layout, node
from lazyt.runtime import compiler, disk_cache, evaluate, exclusion, pending, profiling, readers, threads
from tests.runtime.children import ROOT


def size(cached):
    return cached.cache_info().maxsize


ROWS = {
    "an array": f"{layout.MAX_AXES} axes",
    "a pending expression": f"about {round(pending.MAX_OPERATIONS, -2):,} operations",
    "inputs kept alive by pending expressions": f"{pending.MAX_RETAINED_BYTES >> 20} MiB",
    "pending expressions while writes go on": f"{readers._CROWD}, for {readers._PATIENCE} writes",
    "one kernel": f"{limits.MAX_ARRAYS} arrays, {limits.MAX_OPERANDS} views of them, "
    f"{limits.MAX_REDUCTIONS} reductions and about {round(limits.MAX_COST, -2):,} ",
    "a reduction inside another": f"{limits.TABLE_REDUCTION} elements",
    "softmax-like passes over a few rows": f"{limits.WORTH_SPLITTING:,} elements",
    "pieces of `concat` or `stack`": f"{joining.MAX_FUSED_PIECES} |",
    "branches in `lt.vectorize`": f"{functors.MAX_PATHS} paths, of {functors.MAX_DECISIONS} decisions",
    "shapes and objects that one call of `lt.fused` follows": f"{local_dispatch.MAX_SHAPES} and "
    f"{reachable.MAX_OBJECTS:,} |",
    "kernels and plans in memory": f"{max(size(compiler.load_kernel), size(evaluate.program_for)):,} each",
    "descriptions of shapes and strides": f"{size(node._interned):,} at most",
    "signatures of one `lt.jit` function": f"{MAX_SIGNATURES} |",
    "events in the timeline of `lt.profile`": f"{profiling.MAX_SPANS:,} |",
    "compiled code on disk": f"{disk_cache.MAX_BYTES >> 20} MiB",
    "threads of one kernel": f"{threads.MAX_THREADS:,} |",
    "a fork's wait for other threads' evaluations": f"{exclusion.FORK_PATIENCE} seconds",
}


@pytest.mark.parametrize("what", ROWS)
def test_the_page_states_the_limit(what):
    assert f"| {what} | {ROWS[what]}" in (ROOT / "docs" / "limits.md").read_text()
