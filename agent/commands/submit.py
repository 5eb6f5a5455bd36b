from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent import workspace
from agent.commands.options import FurtherLook, RunName, open_workspace
from agent.commands.run import advance_and_report
from frozen.errors import AssayError

if TYPE_CHECKING:
    from agent.record.ledger import Ledger

WITH_HELP = "A DVC experiment to score in the same look. Repeat it for more. With no run NAME, they make one."


def submit(
    name: RunName = None,
    with_: Annotated[list[str] | None, typer.Option("--with", help=WITH_HELP, show_default=False)] = None,
    further_look: FurtherLook = False,
) -> None:
    """Fit a sealed run's portfolio, write its submission, and take the one look at the test window."""
    from agent.record.ledger import open_run
    from agent.research import declared
    from agent.research.run import Plan, for_submission
    from agent.research.source import PERSON, Source
    from agent.shipping import previous

    home, own = open_workspace()
    with workspace.lock(home):
        ledger = _run_for(home, name, with_) if with_ else open_run(home, name)
        entries = declared.find(home, with_ or [], ledger if ledger.events else None)
        if not ledger.events:
            first = entries[0].params
            own = own.changed(
                dataset=first.dataset,
                runner=first.runner.placed_by(own.runner),
                judge=own.judge.changed(select_on=first.judge.select_on),
            )
        params = for_submission(ledger, own) if ledger.events else own
        if further_look:
            params = params.changed(finalize=params.finalize.changed(further_look=True))

        score_previous = partial(previous.score_test_rows, home, params.runner)
        plan = Plan(keeps_to_its_data=True, score_previous=score_previous, declares=entries)
        source = Source(ledger.start.researcher if ledger.events else PERSON)
        advance_and_report(home, ledger, params, source, plan)


def _run_for(home: Path, name: str | None, experiments: list[str]) -> "Ledger":
    """Return the run that is to score these experiments. Its ledger is empty if they are to make it."""
    from agent.record.ledger import Ledger, NoSuchRun, check_name, open_run

    try:
        ledger = open_run(home, name)
        has_looked = bool(ledger.finish and ledger.finish.final.look)
        if not has_looked or ledger.declared.keys() >= set(experiments):
            return ledger
        if name:
            raise AssayError(
                f"the run {name} has had its look, so no experiment can join it. "
                "Give a new name, and --further-look"
            )
    except NoSuchRun:
        pass

    names = [name] if name else (f"by-hand-{number}".removesuffix("-1") for number in count(1))
    return next(
        filter(lambda each: not each.events, (Ledger(home / "runs" / check_name(each)) for each in names))
    )
