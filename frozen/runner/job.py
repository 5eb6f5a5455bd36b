"""A job: one candidate and a list of steps, run by one worker. Every route to a block is this one."""

import dataclasses
import json
import re
import signal
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from frozen import scratch
from frozen.candidate import Candidate
from frozen.contracts import Columns, Schema, is_hidden
from frozen.data.dataset.parquet import arrow, numpy
from frozen.data.dataset.samples import some_users
from frozen.errors import AssayError
from frozen.params import Runner
from frozen.refusal import Refused, Verdict
from frozen.runner import jail, machine, untrusted, watchdog
from frozen.runner.plan import IS_FRESH, PART_SUFFIX, SAMPLE, Inputs, JobPlan, StepPlan, is_scoring
from frozen.runner.tables import StoredColumn, StoredTable, write_table
from frozen.runner.worker import HARNESS_FAULT
from frozen.scoring.prediction import Prediction

LIBRARIES = ("torch", "lightgbm")
"""These are imported only for blocks that name them."""
NOT_FINITE = re.compile(r"\b(nans?|infs?)\b|finit|overflow|too large|converge", re.IGNORECASE)
STREAM_SECONDS_A_ROW = 0.02
IN_A_STREAM = (
    "it failed while it scored a list at a time. Its error has seen fresh outcomes, so only a terminal shows "
    "it. Check that the blocks can score one short list, with any formula missing"
)


@dataclass(frozen=True)
class Feed:
    """The impressions and the outcomes that follow history, for the formulas of the rows to score."""

    table: pa.Table
    is_streamed: bool


@dataclass(frozen=True)
class JobStep:
    """A handle on one step's results, to be read after `Job.run`."""

    scratch: Path
    rows: int
    seeds: int
    columns: Path | None = None
    """For a step that scores, its formulas' values."""

    @property
    def has_formulas(self) -> bool:
        return self.columns is not None and bool(StoredTable(self.columns).columns)

    @property
    def state(self) -> Path:
        return self.scratch / "state.bin"

    @property
    def new_parts(self) -> list[Path]:
        return sorted(self.scratch.glob(f"*{PART_SUFFIX}"))

    def report(self) -> untrusted.Report:
        return untrusted.read_json(self.scratch / "report.json", untrusted.Report)

    def prediction(self) -> Prediction:
        scores = untrusted.read_matrix(self.scratch / "scores.bin", self.seeds + 1, self.rows)
        return Prediction(seeds=scores[:-1], combined=scores[-1])

    def features(self) -> Columns:
        """Return one number for each feature and row. Only a step made with `inspect` has them."""
        names = self.report().features
        values = untrusted.read_matrix(self.scratch / "features.bin", len(names), self.rows)
        return dict(zip(names, values, strict=True))


class Job:
    def __init__(self, candidate: Candidate, schema: Schema, runner: Runner, log_rows: int) -> None:
        machine.check(runner)
        self.candidate = candidate
        self.schema = schema
        self.runner = runner
        self.seeds = list(range(runner.first_seed, runner.first_seed + runner.seeds))
        self.limits = watchdog.JobLimits.of(runner, log_rows)
        self._steps: list[StepPlan] = []
        self._computing: dict[tuple[Path, bool], StepPlan] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.folder = self._cleanup.enter_context(scratch.folder("job"))
        (self.folder / "scratch").mkdir()
        (self.folder / "tables").mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def fit(
        self,
        history: pa.Table | Iterable[pa.Table],
        *,
        train: bool = True,
        inspect: bool = False,
        most_rows: int | None = None,
        parts: Path | None = None,
        leaves_parts: bool = False,
    ) -> JobStep:
        """Add a step that builds features on `history` and, with `train`, a model for each seed.

        History may come a few columns at a time, `user` first. Beyond `most_rows` the blocks get a sample of
        whole users, and only formulas see every row.
        """
        step = self._add(self.seeds if train else [], inspect)
        inputs, groups = step["inputs"], iter([history] if isinstance(history, pa.Table) else history)
        if parts:
            inputs["parts"], step["leaves_parts"] = str(parts), leaves_parts

        first = next(groups)
        is_sample = step["is_sample"] = most_rows is not None and len(first) > most_rows
        sample = some_users(numpy(first["user"]), most_rows) if most_rows and is_sample else None
        rows = len(first if sample is None else sample)
        with Path(inputs["table"]).open("wb") as file, ExitStack() as stack:
            whole = None
            if sample is not None and self._mentions("formulas"):
                inputs["whole"] = f"{inputs['table']}-whole"
                whole = stack.enter_context(Path(inputs["whole"]).open("wb"))
                StoredColumn(sample).write(whole, SAMPLE)

            for group in chain([first], groups):
                write_table(file, group if sample is None else group.take(arrow(sample)))
                if whole:
                    write_table(whole, group, narrow=True)
        return JobStep(Path(step["scratch"]), rows, len(step["seeds"]))

    def score(
        self,
        state: Path,
        rows: pa.Table,
        *,
        feed: Feed | None = None,
        inspect: bool = False,
        variants: int = 0,
    ) -> JobStep:
        """Add a step that scores `rows` with the fitted models in `state`. A job has at most one `feed`."""
        step, computing = self._add(self.seeds, inspect), self._computing_for(state, feed)
        table = Path(step["inputs"]["table"])
        with table.open("wb") as file:
            write_table(file, rows if feed else rows.drop_columns(list(filter(is_hidden, rows.column_names))))

        columns = Path(computing["scratch"], table.name)
        computing["computes"][table.name] = variants or 1
        step["inputs"]["columns"] = str(columns)
        if variants:
            step["variants"] = variants
        found = JobStep(Path(step["scratch"]), len(rows), len(self.seeds), columns)

        self._steps.remove(step)  # it must follow the formulas' step
        if feed and feed.is_streamed:
            self._add(self.seeds, inspect=False).update({"inputs": Inputs(state=str(state)), "relay": step})
            more_seconds = 0 if self.runner.timeout_s else STREAM_SECONDS_A_ROW * len(rows)
            self.limits = dataclasses.replace(
                self.limits, processes=2, seconds=self.limits.seconds + more_seconds
            )
        else:
            step["inputs"]["state"] = str(state)
            self._steps.append(step)
        return found

    def score_variants(self, state: Path, tables: list[pa.Table], feed: pa.Table | None = None) -> JobStep:
        """Add one step for several versions of the same rows. It proves nothing of look-ahead.

        Nor is it streamed, so a `feed` is only for rows whose scores are committed, or judge nothing.
        """
        at_once = None if feed is None else Feed(feed, is_streamed=False)
        return self.score(state, pa.concat_tables(tables), feed=at_once, variants=len(tables))

    def run(self, at_the_terminal: bool = False) -> None:
        """Run the steps in order. Raises `Refused` for the candidate's fault, `AssayError` for ours.

        `at_the_terminal`, blocks get this process's streams and no time limit, so that they can be debugged.
        """
        job_file = self.folder / "job.json"
        output = self.folder / "output.log"
        plan = self._plan()
        job_file.write_text(json.dumps({**plan, "steps": self._steps}))

        pa.default_memory_pool().release_unused()  # or Arrow keeps twice history's size while we wait
        if at_the_terminal:
            output.touch()
            exit_code = watchdog.attend(job_file)
        else:
            watched = self.folder / "scratch"
            exit_code = watchdog.supervise(job_file, plan["libraries"], output, watched, self.limits)
        if exit_code:
            raise self._explain(exit_code, output)

    def printed(self) -> str:
        """Return what the blocks have printed. It may hold data."""
        return (self.folder / "output.log").read_text("utf-8", errors="replace")

    def _plan(self) -> JobPlan:
        return JobPlan(
            blocks=self.candidate.blocks,
            params=self.candidate.params,
            threads=self.runner.threads,
            device=self.runner.device,
            schema=dataclasses.asdict(self.schema),
            libraries=list(filter(self._mentions, LIBRARIES)),
            memory=self.limits.memory,
            landlock=jail.landlock_version() if jail.level() == jail.CONFINED else 0,
        )

    def _mentions(self, word: str) -> bool:
        return any(re.search(rf"\b{word}\b", text) for text in self.candidate.blocks.values())

    def _add(self, seeds: list[int], inspect: bool) -> StepPlan:
        folder = Path(tempfile.mkdtemp(dir=self.folder / "scratch"))
        inputs = Inputs(table=str(self.folder / "tables" / folder.name))
        self._steps.append(StepPlan(scratch=str(folder), inputs=inputs, seeds=seeds, inspect=inspect))
        return self._steps[-1]

    def _computing_for(self, state: Path, feed: Feed | None) -> StepPlan:
        """Return the step that computes the formulas. It alone may read the feed."""
        if (state, bool(feed)) not in self._computing:
            self._computing[state, bool(feed)] = step = self._add([], inspect=False)
            step["inputs"], step["computes"] = Inputs(table=str(self.folder / "tables"), state=str(state)), {}
            if feed:
                step["inputs"]["feed"] = str(self.folder / "feed")
                with (self.folder / "feed").open("wb") as file:
                    write_table(file, feed.table)
        return self._computing[state, bool(feed)]

    def _has_seen_outcomes(self, step: StepPlan) -> bool:
        """Return whether the step's errors could be made to tell fresh outcomes."""
        if "relay" in step:
            return bool(StoredTable(Path(step["relay"]["inputs"]["columns"])).notes.get(IS_FRESH))
        return "feed" in step["inputs"] and self.limits.processes > 1

    def _explain(self, exit_code: int, output: Path) -> Exception:
        if full_disk := scratch.full_disk(Path(tempfile.gettempdir())):
            return AssayError(full_disk)

        for step in self._steps:
            crash_file = Path(step["scratch"], "crash.json")
            if crash_file.exists():
                crash = untrusted.read_json(crash_file, untrusted.Crash)
                is_secret = self._has_seen_outcomes(step)
                refused = (
                    Refused(Verdict.INVALID, IN_A_STREAM)
                    if is_secret
                    else self._crashed(crash, is_scoring(step))
                )
                refused.traceback = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", crash.whole)
                return refused

        # A block runs only in a fork of the worker, so it cannot crash the worker itself.
        if exit_code == HARNESS_FAULT or (exit_code < 0 and exit_code != -signal.SIGKILL):
            cause = output.read_text()[-500:].strip() or signal.strsignal(abs(exit_code) % signal.NSIG)
            return AssayError(f"the sandbox could not start, so this installation needs mending: {cause}")
        if exit_code in (128 + signal.SIGKILL, -signal.SIGKILL):
            return Refused(Verdict.INVALID, "it was killed by the system, probably for memory", retry=True)
        if exit_code > 128:
            return Refused(Verdict.INVALID, f"it crashed: {signal.strsignal(exit_code - 128)}")
        return Refused(Verdict.INVALID, "it ended the process before its work was done")

    def _crashed(self, crash: untrusted.Crash, scoring: bool) -> Refused:
        if "MemoryError" in crash.kind or "allocate memory" in crash.message:
            return watchdog.out_of_memory(self.limits)

        trace = crash.describe(self.candidate)
        if "scikit-learn" in crash.message:
            cure = "Use lgb.train(params, lgb.Dataset(x, label)), and the booster's predict."
            cause = (
                "LightGBM's scikit-learn classes, such as LGBMRanker, need a library that blocks do not have."
            )
            return Refused(Verdict.INVALID, f"{cause} {cure} {trace}")
        if crash.kind == "LightGBMError" and "Could not open" in crash.message:
            cause = "LightGBM was given a file name, and the sandbox lets a block open no file."
            cure = "Pass arrays to lgb.Dataset, and return the booster itself from train."
            return Refused(Verdict.INVALID, f"{cause} {cure} {trace}")
        if crash.kind == "PermissionError":
            return Refused(Verdict.INVALID, f"the sandbox denied it a file, process or socket. {trace}")

        missing = crash.message.strip("'").removeprefix("Column not found: ")
        if scoring and crash.kind == "KeyError" and missing in ("label", *self.schema.outcomes):
            return Refused(Verdict.LEAK, f"rows to score carry no outcomes; only history does. {trace}")
        if NOT_FINITE.search(f"{crash.kind} {crash.message}") and (names := self._columns_with_outliers()):
            cause = (
                f"Values far beyond all the others are in {', '.join(map(repr, names))}: clip or rank them."
            )
            return Refused(Verdict.INVALID, f"{trace}\n{cause}")
        return Refused(Verdict.INVALID, trace)

    def _columns_with_outliers(self) -> list[str]:
        """Return the columns of numbers, times and vectors that hold an outlier in any table."""
        from frozen.kit.outliers import outlier_limit  # the kit is slow to import, and seldom needed here

        names = [column.name for column in self.schema.columns if column.kind in ("number", "time", "vector")]
        names += [name for name, kind in self.schema.outcomes.items() if kind == "number"]
        found = set()
        for file in (self.folder / "tables").iterdir():
            columns = StoredTable(file).columns
            for name in columns.keys() & names:
                values = columns[name].values.astype(float)
                if (np.abs(values) > outlier_limit(values)).any():
                    found.add(name)
        return sorted(found)
