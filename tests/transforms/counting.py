"""Counts how often a jitted function's body runs. A side effect in the body would make it run every time."""

from unittest.mock import patch

import lazyt as lt
from lazyt.transforms.jit.tracing import Invocation


def traced(function):
    """Jitted, with that count as `traces`."""
    jitted = lt.jit(function)

    def counting(run):
        def counted(invocation, *args, **keywords):
            call.traces += invocation.function is function
            return run(invocation, *args, **keywords)

        return counted

    def call(*args, **keywords):
        with patch.multiple(
            Invocation, trace=counting(Invocation.trace), run_body=counting(Invocation.run_body)
        ):
            return jitted(*args, **keywords)

    call.traces = 0
    return call
