"""The record of one experiment, and the files in which DVC finds it."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from frozen import paths
from frozen.files import write_atomic, write_json
from frozen.outcome import Status, Verdict
from frozen.scoring.bootstrap import Comparison
from frozen.scoring.slices import Slice


class Judgement(BaseModel):
    """All that the pipeline found out about one candidate. A refused one has no figures."""

    candidate: str
    sandbox: str
    verdict: Verdict
    reason: str = ""
    retry: bool = False
    warnings: list[str] = []
    curve: list[float] = []
    valid: dict[str, float] = {}
    against: dict[str, Comparison] = {}
    """The gain over `control`, `baseline` and, where the spec names one, `incumbent`."""
    random_exposure: Comparison | None = None
    transfer: float | None = None
    """What champions are chosen on. None for a candidate that cannot be one."""
    came_true: bool | None = None
    slices: dict[str, Slice] = {}
    predictions: dict[str, str] = {}

    @classmethod
    def refused(cls, status: Status) -> Self:
        assert status.refusal
        return cls(**status.model_dump(exclude={"refusal"}), **status.refusal.model_dump())

    def metrics(self) -> dict[str, str | float]:
        """The few figures that `dvc exp show` displays. A refusal has none, rather than zeros."""
        shown: dict[str, str | float] = {"verdict": self.verdict}
        if control := self.against.get("control"):
            shown |= {
                "primary": round(self.valid["primary"], 6),
                "gain": control.gain,
                "p_gain": control.p_gain,
            }
        return shown | {"candidate": self.candidate}

    def publish(self, root: Path) -> None:
        write_json(root / paths.JUDGEMENT, self)
        write_json(root / paths.METRICS, self.metrics())
        gains = self.against["control"].windows if self.against else {}
        plots: dict[Path, list[tuple[object, object]]] = {
            paths.FOLDS: [("window", "gain"), *gains.items()],
            paths.CURVE: [("step", "value"), *enumerate(self.curve, 1)],
        }
        for path, points in plots.items():
            write_atomic(root / path, "".join(f"{x},{y}\n" for x, y in points).encode())
