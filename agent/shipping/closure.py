"""The modules of frozen/ that an export needs: the served model, what pickles name, and their imports."""

import shutil
from modulefinder import Module, ModuleFinder
from pathlib import Path

ENTRY_POINTS = (
    "serving/model.py",
    "contracts.py",
    "runner/unlisted.py",
    "runner/seeding.py",
    "runner/formulas.py",
)
"""What the loader imports, and what a block or a fitted pickle may name besides the kit and `Model`."""
KIT = ("kit/**/*.py", "kit.py")
"""In Assay 0.1.0 it was one module."""


def copy(code: Path, target: Path) -> None:
    """Copy the modules that an export needs from the tree `code` to the same places under `target`."""
    for file in files(code):
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(code / file, target / file)


def files(code: Path) -> list[Path]:
    """Return the needed modules, relative to `code`, which may hold any version of frozen/. None is run."""
    finder = _FrozenOnly([str(code)])
    for file in _roots(code / "frozen"):
        parts = file.relative_to(code).with_suffix("").parts
        finder.import_hook(".".join(parts).removesuffix(".__init__"))
    return sorted(Path(vars(module)["__file__"]).relative_to(code) for module in finder.modules.values())


def _roots(frozen: Path) -> list[Path]:
    """Return the modules that are imported by name. An older version lacks some of them."""
    # A fitted pickle names the module that defines the `Model` tuple, which was blocks.py in Assay 0.2.0.
    has_fitted_module = (frozen / "runner/fitted.py").exists()
    fitted_model = "runner/fitted.py" if has_fitted_module else "runner/blocks.py"
    return [file for pattern in (*ENTRY_POINTS, *KIT, fitted_model) for file in frozen.glob(pattern)]


class _FrozenOnly(ModuleFinder):
    """A finder that ignores every other package, and so any file of the user's that lies beside frozen/."""

    def import_module(self, partname: str, fqname: str, parent: Module) -> Module | None:
        if fqname.partition(".")[0] != "frozen":
            return None
        return super().import_module(partname, fqname, parent)
