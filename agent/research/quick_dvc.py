"""`dvc`, as the lab starts it: the same command, which rewrites dvc.lock in a fifth of the time.

After every stage DVC parses and writes the lock with a pure-Python parser that keeps comments. A lock has
none, and that was half of DVC's time.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dvc import dvcfile
from dvc.cli import main
from ruamel.yaml import YAML

keeping_comments = getattr(dvcfile, "modify_yaml", None)


@contextmanager
def modify_yaml(path: str, fs: Any = None) -> Iterator[Any]:
    file = Path(path)
    if keeping_comments and file.name != "dvc.lock":
        with keeping_comments(path, fs=fs) as content:
            yield content
        return

    yaml = YAML(typ="safe")
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    content = (yaml.load(file) if file.exists() else None) or {}
    yield content
    yaml.dump(_plain(content), file)


def _plain(value: Any) -> Any:
    """DVC's ordered mappings would be written with a tag."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


if __name__ == "__main__":
    vars(dvcfile)["modify_yaml"] = modify_yaml
    sys.exit(main(sys.argv[1:]))
