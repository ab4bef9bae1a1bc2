"""The per-weight functions: how a rule spells each, and how a pass computes it."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import select
from tdlambda.numerics.exponential import exp


class Function(NamedTuple):
    fold: Any  # the same in NumPy, for constants
    code: str
    spellings: tuple[Any, ...] = ()
    abrupt: bool = False  # it makes something of a negligible argument

    @property
    def arity(self) -> int:
        return int(getattr(self.fold, "nin", 3))


def _comparison(fold: Any, symbol: str, spelling: Any) -> Function:
    return Function(fold, f"select({{0}} {symbol} {{1}}, 1.0, 0.0)", (spelling,), abrupt=True)


FUNCTIONS = {
    "add": Function(np.add, "{0} + {1}", (operator.add,)),
    "subtract": Function(np.subtract, "{0} - {1}", (operator.sub,)),
    "multiply": Function(np.multiply, "{0} * {1}", (operator.mul,)),
    "divide": Function(np.divide, "{0} / {1}", (operator.truediv,)),
    "power": Function(np.power, "{0} ** {1}", (operator.pow, math.pow), abrupt=True),
    "negative": Function(np.negative, "-{0}", (operator.neg,)),
    "abs": Function(np.abs, "abs({0})", (abs, math.fabs, np.fabs)),
    "sign": Function(np.sign, "select({0} > 0, 1.0, select({0} < 0, -1.0, {0}))", abrupt=True),
    "square": Function(np.square, "{0} * {0}"),
    "sqrt": Function(np.sqrt, "math.sqrt({0})", (math.sqrt,), abrupt=True),
    "exp": Function(np.exp, "exp({0})", (math.exp,)),
    "log": Function(np.log, "math.log({0})", (math.log,), abrupt=True),
    "log1p": Function(np.log1p, "math.log1p({0})", (math.log1p,)),
    "tanh": Function(np.tanh, "math.tanh({0})", (math.tanh,)),
    "maximum": Function(np.maximum, "select({0} < {1}, {1}, {0})", (max,)),
    "minimum": Function(np.minimum, "select({0} > {1}, {1}, {0})", (min,)),
    "where": Function(np.where, "select({0} != 0, {1}, {2})", abrupt=True),
    "and": Function(np.logical_and, "select(({0} != 0) & ({1} != 0), 1.0, 0.0)", (operator.and_,), abrupt=True),
    "or": Function(np.logical_or, "select(({0} != 0) | ({1} != 0), 1.0, 0.0)", (operator.or_,), abrupt=True),
    "not": Function(np.logical_not, "select({0} == 0, 1.0, 0.0)", (operator.invert,), abrupt=True),
    "less": _comparison(np.less, "<", operator.lt),
    "less_equal": _comparison(np.less_equal, "<=", operator.le),
    "greater": _comparison(np.greater, ">", operator.gt),
    "greater_equal": _comparison(np.greater_equal, ">=", operator.ge),
    "equal": _comparison(np.equal, "==", operator.eq),
    "not_equal": _comparison(np.not_equal, "!=", operator.ne),
}
NAMES = {spelling: name for name, function in FUNCTIONS.items() for spelling in (function.fold, *function.spellings)}
IN_PLACE = {
    operator.iadd: "add", operator.isub: "subtract", operator.imul: "multiply", operator.itruediv: "divide",
    operator.ipow: "power",
}  # fmt: skip
REDUCTIONS = {np.sum: "sum", sum: "sum", np.max: "max", max: "max", np.min: "min", min: "min"}

SCOPE = {"math": math, "exp": exp, "select": select}  # what the code above uses
