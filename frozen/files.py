"""Hashing and writing files so that a crash never leaves half of one."""

import hashlib
import io
import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from frozen.errors import AssayError


def sha256_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def sha256_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a file to write, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_native_id()}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomic(path: Path, content: bytes) -> None:
    with open_atomic(path) as file:
        file.write(content)


def dump_json(value: Any) -> bytes:
    plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    return f"{json.dumps(plain, indent=1)}\n".encode()


def write_json(path: Path, value: Any) -> None:
    write_atomic(path, dump_json(value))


def read_yaml(path: Path) -> Any:
    return parse_yaml(path, str(path))


def parse_yaml(source: Path | bytes, name: str) -> Any:
    """YAML 1.2, as DVC reads it: `1e-5` is a number, and a key given twice is an error."""
    try:
        return YAML(typ="safe", pure=True).load(source)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise AssayError(f"{name} line {line} is not valid YAML: {error.problem}") from None
    except (OSError, ValueError, YAMLError) as error:
        raise AssayError(f"cannot read {name}: {' '.join(str(error).split())}") from None


def dump_yaml(value: Any) -> str:
    """Return the value as YAML 1.2, with keys in their order and no line folded."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = sys.maxsize
    yaml.dump(value, text)
    return text.getvalue()


def read_lines(path: Path) -> list[bytes]:
    """Return the whole lines of an append-only file. A last line torn by a crash does not count."""
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def append_line(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    whole = sum(len(earlier) + 1 for earlier in read_lines(path))
    with path.open("ab") as file:
        file.truncate(whole)
        file.write(f"{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())
