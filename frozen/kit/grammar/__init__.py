"""Features as small expressions, which print as sentences and are stored as JSON."""

from frozen.kit.grammar import calendar, earlier, labels, likeness, requests, rowwise  # noqa: F401 (each registers its operators)
from frozen.kit.grammar.expression import OPERATORS, Expression
from frozen.kit.grammar.formula import parse
from frozen.kit.grammar.timeline import Timeline, compute

__all__ = ["OPERATORS", "Expression", "Timeline", "compute", "parse"]
