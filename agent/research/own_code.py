"""Adding a researcher's function of features to a scanning model's `own_features`."""

import ast
import re

from frozen.candidate import Candidate

BLOCK, FUNCTION = "build_features", "own_features"
MAX_LENGTH = 8000


def takes_own_features(candidate: Candidate) -> bool:
    return _own_return(candidate.blocks[BLOCK]) is not None


def has_own_features(candidate: Candidate) -> bool:
    found = _own_return(candidate.blocks[BLOCK])
    return found is not None and ast.unparse(found[1]) != "return {}"


def with_features(candidate: Candidate, code: str, alone: bool = False) -> Candidate:
    """Return the candidate with the features of `code` beside its own or, with `alone`, in their place."""
    _check(code)
    source = candidate.blocks[BLOCK]
    found = _own_return(source)
    assert found
    function, last = found

    name = f"features_{len(re.findall(r'^def features_', source, re.MULTILINE)) + 1}"
    added = re.sub(rf"^def +{FUNCTION}\b", f"def {name}", code.strip(), flags=re.MULTILINE)
    call = ast.parse(f"{name}({', '.join(each.arg for each in function.args.args)})", mode="eval").body
    if last.value and has_own_features(candidate) and not alone:
        call = ast.BinOp(last.value, ast.BitOr(), call)

    lines = source.split("\n")
    lines[last.lineno - 1 : last.end_lineno] = [f"{' ' * last.col_offset}return {ast.unparse(call)}"]
    lines[function.lineno - 1 : function.lineno - 1] = [added, "", ""]
    return Candidate(blocks=candidate.blocks | {BLOCK: "\n".join(lines)}, params=candidate.params)


def _check(code: str) -> None:
    if len(code) > MAX_LENGTH:
        raise ValueError(f"code may have at most {MAX_LENGTH} characters")
    try:
        body = ast.parse(code.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ValueError(f"code cannot be read: {error}") from None
    defined = [
        getattr(each, "name", None) for each in body if not isinstance(each, ast.Import | ast.ImportFrom)
    ]
    if defined != [FUNCTION]:
        raise ValueError(f"code must be one function, {FUNCTION}(past, rows), with any helpers inside it")


def _own_return(source: str) -> tuple[ast.FunctionDef, ast.Return] | None:
    """Return the block's `own_features` and its last statement, if it has one that ends in a return."""
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    for node in body:
        if (
            isinstance(node, ast.FunctionDef)
            and node.name == FUNCTION
            and isinstance(node.body[-1], ast.Return)
        ):
            return node, node.body[-1]
    return None
