import json
from pathlib import Path
from typing import Annotated, Literal

import typer


def evaluate(
    file: Annotated[Path, typer.Argument(help="A table with the columns user, label and score.")],
    ties: Annotated[
        Literal["row_order", "average"],
        typer.Option(help="How nDCG ranks equal scores. KuaiRand keeps row order."),
    ] = "row_order",
    k: Annotated[int, typer.Option(min=1, max=10_000, help="The depth of nDCG.")] = 5,
) -> None:
    """Print GAUC, nDCG and their mean as JSON."""
    from frozen.data.tables import read_scores
    from frozen.scoring.metrics import Lists

    user, label, score = read_scores(file)
    result = Lists(user, label, k=k, ties=ties).evaluate(score)
    print(json.dumps({**result.summary(k), "users": len(result.users), "rows": len(user)}))
