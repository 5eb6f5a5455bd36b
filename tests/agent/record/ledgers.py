"""Synthetic ledgers, for the code that only reads one."""

from agent.library import adopt
from agent.record.events import Experiment, Finish, Start
from agent.record.ledger import Ledger
from frozen.contracts import Column
from frozen.params import Search
from frozen.records.comparison import Comparison
from frozen.records.final import Final, Row
from frozen.records.judgement import Judgement
from frozen.records.manifest import ColumnProfile, Manifest, Profile, Window
from frozen.records.portfolio import Member, Portfolio
from frozen.records.yardsticks import Yardsticks

FM = 0.55


def metrics(primary):
    return {"GAUC": primary + 0.08, "nDCG@5": primary - 0.08, "primary": primary}


def comparison(gain, se=0.001):
    windows = dict.fromkeys(("fold1", "fold2", "fold3", "valid"), gain)
    bounds = {"low": gain - 2 * se, "high": gain + 2 * se, "p_gain": float(gain > 0)}
    return Comparison(
        gain=gain, se=se, gauc=gain, ndcg=gain, windows=windows, instability=0, units=500, **bounds
    )


def started(
    folder,
    *,
    columns=(("tab", "category", "context"),),
    researcher="playbook",
    earlier=(),
    start=(),
    **search,
):
    days = {"start": "2024-03-08", "end": "2024-03-11", "history_end": "2024-03-08"}
    window = Window(**days, rows=9000, users=1500, mixed_lists=800, history_rows=26000, overlap=0)
    manifest = Manifest(
        name="shop",
        simulated=True,
        note=None,
        caveat="simulated data",
        k=5,
        ties="average",
        refit=True,
        published_valid=None,
        user_column="user_id",
        item_column="item_id",
        baseline_fields=["user", "item"],
        has_incumbent=False,
        columns=[Column(name=name, kind=kind, source=source) for name, kind, source in columns],
        outcomes={"dwell": "number"},
        rows=45000,
        windows={"valid": window, "test": window},
        random_windows={},
        notices=[],
        unverified=[],
        profile=Profile(positive_rate=0.3, columns={"user": ColumnProfile(distinct=1500, missing=0)}),
        digest="data",
        test_key="test",
    )
    valid = {"fm": metrics(FM), "popularity": metrics(0.54), "random": metrics(0.47), "oracle": metrics(0.78)}
    noise = {"seed_sd": 0.0005, "paired_se": 0.001, "detectable_gain": 0.003}
    ledger = Ledger(folder)
    adopt("fm").save(ledger.shelf)
    first_line = Start(
        name=folder.name,
        dataset="simulated",
        researcher=researcher,
        version="0.2.0",
        search=Search(**search),
        rules={"judge.select_on": "folds", "runner.device": "cpu"},
        candidate=adopt("fm").hash,
        working_tree="tree",
        commit="0" * 40,
        pins="pins",
        machine={},
        manifest=manifest,
        yardsticks=Yardsticks(valid=valid, fm_seeds=[FM] * 5, matches_published=None, **noise),
        earlier=list(earlier),
    )
    ledger.append(first_line.model_copy(update=dict(start)))
    return ledger


def add(ledger, gain, *, candidate=None, verdict="promising", repair=0, move="", notes=(), alike=0.9, **more):
    """Append an experiment with this gain over the baseline, or a refused one if `gain` is None.

    `more` sets fields of the Experiment (tokens, seconds) or of its Judgement (reason, curve).
    """
    number, parent = len(ledger.experiments) + (not repair), ledger.champion
    candidate = candidate or adopt("fm").model_copy(update={"params": {"step": len(ledger.events)}})
    candidate.save(ledger.shelf)
    spent = {key: more.pop(key) for key in ("tokens", "seconds", "calls") if key in more}
    result = Judgement(candidate=candidate.hash, sandbox="landlock+seccomp", verdict=verdict, **more)
    gains = {e.candidate: e.result.transfer for e in ledger.ranked}
    if gain is not None:
        over_parent = gain - (parent.result.transfer if parent else 0)
        result.against = {"control": comparison(over_parent), "baseline": comparison(gain)}
        result.valid, result.transfer, gains[candidate.hash] = metrics(FM + gain), gain, gain
    name = f"{ledger.start.name}-{number:02}" + (f"-repair{repair}" if repair else "")
    notes = {"hypothesis": f"Idea {number}", "parent": parent.name if parent else "baseline", **dict(notes)}
    experiment = Experiment(
        number=number,
        repair=repair,
        name=name,
        move=move,
        change="parameters",
        bottleneck="",
        params={"experiment": notes, "model": candidate.params, "runner": {"seeds": 3}},
        result=result,
        portfolio=portfolio(gains, alike) if gains else None,
        **spent,
    )
    ledger.append(experiment)
    return experiment


def final(blend, gain=0.008, look=1):
    def row(lead):
        test = {"test": metrics(FM + lead + 0.004), "shift": 0.004} if look else {}
        return Row(valid=metrics(FM + lead), **test)

    leads = {"fm_mean": 0, "fm_averaged": 0.001, "popularity": -0.01, "reference": 0.005}
    return Final(
        dataset="shop",
        simulated=True,
        look=look,
        submission="sha",
        baseline=row(0),
        final=row(gain),
        others={name: row(lead) for name, lead in leads.items()},
        gains={name: comparison(gain - lead) for name, lead in leads.items() if look},
        portfolio=blend,
    )


def finish(ledger, *, gain=0.008, look=1):
    figures = final(ledger.portfolio, gain, look)
    best = ledger.champion
    name = f"{ledger.start.name}-final"
    ledger.append(
        Finish(name=name, candidate=best.candidate, params=best.params, result=best.result, final=figures)
    )


def portfolio(gains, alike=0.9):
    best = sorted(gains, key=gains.get, reverse=True)[:3]
    members = {h: Member(weight=1 / len(best), scale=1, alone=FM + gains[h], contribution=3e-4) for h in best}
    newest, top = list(gains)[-1], FM + gains[best[0]]
    return Portfolio(
        fusion="score",
        members=members,
        cross_validated=metrics(top + 0.0005),
        in_sample=metrics(top + 0.001),
        correlations={
            a: {b: 1 if a == b else alike if newest in (a, b) else 0.99 for b in gains} for a in gains
        },
    )
