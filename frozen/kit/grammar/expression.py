"""An expression is an operator with arguments: other expressions, a column's name, or a constant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeVar

from frozen.contracts import Array

Gives = Literal["number", "key", "column"]
"""A number is NaN when missing. A key is an int64 that stands for a category, and 0 when missing."""
F = TypeVar("F", bound=Callable[..., Array])


class FormulaError(ValueError):
    """What is wrong with a formula. Its text may quote the formula, and never the data."""


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Array]
    template: str
    gives: Gives
    uses: tuple[str, ...]
    """The columns that it reads without being given them."""
    learns: bool
    """Whether it estimates an effect from outcomes, as a rate does, and does not just say what happened."""

    @property
    def takes_an_outcome(self) -> bool:
        return Outcome in self.function.__annotations__.values()


OPERATORS: dict[str, Operator] = {}


def operator(
    template: str, gives: Gives = "number", uses: tuple[str, ...] = (), learns: bool = False
) -> Callable[[F], F]:
    """Register a function of a `Timeline` and the expression's arguments, under the function's name."""

    def register(function: F) -> F:
        OPERATORS[function.__name__] = Operator(function, template, gives, uses, learns)
        return function

    return register


@dataclass(frozen=True, init=False)
class Expression:
    """A feature, such as Expression.from_json(["ratio", ["column", "price"], ["column", "cost"]])."""

    operator: str
    arguments: tuple[Any, ...]

    def __init__(self, operator: str, *arguments: Any) -> None:
        if operator not in OPERATORS:
            raise ValueError(f"there is no operator {operator!r}; there are {', '.join(OPERATORS)}")
        object.__setattr__(self, "operator", operator)
        object.__setattr__(self, "arguments", arguments)

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        """A text's hash differs from one process to the next."""
        return {"operator": self.operator, "arguments": self.arguments}

    def __str__(self) -> str:
        return OPERATORS[self.operator].template.format(*map(self._phrase, self.arguments))

    @property
    def parts(self) -> list["Expression"]:
        return [argument for argument in self.arguments if isinstance(argument, Expression)]

    @cached_property
    def columns(self) -> list[str]:
        """Every column that it reads."""
        own = self.arguments if self.operator == "column" else OPERATORS[self.operator].uses
        return list(dict.fromkeys([*(name for part in self.parts for name in part.columns), *own]))

    @cached_property
    def reads_outcomes(self) -> bool:
        own = "label" in self.columns or OPERATORS[self.operator].takes_an_outcome
        return own or any(part.reads_outcomes for part in self.parts)

    @property
    def is_learnt(self) -> bool:
        return OPERATORS[self.operator].learns or any(part.is_learnt for part in self.parts)

    @cached_property
    def _hash(self) -> int:
        return hash((self.operator, self.arguments))

    @cached_property
    def size(self) -> int:
        """How many operators it takes. A bare column takes none."""
        if self.operator == "column":
            return 0
        return 1 + sum(part.size for part in self.parts)

    def to_json(self) -> list[Any]:
        return [self.operator, *(a.to_json() if isinstance(a, Expression) else a for a in self.arguments)]

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        return cls(stored[0], *(cls.from_json(a) if isinstance(a, list) else a for a in stored[1:]))

    @staticmethod
    def _phrase(argument: Any) -> str:
        if not isinstance(argument, Expression):
            return f"{argument:g}" if isinstance(argument, float) else str(argument)
        needs_brackets = argument.parts and argument.operator not in ("both", "band")
        return f"({argument})" if needs_brackets else str(argument)


# What an operator's argument must give. `parse` reads these from the operators' signatures.
Number = Annotated[Expression, "number"]
Key = Annotated[Expression, "key"]
Entries = Annotated[Expression, "list"]
Vector = Annotated[Expression, "vector"]
Outcome = Annotated[Expression, "outcome"]
