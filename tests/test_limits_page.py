"""The figures in docs/limits.md are those in the code."""

import pytest

from lazyt.devices.cpu import compiler, threads
from lazyt.functions import joining
from lazyt.fuse import thresholds
from lazyt.ir import layout, node
from lazyt.reports import profile
from lazyt.runtime import pending, planning, readers, retention
from lazyt.system import disk_cache, locks
from lazyt.transforms import vectorize
from lazyt.transforms.fused import arrays, renting, sites, sizes, tracer, variants
from lazyt.transforms.jit import MAX_SIGNATURES
from tests.children import ROOT


def size(cached):
    return cached.cache_info().maxsize


ROWS = {
    "an array": f"{layout.MAX_AXES} axes",
    "a pending expression": f"about {round(pending.MAX_OPERATIONS, -2):,} operations",
    "inputs kept alive by pending expressions": f"{retention.MAX_RETAINED_BYTES >> 20} MiB",
    "pending expressions while writes go on": f"{readers.MAX_PENDING}, for {readers.WRITES_BEFORE_FLUSH} "
    "writes",
    "temporaries that merged loops keep alive at once": f"{thresholds.SPARE_BYTES >> 20} MiB",
    "recomputed values that one evaluation keeps": "the size of its inputs, "
    f"and {planning.KEPT_BEYOND_INPUTS}",
    "one kernel": f"{thresholds.MAX_ARRAYS} arrays, {thresholds.MAX_OPERANDS} views of them, "
    f"{thresholds.MAX_REDUCTIONS} reductions and about {round(thresholds.MAX_COST, -2):,} ",
    "a reduction inside another": f"{thresholds.TABLE_REDUCTION} elements",
    "softmax-like passes over a few rows": f"{thresholds.WORTH_SPLITTING:,} elements",
    "pieces of `concat` or `stack`": f"{joining.MAX_FUSED_PIECES} |",
    "branches in `lt.vectorize`": f"{vectorize.MAX_PATHS} paths, of {vectorize.MAX_DECISIONS} decisions",
    "one region of `lt.fused`": f"{arrays.MAX_STEPS} array operations, {tracer.MAX_DEPTH} nested helpers and "
    f"{tracer.MAX_ROUNDS} rounds",
    "arguments that `lt.fused` searches for tensors": f"{sizes.MAX_OBJECTS:,} objects",
    "what `lt.fused` keeps": f"{variants.MAX_FUNCTIONS} functions, "
    f"{variants.MAX_VARIANTS} rough sizes of each, "
    f"{sites.MAX_REGIONS} regions for a statement and {renting.MAX_SIGNATURES} shapes for a region",
    "kernels and plans in memory": f"{max(size(compiler.load_kernel), size(planning.program_for)):,} each",
    "descriptions of shapes and strides": f"{size(node._interned):,} at most",
    "signatures of one `lt.jit` function": f"{MAX_SIGNATURES} |",
    "events in the timeline of `lt.profile`": f"{profile.MAX_SPANS:,} |",
    "compiled code on disk": f"{disk_cache.MAX_BYTES >> 20} MiB",
    "threads of one kernel": f"{threads.MAX_THREADS:,} |",
    "a fork's wait for other threads' evaluations": f"{locks.FORK_PATIENCE} seconds",
}


@pytest.mark.parametrize("what", ROWS)
def test_the_page_states_the_limit(what):
    assert f"| {what} | {ROWS[what]}" in (ROOT / "docs" / "limits.md").read_text()
