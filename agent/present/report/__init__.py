"""report.html: a run's ledger as one page that needs no script and no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agent.present import decision, lift, summary
from agent.present.report import charts, view
from agent.present.report.conversations import Conversations
from agent.record.ledger import Ledger
from frozen.files import write_atomic


def write(ledger: Ledger) -> Path:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "score": "{:.4f}".format,
        "gain": "{:+.4f}".format,
        "commas": "{:,}".format,
        "duration": _duration,
    }
    templates.globals |= {"summary": summary, "lift": lift, "decision": decision, "charts": charts}
    page = templates.get_template("report.html").render(
        ledger=ledger,
        start=ledger.start,
        run=view.Run(ledger),
        talk=Conversations(ledger),
        doubts=decision.doubts(ledger),
        resources=ledger.resources(),
        verdicts=view.VERDICTS,
    )
    path = ledger.folder / "report.html"
    write_atomic(path, page.encode(errors="replace"))
    return path


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
