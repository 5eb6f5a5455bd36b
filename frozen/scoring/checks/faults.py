"""Why a log cannot say how another order would have done against production's, and what would cure that."""

from enum import StrEnum


class Fault(StrEnum):
    @property
    def notice(self) -> str:
        return f"Every comparison with production's order is withheld, lift and guardrails included. {self}"

    NO_POSITION = (
        "The lists were ranked, and people choose what is on top, so every comparison favours production. "
        "Name where each row was shown as `position`."
    )
    NO_CURVE = (
        "This log cannot tell position from relevance: too few items were shown and chosen at different "
        "positions. Shuffle a small share of lists, and flag them as `shuffled`."
    )
    SHARED_POSITIONS = (
        "Rows share their `position` with others of their list. Make `group` name one request, keep one "
        "copy of a request that was sent again, and give each slot of a page or a grid its own number."
    )
    MISSING_ROWS = (
        "The lists have gaps in `position`, as if rows were sampled, so no other order of a whole list can "
        "be scored. Keep every row of a list, and sample whole users instead. If the gaps held ads, number "
        "the other rows without them."
    )
    CUT_AT_A_POSITIVE = (
        "The lists end at a positive far more often than chance allows, as if the rows below it were not "
        "logged. Keep every row of a list."
    )
    STOPPING = (
        "A positive makes others in its list less likely, as when users stop after a click. A better order "
        "may then move positives and add none, which only an online test can tell. If lists with no "
        "positive were sampled, keep them all."
    )
    CRAWLERS = (
        "Some users choose the same position in every list, whatever it holds, as crawlers do. "
        "Leave their rows out of the log."
    )
    NOT_THE_ORDER = (
        "The `incumbent` score is not what set the order of the lists. Name the score of production's last "
        "ranking step, and flag the lists in random order, and only those, as `shuffled`."
    )
    NO_SCORE = (
        "The `incumbent` score is the same on every row of many lists, as if it were missing there. "
        "Log production's score for them, or leave those lists out."
    )
    BACKWARDS = (
        "The `incumbent` score ranks clearly worse than chance. A higher score must mean a better item, so "
        "negate a rank, and `position` must count from the top."
    )
    SCORE_KNOWS_POSITION = (
        "The `incumbent` score follows `position` even on `shuffled` lists. Log the score as it was before "
        "the rows were placed, and the position in which each row was really shown."
    )
    CURVE_CHANGED = (
        "The chance of being seen in each position has changed during the log, as after a new layout. "
        "Use only the days since the change."
    )
