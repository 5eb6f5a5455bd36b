from agent import workspace
from agent.commands.options import RunName


def report(name: RunName = None) -> None:
    """Write a run's report.html again. The run may be unfinished."""
    from agent.present.report import write
    from agent.record.ledger import open_run

    print(write(open_run(workspace.enter(), name)))
