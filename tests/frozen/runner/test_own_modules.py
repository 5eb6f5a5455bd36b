"""Blocks may import the workspace's own modules, which are part of the candidate."""

import pytest

from frozen.candidate import Candidate
from frozen.guard import static
from frozen.params import Runner
from frozen.paths import CODE
from frozen.refusal import Refused
from frozen.runner.job import Job
from frozen.serving.loader import PrivatePackage
from tests.candidates import candidate

MODULES = {
    "outer": "from . import inner\n\nclass Scale:\n    factor = inner.FACTOR\n",
    "inner": "FACTOR = 3\n",
    "unused": "import os\n",
}
TRAIN = """
import blocks.outer

def train(model, loss, features, history, ctx):
    def factor():
        from blocks.inner import FACTOR
        return FACTOR
    return blocks.outer.Scale(), factor
"""
INFER = "def infer(model, x, ctx):\n    return 0 * x['score'] + model[0].factor * model[1]()\n"


def test_only_imported_modules_are_hashed_and_saved(tmp_path):
    own = candidate(train=TRAIN, **MODULES)
    own.save(tmp_path)
    assert Candidate.load(tmp_path / own.hash) == own and "unused" not in own.blocks
    assert own.hash != candidate(train=TRAIN, **MODULES | {"inner": "FACTOR = 4\n"}).hash
    assert candidate(**MODULES).hash == candidate().hash


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ({"inner": "import os\n"}, "inner.py line 1: `os` reaches"),
        ({"outer": "import blocks.gone\n"}, "no blocks/gone.py"),
    ],
)
def test_they_are_checked_as_blocks_are(shop, modules, message):
    static.check(candidate(train=TRAIN, **MODULES), shop.schema)
    with pytest.raises(Refused, match=message):
        static.check(candidate(train=TRAIN, **MODULES | modules), shop.schema)


def test_they_run_in_the_sandbox_and_in_an_export(shop):
    own = candidate(train=TRAIN, infer=INFER, **MODULES)
    with Job(own, shop.schema, Runner(), 0) as job:
        fit = job.fit(shop.history("valid"))
        scored = job.score(fit.state, shop.rows("valid"))
        job.run()
        assert set(scored.prediction().scores) == {9}
        _, [(_, (scale, factor), _)] = PrivatePackage(CODE).restore(own.blocks, fit.state)
    assert scale.factor * factor() == 9
