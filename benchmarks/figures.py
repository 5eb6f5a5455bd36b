"""The docs' quality figures. Each stands between `<!-- NAME -->` and `<!-- end -->`, and comes from here."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from agent.present import markdown, summary
from agent.record.ledger import Ledger
from benchmarks import discovery, habit_worlds, hard_worlds, worlds
from frozen.paths import CODE
from frozen.records.comparison import Comparison, judged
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
        "run": run,
        "minutes": minutes,
        "study": study,
        "discovery": lambda part: {"worlds": on_worlds, "habits": on_habits, "logs": on_logs}[part](),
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
        models = [*(final.others[key] for key in ("fm_mean", "trees", "reference")), final.final]
        scores = [f"{model.test['primary']:.4f}" for model in models if model.test]
        rows.append((label, *scores, *(_interval(final.gains[key]) for key in ("trees", "reference"))))
        if final.gains["reference"].low <= 0:
            no_clear_gain.append(label.split(",")[0].split(" (")[0])

    header = ("Log", "FM", "Plain trees", "No search", "Assay", "Gain over the trees", "Gain over no search")
    verdict = "The search clearly beat the ensemble that needs no search on every log."
    if no_clear_gain:
        logs = ", ".join(no_clear_gain)
        verdict = f"**The search added nothing that can be told from noise on these logs: {logs}.**"
    return f"{markdown.table(header, rows)}\n\n{verdict}"


def run(name: str) -> str:
    """Return a table of one run's portfolio and its rivals."""
    ledger = Ledger(PUBLISHED / name)
    final = _final(ledger)
    gains = [_interval(final.gains[key]) for key in summary.LABELS if key in final.gains]
    gains.append("")  # the last row is the portfolio itself

    rows = []
    for (label, row), gain in zip(summary.table(ledger), gains, strict=True):
        test = f"{judged(row.test):.4f}" if row.test else ""
        rows.append((label, f"{judged(row.valid):.4f}", test, gain))
    return markdown.table(("Model", "Validation", "Test", "The portfolio's test gain over it (95%)"), rows)


def minutes(name: str) -> str:
    """Return a sentence on how long the run took."""
    ledger = Ledger(PUBLISHED / name)
    return f"The whole run of {len(ledger.experiments)} experiments took {ledger.seconds / 60:.1f} minutes."


def trial() -> str:
    """Return a table of the language model beside the playbook, on each log of the trial."""
    rows, wins = [], 0
    for log, found in json.loads((PUBLISHED / "trial.json").read_bytes()).items():
        is_world = log in hard_worlds.TRIAL
        if is_world and found["low"] > 0:
            wins += 1
        gain = f"{found['gain']:+.4f} ({found['low']:+.4f} to {found['high']:+.4f})"
        tokens = found["tokens"] / found["proposed"]
        rows.append(
            (
                f"{log} ({'simulated' if is_world else 'not the official split'})",
                *(f"{found[key]:.4f}" for key in ("playbook", "model")),
                gain + _missed_unless(found["low"] > 0 if is_world else found["high"] >= 0),
                f"{found['proposed']} of {found['experiments']}, {found['with code']} with code",
                f"{found['tokens']:,}",
                f"{tokens:,.0f}{_missed_unless(tokens <= 8000)}",
            )
        )
    header = (
        "Log",
        "Playbook's test",
        "Model's test",
        "Difference (95%)",
        "The model's experiments",
        "Tokens",
        "For each",
    )
    verdict = f"The model won clearly on {wins} of the three worlds{_missed_unless(wins >= 2)}."
    return f"{markdown.table(header, rows)}\n\n{verdict}"


def study(name: str) -> str:
    """Return the published study's tables."""
    return (PUBLISHED / "studies" / f"{name}.md").read_text("utf-8").strip()


def on_worlds() -> str:
    """Return the discovery benchmark's table for the simulated worlds."""
    measured, rows, shares = _discovered(), [], []
    for name in (*worlds.OPEN, *worlds.SEALED):
        figures, share = measured[name], ""
        if name != "nothing":
            shares.append(discovery.gap_closed(figures))
            share = f"{shares[-1]:.0%}{_missed_unless(shares[-1] >= 0.9)}"
        scores = [f"{figures[key]:.4f}" for key in (*RIVALS, "informed")]
        label = f"{name} (sealed)" if name in worlds.SEALED else name
        rows.append((label, *scores, share, str(figures["findings"])))

    table = markdown.table(("Simulated world", *_titles(), "Informed", "Share", "Findings"), rows)
    mean = sum(shares) / len(shares)
    return f"{table}\n\nThe mean share is {mean:.1%}, and the aim is 95%{_missed_unless(mean >= 0.95)}."


def on_habits() -> str:
    """Return the discovery benchmark's table for the worlds of sequences and tastes."""
    measured = _discovered()
    rows = [
        (name, *(f"{measured[name][key]:.4f}" for key in (*RIVALS, "oracle"))) for name in habit_worlds.SEALED
    ]
    return markdown.table(("Simulated world", *_titles(), "Oracle"), rows)


def on_logs() -> str:
    """Return the discovery benchmark's table for the real logs."""
    measured, rows = _discovered(), []
    for name in discovery.REAL_LOGS:
        figures = measured[name]
        aim = discovery.aim(name, figures)
        scores = [f"{figures[key]:.4f}" for key in RIVALS]
        remark = _missed_unless(figures["default run"] >= aim)
        rows.append((name, *scores, f"{aim:.4f}{remark}", str(figures["findings"])))
    return markdown.table(("Log", *_titles(), "Aim", "Findings"), rows)


def _discovered() -> dict[str, discovery.Figures]:
    measured: dict[str, discovery.Figures] = json.loads((PUBLISHED / discovery.RECORD.name).read_bytes())
    return measured


def _titles() -> list[str]:
    return [name[0].upper() + name[1:] for name in RIVALS]


def _missed_unless(is_met: bool) -> str:
    return "" if is_met else " (missed)"


def _final(ledger: Ledger) -> Final:
    assert ledger.finish, f"{ledger.folder} is not a finished run"
    return ledger.finish.final


def _interval(gain: Comparison) -> str:
    return f"{gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})"
