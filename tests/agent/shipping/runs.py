"""A finished run with a synthetic ledger and no real fit, in a workspace that has only a spec and a log."""

from agent.shipping.trained import Trained
from frozen.data.spec import saved_spec
from frozen.files import write_atomic
from frozen.params import Runner
from tests.agent.record import ledgers
from tests.candidates import shop_log, write_shop

LOG = shop_log(2)


def write_spec(home, **keys):
    return write_shop(home, LOG, **{"folds": None} | keys)


def unfinished(home, name="shop", test_end="2024-03-11", **manifest):
    """`manifest` sets fields of the run's manifest."""
    ledger = ledgers.started(home / "runs" / name)
    windows = ledger.start.manifest.windows
    test = windows["test"].model_validate(windows["test"].model_dump() | {"end": test_end})
    changed = ledger.start.manifest.model_copy(update={"windows": windows | {"test": test}, **manifest})

    (ledger.folder / "ledger.jsonl").unlink()
    ledger = ledgers.started(ledger.folder, start={"manifest": changed, "dataset": "dataset.yaml"})
    ledgers.add(ledger, 0.004)
    ledgers.add(ledger, 0.006)
    return ledger


def finished(home, *args, **keys):
    ledger = unfinished(home, *args, **keys)
    ledgers.finish(ledger)
    for name in ledger.portfolio.members:
        write_atomic(ledger.folder / "models" / f"{name}.bin", b"fitted")
    return ledger


def trained(home, **manifest):
    ledger = finished(home, **manifest)
    as_saved = write_spec(home).read_text().replace("log.csv", "../../log.csv")
    (ledger.folder / saved_spec.FILE).write_text(as_saved)
    return Trained.of_run(home, ledger, Runner())
