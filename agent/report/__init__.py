from pathlib import Path

from agent.ledger import Ledger


def write(ledger: Ledger) -> Path:
    return ledger.folder / "report.html"
