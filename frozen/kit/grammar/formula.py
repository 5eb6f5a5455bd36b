"""Expressions as people and language models write them, such as `price / usual(price, user)`.

A formula has Python's syntax, but it is only read and never run.
"""

import ast
import inspect
import json
import keyword
import math
from typing import Any, get_args

from frozen.contracts import Schema
from frozen.kit.grammar.expression import OPERATORS, Expression

MAX_LENGTH = 400
MAX_SIZE = 24
MAX_COUNT = 32
"""For a whole number that an operator takes, such as a number of bands."""
BANDS = 4
SIGNS = {ast.Add: "plus", ast.Sub: "minus", ast.Mult: "product", ast.Div: "ratio", ast.BitAnd: "both"}
GIVES = {"category": "key", "time": "number", "text": "list"}
"""Any other kind of column gives what its name says."""


def parse(formula: str, schema: Schema) -> Expression:
    """The expression, which gives a number or a key. Raises a ValueError that says what to change."""
    if len(formula) > MAX_LENGTH:
        raise ValueError(f"a formula may have at most {MAX_LENGTH} characters")
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"the formula cannot be read: {error.msg}") from None

    if (
        sum(isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call) for node in ast.walk(tree))
        > MAX_SIZE
    ):
        raise ValueError(f"a formula may have at most {MAX_SIZE} operators")

    reader = _Reader(schema)
    expression = reader.read(tree)
    if reader.gives(expression) not in ("number", "key"):
        raise ValueError(f"{write(expression)} must go through an operator that gives a number or a key")
    return expression


def write(expression: Expression) -> str:
    """The formula that `parse` reads as this expression."""
    name, arguments = expression.operator, expression.arguments
    is_bare = name == "column" and arguments[0].isidentifier() and not keyword.iskeyword(arguments[0])
    if is_bare or name == "constant":
        return str(arguments[0])

    if "zone" in takes(name):
        arguments = arguments[:-1]
    parts = [
        write(each) if isinstance(each, Expression) else json.dumps(each, ensure_ascii=False)
        for each in arguments
    ]
    return f"{name}({', '.join(parts)})"


def takes(operator: str) -> dict[str, Any]:
    """By each argument's name, what an expression there must give, or else the type of a constant."""
    _, *parameters = inspect.signature(OPERATORS[operator].function).parameters.values()
    return {each.name: (get_args(each.annotation) or [each.annotation])[-1] for each in parameters}


class _Reader:
    def __init__(self, schema: Schema) -> None:
        self._zone = schema.time_zone
        self._columns = dict.fromkeys(("user", "item", "group"), "key")
        self._columns |= {column.name: GIVES.get(column.kind, column.kind) for column in schema.columns}
        self._columns |= {name: "outcome" for name, kind in schema.outcomes.items() if kind == "number"}

    def gives(self, expression: Expression) -> str:
        if expression.operator == "column":
            return self._columns[expression.arguments[0]]
        return OPERATORS[expression.operator].gives

    def read(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("column"), [ast.Constant(str() as name)]):
                if name not in self._columns:
                    raise ValueError(f"{name!r} is not a column that is known when a row is ranked")
                return Expression("column", name)
            case ast.Constant(int() | float()):
                return self._call("constant", [node])
            case ast.UnaryOp(ast.USub(), operand):
                return self._call("minus", [ast.Constant(0), operand])
            case ast.BinOp(left, sign, right) if type(sign) in SIGNS:
                return self._call(SIGNS[type(sign)], [left, right])
            case ast.Compare(high, [ast.Gt()], [low]) | ast.Compare(low, [ast.Lt()], [high]):
                return self._call("above", [high, low])
            case ast.Compare(left, [ast.Eq()], [right]):
                return self._call("has" if isinstance(right, ast.Constant) else "same", [left, right])
            case ast.Call(ast.Name(name), arguments, []) if name in OPERATORS and name != "column":
                return self._call(name, arguments)
        raise ValueError(f"{ast.unparse(node)[:80]} is not in the grammar")

    def _call(self, operator: str, nodes: list[ast.expr]) -> Expression:
        wanted = takes(operator)
        zone = [self._zone] if wanted.pop("zone", None) else []
        if len(nodes) != len(wanted):
            raise ValueError(f"write {operator}({', '.join(wanted)})")

        arguments = [self._argument(operator, *pair) for pair in zip(nodes, wanted.values(), strict=True)]
        expression = Expression(operator, *arguments, *zone)
        if operator == "band" and expression.reads_outcomes:
            raise ValueError("a number that comes from outcomes cannot be cut into bands: use it as it is")
        return expression

    def _argument(self, operator: str, node: ast.expr, wanted: Any) -> Any:
        if isinstance(wanted, type):
            return _constant(operator, node, wanted)

        found = self.read(node)
        gives = self.gives(found)
        if (wanted, gives) == ("key", "number") and operator != "same":
            return self._call("band", [node, ast.Constant(BANDS)])
        if gives != wanted and (wanted, gives) != ("list", "key"):
            raise ValueError(f"{operator} wants a {wanted} where it has the {gives} {write(found)}")
        return found


def _constant(operator: str, node: ast.expr, wanted: type) -> Any:
    value = node.value if isinstance(node, ast.Constant) else None
    if wanted is str and isinstance(value, str | int):
        return str(value)
    if wanted is int and isinstance(value, int) and 1 <= value <= MAX_COUNT:
        return int(value)
    if wanted is float and isinstance(value, int | float) and value < 1e15 and math.isfinite(value):
        return float(value)

    kinds = {str: "a text", int: f"a whole number from 1 to {MAX_COUNT}", float: "a plain number"}
    raise ValueError(f"{operator} wants {kinds[wanted]} where it has {ast.unparse(node)[:80]}")
