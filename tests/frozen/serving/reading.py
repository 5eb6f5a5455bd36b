"""An export's reading of a frame, without any model."""

from types import SimpleNamespace

import pandas as pd

from frozen.serving.intake import Intake
from frozen.serving.sides import Snapshot
from frozen.serving.state import State
from frozen.serving.training_profile import TrainingProfile


class Reader:
    def __init__(self, bundle, folder):
        sides = {name: Snapshot.load(folder / f"{name}s.parquet") for name in bundle.spec.sides()}
        self._intake = Intake(bundle, TrainingProfile.load(folder), sides)

    def read(self, frame, recent):
        found = self._intake.to_score(frame, recent, State({}, None, [], 0))
        table = pd.DataFrame({name: found.rows[name] for name in self._intake.names})
        return SimpleNamespace(table=table, places=found.places, notices=found.notices)
