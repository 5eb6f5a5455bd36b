"""The `assay` command. Inside a workspace it runs that workspace's code, so old runs stay replayable."""

import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).resolve().parent
    inside = [] if sys.argv[1:2] == ["init"] else [Path.cwd(), *Path.cwd().parents]
    # The checkout comes before the template: an editable install has both, and only one is current.
    trees = [*inside, package.parent, package / "template"]
    code = next(tree for tree in trees if (tree / "frozen/guard").is_dir() and (tree / "agent").is_dir())
    sys.path.insert(0, str(code))
    from agent.cli import main

    main()
