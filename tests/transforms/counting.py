"""Counts how often a jitted function's body runs. A side effect in the body would make it run every time."""

from contextlib import contextmanager
from unittest.mock import patch

import lazyt as lt
from lazyt.transforms.jit.tracing import Invocation


@contextmanager
def body_runs(function):
    """A list that gets an item for each."""
    runs = []

    def counting(run):
        def counted(invocation, *args, **keywords):
            if invocation.function is function:
                runs.append(run.__name__)
            return run(invocation, *args, **keywords)

        return counted

    with patch.multiple(Invocation, trace=counting(Invocation.trace), run_body=counting(Invocation.run_body)):
        yield runs


def traced(function):
    """Jitted, with that count as `traces`."""
    jitted = lt.jit(function)

    def call(*args, **keywords):
        with body_runs(function) as runs:
            result = jitted(*args, **keywords)
        call.traces += len(runs)
        return result

    call.traces = 0
    return call
