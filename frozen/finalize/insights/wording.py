"""A finding as a sentence, with a direction and a size, in the log's own words."""

import math
import re

from frozen.data.spec.spec import squash
from frozen.kit.grammar import OPERATORS, Expression
from frozen.records.insights import Effect
from frozen.records.manifest import Manifest

MISSING, OTHERS = "no value", "all other rows"
AT_ITS_HIGHEST = {
    "rate": "with a strong record for the same {0}",
    "recent_rate": "with a strong recent record for the same {0}",
    "trend": "whose record for the same {0} is rising",
    "outcome_level": "with a high past {1} for the same {0}",
    "entry_rate": "whose {0} have done well for the same {1}",
    "slope": "whose {0} suits what the same {1} has favoured",
    "matched": "whose {0} has gone well with the {1}",
    "affinity": "whose {0} is near what the same {1} chose before",
    "direction": "whose {0} is like that of earlier choices",
    "low_rank": "that did well with users of a like taste",
    "liked_together": "whose {0} is often chosen along with the user's earlier choices",
    "follows": "whose {0} often follows the user's last choice",
    "due": "that are overdue for the same {0}",
    "share": "whose {0} has been shown often",
    "share_for_user": "whose {0} this user has been shown often",
    "recent_entries": "whose {0} the same {1} has seen much of lately",
    "against_request": "whose {0} is high for their list",
    "rank_in_request": "whose {0} is high for their list",
    "together": "where {0} and {1} are both high or both low",
    "product": "with a high {0} and a high {1}",
    "inside": "whose {0} lies well inside the range from {1} to {2}",
    "distance": "whose place, by {0} and {2}, is far from {1}",
    "cosine": "whose {0} is near the {1}",
    "dot": "whose {0} agrees with the {1}",
    "apart": "whose {0} is far from the {1}",
    "log": "with a high {0}",
}
"""The operators whose values have no unit that a reader knows, and the rows at the top of each."""
RESCALINGS = ("log", "against_request", "band")
TANGLING = ("together", "product", "distance", "inside")
"""Inside another operator, these cannot be said in one clause."""
SECONDS_IN = dict.fromkeys(("age", "since_last", "since_first"), 3600) | {"since_positive": 86_400}
"""The operators that give a duration, and their units."""
YES_OR_NO = {"same": "equals", "above": "is above", "has": "has"}


def has_units(expression: Expression) -> bool:
    return expression.operator not in AT_ITS_HIGHEST and all(map(has_units, expression.parts))


def leaves(expression: Expression) -> list[Expression]:
    """Return the keys of a cross, or else the expression itself."""
    is_cross = expression.operator == "both"
    return [leaf for part in expression.parts for leaf in leaves(part)] if is_cross else [expression]


class Wording:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._headers = manifest.headers | {"item": _noun(manifest.item_column, "item"), "group": "list"}
        self._headers["user"] = _noun(manifest.user_column, "user")

    def sentence(self, clause: str, effect: Effect) -> str:
        """Return how the rows in a cell, which the clause describes, differ from the rest of their lists."""
        rest = (1 - effect.share * effect.rate) / max(1 - effect.share, 1e-9)
        ratio = effect.rate / max(rest, 1e-9)
        size = f"{abs(ratio - 1):.0%} {'more' if ratio >= 1 else 'less'} often than"
        if ratio >= 2:
            size = f"{ratio:.1f} times as often as"
        rows = f"{self._headers['item'].capitalize()}s"
        return f"{rows} {clause} {self._manifest.positives} {size} others in the same list."

    def without_a_size(self, subject: str) -> str:
        return f"The order of a list depends on {subject}, in a way that too few users share to be shown."

    def at(self, rank: str, expression: Expression) -> str:
        """Return the clause for the rows in one range of a number with no unit, such as the `highest`."""
        operator, parts = expression.operator, [_unscaled(part) for part in expression.parts]
        if any(part.operator in TANGLING or part.size > 2 for part in parts):
            *others, last = (self._headers.get(each, each) for each in expression.columns)
            return in_range(rank, f"a combination of {' and '.join(filter(None, (', '.join(others), last)))}")
        if rank != "highest" or operator not in AT_ITS_HIGHEST:
            return in_range(
                rank, self._duration(expression) if operator in SECONDS_IN else self.name(expression)
            )

        words = list(map(self._brief, expression.arguments))
        if operator == "distance" and not parts[1].size:
            words[1] += f" and {words[3]}"
        return AT_ITS_HIGHEST[operator].format(*words)

    def where(self, expression: Expression, values: list[str]) -> str:
        """Return the clause for a cell, which has a value for each of the expression's `leaves`."""
        return "where " + " and ".join(map(self._condition, leaves(expression), values))

    def name(self, expression: Expression) -> str:
        """Return the expression in words, with the log's headers and no brackets."""
        if expression.operator == "column":
            return self._headers.get(expression.arguments[0], str(expression.arguments[0]))
        if expression.operator == "band":
            return self.name(expression.parts[0])
        return OPERATORS[expression.operator].template.format(*map(self._argument, expression.arguments))

    def _condition(self, expression: Expression, value: str) -> str:
        expression = expression.parts[0] if expression.operator == "band" else expression
        operator = expression.operator
        if value == MISSING:
            return f"{self.name(expression)} has no value"
        if (operator in YES_OR_NO and value in ("yes", "no")) or (operator, value) == ("gap", "0"):
            first, second = map(self._argument, expression.arguments)
            claim = f"{first} {YES_OR_NO.get(operator, 'equals')} {second}"
            return f"it is not so that {claim}" if value == "no" else claim
        if operator == "gap":
            return "{} and {} differ by {}".format(*map(self._argument, expression.arguments), value)
        if operator == "shared":
            first, second = map(self._argument, expression.arguments)
            return f"{first} and {second} have {value} in common"
        if operator in SECONDS_IN:
            return f"{self._duration(expression)} is {value}"
        if operator == "weekend":
            return f"it is a {value}"
        return f"{self.name(expression)} is {value}"

    def _duration(self, expression: Expression) -> str:
        return re.sub("^the (hours|days)", "the time", self.name(expression))

    def _argument(self, argument: object) -> str:
        if isinstance(argument, Expression):
            return self.name(argument)
        return f"{argument:g}" if isinstance(argument, float) else str(argument)

    def _brief(self, argument: object) -> str:
        return self._argument(_unscaled(argument) if isinstance(argument, Expression) else argument)


def in_range(rank: str, name: str) -> str:
    return f"that are {rank if rank in ('highest', 'lowest') else 'middling'} in {name}"


def _unscaled(expression: Expression) -> Expression:
    return _unscaled(expression.parts[0]) if expression.operator in RESCALINGS else expression


def most_telling(effects: list[Effect]) -> Effect | None:
    """Return the named cell that differs most surely and for most rows."""
    named = [each for each in effects if each.cell != OTHERS]
    with_values = [each for each in named if MISSING not in each.cell and not each.low <= 1 <= each.high]
    return max(
        with_values or named, key=lambda each: each.share * each.rate * math.log(each.rate) ** 2, default=None
    )


def _noun(header: str, otherwise: str) -> str:
    """Return what an id column's header calls the thing, as `listing` for `listing_id`."""
    word = squash(header).removesuffix("id")
    return (
        word if word.isascii() and word.isalpha() and len(word) >= 4 and word[-1] not in "sxyh" else otherwise
    )
