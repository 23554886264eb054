"""Counts what a case reached and what it compared, so that a summary need not guess."""

from collections import Counter
from unittest import mock

from lazyt.lower_cpu import geometry
from lazyt.runtime import shortcuts

tally = Counter()  # by row of the summary, and item in the row


def counting_plans():
    """A launch is planned once for its shapes, and may then run many times."""
    settings = geometry.settings

    def counted(launch, *arguments):
        chosen, *_ = result = settings(launch, *arguments)
        name = launch.kernel.schedule.value
        tally["CPU launches planned", name] += 1
        tally["those of several tasks", name] += chosen.units > chosen.units_per_task
        tally["those set to stream", name] += bool(chosen.streaming)
        return result

    return mock.patch.object(geometry, "settings", counted)


def counting_shortcuts():
    written = shortcuts._written

    def counted(program):
        shortcut = written(program)

        def tried(roots):
            taken = shortcut(roots)
            tally["shortcuts", "taken" if taken else "refused"] += 1
            return taken

        return tried

    return mock.patch.object(shortcuts, "_written", counted)
