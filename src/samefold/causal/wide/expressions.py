"""The small language of plans, conditions and formula terms.

Text is parsed, never executed: only the syntax listed here has a meaning.
"""

import ast
import keyword
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from samefold.core.arrays import Floats
from samefold.core.errors import InputError, suggest

# Each operation: how numpy computes it, and how R spells it.
OPERATORS: dict[type[ast.AST], tuple[Callable[..., Any], str]] = {
    ast.Add: (np.add, "+"),
    ast.Sub: (np.subtract, "-"),
    ast.Mult: (np.multiply, "*"),
    ast.Div: (np.divide, "/"),
    ast.FloorDiv: (np.floor_divide, "%/%"),
    ast.Mod: (np.mod, "%%"),
    ast.Pow: (np.power, "^"),
    ast.USub: (np.negative, "-"),
    ast.UAdd: (np.positive, "+"),
    ast.Not: (np.logical_not, "!"),
    ast.And: (np.logical_and, "&"),
    ast.Or: (np.logical_or, "|"),
    ast.Eq: (np.equal, "=="),
    ast.NotEq: (np.not_equal, "!="),
    ast.Lt: (np.less, "<"),
    ast.LtE: (np.less_equal, "<="),
    ast.Gt: (np.greater, ">"),
    ast.GtE: (np.greater_equal, ">="),
}
FUNCTIONS: dict[str, tuple[Callable[..., Any], str]] = {
    "min": (np.minimum, "pmin"),
    "max": (np.maximum, "pmax"),
    "abs": (np.abs, "abs"),
    "log": (np.log, "log"),
    "exp": (np.exp, "exp"),
    "sqrt": (np.sqrt, "sqrt"),
    "tanh": (np.tanh, "tanh"),
    "I": (np.positive, "I"),
}
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Load)
_LONGEST = 2_000
QUOTED = re.compile(r"'[^']*'" r'|"[^"]*"')
_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*")|`(?P<quoted>[^`]+)`|(?P<number>\d[\w.]*)"""
    r"|(?P<name>[^\W\d][\w.]*)(?P<call>\s*\()?"
)


def hide_names(text: str) -> tuple[str, dict[str, str]]:
    """Put plain identifiers in place of column names, which may hold dots or sit in backticks."""
    aliases: dict[str, str] = {}

    def replace(token: re.Match[str]) -> str:
        if token["text"] or token["number"] or token["call"] or keyword.iskeyword(token["name"] or ""):
            return token[0]
        return aliases.setdefault(token["quoted"] or token["name"], f"_{len(aliases)}_")

    hidden = _TOKEN.sub(replace, text)
    return hidden, {alias: name for name, alias in aliases.items()}


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    tree: ast.expr
    names: tuple[str, ...]

    @cached_property
    def is_column(self) -> bool:
        return isinstance(self.tree, ast.Name)

    @property
    def label(self) -> str:
        return ast.unparse(self.tree).replace(" ** ", "^")

    def evaluate(self, columns: Mapping[str, Floats], levels: Mapping[str, tuple[str, ...]]) -> Any:
        """Numbers or level names, as a scalar or one per row. Rows with a missing input hold nonsense."""
        with np.errstate(all="ignore"):
            return _Evaluation(self.text, columns, levels).value(self.tree)

    def missing(self, columns: Mapping[str, Floats]) -> Any:
        return np.isnan(sum(columns[name] * 0 for name in self.names))


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    return parse_hidden(*hide_names(text), text)


def parse_hidden(hidden: str, names: Mapping[str, str], text: str) -> Expression:
    """Parse the output of `hide_names`. `text` is what the user wrote, for messages."""
    remedy = f"Use arithmetic, comparisons, and, or, not, `x if test else y` and {', '.join(FUNCTIONS)}."
    if len(hidden) > _LONGEST:
        raise InputError(f"{text[:40]!r}... is too long. Compute it as a column instead.")
    # A caret means a power to anyone who writes R.
    source = re.sub(rf"({QUOTED.pattern})|\^", lambda match: match[1] or "**", hidden.strip())
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise InputError(f"{text!r} is not an expression. {remedy} Quote a name with backticks.") from None
    functions = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    used: dict[str, None] = {}
    for node in ast.walk(tree):
        if not _allowed(node):
            raise InputError(f"{text!r} uses syntax that has no meaning here. {remedy}")
        if isinstance(node, ast.Name) and id(node) not in functions:
            node.id = names.get(node.id, node.id)
            used[node.id] = None
    return Expression(text, tree, tuple(used))


def _allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float | str)
    if isinstance(node, ast.Call):
        name = getattr(node.func, "id", "")
        return name in FUNCTIONS and (len(node.args) > 1 if name in ("min", "max") else len(node.args) == 1)
    return isinstance(node, _STRUCTURE) or type(node) in OPERATORS


@dataclass
class _Evaluation:
    text: str
    columns: Mapping[str, Floats]
    levels: Mapping[str, tuple[str, ...]]

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str(level)):
                return np.str_(level)
            case ast.Constant(value=int(number) | float(number)):
                return np.float64(number)
            case ast.Name(id=name) if name in self.levels:
                return np.array(self.levels[name])[np.nan_to_num(self.columns[name]).astype(int)]
            case ast.Name(id=name):
                return self.columns[name]
            case ast.BinOp(left, operator, right):
                return OPERATORS[type(operator)][0](self.number(left), self.number(right))
            case ast.UnaryOp(operator, operand):
                return OPERATORS[type(operator)][0](self.number(operand))
            case ast.BoolOp(operator, operands):
                return reduce(OPERATORS[type(operator)][0], map(self.number, operands))
            case ast.Compare(first, operators, others):
                return reduce(np.logical_and, map(self.compare, [first, *others], operators, others))
            case ast.IfExp(test, then, otherwise):
                return np.where(self.number(test), *self.alike(then, otherwise))
            case ast.Call(ast.Name(id=name), [argument]):
                return FUNCTIONS[name][0](self.number(argument))
            case ast.Call(ast.Name(id=name), arguments):
                return reduce(FUNCTIONS[name][0], map(self.number, arguments))
        raise AssertionError("parsing allows nothing else")

    def number(self, node: ast.expr) -> Any:
        value = self.value(node)
        if is_text(value):
            raise InputError(f"{self.text!r} computes on text. Levels can only be compared with == and !=.")
        return np.asarray(value, dtype=float)

    def alike(self, left: ast.expr, right: ast.expr) -> tuple[Any, Any]:
        first, second = self.value(left), self.value(right)
        if is_text(first) != is_text(second):
            raise InputError(
                f"{self.text!r} mixes text and numbers. Put single quotes around text levels only."
            )
        return first, second

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Any:
        if not isinstance(operator, ast.Eq | ast.NotEq):
            return OPERATORS[type(operator)][0](self.number(left), self.number(right))
        for column, level in ((left, right), (right, left)):
            match column, level:
                case ast.Name(id=name), ast.Constant(value=str(text)) if text not in self.levels.get(
                    name, [text]
                ):
                    raise InputError(
                        f"{self.text!r}: {name} has no level {text!r}. {suggest(text, self.levels[name])}"
                    )
        return OPERATORS[type(operator)][0](*self.alike(left, right))


def is_text(value: Any) -> bool:
    return bool(value.dtype.kind == "U")
