"""The sampler reads frames of threads that go on running."""

import pytest

from tests import children

pytestmark = pytest.mark.cpu_only


def test_finalizers_that_release_the_gil_cannot_crash_it():
    code = """
        import gc, time
        import lazyt as lt

        class Garbage:
            def __init__(self):
                self.own = self

            def __del__(self):
                time.sleep(1e-5)

        def descend(depth):
            return descend(depth - 1) if depth else Garbage() and time.sleep(0)

        gc.set_threshold(100)
        end = time.monotonic() + 1.5
        with lt.profile():
            while time.monotonic() < end:
                descend(800)
        print("survived")
    """
    assert children.run(code).strip() == "survived"
