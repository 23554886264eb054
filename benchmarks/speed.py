"""The time of each workload in each engine."""

from benchmarks import engines
from benchmarks.timing import Rival, alternate, timed
from benchmarks.workloads import agree

# An engine that is far behind the fastest peer decides no lead, so it gets no more turns after a while.
FAR_BEHIND = 1.5
ALLOWANCE_SECONDS = 0.3
_ALWAYS_TIMED = {"lazyt", "jit", "no_pool"}


class WrongAnswer(Exception):
    pass


def numpy_answers(workload, arrays):
    engine = engines.numpy()
    return engine.arrays(engine.bind(workload.function, arrays)())


def _checked_rival(name, engine, workload, arrays, expected):
    """The engine, ready to be timed, and the seconds of its first call."""
    ours = name in engines.OURS

    def check(results):
        if not agree(engine.arrays(results), expected, same_dtypes=ours):  # peers promote in their own ways
            raise WrongAnswer

    with engine.setting():
        call = engine.bind(workload.function, [engine.upload(array) for array in arrays])
        results, first = timed(call)
        check(results)
        if name in ("lazyt", "jit"):  # later calls take a shorter path, which is the one that is timed
            check(call())
    # Turning the pool off empties it, so those that use it refill it before each turn.
    return Rival(call, engine.setting, warms_up=ours and name != "no_pool"), first


def measure(workload, elements, loaded, rounds):
    """For each engine: its `first` call and the `samples`, or that it is `wrong`, or its `error`."""
    arrays = workload.inputs(elements)
    expected, numpy_seconds = timed(lambda: numpy_answers(workload, arrays))
    outcomes, rivals = {}, {}
    for name, engine in loaded.items():
        try:
            if name == "numpy":
                rivals[name], first = Rival(engine.bind(workload.function, arrays)), numpy_seconds
            else:
                rivals[name], first = _checked_rival(name, engine, workload, arrays, expected)
            outcomes[name] = {"first": first, "samples": rivals[name].samples}
        except WrongAnswer:
            outcomes[name] = {"wrong": True}
        except Exception as error:  # each engine has its own ways to refuse a workload
            outcomes[name] = {"error": f"{type(error).__name__}: {error}"[:200]}
    del expected

    def retired(name):
        samples = rivals[name].samples
        if name in _ALWAYS_TIMED or sum(samples) < ALLOWANCE_SECONDS:
            return False
        return any(min(samples) > FAR_BEHIND * rivals[peer].seconds for peer in rivals.keys() & engines.PEERS)

    alternate(rivals, rounds, retired)
    return {"set": workload.set, "engines": outcomes}
