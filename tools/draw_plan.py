"""Draws the README's picture of a plan: python tools/draw_plan.py"""

from pathlib import Path

import numpy as np

import lazyt as lt
from lazyt.reports.explain import Explanation

PICTURE = Path(__file__).parent.parent / "docs" / "plan.svg"


def explanation() -> Explanation:
    """A softmax of each row, after a costly weighting of the columns."""
    x = lt.asarray(np.ones((4096, 1024), "float32"))
    w = lt.asarray(np.ones(1024, "float32"))
    e = lt.exp(x * lt.log1p(lt.exp(w)))
    return lt.explain(e / e.sum(axis=1, keepdims=True))


if __name__ == "__main__":
    explanation().save(PICTURE)
