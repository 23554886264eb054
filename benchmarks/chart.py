"""A record's leads as an SVG chart with no background, in colours that suit both light and dark pages."""

from math import ceil, floor, log2

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from benchmarks import results
from benchmarks.report import LABELS, SET_TITLES

INK, AHEAD, BEHIND, POOL_OFF = "#768390", "#3987e5", "#e5534b", "#d99a1b"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lazyt",  # the same figures give the same file
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    **dict.fromkeys(["text.color", "xtick.color", "ytick.color"], INK),
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
}
_MARK = {"marker": "D", "markersize": 3.5, "markeredgewidth": 0, "color": POOL_OFF, "linestyle": "none"}


def _panel(axes, title, rows, span):
    """Bars grow from a lead of 1, and positions are logarithms, so that a loss is as long as a like gain."""
    leads, unpooled = results.leads(rows, "lazyt"), results.leads(rows, "no_pool")
    names = sorted(rows, key=lambda name: -leads.get(name, 0))
    for place, name in enumerate(names):
        lead = leads.get(name)
        if lead:
            axes.barh(place, log2(lead), 0.7, color=AHEAD if lead >= 1 else BEHIND, linewidth=0)
        label = f"{lead:.{1 if lead >= 2 else 2}f}" if lead else "none"
        colour = INK if lead and lead >= 1 else BEHIND
        axes.text(span[1] + 0.05, place, label, va="center_baseline", color=colour)
    axes.plot([log2(lead) for lead in unpooled.values()], [names.index(name) for name in unpooled], **_MARK)
    powers = range(ceil(span[0]), floor(span[1]) + 1)
    axes.set_xticks(powers, [f"{2**power}\u00d7" if power >= 0 else f"1/{2**-power}" for power in powers])
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(length=0)
    axes.vlines(powers, -0.6, len(names) - 0.4, INK, linewidth=0.5, alpha=0.3, zorder=0)
    axes.vlines(0, -0.6, len(names) - 0.4, INK, linewidth=1)
    axes.set(xlim=span, ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.tick_top()
    means = [f"geometric mean {results.mean_lead(leads):.1f}\u00d7"] if leads else []
    means += [f"pool off {results.mean_lead(unpooled):.1f}\u00d7"] if unpooled else []
    axes.set_title(f"{title}\n{', '.join(means)}", fontsize=10)


def draw(record, path):
    """Returns whether there was any lead to draw."""
    sets, setup = results.by_set(record), record["setup"]
    found = [results.leads(rows, engine) for rows in sets.values() for engine in ("lazyt", "no_pool")]
    positions = [log2(lead) for leads in found for lead in leads.values()]
    if not positions:
        return False
    span = min(-1, *positions) - 0.15, max(1, *positions) + 0.15
    height = max(map(len, sets.values()))
    peers = ", ".join(
        LABELS[name] for name in results.PEERS if any(_ran(name, rows) for rows in sets.values())
    )
    threads = f", {setup['threads']} threads" if setup["device"] == "cpu" else ""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((8.6, 1.5 + 0.165 * height), layout="constrained")
        panels = figure.subplots(1, len(sets), squeeze=False, gridspec_kw={"wspace": 0.08})[0]
        for axes, (name, rows) in zip(panels, sets.items(), strict=True):
            _panel(axes, SET_TITLES[name], rows, span)
        figure.suptitle(
            f"lazyt's speed over the fastest of {peers}\n"
            f"2^{setup['size']} elements; {setup['hardware']}{threads}",
            fontsize=10,
        )
        keys = [Patch(color=AHEAD, label="faster"), Patch(color=BEHIND, label="slower")]
        if any(_ran("no_pool", rows) for rows in sets.values()):
            keys.append(Line2D([], [], label="with the buffer pool off", **_MARK))
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
        figure.savefig(path, transparent=True, metadata={"Date": None})
    return True


def _ran(engine, rows):
    return any(results.seconds(outcomes, engine) for outcomes in rows.values())
