"""The docs' quality figures. Each stands between `<!-- NAME -->` and `<!-- end -->`, and comes from here."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from agent.present import markdown, summary
from agent.record.ledger import Ledger
from benchmarks import discovery, habit_worlds, hard_worlds, worlds
from frozen.paths import CODE
from frozen.records.comparison import Comparison
from frozen.records.final import Final

PUBLISHED = CODE / "runs/published"
BLOCK = re.compile(r"(<!-- ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)
RIVALS = ("FM", "trees", "CatBoost", "no search", "default run")
REAL_LOGS = {
    "kuairand-playbook": "KuaiRand, 14 days (not the official split)",
    "movietweetings": "MovieTweetings",
    "grocery-reorder": "Grocery reorders (constructed lists)",
    "polis-climate": "Polis votes",
}


def pages() -> list[Path]:
    """Return the pages that may hold figures."""
    return [CODE / "README.md", CODE / "CHANGELOG.md", *sorted(CODE.glob("docs/*.md"))]


def refresh(page: str) -> str:
    """Return the page with each of its figures made again from the published runs."""
    makers: dict[str, Callable[..., str]] = {
        "headline": headline,
        "logs": logs,
        "effort": effort,
        "study": study,
        "discovery": lambda part: {"worlds": on_worlds, "habits": on_habits}[part](),
        "trial": trial,
    }

    def fill(match: re.Match[str]) -> str:
        opening, request, closing = match.groups()
        kind, *arguments = request.split()
        return f"{opening}{makers[kind](*arguments)}\n{closing}"

    return BLOCK.sub(fill, page)


def headline() -> str:
    """Return a table of each real log's test figures, and a sentence on where search added nothing."""
    rows, no_clear_gain = [], []
    for name, label in REAL_LOGS.items():
        final = _final(Ledger(PUBLISHED / name))
        rows.append((label, *(_interval(final.gains[key]) for key in ("fm_mean", "trees", "reference"))))
        if final.gains["reference"].low <= 0:
            no_clear_gain.append(label.split(",")[0].split(" (")[0])

    header = ("Log", "Gain over the FM", "Over plain LightGBM", "Over no search")
    verdict = "The search clearly beat the ensemble that needs no search on every log."
    if no_clear_gain:
        logs = ", ".join(no_clear_gain)
        verdict = f"**The search added nothing that can be told from noise on these logs: {logs}.**"
    return f"{markdown.table(header, rows)}\n\n{verdict}"


def logs() -> str:
    """Return a table of every model's scores on each real log, and the runs' costs."""
    ledgers = [Ledger(PUBLISHED / name) for name in REAL_LOGS]
    cells: dict[str, list[str]] = defaultdict(list)
    for ledger, log in zip(ledgers, discovery.REAL_LOGS, strict=True):
        final = _final(ledger)
        assert final.resources
        cells["CatBoost, on validation"].append(f"{_discovered()[log]['CatBoost']:.4f}")
        for label, row in summary.table(ledger):
            cells[label].append(f"{row.valid['primary']:.4f}, {(row.test or {})['primary']:.4f}")
        cells["Test gain over no search (95%)"].append(_interval(final.gains["reference"]))
        cells["Experiments"].append(str(len(ledger.experiments)))
        cells["CPU minutes"].append(f"{final.resources.cpu_seconds / 60:.1f}")
    return markdown.table(("", *REAL_LOGS.values()), [(label, *row) for label, row in cells.items()])


def effort() -> str:
    """Return a table of score against CPU time."""
    by_world, rows = json.loads((PUBLISHED / "effort.json").read_bytes()), []
    for search in ("quick", "standard", "thorough", "random search"):
        runs = [each[search] for each in by_world.values()]
        scores = [run["score"] for run in runs]
        cost = (f"{fmean(run[key] for run in runs):.0f}" for key in ("experiments", "cpu_seconds"))
        rows.append((search, *cost, *(f"{score:.4f}" for score in (*scores, fmean(scores)))))
    return markdown.table(("Search (simulated)", "Experiments", "CPU seconds", *by_world, "Mean"), rows)


def trial(*logs: str) -> str:
    """Return a table of the language model beside the playbook, by default on the trial's worlds."""
    measured, rows = json.loads((PUBLISHED / "trial.json").read_bytes()), []
    for log in logs or hard_worlds.TRIAL:
        found = measured[log]
        rows.append(
            (
                f"{log} ({'simulated' if log in hard_worlds.TRIAL else 'not the official split'})",
                *(f"{found[key]:.4f}" for key in ("FM", "playbook", "model")),
                f"{found['gain']:+.4f} ({found['low']:+.4f} to {found['high']:+.4f})",
                f"{found['proposed']} of {found['experiments']}",
                f"{found['tokens'] / max(found['proposed'], 1):,.0f}",
            )
        )
    scores = ("FM on test", "With the playbook", "With the model", "Difference (95%)")
    return markdown.table(("Log", *scores, "The model's experiments", "Tokens for each"), rows)


def study(name: str) -> str:
    """Return the published study's tables."""
    return (PUBLISHED / "studies" / f"{name}.md").read_text("utf-8").strip()


def on_worlds() -> str:
    """Return the discovery benchmark's table for the simulated worlds."""
    measured, rows = _discovered(), []
    for name in (*worlds.OPEN, *worlds.SEALED):
        figures = measured[name]
        share = "" if name == "nothing" else f"{discovery.gap_closed(figures):.0%}"
        scores = [f"{figures[key]:.4f}" for key in (*RIVALS, "informed")]
        label = f"{name} (sealed)" if name in worlds.SEALED else name
        rows.append((label, *scores, share, str(figures["findings"])))

    return markdown.table(("Simulated world", *_titles(), "Informed", "Share", "Findings"), rows)


def on_habits() -> str:
    """Return the discovery benchmark's table for the worlds of sequences and tastes."""
    measured = _discovered()
    rows = [
        (name, *(f"{measured[name][key]:.4f}" for key in (*RIVALS, "oracle"))) for name in habit_worlds.SEALED
    ]
    return markdown.table(("Simulated world", *_titles(), "Oracle"), rows)


def _discovered() -> dict[str, discovery.Figures]:
    measured: dict[str, discovery.Figures] = json.loads((PUBLISHED / discovery.RECORD.name).read_bytes())
    return measured


def _titles() -> list[str]:
    return [name[0].upper() + name[1:] for name in RIVALS]


def _final(ledger: Ledger) -> Final:
    assert ledger.finish, f"{ledger.folder} is not a finished run"
    return ledger.finish.final


def _interval(gain: Comparison) -> str:
    return f"{gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})"
