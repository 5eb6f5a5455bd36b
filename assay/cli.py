"""`assay --version` and `assay upgrade`. Here `agent` and `frozen` are the installed ones."""

import sys

import typer

from agent import cli
from agent.record.ledger import readable_runs
from agent.workspace.release import version_of
from assay.trees import workspace_tree
from frozen.errors import AssayError
from frozen.version import VERSION

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def upgrade() -> None:
    """Bring this workspace's agent/, frozen/, stages/ and dvc.yaml up to the installed Assay.

    It makes one git commit, and keeps your blocks, params, specs, runs, looks and library entries.
    """
    from agent.research.run import how_to_finish
    from assay.upgrade import upgrade
    from frozen.guard import pins

    home = workspace_tree()
    if home is None:
        raise AssayError("this folder is not in a workspace. Go to the one that you want to upgrade")

    commit = upgrade(home)
    if commit is None:
        print(f"This workspace already has Assay {VERSION}.")
        return

    print(f"Upgraded this workspace to Assay {VERSION}, in commit {commit[:12]}.")
    print("`assay restore RUN` puts a run's experiments back into `dvc exp show`.")
    for ledger in readable_runs(home):
        if not ledger.finish and ledger.start.pins != pins.digest(home):
            print(f"Unfinished: {how_to_finish(home, ledger)}.")


def main() -> None:
    if sys.argv.pop(1) == "upgrade":
        cli.main(app, "assay upgrade")
        return

    print(f"assay {VERSION}")
    home = workspace_tree()
    if home:
        print(f"workspace {version_of(home)}")
