"""The example notebook, cell by cell, and what else the Python API promises."""

import json
import stat

import pandas as pd
import pytest

import assay
from frozen.git import git
from frozen.paths import CODE


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ASSAY_HOME", raising=False)
    names = {}
    for cell in json.loads((CODE / "docs/notebook.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)

    seen, results = names["seen"], names["results"]
    assert (seen.items, seen.rows) == (100, len(names["spec"]["log"]))
    assert "A scan finds" in capsys.readouterr().out
    assert results.decision["advice"] in ("test", "hold") and results.final["resources"]["cpu_seconds"] > 0
    assert "price divided by list_price" in results.findings["sentence"][0]
    assert names["compared"].verdicts["run"] == "worse" and names["later"].gains["fm_mean"]["low"] > 0

    results.experiments.loc[0, "hypothesis"] = results.summary[0] = "<script>"
    assert "<script>" not in results._repr_html_() and "Advice" in results._repr_html_()
    assert "list_price" in seen._repr_html_()

    folder = tmp_path / "shop/data/from-python/shop"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and len(list(folder.glob("*.parquet"))) == 3
    assert "parquet" not in git(tmp_path / "shop", "status", "--porcelain", "--untracked-files")


def test_a_bare_frame_is_told_what_a_spec_looks_like_and_makes_no_workspace(tmp_path):
    with pytest.raises(assay.AssayError, match=r'a DataFrame is not a spec.*"log": frame'):
        assay.run(pd.DataFrame({"user": [1]}), workspace=tmp_path / "home")
    assert not (tmp_path / "home").exists()
