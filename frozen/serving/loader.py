"""Loads an exported folder, in which this file is `code/assay_model.py`. It needs no installed Assay.

Each export has its own copy of `frozen` and of the blocks, and fitted models refer to those by name. So that
several can live in one process, a copy is imported under a private name, and every import and pickle that
says `frozen` or `blocks` is pointed there.
"""

import builtins
import importlib
import pickle
import sys
import types
import uuid
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any

MODULE = "assay_model"
PARSER = "dataframe_from_parsed_json"
CSV_PARSER = "parse_csv_input"
"""The private functions by which MLflow's server turns a request into a frame."""
ENFORCER = "_enforce_schema"
"""The private function by which MLflow fits a frame to a model's signature."""

Function = Callable[..., Any]


def load(folder: str | Path) -> Any:
    """Return the model, which has `score`, `observe`, `update` and `save`."""
    folder = Path(folder).resolve()
    runtime = PrivatePackage(folder / "runtime")
    fitted_by = PrivatePackage(folder / "fitted") if (folder / "fitted").exists() else runtime
    return runtime.module("frozen.serving.model").Model(folder, fitted_by)


def _load_pyfunc(folder: str) -> Any:
    """Return the model as MLflow's `python_function` flavour expects it."""
    from mlflow import pyfunc
    from mlflow.exceptions import MlflowException

    model = load(folder)
    server = sys.modules.get("mlflow.pyfunc.scoring_server")
    _patch(pyfunc, ENFORCER, _sparing_exports)
    _patch(server, PARSER, _keeping_digits)
    _patch(server, CSV_PARSER, _reading_csv)

    def predict(rows: Any, params: Any = None) -> Any:
        try:
            frame = _frame_of(rows)  # any outcomes in it count for its later lists
            return model.score(frame, frame if getattr(model, "outcome_columns", None) else None)
        except (TypeError, ValueError) as error:  # the server passes on only the message of its own kind
            raise MlflowException.invalid_parameter_value(str(error)) from None

    return types.SimpleNamespace(predict=predict)


def _patch(module: object, name: str, wrap: Callable[[Function], Function]) -> None:
    """Wrap the module's function, unless it has none of that name or another export has done so."""
    if hasattr(module, name):
        original = getattr(module, name)
        wrapped = wrap(original)
        if original.__name__ != wrapped.__name__:
            setattr(module, name, wrapped)


def _sparing_exports(enforce: Function) -> Function:
    """Return MLflow's enforcer, but an export gets its rows as they came. Other models are not affected.

    MLflow would drop a header that is spelt in another case and a struct that holds a field, and would round
    long ids beside a null. The model checks its own columns.
    """

    def unless_export(rows: Any, schema: Any, flavor: str | None = None, *more: Any, **options: Any) -> Any:
        return rows if flavor == MODULE else enforce(rows, schema, flavor, *more, **options)

    return unless_export


def _keeping_digits(parse: Function) -> Function:
    """Return MLflow's parser, changed so that a null does not round a column of long integers.

    The rounding comes before a signature applies and before the model is called, so nothing else can stop it.
    """
    import pandas as pd

    def exact(body: Any, pandas_orient: str, schema: Any = None) -> Any:
        frame = parse(body, pandas_orient, schema)
        floats = frame.select_dtypes(float)
        rounded = floats.columns[(floats.abs() >= 2**53).any()]
        if _is_untyped(schema) and len(rounded):
            given = body if pandas_orient == "split" else {"data": body}
            frame[rounded] = pd.DataFrame(**given, dtype=object)[rounded]
        return frame

    return exact


def _reading_csv(parse: Function) -> Function:
    """Return MLflow's parser of CSV, which before version 3.19 fails on a column of the type `any`."""

    def by_typed_schema(csv_input: Any, schema: Any = None) -> Any:
        return parse(csv_input, None if _is_untyped(schema) else schema)

    return by_typed_schema


def _is_untyped(schema: Any) -> bool:
    return schema is None or all(column["type"] == "any" for column in schema.to_dict())


def _frame_of(rows: Any) -> Any:
    """Return a frame from the lists and dicts of arrays that MLflow makes of `inputs` and `instances`."""
    import pandas as pd

    return pd.DataFrame(_unwrapped(rows), dtype=object) if isinstance(rows, list | dict) else rows


def _unwrapped(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _unwrapped(each) for key, each in value.items()}
    return list(map(_unwrapped, value)) if isinstance(value, list) else value


class PrivatePackage:
    """An import finder that loads the package `frozen` in `root` under a name of its own."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._name = f"_assay_frozen_{uuid.uuid4().hex}"
        self.builtins = vars(builtins) | {"__import__": self._import}
        sys.meta_path.insert(0, self)

    def module(self, name: str) -> types.ModuleType:
        return importlib.import_module(self.private(name))

    def private(self, name: str) -> str:
        top, dot, rest = name.partition(".")
        return f"{self._name}{dot}{rest}" if top == "frozen" else name

    def restore(self, sources: dict[str, str], state: Path) -> tuple[dict[str, types.ModuleType], Any]:
        """Return a candidate's blocks as modules, and its fitted models."""
        package = _PrivateBlocks(self)
        blocks = {name: package.add(name, source) for name, source in sources.items()}
        with state.open("rb") as file:
            fitted = _Unpickler(file, package).load()
            while file.peek(1):  # seeds that were fitted apart lie end to end
                fitted += _Unpickler(file, package).load()
        return blocks, fitted

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        top, *inner = name.split(".")
        if top != self._name:
            return None
        place = self._root.joinpath("frozen", *inner)
        file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        loader = _Loader(name, file, self.builtins)
        return spec_from_file_location(name, file, loader=loader) if file.exists() else None

    def _import(
        self, name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        return builtins.__import__(name if level else self.private(name), scope, local, names, level)


class _PrivateBlocks:
    """One candidate's package `blocks`, under a name of its own."""

    def __init__(self, code: PrivatePackage) -> None:
        self._code, self._name = code, f"_assay_blocks_{uuid.uuid4().hex}"
        self.builtins = vars(builtins) | {"__import__": self._import}
        sys.modules[self._name] = self._package = types.ModuleType(self._name)
        self._package.__path__ = []

    def add(self, name: str, source: str) -> types.ModuleType:
        module = types.ModuleType(f"{self._name}.{name}")
        sys.modules[module.__name__] = vars(self._package)[name] = module
        vars(module)["__builtins__"] = self.builtins
        exec(compile(source, f"blocks/{name}.py", "exec"), vars(module))
        return module

    def private(self, name: str) -> str:
        top, dot, rest = name.partition(".")
        return f"{self._name}{dot}{rest}" if top == "blocks" else self._code.private(name)

    def _import(
        self, name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        absolute = f"blocks.{name}".rstrip(".") if level else name
        return builtins.__import__(self.private(absolute), scope, local, names)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: Path, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, str(file))
        self._builtins = own_builtins

    def exec_module(self, module: types.ModuleType) -> None:
        # Compiled here, so that loading writes no bytecode into the folder.
        vars(module)["__builtins__"] = self._builtins
        exec(compile(Path(self.path).read_bytes(), self.path, "exec"), vars(module))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: Any, blocks: _PrivateBlocks) -> None:
        super().__init__(file)
        self._blocks = blocks

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("cloudpickle") and name == "subimport":
            return lambda wanted: importlib.import_module(self._blocks.private(wanted))
        if module.startswith("cloudpickle") and name == "_make_function":
            return self._function
        return super().find_class(self._blocks.private(module), name)

    def _function(self, code: types.CodeType, scope: dict[str, Any], *more: Any) -> types.FunctionType:
        scope["__builtins__"] = self._blocks.builtins
        return types.FunctionType(code, scope, *more)
