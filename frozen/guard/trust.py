"""What a candidate's code is trusted with. The library's blocks have been reviewed, and others have not."""

from dataclasses import dataclass, replace

from frozen.candidate import Candidate
from frozen.guard import pins


@dataclass(frozen=True)
class Trust:
    may_run_unconfined: bool
    """On a machine that has no sandbox."""
    may_share_fits: bool
    """What it leaves with `ctx.share` and `ctx.part` reaches other candidates, and moves their scores."""
    may_see_a_fresh_window: bool
    """A later list's fresh formulas tell an earlier one's outcomes, so other code is sent a stream."""
    may_fit_seeds_apart: bool
    """Unknown code might carry something from one seed to the next."""
    needs_probes: bool
    """On the sample, beyond one fit that shows whether it runs and which params it reads."""
    needs_lookahead_search: bool
    """Beyond the two cuts that all code gets on validation and on test. It gets those on the folds too."""
    must_explain_jump: bool
    """A jump that no declared column carries puts it in quarantine."""
    max_jump: float
    """The share of the gap to a perfect ranking that it may close before the judge asks why."""


RELEASED = Trust(
    may_run_unconfined=True,
    may_share_fits=True,
    may_see_a_fresh_window=True,
    may_fit_seeds_apart=True,
    needs_probes=False,
    needs_lookahead_search=False,
    must_explain_jump=False,
    max_jump=0.60,
)
PINNED = replace(RELEASED, may_share_fits=False, may_see_a_fresh_window=False, needs_probes=True)
"""For blocks that a user has added to the library. What they shared would run inside released blocks."""
NEW = Trust(
    may_run_unconfined=False,
    may_share_fits=False,
    may_see_a_fresh_window=False,
    may_fit_seeds_apart=False,
    needs_probes=True,
    needs_lookahead_search=True,
    must_explain_jump=True,
    max_jump=0.25,
)


def trust_in(candidate: Candidate) -> Trust:
    if not pins.is_shipped(candidate):
        return NEW
    return RELEASED if pins.is_released(candidate) else PINNED
