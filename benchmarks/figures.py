"""The docs' quality figures. Each stands between `<!-- NAME -->` and `<!-- end -->`, and comes from here."""

import re
from collections.abc import Callable
from pathlib import Path

from agent.present import markdown, summary
from agent.record.events import Experiment
from agent.record.ledger import Ledger
from agent.record.stored import Comparison, Final
from frozen.paths import CODE

PUBLISHED = CODE / "runs/published"
BLOCK = re.compile(r"(<!-- ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)
LABELS = {
    "kuairand-playbook": "KuaiRand, 14 days (not the official split): playbook",
    "kuairand-model-written": "The same: model-written",
    "movietweetings": "MovieTweetings: playbook",
    "simulated": "Simulated: playbook",
}


def pages() -> list[Path]:
    return [CODE / "README.md", *sorted(CODE.glob("docs/*.md"))]


def refresh(page: str) -> str:
    makers: dict[str, Callable[..., str]] = {
        f.__name__: f for f in (headline, run, minutes, study, researcher)
    }

    def fill(match: re.Match[str]) -> str:
        kind, *arguments = match[2].split()
        return f"{match[1]}{makers[kind](*arguments)}\n{match[3]}"

    return BLOCK.sub(fill, page)


def headline() -> str:
    rows = []
    for name, label in LABELS.items():
        final = _final(Ledger(PUBLISHED / name))
        fm, ours = final.others["fm_mean"], final.final
        assert fm.test and ours.test
        pairs = (
            f"{a['primary']:.4f} → {b['primary']:.4f}"
            for a, b in ((fm.valid, ours.valid), (fm.test, ours.test))
        )
        rows.append((label, *pairs, _interval(final.gains["fm_mean"])))
    return markdown.table(
        ("Log and researcher", "Validation: FM → Assay", "Test: FM → Assay", "Test gain (95%)"), rows
    )


def run(name: str) -> str:
    ledger = Ledger(PUBLISHED / name)
    gains = [_interval(_final(ledger).gains[key]) for key in summary.LABELS if key in _final(ledger).gains]
    rows = [
        (label, f"{row.valid['primary']:.4f}", f"{row.test['primary']:.4f}" if row.test else "", gain)
        for (label, row), gain in zip(summary.table(ledger), [*gains, ""], strict=True)
    ]
    return markdown.table(("Model", "Validation", "Test", "The portfolio's test gain over it (95%)"), rows)


def minutes(name: str) -> str:
    ledger = Ledger(PUBLISHED / name)
    return f"The whole run of {len(ledger.experiments)} experiments took {ledger.seconds / 60:.1f} minutes."


def researcher(name: str) -> str:
    ledger = Ledger(PUBLISHED / name)
    proposed = ledger.experiments[1:]
    ran, code = [e for e in proposed if e.result.valid], [e for e in proposed if e.change == "new code"]
    repairs = len(ledger.all(Experiment)) - len(ledger.experiments)
    return (
        f"The model proposed {len(proposed)} experiments, {len(code)} of them with new code. "
        f"{len(ran)} ran to a score, with {repairs} repairs in all, "
        f"at a mean of {ledger.tokens / len(proposed):,.0f} tokens each."
    )


def study(name: str) -> str:
    return (PUBLISHED / "studies" / f"{name}.md").read_text("utf-8").strip()


def _final(ledger: Ledger) -> Final:
    assert ledger.finish, f"{ledger.folder} is not a finished run"
    return ledger.finish.final


def _interval(gain: Comparison) -> str:
    return f"{gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})"
