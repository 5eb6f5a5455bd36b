"""Studies of the method itself. Each writes a table and a plot to runs/studies/."""

import tempfile
from pathlib import Path

from agent.studies import leak, null, selection
from frozen.data.dataset import Dataset
from frozen.data.freeze import freeze
from frozen.data.presets import resolve
from frozen.data.spec import Split
from frozen.errors import AssayError
from frozen.files import sha256_json, write_atomic
from frozen.guard import pins
from frozen.judge import looks
from frozen.params import Params


def study(which: str, home: Path, params: Params, real_test: bool) -> None:
    pins.verify()
    spec = resolve(params.dataset, home)
    with tempfile.TemporaryDirectory(prefix="assay-study-") as folder:
        manifest, window = freeze(spec, frozen := Path(folder, "whole")), "It uses no test window."
        if which != "null" and real_test:
            settings = sha256_json([which, params.runner.model_dump(), pins.digest()])
            look = looks.register(home, manifest.test_key, f"study {settings}", further_look=True)
            window = f"Its test window is the real one (look number {look and look.number})."
        elif which != "null":
            if not (folds := [manifest.windows[name].start for name in Dataset(frozen).folds]):
                raise AssayError("this log is too short to carve a test window from its development data")
            split = Split(valid=folds[-2:][0], test=spec.split.valid, end=spec.split.test)
            carved = spec.model_copy(update={"split": split, "folds": None, "random_log": []})
            freeze(carved, frozen := Path(folder, "carved"))
            window = "Its test window is carved from the development data: the spec's validation days."
        label = manifest.name + (f" ({manifest.caveat})" if manifest.caveat else "")
        run = {"leak": leak.run, "null": null.run, "selection": selection.run}[which]
        table, plot = run(Dataset(frozen), params.runner, label)
    out = home / "runs/studies" / which
    write_atomic(out.with_suffix(".md"), f"Data: {label}. {window}\n\n{table}\n".encode())
    write_atomic(out.with_suffix(".svg"), plot.encode())
    print(f"{out.with_suffix('.md').read_text('utf-8')}\nWrote runs/studies/{which}.md and {which}.svg")
