"""Helpers that blocks may import. None is quadratic in the length of a list."""

from frozen.kit.activity import sessions
from frozen.kit.codes import Fields, Vocabulary, code, cross, octaves
from frozen.kit.cutoff import Cutoff, day_folds, in_stretches
from frozen.kit.discovery.additive import Additive
from frozen.kit.discovery.residuals import Residuals
from frozen.kit.discovery.scan import scan
from frozen.kit.discovery.tastes import Tastes
from frozen.kit.discovery.weak_terms import WeakTerms
from frozen.kit.discovery.worth import worth
from frozen.kit.exposure import pair_weights, targets
from frozen.kit.grammar import Expression, compute, parse
from frozen.kit.linear import Slopes, fit_terms, logistic, term
from frozen.kit.ranking import metric, pair_loss, pairs, ranks
from frozen.kit.splits import holdout, newcomers, runs, stretches

__all__ = [  # noqa: RUF022 (a language model is shown them in this order)
    "Vocabulary",
    "Fields",
    "cross",
    "sessions",
    "octaves",
    "holdout",
    "day_folds",
    "newcomers",
    "runs",
    "metric",
    "pairs",
    "pair_loss",
    "ranks",
    "targets",
    "pair_weights",
    "logistic",
    "fit_terms",
    "term",
    "stretches",
    "Expression",
    "compute",
    "parse",
    "in_stretches",
    "Cutoff",
    "code",
    "Tastes",
    "scan",
    "worth",
    "Additive",
    "WeakTerms",
    "Residuals",
    "Slopes",
]
