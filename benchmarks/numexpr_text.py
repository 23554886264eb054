"""Turns a pointwise workload into numexpr's strings, by running it on stand-ins for its inputs."""

import numexpr
import numpy as np

from benchmarks.workloads import several

_INFIX = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "remainder": "%", "power": "**",
    "greater": ">", "less": "<", "equal": "==", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
    "left_shift": "<<", "right_shift": ">>",
}  # fmt: skip
_PREFIX = {"negative": "-", "absolute": "abs"}  # any other function has NumPy's name


class _Term(np.lib.mixins.NDArrayOperatorsMixin):
    """Part of an expression. `variables`, which all terms share, holds the arrays that the text names."""

    def __init__(self, text, dtype, variables):
        self.text, self.dtype, self.variables = text, dtype, variables

    @classmethod
    def naming(cls, array, variables):
        name = f"v{len(variables)}"
        variables[name] = array
        return cls(name, array.dtype, variables)

    def _input(self):
        if self.text not in self.variables:
            raise TypeError("numexpr can take views of inputs only")
        return self.variables[self.text]

    def __getitem__(self, key):
        return self.naming(self._input()[key], self.variables)

    @property
    def T(self):
        return self.naming(self._input().T, self.variables)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("numexpr has no casts or gathers")

    def __array_ufunc__(self, ufunc, method, *operands, out=None, **options):
        return self._apply(ufunc, operands) if method == "__call__" and not options else NotImplemented

    def __array_function__(self, function, types, operands, options):
        return self._apply(function, operands) if function is np.where else NotImplemented

    def _apply(self, function, operands):
        dtype = function(*(np.ones(1, x.dtype) if isinstance(x, _Term) else x for x in operands)).dtype
        name, texts = function.__name__, [self._spell(operand, dtype) for operand in operands]
        if name in _INFIX:
            return _Term(f"({texts[0]} {_INFIX[name]} {texts[1]})", dtype, self.variables)
        return _Term(f"({_PREFIX.get(name, name)}({', '.join(texts)}))", dtype, self.variables)

    def _spell(self, operand, dtype):
        if isinstance(operand, _Term):
            return operand.text
        if isinstance(operand, float) and dtype != np.float64:  # a literal would widen the whole expression
            return self.naming(np.float32(operand), self.variables).text
        return f"({operand})"


def bind(function, arrays):
    variables = {}
    texts = [term.text for term in several(function(*(_Term.naming(array, variables) for array in arrays)))]
    return lambda: tuple(numexpr.evaluate(text, variables) for text in texts)
