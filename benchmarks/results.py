"""The record of a run, which is plain JSON, and the figures that follow from it."""

import json
import platform
import re
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median

import lazyt as lt
from benchmarks.engines import OURS, PEERS
from lazyt.lower_cpu.target import host


def _processor():
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return f"{model[1] if model else platform.machine()} ({host().cpu}, {host().level})"


def _graphics_card():
    from cupy.cuda import runtime

    return runtime.getDeviceProperties(runtime.getDevice())["name"].decode()


def new_record(size, device, rounds, engine_names):
    versions = {"Python": platform.python_version(), "lazyt": lt.__version__, "llvmlite": version("llvmlite")}
    for name in dict.fromkeys(["numpy", *engine_names]):
        if name in PEERS:
            versions[name] = __import__(name).__version__
    setup = {
        "size": size,
        "device": device,
        "rounds": rounds,
        "hardware": _graphics_card() if device == "gpu" else _processor(),
        "threads": lt.get_num_threads(),
        "system": platform.system(),
    }
    parts = {part: {} for part in ("speed", "bandwidth", "startup", "derivatives", "scaling")}
    return {"setup": setup, "versions": versions, **parts}


def load(paths):
    """One record from the files of a run that was taken in pieces. A later row replaces an earlier one."""
    record, *others = (json.loads(path.read_text()) for path in paths)
    for path, other in zip(paths[1:], others, strict=True):
        if other["setup"] != record["setup"]:
            raise ValueError(f"{path} was measured with {other['setup']}, not {record['setup']}")
        for part, rows in other.items():
            record[part] = record.get(part, {}) | rows
    return record


def by_set(record):
    sets = {}
    for name, row in record["speed"].items():
        sets.setdefault(row["set"], {})[name] = row["engines"]
    return sets


def seconds(outcomes, engine):
    samples = outcomes.get(engine, {}).get("samples")
    return median(samples) if samples else None


def leads(rows, engine):
    """The fastest peer's time over the engine's, for each workload that has both."""
    found = {}
    for name, outcomes in rows.items():
        peers = [time for peer in PEERS if (time := seconds(outcomes, peer))]
        if peers and (ours := seconds(outcomes, engine)):
            found[name] = min(peers) / ours
    return found


def mean_lead(found):
    return geometric_mean(found.values())


def failures(record):
    """A line for each workload that lazyt got wrong or could not run."""
    return [
        f"{engine} failed on {name}: {outcome.get('error', 'its result is not that of NumPy')}"
        for name, row in record["speed"].items()
        for engine, outcome in row["engines"].items()
        if engine in OURS and "samples" not in outcome
    ]
