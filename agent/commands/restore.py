from agent import workspace
from agent.commands.options import RunName


def restore(name: RunName = None) -> None:
    """Put a run's experiments back into `dvc exp show`, after a clone, a commit or a rebase."""
    from agent.record.ledger import open_run
    from agent.replay.carry_over import carry_over
    from agent.replay.restore import restore

    home = workspace.enter()
    with workspace.lock(home):
        carry_over(home)
        count = restore(home, open_run(home, name))
    print(f"Restored {count} experiments." if count else "The run's experiments are all there already.")
