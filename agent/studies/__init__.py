"""Studies of the method itself. Each writes a table and a plot to runs/studies/."""

from pathlib import Path

from agent.studies import choice, leak, lift, loop, null, selection
from frozen import scratch
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import resolve
from frozen.data.spec.spec import Spec, Split
from frozen.errors import AssayError
from frozen.files import sha256_json, write_atomic
from frozen.guard import pins
from frozen.judge.looks import looks
from frozen.params import Params

STUDIES = {"leak": leak.run, "null": null.run, "selection": selection.run}


def study(which: str, home: Path, params: Params, real_test: bool, logs: int | None) -> None:
    """Run one study, write its table and its plot, and print the table."""
    pins.verify()
    if which == "loop":
        text, plot = loop.run(home, logs or 100)
    elif which == "choice":
        text, plot = choice.run(max(logs or 30, 4))  # two of each kind give an interval
    elif which == "lift":
        text, plot = lift.run(logs or 216)
    else:
        text, plot = _on_a_log(which, home, params, real_test)

    out = home / "runs/studies" / which
    write_atomic(out.with_suffix(".md"), f"{text}\n".encode())
    write_atomic(out.with_suffix(".svg"), plot.encode())
    print(f"{text}\n\nWrote runs/studies/{which}.md and {which}.svg")


def _on_a_log(which: str, home: Path, params: Params, real_test: bool) -> tuple[str, str]:
    spec = resolve(params.dataset, home)

    with scratch.folder("study") as folder:
        dataset = folder / "whole"
        manifest = freeze(spec, dataset)

        if which == "null":
            window = "It uses no test window."
        elif real_test:
            settings = sha256_json([which, params.runner.model_dump(), pins.digest()])
            look, _ = looks.register(home, Dataset(dataset), f"study {settings}", further_look=True)
            window = f"Its test window is the real one (look number {look and look.number})."
        else:
            carved = _carve(spec, Dataset(dataset))
            dataset = folder / "carved"
            freeze(carved, dataset)
            window = "Its test window is carved from the development data: the spec's validation days."

        label = manifest.name + (f" ({manifest.caveat})" if manifest.caveat else "")
        table, plot = STUDIES[which](Dataset(dataset), params.runner, label)
    return f"Data: {label}. {window}\n\n{table}", plot


def _carve(spec: Spec, whole: Dataset) -> Spec:
    """Return a spec that tests on the validation days, and validates on those of the last two folds."""
    fold_starts = [whole.manifest.windows[name].start for name in whole.folds]
    if not fold_starts:
        raise AssayError("this log is too short to carve a test window from its development data")

    valid = whole.manifest.windows["valid"]
    split = Split(valid=fold_starts[-2:][0], test=valid.start, end=valid.end)
    return spec.model_copy(update={"split": split, "folds": None, "random_log": []})
