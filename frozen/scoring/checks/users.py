"""Checks that users choose each row for what it is, once they have seen it."""

import numpy as np

from frozen.contracts import Array
from frozen.scoring.checks.rows import lack_empty_lists
from frozen.scoring.slates import ERRORS, ShownLists

LEAST_PAIRS = 0.9
"""The least share of the pairs of positives that lists would hold if positives were independent."""
PRIOR_POSITIVES = 10
MOST_CRAWLED = 0.02
"""The share of all positives that crawlers may hold."""


def stop_after_a_positive(shown: ShownLists) -> bool:
    """Return whether two positives share a list less often than two positives of one user share two lists.

    Keen users and good queries bring positives together, so under the lift's assumptions it is never less.
    """
    positives = shown.total(shown["label"])
    if lack_empty_lists(shown):  # the rate is then unknown, so only the plainest case can be told
        return bool(np.mean(positives > 1) < 0.02)

    user, item = (np.unique(shown[name], return_inverse=True)[1] for name in ("user", "item"))
    lists = np.bincount(user[shown.first])
    user_and_item = np.unique(user * (item.max() + 1) + item, return_inverse=True)[1]

    # Each row's pairs with the other rows of its list, and with other items in its user's other lists.
    within, across = [], []
    for amount in (shown["label"], _expected_rate(shown, item)):
        in_list, in_user, in_item = (
            np.bincount(key, amount)[key] for key in (shown.index, user, user_and_item)
        )
        within.append(np.bincount(user, amount * (in_list - amount)))
        elsewhere = np.bincount(user, amount * (in_user - in_list - in_item + amount))
        across.append(elsewhere / np.maximum(lists - 1, 1))

    by_chance = [within[1], within[1]]
    of_regulars = [pairs * (lists > 1) for pairs in within]
    return _is_rarer(within, by_chance) or _is_rarer(of_regulars, across)


def include_crawlers(shown: ShownLists) -> bool:
    """Return whether users who choose the same position in all their lists hold many of the positives."""
    label = shown["label"]
    positives = shown.total(label)
    slot = shown.slot
    choice = np.where(positives == 1, shown.total(label * (slot + 1)), 0).astype(int)
    chance = np.bincount(choice) / len(choice)

    user = np.unique(shown["user"][shown.first], return_inverse=True)[1]
    lists = np.bincount(user)
    habit = np.zeros(len(lists), int)
    habit[user] = choice
    never_varies = np.bincount(user, choice != habit[user]) == 0

    is_crawler = never_varies & (habit > 0) & (lists > 3) & (chance[habit] ** lists < 0.001)
    return bool(is_crawler.sum() > 2 and lists[is_crawler].sum() > MOST_CRAWLED * label.sum())


def _expected_rate(shown: ShownLists, item: Array) -> Array:
    """Return each row's chance of a positive, from its position and from the other rows of its item."""
    label = shown["label"]
    slot = shown.slot
    by_slot = (np.bincount(slot, label) / np.bincount(slot))[slot]
    found = np.bincount(item, label)[item] - label
    expected = np.bincount(item, by_slot)[item] - by_slot

    rate = by_slot * (found + PRIOR_POSITIVES) / (expected + PRIOR_POSITIVES)
    return np.asarray(rate * (np.bincount(slot, label) / np.maximum(np.bincount(slot, rate), 1e-12))[slot])


def _is_rarer(pairs: list[Array], usual: list[Array]) -> bool:
    """Return whether one ratio of found to expected pairs is clearly below another. Each is given by user."""
    (ratio, errors), (level, level_errors) = _ratio(*pairs), _ratio(*usual)
    # A count of no pairs has no spread of its own, so Poisson's is the least.
    least_error = np.sqrt(2 * level / max(pairs[1].sum(), 1e-9))
    error = max(np.linalg.norm(errors - level_errors), least_error)
    return bool(ratio < LEAST_PAIRS * level and level - ratio > ERRORS * error)


def _ratio(found: Array, expected: Array) -> tuple[float, Array]:
    """Return the ratio of the totals, and each user's share of its error."""
    total = max(expected.sum(), 1e-9)
    ratio = found.sum() / total
    return float(ratio), (found - ratio * expected) / total
