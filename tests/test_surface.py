"""The public surface. A program written against any release must keep working, so it may only grow.

After adding to it, describe the addition in docs/reference.md and type `python -m tests.test_surface`.
"""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer
from pydantic import BaseModel

import assay
from agent import library
from agent.cli import app
from agent.research.providers import Outage
from frozen import contracts, kit
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError
from frozen.params import Params
from frozen.paths import CODE
from frozen.records.final import Final

PINNED = Path(__file__).parent / "fixtures/surface.txt"


def commands():
    group = typer.main.get_command(app)
    for name, command in {"": group, **group.commands}.items():
        yield f"command {name}".strip()
        for parameter in command.params:
            for flag in parameter.opts:
                yield " ".join(f"flag {name} {flag}".split())
        for argument, annotation in get_type_hints(command.callback).items():
            if get_origin(annotation) is Literal:
                yield from (f"choice {name} {argument} {choice}" for choice in get_args(annotation))
    yield f"exit bad-input {AssayError.exit_code}"
    yield f"exit outage {Outage.exit_code}"


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        yield prefix + name
        for inner in models_in(field.annotation):
            yield from keys(inner, f"{prefix}{name}.")


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def names(module, public):
    for name in public:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        yield f"name {path}"
        if inspect.isfunction(value) or inspect.isclass(value):
            for position, parameter in enumerate(inspect.signature(value).parameters):
                yield f"argument {path} {position} {parameter}"
        if inspect.isclass(value):
            fields = (
                [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            )
            yield from (f"name {path}.{member}" for member in (*vars(value), *fields) if member[0] != "_")


def surface():
    yield from commands()
    yield from (f"param {key}" for key in keys(Params))
    yield from (f"spec {key}" for key in keys(Spec))
    yield from (f"final {key}" for key in keys(Final))
    yield from (f"kind {kind}" for kind in get_args(contracts.Kind))
    yield from names(kit, kit.__all__)
    yield from names(assay, assay.__all__)
    defined = re.findall(r"^(?:class )?([A-Z]\w+)", inspect.getsource(contracts).split('"""', 2)[2], re.M)
    yield from names(contracts, [name for name in defined if name in vars(contracts)])
    yield from (f"block {name}({', '.join(arguments)})" for name, arguments in contracts.SIGNATURES.items())
    yield from (f"library {key}" for key in keys(library.Library))
    yield from (f"model {name}" for name in library.MODELS)
    yield from (f"file {path.relative_to(CODE)}" for path in library.FOLDER.glob("*/*.py"))


def test_nothing_public_is_removed_and_what_is_added_is_pinned():
    pinned, found = set(PINNED.read_text().splitlines()), set(surface())
    assert pinned - found == set(), "released programs rely on these"
    assert found - pinned == set(), "see this file's docstring"


def test_the_reference_names_all_of_it():
    reference = set(re.findall(r"--?[\w-]+|\w+", (CODE / "docs/reference.md").read_text()))
    documented = ("command", "flag", "param", "spec", "final", "kind", "name", "library")
    lines = [line for line in surface() if line.split()[0] in documented and " " in line]
    last_words = {line: re.split(r"[ .]", line)[-1] for line in lines}
    assert [line for line, word in last_words.items() if not {word, word.upper()} & reference] == []


if __name__ == "__main__":
    earlier = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("".join(f"{line}\n" for line in sorted({*earlier, *surface()})))
