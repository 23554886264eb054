"""How the work runs: tasks, threads, memory and faults."""

import io
import os
import pickle
import pkgutil
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client

import lazyt as lt
from lazyt.interop.cluster.device import MAX_DEPTH
from lazyt.interop.cluster.tasks import ENTRY
from lazyt.ir.graph import flatten
from lazyt.runtime.pending import MAX_OPERATIONS
from tests.interop.cluster.support import MEMORY_LIMIT, WORKERS, extra_worker, local_client, tasks_run
from tests.support import assert_same, random_array

A = random_array((64, 40), "float64")


def test_a_chain_is_one_task_per_chunk_and_each_worker_compiles_it_once(client, cluster):
    x, y = lt.asarray(A, device=cluster, chunks=(4, -1)), lt.asarray(A, device=cluster, chunks=(9, -1))
    before = client.run(lt.stats)
    for scale in (1.5, 2.5):
        with tasks_run(client) as tasks:
            (lt.tanh(x[1:] * scale) - x[:-1] * y[1:] + x[0]).eval()
        assert tasks.count == 16
    after = client.run(lt.stats)
    assert sum(after[name].launches - before[name].launches for name in after) == 32
    assert max(after[name].compiles - before[name].compiles for name in after) == 1


def test_reductions_fuse_and_combine_in_a_tree(client, cluster):
    x = lt.asarray(A, device=cluster, chunks=(1, -1))
    with tasks_run(client) as tasks:
        lt.eval((x * x).sum(), x.max())
    assert tasks.count == 64 + 4 + 1 + 2  # one pass for both
    with tasks_run(client) as tasks:
        (x / abs(x).sum(1, keepdims=True)).eval()
    assert tasks.count == 64


def test_kernels_take_one_thread_in_a_task(client, cluster):
    def spy():
        from lazyt.interop.cluster import worker

        def evaluate(roots, usual=worker.evaluate_pending):
            spy_on_worker.seen.add(lt.get_num_threads())
            usual(roots)

        spy_on_worker = worker.spy = mock.patch.object(worker, "evaluate_pending", evaluate)
        spy_on_worker.seen, spy_on_worker.threads = set(), lt.get_num_threads()
        lt.set_num_threads(4)
        spy_on_worker.start()

    def report():
        from lazyt.interop.cluster import worker

        worker.spy.stop()
        afterwards = lt.get_num_threads()
        lt.set_num_threads(worker.spy.threads)
        return worker.spy.seen, afterwards

    client.run(spy)
    (lt.asarray(A, device=cluster, chunks=(4, -1)) + 1).eval()
    seen, afterwards = zip(*client.run(report).values(), strict=True)
    assert set().union(*seen) == {1} and set(afterwards) == {4}


def test_a_long_loop_stays_bounded(client, cluster):
    x, longest = lt.asarray(A, device=cluster, chunks=(32, -1)), 0
    held = len(client.who_has())
    for _ in range(5 * MAX_OPERATIONS):
        x = -x
        longest = max(longest, len(flatten([x._node])[0]))
    assert longest < 1.25 * MAX_OPERATIONS
    assert_same(x, A)
    assert sum(map(len, client.has_what().values())) <= held + 8


@pytest.mark.parametrize("name", ["mean", pytest.param("var", marks=pytest.mark.slow)])  # one pass, and two
def test_four_times_the_memory_is_reduced_within_the_limit(client, cluster, name):
    def usage(dask_worker):
        spilled = dask_worker.data.cumulative_metrics.get(("disk-write", "bytes"), 0)
        return os.getpid(), spilled

    def peak():
        return next(
            int(line.split()[1]) << 10
            for line in Path("/proc/self/status").read_text().splitlines()
            if "VmHWM" in line
        )

    count = 4 * WORKERS * MEMORY_LIMIT // 8
    before = client.run(usage)
    x = lt.asarray(da.arange(count, chunks=1 << 20, dtype="float64"), device=cluster)
    shifted = (x + 1).eval()  # too large to keep
    assert shifted.nbytes == 4 * WORKERS * MEMORY_LIMIT
    wanted = {"mean": (count + 1) / 2, "var": (count**2 - 1) / 12}[name]
    assert float(getattr(shifted, name)()) == pytest.approx(wanted, rel=1e-13)
    assert_same(shifted[-2:], np.array([count - 1.0, count]))
    assert client.run(usage) == before
    assert max(client.run(peak).values()) < MEMORY_LIMIT


def test_a_killed_worker_costs_time_and_not_the_answer(client, cluster, tmp_path):
    def die_once(chunk, block_id=None):
        if block_id == (3, 0) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    kept = (lt.asarray(A, device=cluster, chunks=(5, -1)) * 2).eval()
    processes = set(client.run(os.getpid).values())
    deadly = lt.asarray(kept.to_dask().map_blocks(die_once, meta=A[:0]))
    assert_same((deadly + kept).max(1), (A * 4).max(1))
    assert_same(kept, A * 2)
    client.wait_for_workers(WORKERS)
    assert len(processes & set(client.run(os.getpid).values())) == WORKERS - 1


@pytest.mark.parametrize(
    ("left_out", "message"),
    [
        pytest.param("cluster", "missing, or too old, on 1 of 3 workers", marks=pytest.mark.slow),
        ("", rf"a worker has lazyt 9\.9\+\w+ and the client has {lt.__version__}\+"),
    ],
    ids=["too old", "newer"],
)
def test_one_worker_with_another_version(client, cluster, tmp_path, left_out, message):
    ignored = shutil.ignore_patterns(left_out)
    package = shutil.copytree(lt.__path__[0], tmp_path / "lazyt", ignore=ignored)
    with (package / "__init__.py").open("a") as file:
        file.write('__version__ = "9.9"\n')
    with extra_worker(client, tmp_path), pytest.raises(RuntimeError, match=message):
        lt.asarray(lt.ones(24, device=cluster), chunks=1).sum().eval()
    assert_same(lt.ones(5, device=cluster), np.ones(5))


def test_a_worker_without_lazyt(client, cluster):
    def hide():
        class Absent:
            @staticmethod
            def find_spec(name, *_):
                if name == "lazyt":
                    raise ModuleNotFoundError("No module named 'lazyt'", name=name)

        Absent.hidden = {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("lazyt")
        }
        sys.meta_path.insert(0, Absent)

    # A restarted worker may still be importing lazyt for an abandoned task, and would lose half of it.
    client.run(pkgutil.resolve_name, f"{ENTRY}.__name__")
    client.run(hide)
    try:
        with pytest.raises(RuntimeError, match=r"lazyt is missing, or too old, on 2 of 2 workers \(tcp://"):
            lt.ones(5, device=cluster).eval()
    finally:
        client.run(lambda: sys.modules.update(sys.meta_path.pop(0).hidden))
    assert_same(lt.ones(5, device=cluster), np.ones(5))


def test_dask_is_needed_only_for_a_cluster():
    program = """
import sys, lazyt as lt
lt.asarray([1.0]).sum()
assert not {"dask", "distributed"} & set(sys.modules)
sys.modules["dask"] = None
lt.cluster()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stderr.endswith('lt.cluster needs Dask: pip install "dask[array,distributed]"\n')


@pytest.mark.cpu_only
def test_workers_that_are_threads_of_the_client():
    threads = lt.get_num_threads()
    with local_client(processes=False, protocol="tcp://", memory_limit=None) as inside:
        x = lt.asarray(A, device=lt.cluster(inside), chunks=(20, -1))
        before = x[1:] * 2
        x -= x.max(0)
        assert_same(before + x[1:], A[1:] * 2 + (A - A.max(0))[1:])
    assert lt.get_num_threads() == threads


def test_a_closed_client(client, cluster):
    with Client(client.scheduler.address, set_as_default=False) as other:
        x = lt.asarray(A, device=lt.cluster(other))
        with pytest.raises(ValueError, match=r"operands are on cluster:\d+ and cluster:\d+"):
            x + lt.ones(1, device=cluster)
        with pytest.raises(ValueError, match="held by another client"):
            lt.asarray(x.to_dask(), device=cluster)
    for use in (x.numpy, (x + 1).eval):
        with pytest.raises(RuntimeError, match="is closed"):
            use()


def test_pending_tensors_of_a_closed_client_do_not_disturb_other_work(client, monkeypatch):
    monkeypatch.setattr("lazyt.runtime.retention.MAX_RETAINED_BYTES", 0)
    with Client(client.scheduler.address, set_as_default=False) as other:
        left_over = lt.asarray(A, device=lt.cluster(other)) + 1
    assert_same(lt.jit(lambda x: x * 2)(lt.asarray(A)), A * 2)
    losses = [lt.asarray(np.full(1000, float(step))).sum() for step in range(200)]
    assert [float(loss) for loss in losses] == [1000.0 * step for step in range(200)]
    with pytest.raises(RuntimeError, match="is closed"):
        left_over.eval()


def test_tracing_leaves_a_cluster_alone(client, cluster):
    pending = lt.asarray(A, device=cluster) + 1
    with tasks_run(client) as tasks:
        assert_same(lt.jit(lambda x: x * 2)(lt.asarray(A)), A * 2)
    assert tasks.count == 0
    assert_same(pending, A + 1)


def test_the_zarr_example(client, cluster, tmp_path, capsys):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "cluster" / "stream_zarr.py"))
    source, target = tmp_path / "in.zarr", tmp_path / "out.zarr"
    example["write_readings"](client, source, (50, 30), 16)
    example["convert"](client, source, target)
    readings = zarr.open_array(source)
    assert_same(zarr.open_array(target)[:], example["anomaly"](lt.asarray(readings[:])), rtol=1e-4)
    assert "100%" in capsys.readouterr().err
    with tasks_run(client) as tasks:
        x = lt.asarray(readings, device=cluster)
    assert tasks.count == 0
    assert_same(x[20:], readings[20:])


def test_results_too_large_to_keep_do_not_stack_up_for_ever(client, cluster):
    x = lt.asarray(A, device=cluster, chunks=(32, -1))
    with mock.patch("lazyt.interop.cluster.device.KEPT_SHARE", MEMORY_LIMIT):  # two bytes fit
        with tasks_run(client) as tasks:
            for _ in range(MAX_DEPTH):
                x *= -2
        assert tasks.count == 0
        x *= -2
    assert len(x.to_dask().dask) == 2
    assert_same(x, A * (-2.0) ** (MAX_DEPTH + 1))


def test_the_scheduler_needs_no_lazyt(cluster):
    class WithoutLazyt(pickle.Unpickler):
        def find_class(self, module, name):
            assert not module.startswith("lazyt")
            return super().find_class(module, name)

    graph = dict(lt.arange(9.0, device=cluster).index_fill(0, [1], 0)[1:].to_dask().dask)
    assert WithoutLazyt(io.BytesIO(pickle.dumps(graph))).load().keys() == graph.keys()
