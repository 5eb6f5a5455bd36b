"""Static checks of the blocks' source. They give early feedback, and the sandbox enforces the rules."""

import ast
import re
from collections.abc import Iterator

from frozen.candidate import PACKAGE, Candidate, imported_names
from frozen.contracts import SIGNATURES, Schema
from frozen.refusal import Refused, Verdict
from frozen.runner.seeding import seeds_in

IMPORTS = (
    *("numpy", "pandas", "scipy", "torch", "lightgbm", "frozen.contracts", "frozen.kit"),
    *("math", "itertools", "functools", "collections", "dataclasses", "typing", "copy", "heapq", "bisect"),
)
MAX_BLOCK_BYTES = 50_000
NEW_MODULE = "A module is one file there, and a queued experiment gets it only after `git add`"

_IMPORT_PREFIXES = tuple(f"{allowed}." for allowed in (*IMPORTS, "__future__"))
_ESCAPES = {"os", "sys", "subprocess", "socket", "pathlib", "ctypes", "importlib", "builtins", "pickle"}
_BUILTINS = {"open", "eval", "exec", "compile", "getattr", "setattr", "globals", "locals"}
_ACCESS = re.compile(
    r"read_(csv|table|parquet|feather|pickle|json|excel|sql\w*|html|fwf|hdf|orc|xml|text|bytes)"
    r"|to_(csv|parquet|feather|pickle|excel|sql|hdf)|load|loadtxt|load_npz|genfromtxt|fromfile|from_file"
    r"|tofile|memmap|save|savez|savetxt|save_model|DataSource|ctypeslib|hub|distributed|multiprocessing"
    r"|cpp_extension|f_back|f_globals|f_locals|gi_frame|tb_frame"
)
_DUNDERS = {"__init__", "__name__", "__call__"}

Problem = tuple[Verdict, ast.AST | None, str]


def check(candidate: Candidate, schema: Schema) -> None:
    """Raise `Refused` with the first few problems in the blocks. One leak among them makes it a leak."""
    verdicts = set()
    problems = []
    for block in candidate.blocks:
        for verdict, node, why in _problems(block, candidate.blocks, schema):
            place = f" line {node.lineno}" if isinstance(node, ast.stmt | ast.expr) else ""
            verdicts.add(verdict)
            problems.append(f"{block}.py{place}: {why}")

    if problems:
        verdict = Verdict.LEAK if Verdict.LEAK in verdicts else Verdict.INVALID
        distinct = list(dict.fromkeys(problems))
        raise Refused(verdict, "\n".join(distinct[:6]))


def _problems(block: str, modules: dict[str, str], schema: Schema) -> Iterator[Problem]:
    source = modules[block]
    if len(source.encode()) > MAX_BLOCK_BYTES:
        yield Verdict.INVALID, None, f"a block may have at most {MAX_BLOCK_BYTES:,} bytes"
        return

    try:
        tree = ast.parse(source)
        ast.unparse(tree)  # too deep a tree fails here, and not in a check
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        yield Verdict.INVALID, None, f"not valid Python: {error}".replace("<unknown>, ", "")
        return

    if block in SIGNATURES:
        yield from _signature(block, tree)
    for node in ast.walk(tree):
        yield from _imports(node, modules)
        yield from _access(node, {*schema.names(), *schema.outcomes})
        yield from _seeding(node)
    for function in _transforms(tree):
        yield from _outcomes(function, {"label", *schema.outcomes})


def _signature(block: str, tree: ast.Module) -> Iterator[Problem]:
    wanted = SIGNATURES[block]
    definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == block]
    if not definitions or _arguments(definitions[-1]) != wanted:
        yield Verdict.INVALID, None, f"it must define `def {block}({', '.join(wanted)})`"


def _imports(node: ast.AST, modules: dict[str, str]) -> Iterator[Problem]:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return

    for name in imported_names(node):
        package, *inner = name.split(".")
        if any(_reaches_outside(part) for part in name.split(".")):
            yield Verdict.LEAK, node, f"`{name}` reaches outside the block; use only its arguments"
        elif package == PACKAGE and inner:
            if inner[0] not in modules:
                yield (
                    Verdict.INVALID,
                    node,
                    f"there is no {PACKAGE}/{inner[0]}.py. {NEW_MODULE}",
                )
        elif not f"{name}.".startswith(_IMPORT_PREFIXES):
            allowed = f"{', '.join(IMPORTS)}, and your own {PACKAGE}/NAME.py as `from {PACKAGE} import NAME`"
            yield Verdict.INVALID, node, f"`{name}` may not be imported; allowed are {allowed}"


def _access(node: ast.AST, columns: set[str]) -> Iterator[Problem]:
    if not isinstance(node, ast.Name | ast.Attribute):
        return

    name = node.id if isinstance(node, ast.Name) else node.attr
    if name.startswith("__") and name.endswith("__") and name not in _DUNDERS:
        yield Verdict.LEAK, node, f"`{name}` reaches into the interpreter; write the logic out"

    if isinstance(node, ast.Name):
        if name in _BUILTINS:
            yield Verdict.LEAK, node, f"`{name}` is file access or dynamic code; write the logic out"
    elif _reaches_outside(name) and name not in columns:
        why = f"`.{name}` is file, process or network access; all data is in the arguments"
        yield Verdict.LEAK, node, why
    elif ast.unparse(node) == "ctx.params":
        yield Verdict.INVALID, node, "read params one at a time, with ctx.param(name, default)"


def _reaches_outside(name: str) -> bool:
    return name in _ESCAPES or bool(_ACCESS.fullmatch(name))


def _seeding(node: ast.AST) -> Iterator[Problem]:
    seeds = seeds_in(node)
    if any(isinstance(seed, ast.Constant) or "param(" in ast.unparse(seed) for seed in seeds):
        yield Verdict.INVALID, node, "seeds belong to the harness: seed from ctx.seed"


def _transforms(tree: ast.Module) -> Iterator[ast.FunctionDef | ast.Lambda]:
    """Yield the functions handed to `Features` as its transform, which receive the rows to score."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for call in calls:
        if not ast.unparse(call.func).endswith("Features"):
            continue

        by_position = call.args[1:2]
        by_keyword = [word.value for word in call.keywords if word.arg == "transform"]
        for given in by_position + by_keyword:
            if isinstance(given, ast.Lambda):
                yield given
            name = ast.unparse(given)
            yield from (function for function in functions if function.name == name)


def _outcomes(function: ast.FunctionDef | ast.Lambda, outcomes: set[str]) -> Iterator[Problem]:
    rows = _arguments(function)[:1]
    for node in ast.walk(function):
        if not isinstance(node, ast.Attribute | ast.Subscript) or not isinstance(node.ctx, ast.Load):
            continue

        if isinstance(node, ast.Attribute):
            names = {node.attr}
        else:
            names = {str(part.value) for part in ast.walk(node.slice) if isinstance(part, ast.Constant)}
        read = sorted(names & outcomes)
        if ast.unparse(node.value) in rows and read:
            yield Verdict.LEAK, node, f"`{read[0]}` is an outcome, and rows to score have none; use history's"


def _arguments(function: ast.FunctionDef | ast.Lambda) -> tuple[str, ...]:
    return tuple(argument.arg for argument in function.args.args)
