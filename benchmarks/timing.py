"""Timing rivals in turns, so that a machine's changing moods meet them all."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter, sleep

TURN_SECONDS = 0.03  # a quick call is repeated for this long
PAUSE_SECONDS = 0.03  # for the last rival's threads to stop spinning


def timed(call):
    """The result, and the seconds that it took."""
    start = perf_counter()
    result = call()
    return result, perf_counter() - start


@dataclass
class Rival:
    call: Callable  # returns when the work is done
    setting: Callable = nullcontext  # gives the context that the calls run in
    warms_up: bool = False  # each turn starts with an untimed call
    samples: list[float] = field(default_factory=list)  # the seconds per call in each turn

    @property
    def seconds(self):
        return median(self.samples)

    def take_turn(self):
        call = self.call
        with self.setting():
            if self.warms_up:
                call()
            calls, elapsed, start = 0, 0.0, perf_counter()
            while not calls or elapsed < TURN_SECONDS:
                call()
                calls, elapsed = calls + 1, perf_counter() - start
        self.samples.append(elapsed / calls)


def alternate(rivals, rounds, retired=lambda name: False):
    """Give each of a dict of rivals a turn in every round, or after the first only until it is `retired`."""
    for number in range(rounds):
        for name, rival in rivals.items():
            if number == 0 or not retired(name):
                sleep(PAUSE_SECONDS)
                rival.take_turn()
