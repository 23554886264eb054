"""Jumping ahead in PCG64, the generator behind `np.random.default_rng`.

A step turns the state s into `s * MULTIPLIER + increment`, modulo 2^128. Call the change that this makes the
*stride*. Each step multiplies the stride by MULTIPLIER too, so n steps add `(1 + M + ... + M^(n-1)) * stride`
to the state. That sum depends on n alone, and so one table serves every generator.
"""

from typing import NamedTuple

MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
MODULUS = 1 << 128
WORD = (1 << 64) - 1


class Jump(NamedTuple):
    """What some number of steps does."""

    strides: int  # how many are added to the state
    factor: int  # of the stride

    def then(self, other: "Jump") -> "Jump":
        return Jump(
            (self.strides + self.factor * other.strides) % MODULUS, self.factor * other.factor % MODULUS
        )


def jump(steps: int) -> Jump:
    """Backwards if they are negative."""
    power = pow(MULTIPLIER, steps % MODULUS, (MULTIPLIER - 1) * MODULUS)
    return Jump((power - 1) // (MULTIPLIER - 1) % MODULUS, power % MODULUS)


def stride_of(state: int, increment: int) -> int:
    return (state * (MULTIPLIER - 1) + increment) % MODULUS


def output(state: int) -> int:
    """The 64 bits that the generator gives on reaching a state: its halves combined, then rotated."""
    folded, turn = (state >> 64) ^ (state & WORD), state >> 122
    return (folded >> turn | folded << 64 - turn) & WORD
