"""`assay table`: test figures for a paper, with a row for each model of each run."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agent.present import markdown, summary
from agent.record.ledger import Ledger
from agent.record.text import one_line
from frozen.errors import AssayError
from frozen.records.final import Row

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}
NOTE = (
    "Figures are for the test window. The gain is over the baseline FM, in the judge's metric, with a paired "
    "95% interval. Seed SD is that metric's standard deviation between seeds."
)


@dataclass(frozen=True)
class Line:
    data: str
    model: str
    metrics: dict[str, float]
    gain: tuple[float, float, float] | None
    """With the low and the high end of its interval."""
    seed_sd: float | None


def write(ledgers: Sequence[Ledger], form: str) -> str:
    names = [ledger.start.manifest.name for ledger in ledgers]
    lines = [line for each in ledgers for line in _lines(each, names.count(each.start.manifest.name) > 1)]
    metrics = list(dict.fromkeys(name for line in lines for name in line.metrics))
    if form == "csv":
        return _as_csv(lines, metrics)

    header = ["Data", "Model", *metrics, "Gain (95% interval)", "Seed SD"]
    cells = [
        [
            line.data,
            line.model,
            *(f"{line.metrics[name]:.4f}" if name in line.metrics else "-" for name in metrics),
            "{:+.4f} ({:+.4f} to {:+.4f})".format(*line.gain) if line.gain else "-",
            f"{line.seed_sd:.4f}" if line.seed_sd else "-",
        ]
        for line in lines
    ]
    if form == "latex":
        return _as_latex(header, cells)
    escaped = [[re.sub(r"([\\|*_`<\[])", r"\\\1", cell) for cell in row] for row in cells]
    return f"{markdown.table(header, escaped)}\n\n{NOTE}"


def _lines(ledger: Ledger, names_the_run: bool) -> Iterator[Line]:
    start, final = ledger.start, ledger.finish.final if ledger.finish else None
    if not (final and final.look):
        raise AssayError(
            f"the run {start.name} has not been scored on the test window: `assay submit` does that"
        )

    caveats = [f"run {start.name}" * names_the_run, start.caveat, f"look {final.look}" * (final.look > 1)]
    caveats.append("without suspects" * bool(final.without_suspects))
    data = one_line(start.manifest.name + summary.bracketed(*caveats), 300)
    for label, row in summary.table(ledger):
        gain = row.over_baseline or (final.gains.get("fm_mean") if row is final.final else None)
        figures = (gain.gain, gain.low, gain.high) if gain else None
        yield Line(data, one_line(label), _metrics(row), figures, row.seed_sd)


def _metrics(row: Row) -> dict[str, float]:
    """Return the test metrics, the judge's last."""
    test = row.test or {}
    judged = {name: test[name] for name in ("primary", "corrected") if name in test}
    return {name: test[name] for name in test if name not in judged} | (row.at_the_top or {}) | judged


def _as_csv(lines: list[Line], metrics: list[str]) -> str:
    def text(cell: str) -> str:
        """A spreadsheet would run a cell that begins like a formula."""
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell

    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    writer.writerow(["data", "model", *metrics, "gain", "low", "high", "seed_sd"])
    for line in lines:
        figures = [*map(line.metrics.get, metrics), *(line.gain or [None] * 3), line.seed_sd]
        writer.writerow([text(line.data), text(line.model), *(each and round(each, 6) for each in figures)])
    return content.getvalue().rstrip("\n")


def _as_latex(header: list[str], cells: list[list[str]]) -> str:
    def row(texts: list[str]) -> str:
        return " & ".join(text.translate(str.maketrans(LATEX)) for text in texts) + r" \\"

    begin = rf"\begin{{tabular}}{{ll{'r' * (len(header) - 2)}}}"
    body = [r"\hline", row(header), r"\hline", *map(row, cells), r"\hline"]
    return "\n".join([f"% {NOTE}", begin, *body, r"\end{tabular}"])
