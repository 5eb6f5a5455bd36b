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
from frozen.kit.grammar.expression import OPERATORS, Expression, FormulaError

MAX_LENGTH = 400
MAX_SIZE = 24
MAX_COUNT = 32
"""For a whole number that an operator takes, such as a number of bands."""
BANDS = 4
SIGNS = {ast.Add: "plus", ast.Sub: "minus", ast.Mult: "product", ast.Div: "ratio", ast.BitAnd: "both"}
OPERATOR_NODES = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call)
GIVES = {"category": "key", "time": "number", "text": "list"}
"""Any other kind of column gives what its name says."""


def parse(formula: str, schema: Schema) -> Expression:
    """Return the formula's expression, a number or a key, or raise a FormulaError with the cure."""
    return _FormulaParser(formula, schema).parse(_syntax_tree(formula))


def parse_one_or_two(text: str, schema: Schema) -> list[Expression]:
    """Return the expression of a formula, or those of two with a comma between."""
    tree = _syntax_tree(text)
    formulas = tree.elts if isinstance(tree, ast.Tuple) and len(tree.elts) == 2 else [tree]
    return [_FormulaParser(text, schema).parse(each) for each in formulas]


def write(expression: Expression) -> str:
    """Return the formula that `parse` reads as this expression."""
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
    """Return each argument's kind by name: what an expression there must give, or the type of a constant."""
    _, *parameters = inspect.signature(OPERATORS[operator].function).parameters.values()
    return {each.name: (get_args(each.annotation) or [each.annotation])[-1] for each in parameters}


def _syntax_tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"a formula may have at most {MAX_LENGTH} characters")
    if not _is_unicode(text):
        raise FormulaError("the formula cannot be read: it is not valid Unicode")
    try:
        return ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise FormulaError(f"the formula cannot be read: {error.msg}") from None
    except ValueError as error:  # for a null byte, before Python 3.11.4
        raise FormulaError(f"the formula cannot be read: {error}") from None
    except (RecursionError, MemoryError):
        raise FormulaError("the formula cannot be read: it is nested too deeply") from None


def _is_unicode(text: str) -> bool:
    """Return whether it can be encoded, which half of a surrogate pair cannot."""
    return not any("\ud800" <= letter <= "\udfff" for letter in text)


class _FormulaParser:
    def __init__(self, text: str, schema: Schema) -> None:
        self._text = text.strip()
        self._zone = schema.time_zone
        self._columns = dict.fromkeys(("user", "item", "group"), "key")
        self._columns |= {column.name: GIVES.get(column.kind, column.kind) for column in schema.columns}
        self._columns |= {name: "outcome" for name, kind in schema.outcomes.items() if kind == "number"}

    def parse(self, tree: ast.expr) -> Expression:
        operators = (isinstance(node, OPERATOR_NODES) for node in ast.walk(tree))
        if sum(operators) > MAX_SIZE:
            raise FormulaError(f"a formula may have at most {MAX_SIZE} operators")

        expression = self.read(tree)
        if self.gives(expression) not in ("number", "key"):
            raise FormulaError(
                f"{write(expression)} must go through an operator that gives a number or a key"
            )
        return expression

    def gives(self, expression: Expression) -> str:
        if expression.operator == "column":
            return self._columns[expression.arguments[0]]
        return OPERATORS[expression.operator].gives

    def read(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("column"), [ast.Constant(str() as name)]):
                if name not in self._columns:
                    is_operator = name in OPERATORS and not takes(name).keys() - {"zone"}
                    hint = f". For the operator, write {name}()" if is_operator else ""
                    raise FormulaError(f"{name!r} is not a column that is known when a row is ranked{hint}")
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
        raise FormulaError(f"{self._quote(node)} is not in the grammar")

    def _call(self, operator: str, nodes: list[ast.expr]) -> Expression:
        wanted = takes(operator)
        zone = [self._zone] if wanted.pop("zone", None) else []
        if len(nodes) != len(wanted):
            raise FormulaError(f"write {operator}({', '.join(wanted)})")

        arguments = [self._argument(operator, *pair) for pair in zip(nodes, wanted.values(), strict=True)]
        if operator == "band":
            return _band(*arguments)
        return Expression(operator, *arguments, *zone)

    def _argument(self, operator: str, node: ast.expr, wanted: Any) -> Any:
        if isinstance(wanted, type):
            return self._constant(operator, node, wanted)

        found = self.read(node)
        gives = self.gives(found)
        if (wanted, gives) == ("key", "number") and operator != "same":
            return _band(found, BANDS)
        if gives != wanted and (wanted, gives) != ("list", "key"):
            raise FormulaError(f"{operator} wants a {wanted} where it has the {gives} {write(found)}")
        return found

    def _constant(self, operator: str, node: ast.expr, wanted: type) -> Any:
        value = node.value if isinstance(node, ast.Constant) else None
        if wanted is str and isinstance(value, str | int) and _is_unicode(str(value)):
            return str(value)
        if wanted is int and isinstance(value, int) and 1 <= value <= MAX_COUNT:
            return int(value)
        if wanted is float and isinstance(value, int | float) and value < 1e15 and math.isfinite(value):
            return float(value)

        kinds = {str: "a text", int: f"a whole number from 1 to {MAX_COUNT}", float: "a plain number"}
        raise FormulaError(f"{operator} wants {kinds[wanted]} where it has {self._quote(node)}")

    def _quote(self, node: ast.expr) -> str:
        """Return the node's own text. `ast.unparse` would run out of stack on a deep one."""
        return (ast.get_source_segment(self._text, node) or "")[:80]


def _band(number: Expression, count: int) -> Expression:
    if number.reads_outcomes:
        raise FormulaError("a number that comes from outcomes cannot be cut into bands: use it as it is")
    return Expression("band", number, count)
