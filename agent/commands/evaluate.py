import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer


def evaluate(
    file: Annotated[Path, typer.Argument(help="A table with a user, a label and a score in each row.")],
    ties: Annotated[
        Literal["average", "row_order"],
        typer.Option(help="How nDCG ranks equal scores. KuaiRand's organisers keep row order."),
    ] = "average",
    k: Annotated[int, typer.Option(min=1, max=10_000, help="The depth of nDCG.")] = 5,
    user: Annotated[str, typer.Option(help="The user's column.")] = "user",
    label: Annotated[str, typer.Option(help="The label's column.")] = "label",
    score: Annotated[str, typer.Option(help="The score's column.")] = "score",
    group: Annotated[str | None, typer.Option(help="A request or session column, to rank within.")] = None,
) -> None:
    """Print GAUC, nDCG and their mean as JSON. `low` and `high` are the mean's 95% interval over users."""
    from frozen.data.freeze.rows import ScoreColumns, read_scores
    from frozen.scoring.bootstrap import interval
    from frozen.scoring.metrics import Lists

    rows = read_scores(file, ScoreColumns(user, label, score, group))
    lists = Lists(rows.user, rows.label, rows.group, k=k, ties=ties)
    result = lists.evaluate(rows.score)
    low, high = interval(result)
    figures = {
        **result.summary(k),
        "users": len(result.users),
        "rows": len(rows.user),
        "low": low,
        "high": high,
    }
    print(json.dumps(figures))

    if ties == "row_order":
        averaged = Lists(rows.user, rows.label, rows.group, k=k).evaluate(rows.score)
        if abs(averaged.primary - result.primary) > 1e-9:
            print(
                "Warning: some scores are tied, so nDCG depends on the order of the rows. With "
                f"--ties average it does not, and primary is {averaged.primary:.4f}.",
                file=sys.stderr,
            )
