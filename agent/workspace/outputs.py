"""The one way to write where a user's `--out` points.

An output replaces only an earlier output, and only once it is complete. It is never a file that the workspace
or the command reads, git ignores it, and nobody can read it who cannot read what it was made from.
"""

import csv
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agent.workspace import OUTPUT_FOLDERS
from frozen import privacy, scratch
from frozen.data.presets.presets import spec_file
from frozen.data.spec import saved_spec, sources
from frozen.data.spec.spec import Spec
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from frozen.files import read_yaml
from frozen.git import git
from frozen.params import load_params

OWN_FOLDERS = (".git", ".dvc", ".assay", "agent", "blocks", "frozen", "stages", "out/final", "out/frozen")
LONGEST_HEADER = 100_000
RUN_FILES = ("submission.csv", "without_feedback.npy", "models", "serving", "candidates", "exported")


@dataclass(frozen=True)
class Output:
    home: Path
    path: Path
    dataset: str
    """The data set that it is made from."""
    reads: Sequence[Path]
    """The files and folders of rows that it is made from."""

    @contextmanager
    def table(self, is_earlier_output: Callable[[list[str]], bool]) -> Iterator[Path]:
        """Yield a file to write. A file that is there already is judged by its header."""
        if self.path.is_char_device() or self.path.is_fifo():
            with scratch.folder("output") as folder:
                yield folder / self.path.name
                self.path.write_bytes((folder / self.path.name).read_bytes())
            return

        target = self._target()
        if target.is_dir():
            raise AssayError(f"{self.path} is a folder: name a file")
        if target.exists() and target.stat().st_size and not is_earlier_output(_header(target)):
            raise self._refusal("exists and is not an earlier output of this command, so it would be lost")

        with self._replacing(target) as draft:
            yield draft
            self._restrict(draft, target)

    @contextmanager
    def folder(
        self, is_earlier_output: Callable[[Path], bool], is_ours: Callable[[Path], bool]
    ) -> Iterator[Path]:
        """Yield a folder to make. One that is there already keeps each file that is not ours."""
        target = self._target()
        is_empty = target.is_dir() and not any(target.iterdir())
        if target.exists() and not (is_empty or is_earlier_output(target)):
            raise self._refusal("exists and is not an export, so it would be lost")
        for table in self._tables():
            if table.is_relative_to(target) and is_ours(table.relative_to(target)):
                raise self._refusal(f"holds {table.name}, which the workspace or this command reads")

        with self._replacing(target) as draft:
            yield draft
            self._restrict(draft, target)
            _carry_over(target, draft, is_ours)

    def _target(self) -> Path:
        """Return the real path, provided that it is free for an output."""
        target, home = self.path.resolve(), self.home.resolve()
        if any(sources.covers(table, target) for table in self._tables()):
            raise self._refusal("is, or would be read as, a part of the data")

        own = [home / name for name in OWN_FOLDERS]
        own += [run / name for run in home.glob("runs/*") for name in RUN_FILES]
        if any(target.is_relative_to(place.resolve()) for place in own):
            raise self._refusal("belongs to the workspace")
        return target

    def _tables(self) -> list[Path]:
        """Return every file, folder and glob that this command, the workspace's specs or its runs read."""
        datasets = {self.dataset, load_params(self.home / "params.yaml").dataset}
        named = [spec_file(dataset, self.home) for dataset in datasets]
        tables = [path.resolve() for path in self.reads]
        may_be_specs = [*named, *self.home.glob("*.y*ml"), *self.home.glob(f"runs/*/{saved_spec.FILE}")]
        for file in filter(None, may_be_specs):
            with suppress(AssayError, ValueError):  # it is no spec
                spec = Spec.model_validate(read_yaml(file))
                tables += [
                    (file.resolve().parent / path.expanduser()).resolve() for path in spec.table_paths()
                ]
        links = [path for table in tables for path in table.rglob("*") if path.is_symlink()]
        return [*tables, *(link.resolve() for link in links)]

    @contextmanager
    def _replacing(self, target: Path) -> Iterator[Path]:
        is_inside = target.is_relative_to(self.home.resolve())
        if is_inside and git(self.home, "ls-files", "--", f":(literal){target}", check=False):
            raise AssayError(
                f"git tracks {self.path}, and an output holds rows of the log. Choose another name, or type "
                "`git rm -r --cached` and this one"
            )

        with suppress(OSError):  # one who may only read the workspace may still score with it
            _add_line(self.home / OUTPUT_FOLDERS, str(target.parent))
        with scratch.replacing(target) as draft:
            yield draft
            if is_inside:
                self._ignore(target)

    def _restrict(self, draft: Path, target: Path) -> None:
        made_from = [*self.reads, *(part for path in self.reads for part in path.rglob("*"))]
        closed = privacy.excess([*made_from, self.home / privacy.RUNS], target.parent)
        privacy.restrict(draft, closed | (privacy.closed_to(target) if target.exists() else 0))

    def _ignore(self, target: Path) -> None:
        """Add the target to .git/info/exclude, since `dvc exp apply` would undo an edit of .gitignore."""
        home = self.home.resolve()
        rules = git(home, "rev-parse", "--git-path", "info/exclude", check=False)
        if rules:
            pattern = re.sub(r"([\\*?\[ ])", r"\\\1", target.relative_to(home).as_posix())
            _add_line(home / rules, "/" + pattern.replace("\n", "?"))

    def _refusal(self, reason: str) -> AssayError:
        return AssayError(f"{self.path} {reason}: choose another name")


def _header(file: Path) -> list[str]:
    """Return a table's column names, or none if it is no table."""
    with file.open(encoding="utf-8", errors="replace", newline="") as text:
        first_line = text.readline(LONGEST_HEADER)
    if first_line.startswith("row_id,"):
        return next(csv.reader([first_line]))

    from frozen.data.read.database import connect  # DuckDB is slow to import
    from frozen.data.read.reader import any_of, open_table

    with suppress(AssayError), connect() as db:
        return open_table(db, file, Reading(), any_of("row_id"))[0].header
    return []


def _carry_over(old: Path, new: Path, is_ours: Callable[[Path], bool]) -> None:
    """Copy the user's own files and links into the folder that is about to replace theirs."""
    for path in sorted(old.rglob("*")):
        name = path.relative_to(old)
        is_full_folder = path.is_dir() and not path.is_symlink() and any(path.iterdir())
        if is_full_folder or is_ours(name):
            continue
        for folder in reversed(name.parents):
            if not (new / folder).exists():
                (new / folder).mkdir()
                shutil.copymode(old / folder, new / folder)
        if path.is_dir() and not path.is_symlink():
            (new / name).mkdir(exist_ok=True)
        else:
            shutil.copy2(path, new / name, follow_symlinks=False)


def _add_line(file: Path, line: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = file.read_bytes().splitlines() if file.exists() else []
    if os.fsencode(line) not in lines:
        file.write_bytes(b"\n".join([*lines, os.fsencode(line), b""]))
