"""The manual's examples, taken from its pages and run.

tests/e2e types the commands of tutorial.md and by-hand.md too, and test_shapes.py runs the recipes' SQL.
"""

import inspect
import re
import shlex
import shutil
from itertools import product
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import typer
from dvc.cli import parse_args as parse_dvc
from dvc.utils.hydra import apply_overrides, get_hydra_sweeps
from pydantic import BaseModel
from ruamel.yaml import YAML

import assay
from agent import cli
from agent.library import Library
from agent.shipping import folder
from agent.shipping.fitting import fit_into
from assay import commands
from benchmarks import figures
from frozen import contracts, kit
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.simulators import shop
from frozen.data.spec.spec import Spec, load_spec
from frozen.params import Params, Runner, load_params, parse_params
from frozen.paths import CODE
from frozen.records.final import Final
from frozen.records.portfolio import Blend
from frozen.training.queue import Queue
from tests.candidates import candidate

PAGES = {page.name: page.read_text() for page in figures.pages()}
CHANGELOG = PAGES.pop("CHANGELOG.md")  # it also shows what no longer works
REFERENCE = PAGES["reference.md"]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PLACEHOLDERS = {"N": "2", "K": "5", "P": "gemini", "WHICH": "lift", "HASH": "c0123456789a"}
COMMANDS = typer.main.get_command(cli.app).commands
ANSWERED_BY_THE_LAUNCHER = (["upgrade"], ["--version"])  # tests/assay/test_upgrade.py types these


def examples(page, *languages):
    return [text for language, text in FENCED.findall(PAGES[page]) if language in languages]


def shell_lines(page):
    return "".join(examples(page, "", "sh", "console")).replace("\\\n", "").splitlines()


def inline_code(page):
    return re.findall(r"`([^`\n]+)`", FENCED.sub("", PAGES[page]))


def calls(program, lines):
    """Yield the arguments of each call of `program`, with placeholders filled and optional parts kept."""
    for line in lines:
        call = re.match(rf"(?:\$ )?(?:\w+=\S+ )*{program} (?!\d)(.+)", line)
        if call:
            filled = re.sub(r"\b[A-Z]+\b", lambda word: PLACEHOLDERS.get(word[0], word[0]), call[1])
            yield shlex.split(filled.replace("[", "").replace("]", ""), comments=True)


def parse_assay(words):
    """Parse a command line, once for each choice in a word such as `leak|null`."""
    if words in ANSWERED_BY_THE_LAUNCHER:
        return
    for name, *arguments in product(*(word.split("|") for word in words)):
        COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES)
def test_each_assay_command_line_parses(page):
    for words in calls("assay", shell_lines(page)):
        parse_assay(words)

    for words in calls("assay", inline_code(page)):
        try:
            parse_assay(words)
        except typer.BadParameter as error:
            assert error.format_message().startswith("Missing"), words  # a sentence may leave some out


@pytest.mark.parametrize("page", PAGES)
def test_each_dvc_command_line_parses_and_sets_valid_params(page, tmp_path):
    inline = [line for line in inline_code(page) if " -" in line]
    for words in calls("dvc", shell_lines(page) + inline):
        overrides = getattr(parse_dvc(words), "set_param", None)
        if overrides:
            for point in get_hydra_sweeps({"params.yaml": overrides}):
                params = shutil.copy(CODE / "params.yaml", tmp_path / "params.yaml")
                apply_overrides(params, point["params.yaml"])
                load_params(params)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "yaml")])
def test_each_yaml_example_is_a_valid_library_params_file_or_spec(page):
    least_spec = {key: key for key in ("name", "log", "user", "item", "time", "label")}
    least_spec["split"] = {"valid": "-2d", "test": "-1d"}
    kinds = {"price": "number", "brand": "category", "page": "category"}
    schema = contracts.Schema(tuple(contracts.Column(*each, "context") for each in kinds.items()), {})

    for example in map(YAML(typ="safe").load, examples(page, "yaml")):
        if "models" in example:
            Library.model_validate({"reference": []} | example)
        elif example.keys() <= Params.model_fields.keys():
            for formula in parse_params(example).model.get("expressions", []):
                kit.parse(formula, schema)
        else:
            Spec.model_validate(least_spec | example)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The tutorial's folder, with an export of the example block, fitted on a part of the tutorial's log."""
    home = tmp_path_factory.mktemp("manual") / "shop"
    logs = home.with_name("logs")
    shop.write(logs, has_sessions=True)
    log = pd.read_csv(logs / "impressions.csv")
    log[log["customer_id"] < "c0300"].to_csv(logs / "impressions.csv", index=False)

    home.mkdir()
    shutil.copy(logs / "new_rows.csv", home)
    (home / "dataset.yaml").write_text(examples("tutorial.md", "yaml")[0])
    spec = load_spec(home / "dataset.yaml")
    manifest, data = freeze(spec, home / "frozen"), Dataset(home / "frozen")

    [block] = examples("blocks.md", "python")
    model = candidate(build_features=block, infer='def infer(model, x, ctx):\n    return x["rate"]\n')
    runner = Runner(seeds=2)
    fit_into(home / "fits", [model], data.history("test"), data.sides(), Queue(data, runner))
    blend = Blend.model_validate({"fusion": "score", "members": {model.hash: {"weight": 1, "scale": 1}}})
    trained = SimpleNamespace(name="shop", spec=spec, manifest=manifest, runner=runner)
    trained.candidate = lambda _: model
    folder.write(home / "model", trained, blend, home / "fits")
    return home


def run_python(page, count=None, **names):
    """Run the page's Python blocks in order, and return their variables."""
    for text in examples(page, "python")[:count]:
        exec(compile(text, page, "exec"), names)
    return names


def test_every_page_with_python_has_a_test():
    pages = {page for page in PAGES if examples(page, "python")}
    assert pages == {"blocks.md", "by-hand.md", "shipping.md", "tutorial.md"}


def test_the_tutorial_ranks_a_request_with_the_example_block(home, monkeypatch):
    monkeypatch.chdir(home)
    scores = run_python("tutorial.md")["ranked"]["score"]
    assert scores.is_monotonic_decreasing and scores.nunique() > 1


def test_the_shipping_page_scores_a_frame_with_and_without_recent_rows(home, monkeypatch):
    monkeypatch.chdir(home)
    request = pd.read_csv("new_rows.csv")
    earlier = request.assign(request_id="earlier", shown_at="2024-04-04 12:00:00")
    names = run_python("shipping.md", -1, request=request, this_users_last_rows=earlier)
    assert np.array_equal(names["scores"], names["frame"]["score"])


def test_the_weekly_job_prints_its_advice(tmp_path, monkeypatch, capsys):
    """The search is only parsed. A published run stands in for its result."""
    shutil.copytree(figures.PUBLISHED / "simulated-shop", tmp_path / "shop/runs/simulated-shop")
    for code in ("frozen/guard", "agent"):  # by which a workspace is known
        (tmp_path / "shop" / code).mkdir(parents=True)
    python = commands.python

    def without_searching(folder, *arguments, **options):
        if arguments[:3] != ("-m", "assay", "run"):
            return python(folder, *arguments, **options)
        parse_assay(arguments[2:])
        return "Files are in runs/simulated-shop:"

    monkeypatch.setattr(commands, "python", without_searching)
    monkeypatch.chdir(tmp_path)
    exec(examples("shipping.md", "python")[-1], {"assay": assay})
    assert "Ship simulated-shop to an online test" in capsys.readouterr().out


def listed_under(heading):
    """Return the names in the first column of the reference's table below this text."""
    table = REFERENCE.partition(heading)[2].partition("|---|")[2].partition("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))
    names = re.findall(r"`([\w.]+)", first_cells)
    assert names
    return names


def keys(model):
    """Yield a pydantic model's keys, and those of the models inside it as `outer.inner`."""
    for name, field in model.model_fields.items():
        yield name
        for inner in models_in(field.annotation):
            yield from (f"{name}.{key}" for key in keys(inner))


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


@pytest.mark.parametrize("module", [assay, contracts, kit], ids=lambda module: module.__name__)
def test_each_name_in_the_reference_can_be_imported(module):
    assert [name for name in listed_under(f"| In `{module.__name__}` |") if not hasattr(module, name)] == []


def test_each_param_and_result_in_the_reference_exists():
    assert set(listed_under("## params.yaml")) <= set(keys(Params))
    assert {name.partition(".")[0] for name in listed_under("### final.json")} <= set(keys(Final))


def test_each_flag_key_and_name_is_documented():
    public = [*COMMANDS, *kit.__all__, *assay.__all__]
    public += [flag for command in COMMANDS.values() for each in command.params for flag in each.opts]
    public += [key.rpartition(".")[2] for model in (Params, Spec, Final, Library) for key in keys(model)]
    documented = set(
        re.findall(
            r"--?[\w-]+|\w+",
            REFERENCE + CHANGELOG + PAGES["dataset-spec.md"] + PAGES["by-hand.md"] + PAGES["ranked-logs.md"],
        )
    )
    assert [name for name in public if not {name, name.upper()} & documented] == []
