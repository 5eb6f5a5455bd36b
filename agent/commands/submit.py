from functools import partial

from agent import workspace
from agent.commands.options import FurtherLook, RunName, open_workspace
from agent.commands.run import advance_and_report


def submit(name: RunName = None, further_look: FurtherLook = False) -> None:
    """Fit a sealed run's portfolio, write its submission, and take the one look at the test window."""
    from agent.record.ledger import open_run
    from agent.research.run import Plan, for_submission
    from agent.research.source import Source
    from agent.shipping import previous

    home, own = open_workspace()
    with workspace.lock(home):
        ledger = open_run(home, name)
        params = for_submission(ledger, own)
        if further_look:
            params = params.changed(finalize=params.finalize.changed(further_look=True))
        plan = Plan(
            keeps_to_its_data=True, score_previous=partial(previous.score_test_rows, home, params.runner)
        )
        advance_and_report(home, ledger, params, Source(ledger.start.researcher), plan)
