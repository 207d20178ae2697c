"""Users' names and expressions, written so that R can only read them as data."""

import ast
import json
import re
from collections.abc import Set
from functools import reduce

import numpy as np

from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.expressions import FUNCTIONS, OPERATORS, Expression
from samefold.causal.wide.formulas import Formula

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9._]{0,60}")
_R_WORDS = re.compile(
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_\w+_)?"
    r"|Q\.kplus1|Qstar|observation\.weights|weights|off|samefold.*"  # used by ltmle, or here
)
# SuperLearner's wrappers look these up among the predictors first.
_LEARNER_WORDS = {"Y", "X", "newX", "obsWeights", "family", "id"}
# SuperLearner chooses a frame's columns with `subset`, where a column hides its own variables. lmtp gives it frames.
SUBSET_WORDS = {"s", "mm", "lib", "library", "index", "object", "whichScreen", "tempWhichScreen"}


class RNames:
    """The name that each node has in R: its own where that is safe, otherwise a generated one."""

    def __init__(self, sample: Cohort, reserved: Set[str] = frozenset()) -> None:
        self._sample = sample
        nodes = sample.nodes
        taken = {*nodes.predictors, *nodes.observed_columns} & (_LEARNER_WORDS | reserved)
        self.names = {
            name: name if _is_safe(name) and name not in taken else f"samefold_{position}"
            for position, name in enumerate(nodes.ordered, 1)
        }
        self.indicators: dict[str, list[str]] = {}

    def __getitem__(self, name: str) -> str:
        return self.names[name]

    def each(self, names: tuple[str, ...] | list[str]) -> list[str]:
        return [column for name in names if name for column in self.indicators.get(name, [self.names[name]])]

    def spread(self, name: str) -> None:
        """Give R a category as indicators of its later levels, which a model may lack without stopping."""
        values, stem = self._sample.columns[name], f"samefold_{self._sample.nodes.ordered.index(name) + 1}"
        if (count := len(np.unique(values[~np.isnan(values)]))) > 1:
            self.indicators[name] = [f"{stem}_{level}" for level in range(2, count + 1)]

    def formula(self, response: str, formula: Formula) -> str:
        terms = [
            ":".join(
                self[f.names[0]] if f.is_column else f"I(as.numeric({self.expression(f)}))" for f in term
            )
            for term in formula.terms
        ]
        return f"{response} ~ {' + '.join([str(int(formula.intercept)), *terms])}"

    def expression(self, expression: Expression) -> str:
        return self._code(expression.tree)

    def _code(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value=str(level)):
                return json.dumps(level, ensure_ascii=False)
            case ast.Constant(value=int(number) | float(number)):
                return repr(float(number))
            case ast.Name(id=name) if name in self._sample.levels:
                return f"as.character({self[name]})"
            case ast.Name(id=name):
                return (
                    f"as.numeric(as.character({self[name]}))"
                    if self._sample.is_categorical(name)
                    else self[name]
                )
            case ast.BinOp(left, operator, right):
                return _infix(operator, self._code(left), self._code(right))
            case ast.UnaryOp(operator, operand):
                return f"({OPERATORS[type(operator)][1]}{self._code(operand)})"
            case ast.BoolOp(operator, operands):
                return reduce(lambda left, right: _infix(operator, left, right), map(self._code, operands))
            case ast.Compare(first, operators, others):
                tests = map(_infix, operators, map(self._code, [first, *others]), map(self._code, others))
                return f"({' & '.join(tests)})"
            case ast.IfExp(test, then, otherwise):
                return f"ifelse({self._code(test)}, {self._code(then)}, {self._code(otherwise)})"
            case ast.Call(ast.Name(id=name), arguments):
                return f"{FUNCTIONS[name][1]}({', '.join(map(self._code, arguments))})"
        raise AssertionError("parsing allows nothing else")


def _infix(operator: ast.AST, left: str, right: str) -> str:
    return f"({left} {OPERATORS[type(operator)][1]} {right})"


def _is_safe(name: str) -> bool:
    return bool(_PLAIN.fullmatch(name)) and not _R_WORDS.fullmatch(name)
