"""Matplotlib draws the same pixels from tensors as from arrays."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import lazyt as lt
from tests.support import assert_same, random_array

PLOTS = {
    "plot": lambda axes, x: (axes.plot(x[:, 0], x * 2), axes.axhline(x.mean())),
    "scatter": lambda axes, x: axes.scatter(x[:, 0], x[:, 1], c=x[:, 2], s=abs(x[:, 3]) * 9),
    "imshow": lambda axes, x: axes.imshow(x * 2, vmin=x.min()),
    "contourf": lambda axes, x: axes.contourf(x),
    "bar": lambda axes, x: axes.bar(x[0], x[1]),
    "hist": lambda axes, x: axes.hist(x),
    "boxplot": lambda axes, x: axes.boxplot(x),
}


def pixels(plot, x):
    canvas = FigureCanvasAgg(Figure((1.5, 1.5)))
    plot(canvas.figure.add_subplot(), x)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


@pytest.mark.parametrize("name", PLOTS)
def test_same_picture(name):
    a = random_array((9, 4), "float64")
    assert_same(pixels(PLOTS[name], lt.asarray(a) + 0), pixels(PLOTS[name], a))
