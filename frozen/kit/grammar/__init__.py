"""Features as small expressions, which print as sentences and are stored as JSON."""

from frozen.kit.grammar import (  # noqa: F401 (each registers its operators)
    calendar,
    earlier,
    labels,
    learnt,
    likeness,
    requests,
    rowwise,
    sequence,
)
from frozen.kit.grammar.expression import OPERATORS, Expression
from frozen.kit.grammar.formula import parse
from frozen.kit.grammar.timeline import Timeline, compute

__all__ = ["OPERATORS", "Expression", "Timeline", "compute", "parse"]
