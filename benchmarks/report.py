"""A record as Markdown."""

from statistics import median

from tabulate import tabulate

from benchmarks import results
from benchmarks.speed import ALLOWANCE_SECONDS, FAR_BEHIND

LABELS = {
    "numpy": "NumPy", "numexpr": "numexpr", "numba": "Numba", "cupy": "CuPy", "jax": "JAX",
    "torch": "torch.compile", "unfused": "Unfused", "no_pool": "Pool off", "jit": "`lt.jit`",
    "lazyt": "lazyt",
}  # fmt: skip
SET_TITLES = {"standard": "Standard workloads", "trades": "Workloads from other trades"}


def _table(headers, rows):
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    return tabulate(rows, headers, "pipe", colalign=alignment, disable_numparse=True)


def _setup(record):
    setup = record["setup"]
    threads = f", {setup['threads']} threads" if setup["device"] == "cpu" else ""
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    yield f"{setup['hardware']}{threads}, {setup['system']}. {versions}."


def _speed(record):
    size, rounds = record["setup"]["size"], record["setup"]["rounds"]
    unit, scale = ("milliseconds", 1e3) if size > 20 and record["setup"]["device"] == "cpu" else ("µs", 1e6)
    yield (
        f"About 2^{size} elements; {unit} for a call that allocates its outputs, as the median of {rounds}"
        f" alternating rounds. A peer or unfused run that is over {FAR_BEHIND} times slower than the fastest"
        f" peer stops after {ALLOWANCE_SECONDS} s. The lead is the fastest peer's time over lazyt's. An empty"
        " cell means that the engine cannot run the workload as written, and `wrong` that its result is not"
        " NumPy's."
    )
    for set_name, rows in results.by_set(record).items():
        yield f"### {SET_TITLES[set_name]}"
        yield from _speed_of_set(rows, scale)


def _speed_of_set(rows, scale):
    engines = [engine for engine in LABELS if any(engine in outcomes for outcomes in rows.values())]
    leads = {engine: results.leads(rows, engine) for engine in ("lazyt", "jit", "no_pool", "unfused")}

    def time(outcomes, engine):
        if seconds := results.seconds(outcomes, engine):
            return f"{seconds * scale:.1f}"
        return "wrong" if "wrong" in outcomes.get(engine, {}) else ""

    def lead(name):
        return f"{leads['lazyt'][name]:.2f}" if name in leads["lazyt"] else ""

    def first_call(engine):
        firsts = [row[engine]["first"] for row in rows.values() if "first" in row.get(engine, {})]
        compiles_alone = engine not in ("numpy", "jit", "no_pool", "unfused")
        return f"{median(firsts) * 1e3:.0f}" if firsts and compiles_alone else ""

    body = [
        [f"`{name}`", *(time(row, engine) for engine in engines), lead(name)] for name, row in rows.items()
    ]
    body.append(["Median first call, ms", *map(first_call, engines), ""])
    yield _table(["Workload", *map(LABELS.get, engines), "Lead"], body)
    summary = [
        [
            LABELS[engine],
            f"{results.mean_lead(found):.2f}",
            f"{min(found.values()):.2f} (`{min(found, key=found.get)}`)",
            f"{sum(ratio < 1 for ratio in found.values())} of {len(found)}",
        ]
        for engine, found in leads.items()
        if found
    ]
    if summary:
        yield _table(["Lead of", "Geometric mean", "Least", "Losses"], summary)


def _bandwidth(record):
    yield (
        f"GB/s read and written, on 2^{record['setup']['size']} float32 elements. The hand-written loop is"
        " the fastest of several on this machine, with the same aligned inputs and number of threads, and a"
        " reused output."
    )
    rows = []
    for kernel, row in record["bandwidth"].items():
        loop, ours = (row["bytes"] / median(row["samples"][name]) / 1e9 for name in ("loop", "lazyt"))
        rows.append([kernel, f"{loop:.1f}", f"{ours:.1f}", f"{ours / loop:.0%}"])
    yield _table(["Kernel", "Hand-written", "lazyt", "Share"], rows)


def _startup(record):
    startup = record["startup"]
    yield (
        f"Medians in fresh processes, each of which calls {len(startup['lazyt'][0])} workloads in turn on"
        f" 2^{startup['size']} elements."
    )
    samples = {
        "`import lazyt`, with NumPy imported": startup["import"],
        "First call, empty disk cache": startup["lazyt"][0],
        "First call in JAX": [seconds for process in startup["jax"] for seconds in process],
    }
    for key, what in (("cached", "First call from the disk cache"), ("loading", "Of that, loading kernels")):
        samples[f"{what}: a process's first workload"] = [process[0] for process in startup[key]]
        samples[f"{what}: later ones"] = [seconds for process in startup[key] for seconds in process[1:]]
    rows = [[what, f"{median(times) * 1e3:.1f}"] for what, times in samples.items() if times]
    yield _table(["Wait", "ms"], rows)


def _derivatives(record):
    scale = 2 ** (record["setup"]["size"] - 24)
    yield (
        "Milliseconds for a call, and seconds for the first. The lead is JAX's time over lazyt's. The models"
        f" are those of `benchmarks/models.py`{f', at {scale:g} times their size' * (scale != 1)}."
    )
    rows, leads = [], {}
    for name, row in record["derivatives"].items():
        theirs, ours = (results.seconds(row, engine) for engine in ("jax", "lazyt"))
        if theirs:
            leads[name] = theirs / ours
        times = (
            [f"{theirs * 1e3:.1f}", f"{ours * 1e3:.1f}", f"{leads[name]:.2f}"]
            if theirs
            else ["", f"{ours * 1e3:.1f}", ""]
        )
        firsts = [f"{row[engine]['first']:.2f}" if engine in row else "" for engine in ("jax", "lazyt")]
        rows.append([f"`{name}`", *times, *firsts])
    yield _table(["Model", "JAX", "`lt.jit`", "Lead", "JAX's first", "lazyt's first"], rows)
    if leads:
        mean, least = results.mean_lead(leads), min(leads.values())
        yield f"The geometric mean of the leads is {mean:.2f}, and the least is {least:.2f}."


def _scaling(record):
    yield (
        f"Multiples of 2^{record['setup']['size']} elements. The time per element is relative to the first"
        " size. Extra memory is the rise of the peak resident memory during a call, with the pool off, less"
        " the outputs."
    )
    rows = [
        [
            f"`{name}`",
            row["factor"],
            f"{median(row['samples']) * 1e3:.1f}",
            f"{median(row['samples']) / row['factor'] / median(sizes[0]['samples']):.2f}",
            f"{row['outputs'] / 2**20:.1f}",
            f"{max(row['peak'] - row['outputs'], 0) / 2**20:.1f}",
        ]
        for name, sizes in record["scaling"].items()
        for row in sizes
    ]
    yield _table(["Workload", "Size", "ms", "Time per element", "Outputs, MiB", "Extra memory, MiB"], rows)


_SECTIONS = {
    "speed": ("Against other engines", _speed),
    "bandwidth": ("Memory bandwidth", _bandwidth),
    "startup": ("Starting up", _startup),
    "derivatives": ("Derivatives", _derivatives),
    "scaling": ("Larger arrays", _scaling),
}


def markdown(record):
    paragraphs = list(_setup(record))
    for part, (title, section) in _SECTIONS.items():
        if record.get(part):
            paragraphs += [f"## {title}", *section(record)]
    return "\n\n".join(paragraphs)
