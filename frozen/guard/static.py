"""Early feedback from reading the blocks. It explains; the sandbox is what enforces."""

import ast
import re
from collections.abc import Iterator

from frozen.candidate import Candidate
from frozen.contracts import SIGNATURES, Schema
from frozen.refusal import Refused, Verdict

IMPORTS = (
    *("numpy", "pandas", "scipy", "torch", "lightgbm", "frozen.contracts", "frozen.kit"),
    *("math", "itertools", "functools", "collections", "dataclasses", "typing", "copy", "heapq", "bisect"),
)
MAX_BLOCK_BYTES = 50_000

_ESCAPES = {"os", "sys", "subprocess", "socket", "pathlib", "ctypes", "importlib", "builtins", "pickle"}
_BUILTINS = {"open", "eval", "exec", "compile", "getattr", "setattr", "globals", "locals"}
_ACCESS = re.compile(
    r"read_(csv|table|parquet|feather|pickle|json|excel|sql\w*|html|fwf|hdf|orc|xml|text|bytes)"
    r"|to_(csv|parquet|feather|pickle|excel|sql|hdf)|load|loadtxt|load_npz|genfromtxt|fromfile|from_file"
    r"|tofile|memmap|save|savez|savetxt|save_model|DataSource|ctypeslib|hub|distributed|multiprocessing"
    r"|cpp_extension|f_back|f_globals|f_locals|gi_frame|tb_frame"
)
_SEEDERS = {"default_rng", "RandomState", "manual_seed", "seed"}
_SEED_KEY = re.compile(r"(\w+_)?seed|random_state")
_DUNDERS = {"__init__", "__name__", "__call__"}

Finding = tuple[Verdict, ast.AST | None, str]


def check(candidate: Candidate, schema: Schema) -> None:
    problems: list[tuple[Verdict, str]] = []
    for block, source in candidate.blocks.items():
        for verdict, node, why in _findings(block, source, {"label", *schema.outcomes}):
            place = f" line {node.lineno}" if isinstance(node, ast.stmt | ast.expr) else ""
            problems.append((verdict, f"{block}.py{place}: {why}"))
    if problems:
        reason = "\n".join(list(dict.fromkeys(why for _, why in problems))[:6])
        raise Refused(
            Verdict.LEAK if any(verdict == Verdict.LEAK for verdict, _ in problems) else Verdict.INVALID,
            reason,
        )


def _findings(block: str, source: str, outcomes: set[str]) -> Iterator[Finding]:
    if len(source.encode()) > MAX_BLOCK_BYTES:
        yield Verdict.INVALID, None, f"a block may have at most {MAX_BLOCK_BYTES:,} bytes"
        return
    try:
        ast.unparse(tree := ast.parse(source))  # too deep a tree fails here, and not in a check
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        yield Verdict.INVALID, None, f"not valid Python: {error}".replace("<unknown>, ", "")
        return
    entry = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == block]
    if not entry or tuple(argument.arg for argument in entry[-1].args.args) != SIGNATURES[block]:
        yield Verdict.INVALID, None, f"it must define `def {block}({', '.join(SIGNATURES[block])})`"
    for node in ast.walk(tree):
        yield from _imports(node)
        yield from _access(node)
        yield from _seeding(node)
    for function in _transforms(tree):
        yield from _outcomes(function, outcomes)


def _imports(node: ast.AST) -> Iterator[Finding]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        package = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for name in (package + alias.name for alias in node.names):
            if any(part in _ESCAPES or _ACCESS.fullmatch(part) for part in name.split(".")):
                yield Verdict.LEAK, node, f"`{name}` reaches outside the block; use only its arguments"
            elif not f"{name}.".startswith(tuple(f"{allowed}." for allowed in (*IMPORTS, "__future__"))):
                yield Verdict.INVALID, node, f"`{name}` may not be imported; allowed are {', '.join(IMPORTS)}"


def _access(node: ast.AST) -> Iterator[Finding]:
    if isinstance(node, ast.Name) and node.id in _BUILTINS:
        yield Verdict.LEAK, node, f"`{node.id}` is file access or dynamic code; write the logic out"
    name = node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
    if name.startswith("__") and name.endswith("__") and name not in _DUNDERS:
        yield Verdict.LEAK, node, f"`{name}` reaches into the interpreter; write the logic out"
    if isinstance(node, ast.Attribute):
        if name in _ESCAPES or _ACCESS.fullmatch(name):
            yield (
                Verdict.LEAK,
                node,
                f"`.{name}` is file, process or network access; all data is in the arguments",
            )
        elif ast.unparse(node) == "ctx.params":
            yield Verdict.INVALID, node, "read params one at a time, with ctx.param(name, default)"


def _seeding(node: ast.AST) -> Iterator[Finding]:
    seeds: list[ast.expr] = []
    if isinstance(node, ast.Dict):
        keys = [str(key.value) if isinstance(key, ast.Constant) else "" for key in node.keys]
        seeds = [value for key, value in zip(keys, node.values, strict=True) if _SEED_KEY.fullmatch(key)]
    elif isinstance(node, ast.Call):
        seeds = [word.value for word in node.keywords if _SEED_KEY.fullmatch(word.arg or "")]
        if ast.unparse(node.func).rpartition(".")[2] in _SEEDERS:
            seeds = [*seeds, *node.args] or [ast.Constant(None)]
    if any(isinstance(seed, ast.Constant) or "param(" in ast.unparse(seed) for seed in seeds):
        yield Verdict.INVALID, node, "seeds belong to the harness: seed from ctx.seed"


def _transforms(tree: ast.Module) -> Iterator[ast.FunctionDef | ast.Lambda]:
    """The functions handed to `Features` as its transform, which receive the rows to score."""
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Features"):
            for given in (*call.args[1:2], *(w.value for w in call.keywords if w.arg == "transform")):
                if isinstance(given, ast.Lambda):
                    yield given
                name = ast.unparse(given)
                yield from (f for f in ast.walk(tree) if isinstance(f, ast.FunctionDef) and f.name == name)


def _outcomes(function: ast.FunctionDef | ast.Lambda, outcomes: set[str]) -> Iterator[Finding]:
    rows = [argument.arg for argument in function.args.args[:1]]
    for node in ast.walk(function):
        if not isinstance(node, ast.Attribute | ast.Subscript) or not isinstance(node.ctx, ast.Load):
            continue
        if isinstance(node, ast.Attribute):
            names = {node.attr}
        else:
            names = {str(part.value) for part in ast.walk(node.slice) if isinstance(part, ast.Constant)}
        if ast.unparse(node.value) in rows and (read := sorted(names & outcomes)):
            yield Verdict.LEAK, node, f"`{read[0]}` is an outcome, and rows to score have none; use history's"
