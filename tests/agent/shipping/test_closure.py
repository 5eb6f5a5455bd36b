"""What an export carries of frozen/. test_folder.py scores with it."""

import subprocess
import sys

import pytest

from agent.shipping import closure
from frozen.files import write_atomic
from frozen.paths import CODE
from tests.released import unpack_release

NOT_SERVED = (
    *("frozen/judge/", "frozen/finalize/", "frozen/guard/", "frozen/training/", "frozen/baselines/"),
    *("frozen/data/freeze/", "frozen/data/audit/", "frozen/data/presets/"),
    *(f"frozen/data/read/{name}.py" for name in ("database", "reader", "delimited", "log", "sides")),
    *(f"frozen/runner/{name}.py" for name in ("jail", "job", "watchdog", "worker")),
)
IMPORT_EVERYTHING = """
import importlib, pathlib, sys
sys.path.insert(0, ".")
for file in pathlib.Path("frozen").rglob("*.py"):
    module = importlib.import_module(".".join(file.with_suffix("").parts).removesuffix(".__init__"))
    assert file.samefile(module.__file__)
"""


def carried(code):
    return {file.as_posix() for file in closure.files(code)}


def tree(folder, sources):
    for name, source in sources.items():
        write_atomic(folder / name, source.encode())
    return folder


def test_it_has_the_whole_kit_and_no_file_reader_sandbox_or_judge():
    names = carried(CODE)
    kit = {file.relative_to(CODE).as_posix() for file in CODE.glob("frozen/kit/**/*.py")}
    assert kit | {"frozen/serving/model.py", "frozen/contracts.py", "frozen/runner/seeding.py"} <= names
    assert [name for name in names if name.startswith(NOT_SERVED)] == []


@pytest.mark.parametrize(
    ("version", "needed"),
    [
        ("0.1.0", {"frozen/kit.py", "frozen/contracts.py"}),
        ("0.2.0", {"frozen/runner/blocks.py", "frozen/serving/model.py", "frozen/kit/grammar/timeline.py"}),
    ],
)
def test_an_older_version_keeps_what_its_pickles_name_and_imports_on_its_own(tmp_path, version, needed):
    closure.copy(unpack_release(tmp_path / "code", version), tmp_path / "fitted")
    assert all((tmp_path / "fitted" / name).exists() for name in needed)
    assert not (tmp_path / "fitted/frozen/runner/jail.py").exists()
    subprocess.run([sys.executable, "-I", "-c", IMPORT_EVERYTHING], cwd=tmp_path / "fitted", check=True)


def test_it_follows_late_and_relative_imports_and_nothing_outside_frozen(tmp_path):
    contracts = "import mine\nfrom . import near\ndef f():\n    from frozen.late import g\nraise SystemExit"
    sources = dict.fromkeys(
        ("frozen/__init__.py", "frozen/near.py", "frozen/late.py", "frozen/unused.py"), ""
    )
    tree(tmp_path, sources | {"frozen/contracts.py": contracts, "mine.py": "not Python"})
    assert carried(tmp_path) == {f"frozen/{name}.py" for name in ("__init__", "contracts", "near", "late")}


def test_the_module_that_defines_the_fitted_model_is_carried_wherever_it_lies(tmp_path):
    packages = {"frozen/__init__.py", "frozen/runner/__init__.py"}
    tree(tmp_path, dict.fromkeys([*packages, "frozen/runner/blocks.py"], ""))
    assert carried(tmp_path) == packages | {"frozen/runner/blocks.py"}

    tree(tmp_path, {"frozen/runner/fitted.py": ""})
    assert carried(tmp_path) == packages | {"frozen/runner/fitted.py"}
