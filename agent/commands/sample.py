"""`python -m agent.commands.sample [DATASET]`, by which `assay.sample()` draws its sample."""

import json
import sys

from agent.commands.options import open_workspace
from agent.research.sample import prepare
from frozen.errors import ERROR_PREFIX, AssayError

if __name__ == "__main__":
    try:
        home, params = open_workspace(sys.argv[1] if len(sys.argv) > 1 else None)
        print(json.dumps({"folder": str(prepare(home, params.dataset)), "params": params.model}))
    except (AssayError, OSError) as error:
        sys.exit(f"{ERROR_PREFIX}{error}")
