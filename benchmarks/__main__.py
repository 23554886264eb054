"""Time lazyt beside the installed peers, print the tables as Markdown, save the figures and draw the chart.

parts:
  speed        every workload in every engine, each checked against NumPy first
  bandwidth    memory-bound kernels beside a hand-written loop
  startup      the import, first calls, and kernels from the disk cache
  scaling      time and peak memory up to ten times the size (Linux only)
  derivatives  four models' gradients under lt.jit, beside jitted JAX
"""

import argparse
import json
import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

from tqdm import tqdm

import lazyt as lt
from benchmarks import bandwidth, chart, derivatives, engines, report, results, scaling, speed, startup
from benchmarks.models import MODELS
from benchmarks.workloads import SETS, WORKLOADS

ROOT = Path(__file__).parent.parent
PARTS = ("speed", "bandwidth", "startup", "derivatives", "scaling")
DEFAULT_SIZE = {"cpu": 24, "gpu": 26}


def _names(choices):
    def parse(text):
        names = text.split(",")
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"unknown {unknown[0]!r}; choose from {', '.join(choices)}")
        return names

    return {"type": parse, "metavar": "A,B"}


def _parser():
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--parts", **_names(PARTS), help="default: all that the device and the system allow")
    add("--size", type=int, help="log2 of the elements, from 10 (default: 24, or 26 on a GPU)")
    add("--set", choices=SETS, help="one set of workloads (default: both)")
    add("--workloads", **_names(WORKLOADS), help="only these")
    add("--models", **_names(MODELS), help="only these, in the part on derivatives")
    add("--engines", **_names(engines.ENGINES), help=f"of {', '.join(engines.ENGINES)} (default: all here)")
    add("--device", choices=DEFAULT_SIZE, default="cpu")
    add("--rounds", type=int, default=5, help="turns for each engine (default: 5)")
    add("--json", type=Path, default=ROOT / "build/bench.json", help="default: build/bench.json")
    add("--chart", type=Path, help="default: docs/speed.svg for a whole run, else beside the JSON")
    add("--load", type=Path, nargs="+", metavar="JSON", help="time nothing, and report these saved runs")
    return parser


def _settle(options, refuse):
    """Fill in the defaults that depend on other options, and refuse what cannot run."""
    device, available = options.device, engines.available(options.device)
    possible = PARTS[:1] if device == "gpu" else PARTS if sys.platform == "linux" else PARTS[:-1]
    options.size = DEFAULT_SIZE[device] if options.size is None else options.size
    if options.workloads or options.set:  # which the models are not among
        usual = [part for part in possible if part != "derivatives"]
    else:
        usual = ["derivatives"] if options.models else possible
    options.parts, options.engines = options.parts or usual, options.engines or available
    if missing := {*options.parts, *options.engines} - {*possible, *available}:
        refuse(f"not available on this {device}: {', '.join(sorted(missing))}")
    if options.size < 10 or options.rounds < 1:
        refuse("--size must be at least 10, and --rounds at least 1")
    if not _chosen(options, WORKLOADS):
        refuse(f"none of these workloads is in the set {options.set!r}")
    if device == "gpu":
        try:
            lt.gpu.check()
        except lt.GpuUnavailableError as error:
            refuse(str(error))


def _chosen(options, usual):
    """The workloads that the options ask for. A part has its `usual` ones, unless they are not in the set."""
    workloads = [WORKLOADS[name] for name in options.workloads or usual]
    return [workload for workload in workloads if options.set in (None, workload.set)]


def _steps(options):
    """For each piece of work: its part, its name, and the call that gives the entries to add to the part."""
    elements, rounds = 2**options.size, options.rounds

    def entry(name, measure, *arguments):
        return name, lambda: {name: measure(*arguments, rounds)}

    if "speed" in options.parts:
        loaded = {
            name: make(options.device) for name, make in engines.ENGINES.items() if name in options.engines
        }
        for workload in _chosen(options, WORKLOADS):
            yield "speed", *entry(workload.name, speed.measure, workload, elements, loaded)
    if "bandwidth" in options.parts:
        for kernel in bandwidth.KERNELS:
            yield "bandwidth", *entry(kernel, bandwidth.measure, kernel, elements)
    if "startup" in options.parts and (workloads := _chosen(options, SETS["standard"].WORKLOADS)):
        yield "startup", "", partial(startup.measure, workloads, "jax" in options.engines, rounds)
    if "derivatives" in options.parts:
        scale, with_jax = elements / 2 ** DEFAULT_SIZE["cpu"], "jax" in options.engines
        for name in options.models or MODELS:
            yield "derivatives", *entry(name, derivatives.measure, MODELS[name], scale, with_jax)
    if "scaling" in options.parts:
        for workload in _chosen(options, scaling.USUAL_WORKLOADS):
            yield "scaling", *entry(workload.name, scaling.measure, workload, elements)


def _run(options):
    options.json.parent.mkdir(parents=True, exist_ok=True)
    # With an empty disk cache, so that lazyt's first calls compile. The peers keep theirs.
    with (
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, LAZYT_CACHE_DIR=cache),
        warnings.catch_warnings(action="ignore"),
    ):
        steps = list(_steps(options))
        record = results.new_record(options.size, options.device, options.rounds, options.engines)
        for part, name, measure in (progress := tqdm(steps, unit="step", smoothing=0)):
            progress.set_description(f"{part} {name}")
            record[part] |= measure()
            options.json.write_text(json.dumps(record))  # an interrupted run keeps what it has
    return record


def _is_whole(record):
    """Only such a run replaces the README's chart unasked."""
    setup, needed = record["setup"], set(engines.available("cpu"))
    return (
        (setup["device"], setup["size"]) == ("cpu", DEFAULT_SIZE["cpu"])
        and record["speed"].keys() == WORKLOADS.keys()
        and all(row["engines"].keys() >= needed for row in record["speed"].values())
    )


def main(arguments=None):
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.load:
        try:
            record, saved = results.load(options.load), options.load[0]
        except (OSError, ValueError) as error:
            parser.error(str(error))
    else:
        _settle(options, parser.error)
        record, saved = _run(options), options.json
    print(report.markdown(record))
    picture = options.chart or (ROOT / "docs/speed.svg" if _is_whole(record) else saved.with_suffix(".svg"))
    drawn = chart.draw(record, picture)
    print(f"figures in {saved}" + f", chart in {picture}" * drawn, file=sys.stderr)
    return "\n".join(results.failures(record)) or None


if __name__ == "__main__":
    sys.exit(main())
