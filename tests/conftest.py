import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds kuairand-pure-14d/ and movietweetings/."""
    if not os.environ.get("ASSAY_DATA"):
        pytest.skip("set ASSAY_DATA to the folder that holds the real logs")
    return Path(os.environ["ASSAY_DATA"]).resolve()
