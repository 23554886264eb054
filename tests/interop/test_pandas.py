"""pandas columns as inputs and operands, and tensors as columns."""

import numpy as np
import pandas as pd
import pytest

import lazyt as lt
from tests.support import assert_same


@pytest.fixture
def table():
    return pd.DataFrame({"a": [1.0, -2.0, 3.0], "b": [4, 5, 6]}, index=list("xyz"))


@pytest.mark.cpu_only
def test_a_column_is_borrowed_and_read_only(table):
    x = lt.asarray(table["a"])
    assert np.shares_memory(x.numpy(), table["a"].to_numpy())
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert table["a"].tolist() == [1, -2, 3]


def test_an_operand_keeps_the_values_that_it_had(table):
    result = lt.where(table["a"] > 0, lt.ones(3), table["a"])
    table.loc["y", "a"] = 9
    assert result.tolist() == [1, -2, 1]


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "program",
    [
        lambda column, x: column + x,
        lambda column, x: x - column,
        lambda column, x: column * x.sum(),
        lambda column, x: np.maximum(x, column),
        lambda column, x: np.maximum(column, x),
        lambda column, x: column.where(x > 0, 0),
        lambda column, x: column.to_frame().assign(c=x * 2)["c"],
    ],
)
def test_labels_are_kept_as_with_numpy(table, program):
    a = np.array([2.0, -5.0, 1.0])
    pd.testing.assert_series_equal(program(table["a"], lt.asarray(a) + 0), program(table["a"], a))


def test_tables_come_in_and_go_out(table):
    pd.testing.assert_frame_equal(pd.DataFrame(lt.asarray(table) * 2), pd.DataFrame(table.to_numpy() * 2))


def test_nullable_columns():
    assert_same(lt.asarray(pd.Series([1, 2], dtype="Int64")), np.array([1, 2]))
    assert_same(lt.asarray(pd.Series([1, None], dtype="Int64")), np.array([1, np.nan]))
    for column in (pd.Series([True, None], dtype="boolean"), pd.Series(["a"])):
        with pytest.raises(TypeError, match="does not support"):
            lt.asarray(column)
