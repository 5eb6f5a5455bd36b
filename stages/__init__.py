"""One script for each DVC stage. Seven start in every experiment, so start-up time counts."""

import gc
import os

# One BLAS thread makes sums independent of the number of cores, and leaves the others to workers.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.disable()  # collections during imports free nothing; frozen.stage.run turns it on again
