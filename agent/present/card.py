"""The model card of an exported folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agent.present import summary
from agent.record.text import one_line
from frozen.records.comparison import Comparison
from frozen.records.decision import decision_of
from frozen.records.final import Final
from frozen.records.manifest import Manifest

LEAST_UNITS = 5
ROUNDING = 1e-4
FILE = "MODEL_CARD.md"
UNSANDBOXED = (
    "Loading this folder runs its code and unpickles its models outside the sandbox, with your rights."
)
RECENT = (
    "Score each list whole, and then give it to `observe`, so that later lists can count it. A server with "
    "no state can pass the user's earlier rows to `score` as `recent` instead."
)


@dataclass(frozen=True)
class BlockToReview:
    """A block in an export that is not the library's, and that a person should read before loading it."""

    file: str
    by_model: bool

    @property
    def origin(self) -> str:
        return "a language model wrote" if self.by_model else "is not from the library"


@dataclass(frozen=True)
class Serving:
    """The measurements of an export that serves one request at a time."""

    milliseconds: float
    list_rows: float
    requests: int
    alone: Comparison
    with_recent: Comparison
    """Each is a gain over scoring the whole window, on so many of validation's `requests`."""
    gives_submission: bool
    observed: tuple[int, float] | None = None
    """On how many test rows `observe` was checked, and their largest difference from the submission."""
    """Whether its test scores were checked against the submission. Any difference stops an export."""


@dataclass(frozen=True)
class Card:
    name: str
    manifest: Manifest
    final: Final | None
    validation: float
    single: float | None
    """The validation score of the one member that was exported in the portfolio's place."""
    trusted: list[str]
    """The suspects that the spec has come to trust since the run."""
    refit: bool
    rows: int
    members: dict[str, tuple[float, str]]
    """Each one's weight and hypothesis."""
    to_review: list[BlockToReview]
    needs: list[str]
    overrides: list[str]
    decimal_comma: bool
    packages: dict[str, str]
    serving: Serving | None
    unmeasured: str
    horizon_days: float
    outcomes: list[str]
    """The headers that `observe` and `recent` may give."""


def write(card: Card) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    templates.filters["text"] = _text
    facts = {"result": result(card), "serving": serving(card), "unsandboxed": UNSANDBOXED}
    return templates.get_template("card.md.j2").render(card=card, **facts) + "\n"


def result(card: Card) -> list[str]:
    """Return the sentences on the model's quality."""
    lines = []
    if card.final and card.final.look:
        lines += [summary.claim(card.final, card.manifest), *summary.other_rivals(card.final)]
        lines += summary.freshness(card.final)
    else:
        caveat = summary.bracketed(card.manifest.caveat)
        lines.append(
            f"This model has no test figure. On validation{caveat}, which chose it, "
            f"it scores {card.validation:.4f}."
        )
    if card.final:
        lines.insert(1, summary.advice(decision_of(card.final, card.manifest)))
    if card.trusted:
        names = ", ".join(map(repr, card.trusted))
        lines.append(f"The run suspected {names}, which the spec now trusts. Its gain rests on that.")
    if card.single is not None:
        lines.append(
            "This folder holds the portfolio's best single model, which has no test figure of its own. "
            "On validation "
            f"it scores {card.single:.4f} against the portfolio's {card.validation:.4f}, so it gives up "
            f"{card.validation - card.single:.4f}."
        )
    if card.refit:
        lines.append(
            f"It was fitted again on every labelled row ({card.rows:,}) that `embargo` and `split.end` "
            "allow, so this fit has no test figure of its own."
        )
    return lines


def serving(card: Card) -> list[str]:
    """Return the sentences on the folder's latency and on its scores when served."""
    found = card.serving
    if found is None:
        return [
            "The time for one list and the gap from serving one request at a time were not measured: "
            f"{card.unmeasured}."
        ]

    alone, with_recent = _gap(found.alone), _gap(found.with_recent)
    lines = [
        f"One list took a median of {found.milliseconds:.1f} ms on one core. "
        f"A list had {found.list_rows:.1f} rows on average.",
        RECENT,
        f"A server that does not observe moves the metric by {alone}, or by {with_recent} with `recent`. "
        f"That is on {found.requests:,} of validation's requests, with the members fitted before validation.",
    ]
    if found.gives_submission:
        lines.append(
            "On the test rows, this folder gives the submission: the very scores that the run wrote."
        )
    if found.observed:
        rows, gap = found.observed
        result = "gives the submission too" if gap < ROUNDING else f"is up to {gap:.2g} from the submission"
        lines.append(
            f"Fed list by list through `score` and `observe`, it {result}, on a sample of {rows:,} rows."
        )
    return lines


def _gap(gap: Comparison) -> str:
    if gap.units < LEAST_UNITS:
        return f"{gap.gain:+.4f} (there is no interval, as only {gap.units} of the users or lists changed)"
    return f"{gap.gain:+.4f} (95% interval {gap.low:+.4f} to {gap.high:+.4f})"


def _text(value: object) -> str:
    """Return a user's or a model's words on one line, escaped for Markdown."""
    return re.sub(r"([\\*\[\]<>|&!#~`]|(?<!\w)_|_(?!\w))", r"\\\1", one_line(str(value), 2000))
