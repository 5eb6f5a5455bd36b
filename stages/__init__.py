"""One script for each DVC stage. Six start in every experiment, so start-up time counts."""

import gc
import os
import sys

from frozen import forkserver

IMPORTS = (
    "frozen.stage",
    "frozen.data.spec.fingerprint",
    "frozen.data.presets.presets",
    "frozen.experiment",
    "email.parser",
    "numpy.ma",
    "pyarrow.compute",
)

# One BLAS thread makes sums independent of the number of cores, and leaves the others to workers.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.disable()  # collections during imports free nothing; frozen.stage.run turns it on again

# During a run, `python -m stages.NAME` hands its work to a process that has done the imports.
if sys.orig_argv[1:2] == ["-m"] and sys.orig_argv[2].startswith("stages."):
    child = forkserver.start(
        os.environ.get(forkserver.VARIABLE), IMPORTS, sys.orig_argv[1:], os.environ, (0, 1, 2)
    )
    if child:
        code = child.wait() or 0
        os._exit(code if code >= 0 else 128 - code)
