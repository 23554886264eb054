"""The benchmarks run, and measure only right answers. No time is asserted."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import chart, derivatives, engines, report, results, scaling, speed, streaming
from benchmarks.__main__ import main
from benchmarks.models import MODELS
from benchmarks.workloads import WORKLOADS, agree
from lazyt.runtime import buffers

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_gives_numpys_answer_and_keeps_its_inputs(name):
    workload, engine = WORKLOADS[name], engines.lazyt()
    arrays = workload.inputs(2**10)
    expected = speed.numpy_answers(workload, arrays)
    call = engine.bind(workload.function, [engine.upload(array) for array in arrays])
    assert agree(engine.arrays(call()), expected, same_dtypes=True)
    assert all(map(np.array_equal, arrays, workload.inputs(2**10)))


@pytest.mark.parametrize("last", [1.001, np.nan, np.inf])
def test_one_bad_element_is_noticed(last):
    want = np.ones(100_000, np.float32)
    got = want.copy()
    got[-1] = last
    assert not agree([got], [want], same_dtypes=False)


def test_shapes_counts_and_dtypes_are_judged():
    want = np.ones(4, np.float32)
    assert agree([want.astype(float)], [want], same_dtypes=False)
    assert not agree([want.astype(float)], [want], same_dtypes=True)
    assert not agree([want[:1]], [want], same_dtypes=False)
    assert not agree([want], [want, want], same_dtypes=False)


def test_a_wrong_engine_is_not_timed_and_fails_the_run(monkeypatch, tmp_path, capsys):
    broken = replace(engines.lazyt(), download=lambda tensor: -tensor.numpy())
    monkeypatch.setitem(engines.ENGINES, "lazyt", lambda device: broken)
    options = ["--parts=speed", "--size=10", "--rounds=1", "--workloads=axpby", "--engines=numpy,lazyt"]
    assert "lazyt failed on axpby" in main([*options, f"--json={tmp_path / 'run.json'}"])
    assert results.load([tmp_path / "run.json"])["speed"]["axpby"]["engines"]["lazyt"] == {"wrong": True}
    assert " wrong |" in capsys.readouterr().out


def test_a_run_in_pieces_is_reported_again_from_its_files(tmp_path, capsys):
    limit, files = buffers.pool.limit, [tmp_path / "first.json", tmp_path / "second.json"]
    options = ["--parts=speed", "--size=10", "--rounds=1", f"--engines=numpy,{','.join(engines.OURS)}"]
    assert main([*options, "--workloads=axpby", f"--json={files[0]}"]) is None
    printed = capsys.readouterr().out
    assert "`axpby`" in printed and "Pool off" in printed
    assert buffers.pool.limit == limit
    main(["--load", str(files[0]), f"--chart={tmp_path / 'again.svg'}"])
    assert capsys.readouterr().out == printed
    assert (tmp_path / "again.svg").read_text() == (tmp_path / "first.svg").read_text()

    record = json.loads(files[0].read_text())
    files[1].write_text(json.dumps(record | {"speed": {"gelu": record["speed"]["axpby"]}}))
    assert list(results.load(files)["speed"]) == ["axpby", "gelu"]
    files[1].write_text(json.dumps(record | {"setup": record["setup"] | {"size": 11}}))
    with pytest.raises(ValueError, match="was measured with"):
        results.load(files)


def test_the_lead_is_over_the_fastest_peer_and_losses_show(tmp_path):
    def row(**seconds):
        return {"set": "trades", "engines": {name: {"samples": [time]} for name, time in seconds.items()}}

    record = results.new_record(10, "cpu", 1, [])
    record["speed"] = {"win": row(numpy=32, jax=16, lazyt=2, jit=1), "loss": row(numpy=1, jax=3, lazyt=2)}
    assert results.leads(results.by_set(record)["trades"], "lazyt") == {"win": 8, "loss": 0.5}
    assert "|lazyt|2.00|0.50(`loss`)|1of2|" in report.markdown(record).replace(" ", "")
    chart.draw(record, tmp_path / "speed.svg")
    lines = (tmp_path / "speed.svg").read_text().splitlines()
    assert any(">0.50</text>" in line and chart.BEHIND in line for line in lines)


@pytest.mark.parametrize(
    "model", ["mixture", *(pytest.param(n, marks=pytest.mark.slow) for n in [*MODELS][1:])]
)
def test_a_models_derivatives_are_measured_and_reported(model, tmp_path, capsys):
    options = ["--size=10", "--rounds=1", f"--models={model}", "--engines=lazyt"]
    assert main([*options, f"--json={tmp_path / 'run.json'}"]) is None
    assert f"`{model}`" in capsys.readouterr().out
    record = results.load([tmp_path / "run.json"])
    record["derivatives"][model] = {
        name: {"first": 1, "samples": [t]} for name, t in (("jax", 3), ("lazyt", 2))
    }
    assert "mean of the leads is 1.50" in report.markdown(record)


def test_derivatives_that_differ_are_noticed():
    assert derivatives.agree([np.ones(3), (np.ones(2),)], [np.ones(3), (np.ones(2) + 1e-12,)])
    assert not derivatives.agree([np.ones(3), (np.ones(2),)], [np.ones(3), (np.array([1, 1.0001]),)])
    assert not derivatives.agree([np.array([np.nan])], [np.ones(1)])


@pytest.mark.parametrize("streams", [1, 2, 4])
def test_a_hand_written_loop_covers_its_arrays(streams):
    x, y, out = (streaming.aligned(3 * streaming.CHUNK) for _ in range(3))
    x[:], y[:] = np.random.default_rng(0).integers(0, 9, (2, x.size))
    shape = streaming.Shape(streaming=True, streams=streams, prefetch=1024)
    with ThreadPoolExecutor(1) as executor:
        for kernel, expected in (("two inputs", x + y), ("sum", x.sum())):
            assert np.array_equal(streaming.Loop(kernel, shape, x, y, out, executor, 1)(), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_the_peak_counts_a_temporary_that_has_been_freed():
    _, peak = scaling.with_peak(lambda: np.ones(64 << 20, np.uint8).sum())
    assert peak > 48 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_the_other_parts_are_measured_and_reported(tmp_path, capsys):
    options = ["--size=10", "--rounds=1", "--workloads=squared_error", "--engines=lazyt"]
    assert main([*options, "--parts=startup,scaling", f"--json={tmp_path / 'run.json'}"]) is None
    record = results.load([tmp_path / "run.json"])
    assert [row["outputs"] for row in record["scaling"]["squared_error"]] == [4, 4, 4]
    assert record["startup"]["loading"][0][0] > 0
    printed = capsys.readouterr().out
    assert "`import lazyt`" in printed and "Extra memory" in printed
